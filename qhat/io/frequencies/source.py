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
LEAST_ROWS = 8192  # in a wide table, fewer would spend the time on handling columns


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
    return max(LEAST_ROWS, VALUES_PER_BATCH // num_columns)


def with_numbers(
    rows: pl.LazyFrame, numbers: Collection[str], source: FrequencySource
) -> Iterator[pl.DataFrame]:
    """The rows in batches, with these columns as Float64. Text must be a number or a gap."""
    schema, parsed, leftovers = rows.collect_schema(), [], {}
    for name in numbers:
        if not (schema[name].is_numeric() or schema[name] in (pl.String, pl.Null)):
            raise InputError(f"{source.name}: column {name!r} holds {schema[name]}, not numbers")
        given = pl.selectors.by_name(name).as_expr()
        value = given.cast(pl.Float64, strict=False)
        parsed.append(value.fill_nan(None))
        if schema[name] == pl.String:
            leftovers[f"{ROW}{name}"] = pl.when(value.is_null()).then(given)
    # Inside the query, text is parsed while it is still in the cache, which halves the time.
    rows = rows.with_columns(parsed, **leftovers).cast({ROW: pl.Int64})
    for batch in rows.collect_batches(chunk_size=rows_per_batch(len(schema))):
        for key in leftovers:
            text = batch.drop_in_place(key).alias(key.removeprefix(ROW))
            if text.null_count() < len(text):
                values = _second_try(text, batch[ROW], source)
                batch = batch.with_columns(values.fill_null(batch[text.name]))
        yield batch


def _second_try(text: pl.Series, rows: pl.Series, source: FrequencySource) -> pl.Series:
    text = text.str.strip_chars()
    values = text.cast(pl.Float64, strict=False)
    wrong = (values.is_null() & ~text.is_in([*MISSING, "-"])).arg_true()
    if len(wrong):
        raise InputError(f"{source.place(rows[wrong[0]])}: {_why(text, wrong[0])}")
    return values.fill_nan(None)


def _why(column: pl.Series, index: int) -> str:
    value = column[index]
    if value.endswith("%"):
        return f"{column.name} is {value}, a percent; give frequencies from 0 to 1"
    return f"{column.name} is {value[:40]!r}, which is not a number; correct it, or write NA"
