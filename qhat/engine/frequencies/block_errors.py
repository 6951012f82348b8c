"""Each block's fit, and its standard errors in three forms."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from qhat.engine.frequencies import least_squares as ls
from qhat.kernels import squares
from qhat.kernels.arrays import Floats, Indices
from qhat.kernels.squares import Frequencies

ErrorForm = Literal["sandwich", "closed", "simulated"]

NEAR_BOUND = 3.0  # standard errors, within which the bound at 0 narrows the estimate's spread
VALUES_AT_ONCE = 1 << 20
LEAST_SE = 1e-9  # on noiseless data, keeps rounding error from looking like linkage
RUNS = 10  # of neighbours in a block, between which linkage is taken to have faded
UNLINKED_MEDIAN, UNLINKED_SPREAD = 0.927, 0.57  # of the median of n draws of χ²₉/9: its SD × √n


@dataclass(frozen=True)
class BlockEstimator:
    corrected: bool
    form: ErrorForm
    replicates: int
    seed: int

    def solve(
        self, data: Frequencies, starts: Indices, stops: Indices, ends: Indices
    ) -> dict[str, Any]:
        """The blocks' rows of the arrays in `LocalAncestry`, and `excess` for `linkage_factors`.

        `ends` seed their random numbers.
        """
        sums = ls.sum_blocks(data, starts, stops)
        fit = ls.fit(sums, self.corrected)
        se, excess = self._sandwich(data, starts, stops, fit)
        if self.form != "sandwich":
            se = np.full_like(fit.q, np.nan)
            for b in np.flatnonzero(np.isfinite(fit.inverse[:, 0, 0] + fit.q[:, 0])):
                rows = slice(starts[b], stops[b])
                copies = data.copies[rows] if len(data.copies) > 1 else data.copies
                block = Frequencies(data.reference[rows], data.observed[rows], copies)
                rng = np.random.default_rng([self.seed, *ends[b].tolist()])
                if self.form == "closed":
                    se[b] = self._closed(block, ls.Fit(*(values[b] for values in fit)), rng)
                else:
                    se[b] = self._simulated(block, sums.noise[b], rng)
        variants, gof = stops - starts, ls.goodness(sums)
        status = ls.judge(variants, gof, se)
        # A lone group's share is 1 by decree, not by measurement.
        se[(status == "too_few_markers") | (se.shape[1] == 1)] = np.nan
        shares = {"q": fit.q, "se": se, "excess": excess}
        return {"variants": variants, "gof": gof, "status": status} | shares

    def _sandwich(
        self, data: Frequencies, starts: Indices, stops: Indices, fit: ls.Fit
    ) -> tuple[Floats, Floats]:
        """From the residuals, so it holds the noise of the observed group and the references.

        Also the variance from runs of neighbours, as a multiple of this one from single variants.
        """
        k = fit.q.shape[1]
        if not self.corrected:
            data = data._replace(copies=np.full((1, k), np.inf))
        filling, runs = np.zeros_like(fit.matrix), np.zeros((len(starts), RUNS, k))
        squares.sum_scores(data, starts, stops, fit.q, filling, runs, np.zeros((squares.TILE, k)))
        se = _errors(fit.inverse, filling)
        return se, RUNS * (runs @ fit.inverse).var(axis=1, ddof=1) / np.maximum(se, LEAST_SE) ** 2

    def _closed(self, block: Frequencies, fit: ls.Fit, rng: np.random.Generator) -> Floats:
        """What `_simulated` tends to, by the delta method."""
        variance = block.reference * (1 - block.reference) / block.copies
        difference = block.reference - block.observed[:, None]
        se = _errors(fit.inverse, _reference_filling(difference, variance, fit.q))
        if (fit.q >= NEAR_BOUND * se).all():
            return se
        matrix = fit.matrix + np.diag(variance.sum(axis=0))
        values, vectors = np.linalg.eigh(
            _reference_filling(difference, variance, ls.minimise(matrix))
        )
        pushes = (
            rng.standard_normal((self.replicates, len(se))) * np.sqrt(values.clip(0)) @ vectors.T
        )
        step = max(1, VALUES_AT_ONCE // matrix.size)
        fits = [
            ls.minimise(np.broadcast_to(matrix, (len(part), *matrix.shape)), part)
            for part in np.split(pushes, range(step, len(pushes), step))
        ]
        return np.asarray(np.concatenate(fits).std(axis=0, ddof=1))

    def _simulated(self, block: Frequencies, noise: Floats, rng: np.random.Generator) -> Floats:
        """The spread of refits with the references drawn anew, and the observed group fixed."""
        copies = np.rint(block.copies).astype(np.int64)
        step, fits = max(1, VALUES_AT_ONCE // block.reference.size), []
        for done in range(0, self.replicates, step):
            shape = (min(step, self.replicates - done), *block.reference.shape)
            difference = (
                rng.binomial(copies, block.reference, shape) / copies - block.observed[:, None]
            )
            fits.append(ls.minimise(difference.mT @ difference - self.corrected * np.diag(noise)))
        return np.asarray(np.concatenate(fits).std(axis=0, ddof=1))


def linkage_factors(excess: Floats) -> Floats | None:
    """By how much linkage widens each reference's errors, or None if the blocks show none.

    One block tells little. The median also ignores the few in which the mix changes.
    """
    if not len(excess):
        return None
    ratios = np.median(excess, axis=0) / UNLINKED_MEDIAN
    is_linked = ratios.mean() > 1.2 + 4 * UNLINKED_SPREAD / np.sqrt(len(excess))
    return np.sqrt(np.maximum(ratios, 1)) if is_linked else None


def _errors(inverse: Floats, filling: Floats) -> Floats:
    return np.asarray(np.sqrt(np.maximum((inverse @ filling * inverse).sum(axis=-1), 0)))


def _reference_filling(difference: Floats, variance: Floats, q: Floats) -> Floats:
    """Σ_i Σ_k v_ik·u·uᵀ with u = e_i·1_k − q_k·d_i: the gradient's covariance as R is redrawn."""
    residual = -difference @ q
    cross = (variance * q * residual[:, None]).T @ difference
    outer = (difference * (variance @ q**2)[:, None]).T @ difference
    return np.asarray(np.diag(residual**2 @ variance) - cross - cross.T + outer)
