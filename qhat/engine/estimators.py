"""From one batch of people to their estimates, intervals and statuses."""

from dataclasses import dataclass
from statistics import NormalDist
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from qhat.engine import solvers
from qhat.engine.linkage import LinkageBlocks
from qhat.kernels import covariance
from qhat.kernels.arrays import Flags, Floats, Indices
from qhat.kernels.chunk import Batch
from qhat.kernels.sweep import Sweeper
from qhat.model.ancestry import STATUSES, UNRESOLVED_SE

Method = Literal["corrected", "mle"]
Solver = Literal["newton", "em"]
Columns = dict[str, NDArray[Any]]  # fields of `Ancestry`, with a row per person

MAX_FIT_MARKERS = 20_000  # thinning also weakens the linkage that the fit score ignores
POOR_FIT_Z = -3.0
# A raw share that is negative by both of these is no mix of the panel's populations.
OUTSIDE_SHARE, OUTSIDE_SE = 0.1, 4.0
FEW_MARKERS = 20  # below this the normal approximation means little


@dataclass(frozen=True)
class Estimator:
    """How each batch is solved."""

    method: Method = "corrected"
    solver: Solver = "newton"
    level: float = 0.95
    blocks: LinkageBlocks | None = None

    def solve(self, batch: Batch) -> Columns:
        sweeper, markers = Sweeper(batch), np.arange(len(batch.counts))
        called, unseen = sweeper.tally(markers)
        active = called >= max(1, sweeper.num_populations - 1)

        # The MLE needs the corrected estimator for the fit score alone.
        weighted = markers if self.method == "corrected" else thinned(markers)
        pilot, converged = solvers.pilot(sweeper, weighted, active)
        sums = sweeper.corrected(weighted, pilot, self.blocks.size if self.blocks else 0)
        fit = sweeper.fit(thinned(markers), pilot)
        corrected = covariance.corrected_estimates(pilot, sums, fit)
        columns = {"q": corrected.q, "fit_z": corrected.fit_z}

        if self.method == "mle" or batch.exact:
            q, reached = self._maximise(sweeper, markers, active, 2 * called - unseen)
            converged &= reached
            at_optimum = sweeper.sandwich(markers, q)
            columns |= {"q": q, "loglik": at_optimum.loglik}
        if self.method == "mle":
            parts = covariance.sandwich_covariances(q, at_optimum)
            columns |= {"cov_markers": parts.markers, "cov_reference": parts.reference}
            columns["cov"] = parts.markers + parts.reference
            centre, undetermined, blind = q, parts.undetermined, parts.undetermined
        else:
            linkage = np.ones(len(pilot))
            if self.blocks:
                linkage = self.blocks.inflation(corrected.changes, sweeper.num_populations)
                corrected.cov[:] *= linkage[:, None, None]
            columns |= {"raw": corrected.raw, "pilot": pilot, "cov": corrected.cov}
            columns["linkage"] = linkage
            centre, undetermined = corrected.raw, corrected.undetermined
            blind = undetermined | corrected.unstable

        for name in ("cov", "cov_markers", "cov_reference"):
            if name in columns:
                columns[name][undetermined[:, :, None] | undetermined[:, None, :]] = np.nan
        columns |= self._intervals(columns["q"], centre, columns["cov"], blind)
        for values in columns.values():
            values[~active] = np.nan
        status = _status(columns, _fits_poorly(corrected), blind, converged, active, called)
        return columns | {"status": status, "markers": called, "unseen_alleles": unseen}

    def _maximise(
        self, sweeper: Sweeper, markers: Indices, active: Flags, copies: Indices
    ) -> tuple[Floats, Flags]:
        if self.solver == "em":
            start = solvers.accelerated_em(sweeper, markers, active, copies)
        else:
            start = solvers.rough_start(sweeper, markers, active, smoothed=False)
        # After EM this is the proof of the optimum: the size of an EM step proves nothing.
        return solvers.newton(
            sweeper, markers, start, active, smoothed=False, barrier=0.0, stop=solvers.AT_OPTIMUM
        )

    def _intervals(self, q: Floats, centre: Floats, cov: Floats, blind: Flags) -> Columns:
        """A normal interval around `centre`, clipped to [0, 1] and widened to hold q."""
        se = np.sqrt(np.maximum(np.diagonal(cov, axis1=1, axis2=2), 0))
        reach = -NormalDist().inv_cdf((1 - self.level) / 2) * se
        lo, hi = np.clip(centre - reach, 0, q), np.clip(centre + reach, q, 1)
        return {"se": se, "lo": np.where(blind, 0.0, lo), "hi": np.where(blind, 1.0, hi)}


def thinned(markers: Indices) -> Indices:
    """At most MAX_FIT_MARKERS evenly spaced markers."""
    return markers[:: -(-len(markers) // MAX_FIT_MARKERS)].copy()


def _fits_poorly(corrected: covariance.Corrected) -> Flags:
    variance = np.diagonal(corrected.cov, axis1=1, axis2=2)
    outside = (corrected.raw < -OUTSIDE_SHARE) & (corrected.raw**2 > OUTSIDE_SE**2 * variance)
    return np.asarray((corrected.fit_z < POOR_FIT_Z) | outside.any(axis=1))


def _status(
    columns: Columns, poor: Flags, blind: Flags, converged: Flags, active: Flags, called: Indices
) -> NDArray[np.str_]:
    gravest_first = [
        ("too_few_markers", ~active),
        ("not_converged", ~converged),
        ("unresolved", blind.any(axis=1)),
        ("poor_fit", poor),
        ("unresolved", ~(columns["se"] <= UNRESOLVED_SE).all(axis=1)),
        ("too_few_markers", called < FEW_MARKERS),
    ]
    codes = [STATUSES.index(name) for name, _ in gravest_first]
    return np.take(np.array(STATUSES), np.select([flags for _, flags in gravest_first], codes))
