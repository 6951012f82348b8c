"""The ancestry of a cohort, person by person."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

STATUSES = ("ok", "poor_fit", "unresolved", "too_few_markers", "not_converged")
UNRESOLVED_SE = 0.25

Floats = NDArray[np.float64]


@dataclass(frozen=True, eq=False, repr=False)
class Ancestry:
    """Estimates for n people and K populations. NaN stands where there is no value.

    Attributes:
        populations: The K names.
        samples: `family` and `sample` of each person.
        method: "corrected" or "mle".
        level: The intervals' confidence level.
        status: (n,) "ok", or what is wrong: see STATUSES.
        markers: (n,) called markers used.
        unseen_alleles: (n,) allele copies that no reference population has.
        left_out: (n,) the population that the person was left out of, or "".
        fit_z: (n,) the fit score: near N(0, 1) if the panel explains the person.
        q: (n, K) ancestry, in the simplex.
        se, lo, hi: (n, K) standard errors and interval bounds.
        cov: (n, K, K) covariance.
        raw: (n, K) the corrected estimate before it is held to [0, 1]. Average this, not q.
        pilot: (n, K) the point at which the corrected estimator took its weights.
        linkage: (n,) the factor by which `cov` was multiplied to allow for linked markers.
        loglik: (n,) the log-likelihood where q is the MLE, without binomial coefficients.
        cov_markers, cov_reference: (n, K, K) the two parts of the MLE's `cov`.
        provenance: How the result was made, with its log.
    """

    populations: tuple[str, ...]
    samples: pl.DataFrame
    method: str
    level: float
    status: NDArray[np.str_]
    markers: NDArray[np.int64]
    unseen_alleles: NDArray[np.int64]
    left_out: NDArray[np.str_]
    fit_z: Floats
    q: Floats
    se: Floats
    lo: Floats
    hi: Floats
    cov: Floats
    raw: Floats | None = None
    pilot: Floats | None = None
    linkage: Floats | None = None
    loglik: Floats | None = None
    cov_markers: Floats | None = None
    cov_reference: Floats | None = None
    provenance: dict[str, Any] = field(default_factory=dict)

    def __repr__(self) -> str:
        return f"<Ancestry of {len(self.samples):,} people: {', '.join(self.populations)}>"

    def to_frame(self) -> pl.DataFrame:
        """The table of OUT.tsv, with nulls for NaN."""
        columns: dict[str, Any] = {
            "markers": self.markers,
            "status": self.status.tolist(),
            "fit_z": self.fit_z,
        }
        for name in ("q", "se", "lo", "hi", "raw"):
            if (values := getattr(self, name)) is not None:
                columns |= {f"{name}_{x}": values[:, k] for k, x in enumerate(self.populations)}
        if self.loglik is not None:
            columns["loglik"] = self.loglik
        return self.samples.hstack(pl.DataFrame(columns, nan_to_null=True))


def describe_statuses(status: NDArray[np.str_]) -> str:
    """For example "998 ok, 2 poor_fit"."""
    counts = {name: int((status == name).sum()) for name in STATUSES}
    return ", ".join(f"{count:,} {name}" for name, count in counts.items() if count)
