"""The columns of a source that a run uses, under fixed names, checked and filtered."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from qhat.engine.frequencies.genome_order import check_positions
from qhat.io.frequencies.columns import allele_number_column
from qhat.io.frequencies.source import ROW, FrequencySource
from qhat.kernels.arrays import Floats
from qhat.model.chromosomes import NOT_AUTOSOMES, plain_name
from qhat.model.errors import InputError

COMMON_MAF = 0.01
MOST_ODDS = 1e6

observed_of, reference_of, copies_of = "y{}".format, "r{}".format, "n{}".format
_observed_copies_of = "m{}".format


class Selection:
    """Turns a source's batches into rows with `chrom`, `position`, y0, y1, ... and r0, r1, ..."""

    SITE_RULE = "a PASS autosomal SNP with a MAF above 1% in some reference"

    def __init__(
        self,
        source: FrequencySource,
        keys: Mapping[str, str],
        observed: Mapping[str, str],
        reference: Mapping[str, str],
        odds_ratio: str | None = None,
    ) -> None:
        self._source, self.keys, self._odds_ratio = source, keys, odds_ratio
        self._num_observed, self._num_references = len(observed), len(reference)
        self._frequencies = {observed_of(m): c for m, c in enumerate(observed.values())}
        self._frequencies |= {reference_of(k): c for k, c in enumerate(reference.values())}
        self._copies: dict[str, str] = {}
        for name, groups in ((_observed_copies_of, observed), (copies_of, reference)):
            fields = [allele_number_column(column) for column in groups.values()]
            if source.is_sites and set(fields) <= set(source.columns):
                self._copies |= {name(i): field for i, field in enumerate(fields)}
        self._largest = dict.fromkeys(self._copies, 0.0)
        numbers = self._frequencies | self._copies | ({"odds": odds_ratio} if odds_ratio else {})
        self._renamed = {**keys, **numbers}
        self.numbers = {*numbers.values(), *([keys["position"]] if "position" in keys else [])}
        sites = ["FILTER", "REF", "ALT"] if source.is_sites else []
        self.columns = list(dict.fromkeys([*self._renamed.values(), *sites]))

    @property
    def observed_sizes(self) -> Floats:
        names = map(_observed_copies_of, range(self._num_observed))
        return np.array([self._largest.get(name, np.nan) / 2 for name in names])

    @property
    def reference_sizes(self) -> Floats | None:
        if copies_of(0) not in self._largest:
            return None
        return np.array([self._largest[copies_of(k)] / 2 for k in range(self._num_references)])

    def measure_sites(self) -> None:
        """Find each group's largest AN ahead of `apply`, for a source that is not held whole."""
        if fields := list(self._copies.values()):
            for batch in self._source.batches(fields, fields):
                self._measure(batch)

    def _measure(self, batch: pl.DataFrame) -> None:
        for name, field in self._copies.items():
            values = batch[field].to_numpy()
            self._largest[name] = np.fmax.reduce(values, initial=self._largest[name])

    def apply(self, batch: pl.DataFrame) -> pl.DataFrame:
        self._check(batch)
        self._measure(batch)
        if self._source.is_sites:
            batch = batch.filter(_is_good_snp(batch[self.keys["chrom"]]))
        unknown = {"chrom": pl.lit(None, pl.String), "position": pl.lit(None, pl.Float64)}
        named = {ours: pl.selectors.by_name(theirs) for ours, theirs in self._renamed.items()}
        rows = batch.select(ROW, **(unknown | named))
        if rows["chrom"].dtype.is_float():  # as pandas makes a column of numbers that has a gap
            rows = rows.cast({"chrom": pl.Int64}, strict=False)
        if copies_of(0) in self._copies:
            rows = rows.with_columns(
                pl.when(pl.col(copies_of(k)) >= 2).then(reference_of(k))
                for k in range(self._num_references)
            )
        return self.keep_common(rows) if self._num_references else rows

    def keep_common(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Most sites of a VCF are rare everywhere, and would swamp the goodness of fit."""
        if not self._source.is_sites:
            return rows
        frequency = pl.col(r"^r\d+$")
        return rows.filter(
            pl.any_horizontal(frequency.is_between(COMMON_MAF, 1 - COMMON_MAF, "none"))
        )

    def finish(self, rows: pl.DataFrame) -> pl.DataFrame:
        """The steps that need the whole source to have been seen, or the panel's frequencies."""
        for m in range(self._num_observed):
            if (name := _observed_copies_of(m)) in self._copies:
                well_called = pl.col(name) >= self._largest[name] / 2
                rows = rows.with_columns(pl.when(well_called).then(observed_of(m)))
        if self._odds_ratio:
            control, odds = pl.col(reference_of(0)), pl.col("odds")
            case = odds * control / (1 - control + odds * control)
            rows = rows.with_columns(case.alias(reference_of(1)))
        return rows

    def _check(self, batch: pl.DataFrame) -> None:
        if "position" in self.keys:
            check_positions(batch, self.keys["position"], self._source)
        if found := _first_outside(batch[list(dict.fromkeys(self._frequencies.values()))], 0, 1):
            values, row = found
            in_percent = (values > 1).sum() > len(values) / 10 and values.is_between(0, 100).all()
            remedy = (
                "the column looks like percents: divide it by 100"
                if in_percent
                else "correct it, or write NA for a missing value"
            )
            raise InputError(
                f"{self._source.place(batch[ROW][row])}: {values.name} is {values[row]:.10g}, "
                f"outside [0, 1]; {remedy}"
            )
        odds = batch[[self._odds_ratio] if self._odds_ratio else []]
        if found := _first_outside(odds, 1 / MOST_ODDS, MOST_ODDS):
            values, row = found
            raise InputError(
                f"{self._source.place(batch[ROW][row])}: {values.name} is {values[row]:g}, but an "
                "odds ratio is above 0; for a log odds ratio, give exp(beta)"
            )


def _first_outside(table: pl.DataFrame, least: float, most: float) -> tuple[pl.Series, int] | None:
    """The first column that leaves the range, and the row at which it does."""
    if table.is_empty():
        return None
    for values, low, high in zip(table, table.min().row(0), table.max().row(0), strict=True):
        if low is not None and (low < least or high > most):
            return values, (~values.is_between(least, most)).arg_true()[0]
    return None


def _is_good_snp(chrom: pl.Series) -> pl.Expr:
    special = [name for name in chrom.drop_nulls().unique() if plain_name(name) in NOT_AUTOSOMES]
    return (
        (pl.col("FILTER").fill_null("PASS") == "PASS")
        & pl.all_horizontal(pl.col("REF", "ALT").str.contains("^[ACGTacgt]$"))
        & ~pl.col(chrom.name).is_in(special)
    )
