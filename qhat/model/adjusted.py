"""Allele frequencies that were moved to another mix of ancestries."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from qhat.model.ancestry import Floats
from qhat.model.mixture import Counts, spread


@dataclass(frozen=True, eq=False, repr=False)
class Adjusted:
    """The adjusted frequencies of n variants. NaN stands where there is no value.

    Attributes:
        populations: The K names.
        observed: The observed group.
        method: "average" or "leave_one_out".
        mix, target: (K,) the mix before and after. Block by block, `mix` is the overall one.
        rows: (n,) the input's rows that were kept, counted from 0.
        adjusted_af: (n,) of the allele that the input counts.
        filtered: Rows dropped for a gap, or for lying in no block.
        raised_to_zero, lowered_to_one, removed: Rows that the filter changed or removed.
        effective_size: The people that the result is worth, from its sampling variance.
        effective_size_paper: The paper's heuristic for the same, which is higher.
        ccc_before, ccc_after: Lin's concordance with the target's own frequencies.
        comparison: Mean differences from those, by their minor allele frequency.
        batches: Yields the table of OUT.tsv in parts, by reading the input again. A result that
            was loaded from its .h5 file has none.
        provenance: How the result was made, with its log.
    """

    populations: tuple[str, ...]
    observed: str
    method: str
    mix: Floats
    target: Floats
    rows: Counts
    adjusted_af: Floats
    filtered: int
    raised_to_zero: int
    lowered_to_one: int
    removed: int
    effective_size: float
    effective_size_paper: float
    ccc_before: float
    ccc_after: float
    comparison: pl.DataFrame | None = None
    batches: Callable[[], Iterator[pl.DataFrame]] | None = None
    provenance: dict[str, Any] = field(default_factory=dict)

    def __repr__(self) -> str:
        return f"<Adjusted frequencies of {self.observed} at {len(self.rows):,} variants>"

    def to_frame(self) -> pl.DataFrame:
        """The table of OUT.tsv: the kept rows of the input, and `adjusted_af`."""
        if self.batches is None:
            return pl.DataFrame({"row": self.rows, "adjusted_af": self.adjusted_af})
        return pl.concat(self.batches())

    def summary(self) -> pl.DataFrame:
        """The one row of OUT.summary.tsv."""
        names = ["filtered", "raised_to_zero", "lowered_to_one", "removed", "effective_size"]
        names += ["effective_size_paper", "ccc_before", "ccc_after"]
        columns = {"observed": [self.observed], "variants": [len(self.rows)]}
        columns |= {name: [getattr(self, name)] for name in names}
        columns |= spread({"mix": self.mix[None], "target": self.target[None]}, self.populations)
        return pl.DataFrame(columns).fill_nan(None)
