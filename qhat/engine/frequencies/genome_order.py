"""Putting rows in the genome's order, so that no result depends on the file's."""

import numpy as np
import polars as pl

from qhat.io.frequencies.source import ROW, FrequencySource
from qhat.kernels.arrays import Indices
from qhat.model.chromosomes import plain_name
from qhat.model.errors import InputError

UNKNOWN = -1  # as a position
LONGEST_CHROMOSOME = 1 << 36


def chromosome_key(name: str) -> tuple[int, str]:
    """Sorts 2 before 10 before X, and is the same for `chr1` and `1`."""
    plain = plain_name(name)
    return (len(plain) if plain.isdigit() else 1 << 20, plain)


def check_positions(batch: pl.DataFrame, column: str, source: FrequencySource) -> None:
    position = batch[column]
    wrong = (position != position.floor()) | (position.abs() >= LONGEST_CHROMOSOME)
    if wrong.any():
        first = wrong.arg_true()[0]
        raise InputError(
            f"{source.place(batch[ROW][first])}: the position is {position[first]:g}; it must be "
            "a whole number of base pairs"
        )


def count_restarts(position: Indices) -> int:
    """How often positions that are otherwise in order start again, as on a new chromosome."""
    restarts = int((np.diff(position[position >= 0]) < 0).sum())
    return restarts if restarts < len(position) / 100 else 0


def check_one_chromosome(position: Indices, source: FrequencySource) -> None:
    """Sorting would shuffle chromosomes together, if their column was not recognised."""
    if restarts := count_restarts(position):
        raise InputError(
            f"{source.name}: the positions start again {restarts:,} times, but no column names "
            "the chromosome; add one, or point to it with --columns chrom=NAME"
        )


def positions(column: pl.Series) -> Indices:
    return column.cast(pl.Int64).fill_null(UNKNOWN).clip(UNKNOWN).to_numpy(writable=True)


def sort_rows(
    rows: pl.DataFrame, chrom: pl.Series, position: Indices
) -> tuple[pl.DataFrame, dict[str, range]]:
    """The rows by chromosome and then position, ties kept in order, and each chromosome's rows."""
    runs = chrom.cast(pl.String).fill_null("").rle().struct.unnest()
    keys = {name: chromosome_key(name) for name in runs["value"].unique(maintain_order=True)}
    spelling = {key: name for name, key in reversed(keys.items())}
    rank = {key: i for i, key in enumerate(sorted(spelling))}
    codes = runs["value"].replace_strict({name: rank[key] for name, key in keys.items()})
    lengths = runs["len"].to_numpy()
    place = np.repeat(codes.to_numpy() * (2 * LONGEST_CHROMOSOME), lengths) + position
    if (place[1:] < place[:-1]).any():
        rows = rows[np.argsort(place, kind="stable")]
    bounds = [0, *np.bincount(codes.to_numpy(), lengths).astype(np.int64).cumsum().tolist()]
    return rows, {spelling[key]: range(bounds[i], bounds[i + 1]) for key, i in rank.items()}
