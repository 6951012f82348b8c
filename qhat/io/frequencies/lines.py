"""Large text files through polars, which undoes gzip, bgzip and zstd and checks their sums."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import polars as pl

from qhat.io.text import reading
from qhat.model.errors import InputError

# The empty block that ends a bgzip file. Each block is a whole gzip file, so only its absence
# shows a cut between two of them.
BGZF_END = bytes.fromhex("1f8b08040000000000ff0600424302001b0003000000000000000000")


@contextmanager
def parsing(path: Path) -> Iterator[None]:
    """Turn polars' failure to read `path` into an InputError."""
    try:
        yield
    except (OSError, pl.exceptions.PolarsError) as error:
        cause = str(error).partition("\n")[0][:200]
        if "utf" in cause.lower():
            raise InputError(
                f"{path}: not UTF-8 text; save it as UTF-8, either plain or with gzip or zstd"
            ) from None
        raise InputError(f"{path}: cannot be read ({cause}); is it cut or damaged?") from None


def check_end_mark(path: Path) -> None:
    """Refuse a bgzip file that was cut between two blocks."""
    with reading(path), path.open("rb") as file:
        start = file.read(len(BGZF_END))
        if start[:4] == BGZF_END[:4] and start[12:14] == BGZF_END[12:14]:
            file.seek(-len(start), os.SEEK_END)
            if file.read() != BGZF_END:
                raise InputError(
                    f"{path}: bgzip's end mark is missing, so it is cut; fetch it again"
                )


def first_lines(path: Path, count: int) -> list[str]:
    check_end_mark(path)
    with parsing(path):
        lines = pl.read_lines(path.absolute(), n_rows=count, glob=False)["line"].to_list()
    return [line.removeprefix("\ufeff") for line in lines]
