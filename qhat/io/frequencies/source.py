"""The one protocol behind which every format of allele frequencies sits."""

from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Protocol

import polars as pl

from qhat.model.errors import InputError

ROW = "__row__"
MISSING = ["", ".", "NA", "#NA", "<NA>", "N/A", "#N/A", "NaN", "NULL", "None"]
MISSING += [word.lower() for word in MISSING[2:]]
VALUES_PER_BATCH = 1 << 21


class FrequencySource(Protocol):
    """A table with a row per variant, read a batch of rows at a time."""

    name: str  # for messages
    paths: tuple[Path, ...]  # every file that is read
    columns: list[str]  # all that can be read
    usual: list[str]  # those that a copy of the table has
    is_sites: bool  # from a sites VCF: it has FILTER, and AN_x beside each AF_x

    def batches(self, columns: Sequence[str], numbers: Collection[str]) -> Iterator[pl.DataFrame]:
        """These columns and ROW, which rises. Those in `numbers` are Float64. Gaps are null."""
        ...

    def place(self, row: int) -> str:
        """Where the user finds the row that has this ROW."""
        ...


def rows_per_batch(num_columns: int) -> int:
    return max(1024, VALUES_PER_BATCH // num_columns)


def parse_numbers(
    batch: pl.DataFrame, numbers: Collection[str], source: FrequencySource
) -> pl.DataFrame:
    """The batch with these columns as Float64. Text that is no number and no gap is refused."""
    for name in numbers:
        if not (batch[name].dtype.is_numeric() or batch[name].dtype in (pl.String, pl.Null)):
            raise InputError(
                f"{source.name}: column {name!r} holds {batch[name].dtype}, not numbers"
            )
    texts = [name for name in numbers if batch[name].dtype == pl.String]
    parsed = batch.with_columns(
        pl.nth(batch.get_column_index(name)).cast(pl.Float64, strict=False).fill_nan(None)
        for name in numbers
    )
    for name in texts:
        if parsed[name].null_count() > batch[name].null_count():
            text = batch[name].str.strip_chars()
            values = text.cast(pl.Float64, strict=False)
            wrong = (values.is_null() & ~text.is_in([*MISSING, "-"])).arg_true()
            if len(wrong):
                raise InputError(f"{source.place(batch[ROW][wrong[0]])}: {_why(text, wrong[0])}")
            parsed = parsed.with_columns(values.fill_nan(None))
    return parsed


def _why(column: pl.Series, index: int) -> str:
    value = column[index]
    if value.endswith("%"):
        return f"{column.name} is {value}, a percent; give frequencies from 0 to 1"
    return f"{column.name} is {value[:40]!r}, which is not a number; correct it, or write NA"
