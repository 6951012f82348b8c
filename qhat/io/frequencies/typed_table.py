"""Tables whose columns have types already: Parquet files and data frames."""

from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

import polars as pl

from qhat.io.frequencies.lines import parsing
from qhat.io.frequencies.source import ROW, with_numbers


class TypedTable:
    paths: tuple[Path, ...]
    is_sites = False

    def __init__(self, given: Path | pl.DataFrame) -> None:
        self._given = given
        if isinstance(given, Path):
            self.name, self.paths = str(given), (given,)
            with parsing(given):
                schema = pl.read_parquet_schema(given.absolute())
        else:
            self.name, self.paths = "the table", ()
            schema = given.schema
        self.columns = list(schema)
        # A tab-separated file has no place for lists or bytes.
        self.usual = [
            name
            for name, kind in schema.items()
            if not (kind.is_nested() or kind in (pl.Binary, pl.Object))
        ]

    def place(self, row: int) -> str:
        return f"{self.name}, row {row + 1}"

    def batches(self, columns: Sequence[str], numbers: Collection[str]) -> Iterator[pl.DataFrame]:
        chosen = pl.selectors.by_name(ROW, *columns)
        if isinstance(self._given, pl.DataFrame):
            yield from with_numbers(
                self._given.lazy().with_row_index(ROW).select(chosen), numbers, self
            )
            return
        with parsing(self._given):
            table = pl.scan_parquet(self._given.absolute(), glob=False)
            yield from with_numbers(table.with_row_index(ROW).select(chosen), numbers, self)
