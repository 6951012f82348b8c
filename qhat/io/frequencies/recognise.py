"""Recognising what the user gave as allele frequencies."""

import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from qhat.io.frequencies.lines import first_lines
from qhat.io.frequencies.sites_vcf import SitesVcf
from qhat.io.frequencies.source import ROW, FrequencySource
from qhat.io.frequencies.store import FrequencyStore
from qhat.io.frequencies.text_table import TextTable
from qhat.io.frequencies.typed_table import TypedTable
from qhat.io.text import reading
from qhat.model.errors import InputError
from qhat.model.frames import as_frame, is_frame

ROWS_PER_FILE = 1 << 40


def open_frequencies(given: Any, expected: Sequence[str] = ()) -> FrequencySource:
    """A reader for one path or several, a data frame, or a mapping of columns.

    `expected` are column names by which a text file's header can be recognised.
    """
    if isinstance(given, FrequencyStore):
        return given
    if isinstance(given, str | os.PathLike):
        return _open_file(Path(given), expected)
    if is_frame(given) or isinstance(given, Mapping):
        return TypedTable(as_frame(given))
    is_list = isinstance(given, Sequence) and all(isinstance(p, str | os.PathLike) for p in given)
    if not is_list or not given:
        raise InputError("the frequencies must be paths, a data frame or a mapping of columns")
    sources = [_open_file(Path(path), expected) for path in given]
    return sources[0] if len(sources) == 1 else Several(sources)


def _open_file(path: Path, expected: Sequence[str]) -> FrequencySource:
    if path.is_fifo():
        raise InputError(f"{path}: a pipe, which cannot be read twice; save it to a file")
    with reading(path), path.open("rb") as file:
        magic = file.read(4)
    if magic == b"\x89HDF":
        return FrequencyStore(path)
    if magic == b"PAR1":
        return TypedTable(path)
    if any(line.startswith("##fileformat=VCF") for line in first_lines(path, 1)):
        return SitesVcf(path)
    return TextTable(path, expected)


class Several:
    """Files with the same columns, such as one per chromosome, read one after another."""

    def __init__(self, sources: Sequence[FrequencySource]) -> None:
        self._sources, first = sources, sources[0]
        self.name = f"{first.name} and {len(sources) - 1} more"
        self.paths = tuple(path for source in sources for path in source.paths)
        self.columns, self.usual, self.is_sites = first.columns, first.usual, first.is_sites
        self.roles = getattr(first, "roles", {})
        if len({path.resolve() for path in self.paths}) < len(self.paths):
            raise InputError(f"{self.name}: one file is given twice; name each once")

    def place(self, row: int) -> str:
        return self._sources[row // ROWS_PER_FILE].place(row % ROWS_PER_FILE)

    def batches(self, columns: Sequence[str], numbers: Collection[str]) -> Iterator[pl.DataFrame]:
        for source in self._sources:
            if absent := [name for name in columns if name not in source.columns]:
                raise InputError(
                    f"{source.name} has no column {absent[0]!r}, which {self._sources[0].name} "
                    "has; give files with the same columns"
                )
        texts = pl.selectors.by_name([name for name in columns if name not in numbers])
        for i, source in enumerate(self._sources):
            for batch in source.batches(columns, numbers):
                yield batch.with_columns(pl.col(ROW) + i * ROWS_PER_FILE, texts.cast(pl.String))
