"""Pairing a panel's variants with an input's by one key, and comparing their alleles."""

from collections import Counter
from dataclasses import dataclass
from enum import IntEnum
from typing import Literal

import numpy as np
import polars as pl

from qhat.kernels.arrays import Flags, Indices
from qhat.model import chromosomes

MatchBy = Literal["auto", "position", "id"]

BASES = {"A": 0, "C": 1, "G": 2, "T": 3}  # complements add up to 3
MAX_ROWS_PER_KEY = 20


class Outcome(IntEnum):
    """What became of a panel variant. Those up to NO_ALLELES are kept."""

    SAME = 0
    SWAPPED = 1
    FLIPPED = 2
    FLIPPED_AND_SWAPPED = 3
    NO_ALLELES = 4
    DIFFERENT_ALLELES = 5
    DUPLICATE = 6
    AMBIGUOUS = 7
    NOT_AUTOSOMAL = 8
    ONE_ALLELE = 9
    UNCALLED = 10
    LOW_QUALITY = 11
    ABSENT = 12


@dataclass(frozen=True)
class MatchRules:
    by: MatchBy = "auto"
    keep_ambiguous: bool = False
    all_chromosomes: bool = False
    min_overlap: float = 0.2  # of the smaller of the two sets of variants


@dataclass(frozen=True)
class Matching:
    """The markers to use, in the panel's order whatever the input's."""

    by: str
    panel_rows: Indices
    input_rows: Indices
    swapped: Flags  # the input's allele 1 is the panel's allele 2
    blank: Flags  # the input knows neither allele, so its values mean nothing
    outcomes: Counter[Outcome]
    half_known: int  # used variants of which the input knows one allele
    half_known_flipped: int

    @property
    def usable(self) -> int:
        return len(self.panel_rows) - self.outcomes[Outcome.NO_ALLELES]


def prepare(variants: pl.DataFrame, names: dict[str, str]) -> pl.DataFrame:
    """Keys and alleles as numbers, which join and compare quickly."""
    standard = sorted(set(names.values()))
    number = {given: standard.index(name) for given, name in names.items()}
    special = [standard.index(name) for name in chromosomes.NOT_AUTOSOMES if name in standard]

    def allele(column: str) -> pl.Expr:
        other = (pl.col(column).hash() // 4 + len(BASES)).cast(pl.Int64)
        code = pl.col(column).replace_strict(BASES, default=other, return_dtype=pl.Int64)
        return pl.when(pl.col(column).is_not_null()).then(code)

    table = variants.lazy().with_row_index("order")
    table = table.with_columns(
        allele("allele1").alias("allele1"),
        allele("allele2").alias("allele2"),
        pl.col("id").str.to_lowercase(),
        code=pl.col("chrom").replace_strict(number, default=None, return_dtype=pl.Int64),
    )
    return table.with_columns(
        row=pl.col("order").cast(pl.Int64),
        position=pl.col("code") * 2**36 + pl.col("position"),
        low_quality=pl.col("low_quality") if "low_quality" in variants.columns else False,
        special=pl.col("code").is_in(special).fill_null(False),
    ).collect()


def pair_by(
    key: str, ours: pl.DataFrame, theirs: pl.DataFrame, with_alleles: bool, rules: MatchRules
) -> Matching:
    columns = [key, "row", "special", "allele1", "allele2"]
    pairs = (
        _without_crowded(ours, key)
        .select(*columns, "uncalled")
        .join(_without_crowded(theirs, key).select(*columns, "low_quality"), on=key, suffix="_in")
        .with_columns(
            outcome=_compare_alleles() if with_alleles else pl.lit(int(Outcome.SAME)),
            unknown=pl.col("allele1_in").is_null().cast(pl.Int8) + pl.col("allele2_in").is_null(),
        )
        .with_columns(outcome=_apply_exclusions(with_alleles, rules))
        .select("row", "row_in", "outcome", "unknown")
        .collect()
    )
    row, row_in, outcome, unknown = (column.to_numpy().astype(np.int64) for column in pairs)

    # A candidate whose alleles are all known beats one that merely does not disagree.
    rank = np.where(outcome <= Outcome.NO_ALLELES, unknown, 3)
    best_rank = np.full(len(ours), 3)
    np.minimum.at(best_rank, row, rank)
    fits = (rank < 3) & (rank == best_rank[row])
    repeated = np.bincount(row[fits], minlength=len(ours))[row] > 1
    repeated |= np.bincount(row_in[fits], minlength=len(theirs))[row_in] > 1
    outcome[fits & repeated] = Outcome.DUPLICATE
    used = np.flatnonzero(fits & ~repeated)
    used = used[np.argsort(row[used], kind="stable")]

    by_row = np.full(len(ours), int(Outcome.ABSENT))
    by_row[row] = outcome
    by_row[row[fits]] = outcome[fits]
    counts = np.bincount(by_row, minlength=len(Outcome)).tolist()
    half_known = outcome[used][unknown[used] == 1]
    return Matching(
        by=key,
        panel_rows=row[used],
        input_rows=row_in[used],
        swapped=np.isin(outcome[used], (Outcome.SWAPPED, Outcome.FLIPPED_AND_SWAPPED)),
        blank=outcome[used] == Outcome.NO_ALLELES,
        outcomes=Counter(dict(zip(Outcome, counts, strict=True))),
        half_known=len(half_known),
        half_known_flipped=int((half_known >= Outcome.FLIPPED).sum()),
    )


def _without_crowded(table: pl.DataFrame, key: str) -> pl.LazyFrame:
    """A key on many rows is a placeholder, and would make the join quadratic."""
    if table[key].n_unique() == len(table):
        return table.lazy()
    return table.lazy().filter(pl.len().over(key) <= MAX_ROWS_PER_KEY)


def _compare_alleles() -> pl.Expr:
    """The outcome by alleles alone. An allele that the input does not know agrees with any."""
    first, second = pl.col("allele1"), pl.col("allele2")
    first_in, second_in = pl.col("allele1_in"), pl.col("allele2_in")
    is_snp = (first < len(BASES)) & (second < len(BASES))

    def agrees(one: pl.Expr, two: pl.Expr) -> pl.Expr:
        return (first_in.is_null() | (first_in == one)) & (second_in.is_null() | (second_in == two))

    return _first_that_holds(
        (first_in.is_null() & second_in.is_null(), Outcome.NO_ALLELES),
        (agrees(first, second), Outcome.SAME),
        (agrees(second, first), Outcome.SWAPPED),
        (is_snp & agrees(3 - first, 3 - second), Outcome.FLIPPED),
        (is_snp & agrees(3 - second, 3 - first), Outcome.FLIPPED_AND_SWAPPED),
        otherwise=pl.lit(int(Outcome.DIFFERENT_ALLELES)),
    )


def _apply_exclusions(with_alleles: bool, rules: MatchRules) -> pl.Expr:
    first, second = pl.col("allele1"), pl.col("allele2")
    special = pl.col("special") | pl.col("special_in")
    # Where the panel lacks an allele, whether a site could be used would hang on the cohort.
    one_allele = first.is_null() | second.is_null() | (first == second)
    return _first_that_holds(
        (special & (not rules.all_chromosomes), Outcome.NOT_AUTOSOMAL),
        (one_allele & with_alleles, Outcome.ONE_ALLELE),
        ((first + second == 3) & (with_alleles and not rules.keep_ambiguous), Outcome.AMBIGUOUS),
        (pl.col("uncalled"), Outcome.UNCALLED),
        (pl.col("low_quality"), Outcome.LOW_QUALITY),
        otherwise=pl.col("outcome"),
    )


def _first_that_holds(*cases: tuple[pl.Expr, Outcome], otherwise: pl.Expr) -> pl.Expr:
    for condition, outcome in reversed(cases):
        otherwise = pl.when(condition).then(int(outcome)).otherwise(otherwise)
    return otherwise
