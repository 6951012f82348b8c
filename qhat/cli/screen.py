"""What a running command shows on standard error: its log, and a bar with the time left."""

import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

logger = logging.getLogger("qhat")


class _Printer(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # Looked up each time, because a live progress bar redirects it.
        print(record.getMessage(), file=sys.stderr)


@contextmanager
def reporting(quiet: bool, unit: str = "") -> Iterator[Callable[[int, int], None] | None]:
    """Print the log, and on a terminal yield the function that moves a progress bar."""
    printer = logging.NullHandler() if quiet else _Printer()
    logger.setLevel(logging.INFO)
    logger.addHandler(printer)
    with ExitStack() as stack:
        stack.callback(logger.removeHandler, printer)
        if quiet or not unit or not sys.stderr.isatty():
            yield None
            return
        bar = stack.enter_context(_progress_bar())
        task = bar.add_task(unit, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)


def _progress_bar() -> Any:
    from rich import progress
    from rich.console import Console

    return progress.Progress(
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        "{task.description},",
        progress.TimeRemainingColumn(),
        "left",
        console=Console(stderr=True, soft_wrap=True),
        transient=True,
    )
