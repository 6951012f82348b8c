"""The ancestry of groups that are known by their allele frequencies."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from qhat.model.ancestry import Floats

Counts = NDArray[np.int64]


@dataclass(frozen=True, eq=False, repr=False)
class Mixture:
    """Estimates for M observed groups and K references. NaN stands where there is no value.

    Attributes:
        populations, observed: The K and the M names.
        estimator: "corrected" or "plain": the one that was used.
        level: The intervals' confidence level.
        status: (M,) "ok", "poor_fit", "unresolved" or "too_few_markers".
        variants, filtered: (M,) rows used, and rows dropped for a gap.
        gof: (M,) the goodness of fit: good below 0.5, poor from 1.5.
        loss: (M,) the sum of squared residuals at `q`.
        q: (M, K) ancestry, in the simplex.
        dropped: (M, K) the groups that were removed for being small. Their q is 0.
        se, lo, hi: (M, K) jackknife standard errors and interval bounds.
        cov: (M, K, K) the jackknife covariance of the groups kept.
        resampled: (M, draws, K + 1) q and then the goodness of fit, on random sets of variants.
        nodes, edges: The similarity map.
        provenance: How the result was made, with its log.
    """

    populations: tuple[str, ...]
    observed: tuple[str, ...]
    estimator: str
    level: float
    status: NDArray[np.str_]
    variants: Counts
    filtered: Counts
    gof: Floats
    loss: Floats
    q: Floats
    dropped: NDArray[np.bool_]
    se: Floats
    lo: Floats
    hi: Floats
    cov: Floats
    resampled: Floats | None = None
    nodes: pl.DataFrame | None = None
    edges: pl.DataFrame | None = None
    provenance: dict[str, Any] = field(default_factory=dict)

    def __repr__(self) -> str:
        return f"<Mixture of {', '.join(self.observed)}: {', '.join(self.populations)}>"

    def to_frame(self) -> pl.DataFrame:
        """The table of OUT.tsv, with nulls for NaN."""
        columns = {"observed": self.observed, "variants": self.variants, "filtered": self.filtered}
        columns |= {"gof": self.gof, "status": self.status.tolist()}
        shares = {"q": self.q, "se": self.se, "lo": self.lo, "hi": self.hi}
        return pl.DataFrame(columns | spread(shares, self.populations), nan_to_null=True)

    def resampling_intervals(self) -> pl.DataFrame | None:
        """The table of OUT.resampled.tsv: the 5th and 95th percentiles over the draws."""
        if self.resampled is None:
            return None
        lo, hi = np.percentile(self.resampled, [5, 95], axis=1)
        columns = {"observed": self.observed, "gof_lo": lo[:, -1], "gof_hi": hi[:, -1]}
        columns |= spread({"lo": lo, "hi": hi}, self.populations)
        return pl.DataFrame(columns, nan_to_null=True)


def spread(arrays: Mapping[str, Floats | None], populations: Sequence[str]) -> dict[str, Any]:
    """A column NAME_X for each array that is there, and each population X."""
    return {
        f"{name}_{population}": values[:, k]
        for name, values in arrays.items()
        if values is not None
        for k, population in enumerate(populations)
    }
