"""Outputs that appear whole or not at all."""

import logging
import os
import re
import secrets
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import BinaryIO

import polars as pl

from qhat.io.text import PathLike
from qhat.model.errors import OutputError

Writer = Callable[[Path], object]
# What a spreadsheet would run as a formula. A negative number is none.
FORMULA = r"^\s*(?:[=+@]|-.*[^\d.])"


def output_prefix(out: PathLike) -> Path:
    """The prefix meant by `-o`. A user who types `out.tsv` does not want `out.tsv.tsv`."""
    path = Path(out)
    if os.fspath(out).endswith(os.sep) or path.name in ("", ".."):
        raise OutputError(f"{out}: a folder; give a prefix for the files, such as {path / 'out'}")
    return path.with_suffix("") if path.suffix in (".tsv", ".h5") else path


def check_outputs(paths: Iterable[Path], *, force: bool, inputs: Iterable[Path] = ()) -> None:
    """Refuse, before any work, outputs that could not be written or would destroy something."""
    inputs = [path for path in inputs if path.exists()]
    for path in paths:
        if not path.parent.is_dir():
            raise OutputError(f"{path}: the folder {path.parent} does not exist; create it first")
        if not os.access(path.parent, os.W_OK | os.X_OK):
            raise OutputError(f"{path}: the folder is not writable; choose another with -o")
        if not path.exists():
            continue
        if not path.is_file():
            raise OutputError(f"{path}: exists and is not a plain file; choose another with -o")
        if any(path.samefile(source) for source in inputs):
            raise OutputError(f"{path}: is an input of this run; choose another name with -o")
        if not force:
            raise OutputError(f"{path}: already exists; replace it with --force, or change -o")


def write_outputs(writers: Mapping[Path, Writer], *, force: bool) -> None:
    """Write every file under a temporary name, and only then give them their own."""
    drafts = {path: path.with_name(f".qhat-{secrets.token_hex(8)}.tmp") for path in writers}
    try:
        for path, draft in drafts.items():
            draft.touch()
            if path.exists():
                draft.chmod(path.stat().st_mode | 0o600)  # a private file stays private
            writers[path](draft)
            with draft.open("r+b") as file:
                os.fsync(file.fileno())  # some file systems report a full disk only here
        check_outputs(writers, force=force)
        for path, draft in drafts.items():
            draft.replace(path)
    except OSError as error:
        raise OutputError(
            f"{path}: cannot be written ({error.strerror or error}); make room, or choose "
            "another place with -o"
        ) from None
    finally:
        for draft in drafts.values():
            draft.unlink(missing_ok=True)
    logging.getLogger("qhat").info(f"Wrote {', '.join(map(str, writers))}")


def write_table(frame: pl.DataFrame, path: Path | BinaryIO, *, header: bool = True) -> None:
    """A tab-separated table for people: `NA` for no value, and ten significant digits."""
    text = pl.col(pl.String)
    is_formula = text.str.contains(FORMULA) & text.cast(pl.Float64, strict=False).is_null()
    frame.with_columns(
        pl.col(pl.Float64).round_sig_figs(10),
        pl.when(is_formula).then(text.str.replace("^", "'")).otherwise(text),
    ).rename(lambda name: f"'{name}" if re.match(FORMULA, name) else name).write_csv(
        path, separator="\t", null_value="NA", include_header=header
    )


def write_lines(lines: Iterable[str], path: Path) -> None:
    text = "".join(f"{line}\n" for line in lines)
    path.write_text(text, encoding="utf-8", errors="backslashreplace")
