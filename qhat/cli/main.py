"""The `qhat` program: its commands, and how it starts and ends."""

import gc
import os
import signal
import sys
from typing import Annotated

import typer

import qhat
from qhat.cli import (
    adjust,
    convert,
    demo,
    estimate,
    export,
    inspect,
    local,
    panel,
    simulate,
    summix,
)

BAD_INPUT = 2
LIST_OPTIONS = ("--populations", "--observed", "--reference", "--frequencies")

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    panel.panel,
    estimate.estimate,
    summix.summix,
    local.local,
    adjust.adjust,
    convert.convert,
    export.export,
    inspect.inspect,
    simulate.simulate,
    demo.demo,
):
    app.command()(command)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"qhat {qhat.__version__}")
        raise typer.Exit


@app.callback()
def _qhat(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Genetic ancestry with error bars that hold.

    New here? Run `qhat demo`.
    """


def _refuse_repeated_lists(arguments: list[str]) -> None:
    """The parser would silently keep only the last."""
    given = [argument.partition("=")[0] for argument in arguments]
    for option in LIST_OPTIONS:
        if given.count(option) > 1:
            raise qhat.InputError(f"{option} is given twice; list its values once, with commas")


def run(arguments: list[str]) -> int:
    """Run one command line, and return its exit status."""
    try:
        _refuse_repeated_lists(arguments)
        app(arguments, prog_name="qhat")
    except SystemExit as stop:
        return int(stop.code or 0)
    except (qhat.QhatError, OSError) as error:
        print(f"qhat: error: {error}", file=sys.stderr)
        return BAD_INPUT
    return 0


def main() -> None:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its idle threads spin on our cores
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that drafts are removed
    # Most of a short run goes on imports, whose many objects the collector would keep scanning.
    gc.set_threshold(500_000)
    status = run(sys.argv[1:])
    gc.freeze()
    sys.exit(status)
