"""Estimates, covariances and fit scores from the sums of a pass, for each person.

docs/methods.md has the formulas. Matrices are reduced with the last population as base.
"""

import math
from typing import NamedTuple

import numpy as np

from qhat.kernels import simplex, tangent
from qhat.kernels.arrays import Flags, Floats
from qhat.kernels.jit import helper, kernel
from qhat.kernels.simplex import Workspace
from qhat.kernels.sweep import CorrectedSums, FitSums, SandwichSums

PILOT_PULL = 4.0  # the weight of ‖q − pilot‖² in the reported estimate
# The least part that a population plays in a direction that the data cannot see, to be named.
IN_NULL_DIRECTION = 1e-3
IN_NOISY_DIRECTION = 0.25


class Corrected(NamedTuple):
    """The corrected estimator's results. Each array has a row per person."""

    q: Floats
    raw: Floats
    cov: Floats
    fit_z: Floats
    changes: Floats  # tr(W⁺·ΣΔΔᵀ) per dimension: how much neighbouring blocks differ
    undetermined: Flags  # [person, population]: the data hold no information on it
    unstable: Flags  # [person, population]: the reference's noise outweighs that information


class Sandwich(NamedTuple):
    """The two covariances of the plug-in MLE. Each array has a row per person."""

    markers: Floats
    reference: Floats
    undetermined: Flags


def corrected_estimates(pilot: Floats, sums: CorrectedSums, fit: FitSums) -> Corrected:
    n, k = pilot.shape
    numbers = (np.empty((n, k)), np.empty((n, k)), np.empty((n, k, k)), np.empty(n), np.empty(n))
    out = Corrected(*numbers, np.zeros((n, k), np.bool_), np.zeros((n, k), np.bool_))
    _corrected_estimates(pilot, sums, fit, out, np.zeros((5, k, k)), simplex.allocate_workspace(k))
    return out


def sandwich_covariances(q: Floats, sums: SandwichSums) -> Sandwich:
    n, k = q.shape
    out = Sandwich(np.empty((n, k, k)), np.empty((n, k, k)), np.zeros((n, k), np.bool_))
    _sandwich_covariances(q, sums, out, np.zeros((4, k, k)))
    return out


@helper
def _factor_and_flag(
    matrix: Floats, least_part: float, factor: Floats, direction: Floats, flags: Flags
) -> None:
    """Factor the symmetric part of `matrix`. Flag who is in a direction without curvature."""
    last = len(flags) - 1
    for i in range(last):
        for j in range(i + 1):
            factor[i, j] = 0.5 * (matrix[i, j] + matrix[j, i])
    tangent.cholesky(factor, last, tangent.SINGLE_RANK_TOLERANCE)
    for i in range(last):
        if factor[i, i] > 0:
            continue
        direction[:] = 0.0
        tangent.copy(factor[i, :i], direction)
        tangent.solve_backward(factor, direction[:i])
        direction[i] = -1.0
        for j in range(i + 1):
            direction[last] -= direction[j]
        threshold = least_part * tangent.largest_magnitude(direction)
        for k in range(len(flags)):
            flags[k] |= abs(direction[k]) >= threshold


@helper
def _generalised_inverse(factor: Floats, out: Floats) -> None:
    last = len(out) - 1
    for i in range(last):
        out[i, :] = 0.0
        out[i, i] = 1.0
        tangent.solve(factor, out[i, :last])


@kernel
def _sandwich_covariances(q: Floats, sums: SandwichSums, out: Sandwich, scratch: Floats) -> None:
    factor, inverse, gamma, spare = scratch[0], scratch[1], scratch[2], scratch[3]
    last = q.shape[1] - 1
    for person in range(len(q)):
        hessian, cross, diagonal = sums.hessian[person], sums.cross[person], sums.diagonal[person]
        _factor_and_flag(hessian, IN_NULL_DIRECTION, factor, spare[0], out.undetermined[person])
        _generalised_inverse(factor, inverse)
        tangent.sandwich(inverse, hessian, spare, out.markers[person])
        for i in range(last):
            for j in range(last):
                mixed = q[person, j] * cross[i, j] + q[person, i] * cross[j, i]
                mixed -= q[person, last] * (cross[i, last] + cross[j, last])
                gamma[i, j] = sums.outer[person, i, j] - mixed + diagonal[last]
            gamma[i, i] += diagonal[i]
        tangent.sandwich(inverse, gamma, spare, out.reference[person])


@helper
def _project(
    equations: Floats,
    variance_factor: Floats,
    pilot: Floats,
    q: Floats,
    scratch: Floats,
    work: Workspace,
) -> None:
    """Minimise qᵀGᵀW⁺Gq + 4‖q − pilot‖² on the simplex."""
    last = len(q) - 1
    whitened, hessian, slope = scratch[0], scratch[1], scratch[2, 0]
    for k in range(len(q)):
        for i in range(last):
            whitened[k, i] = equations[i, k]
        tangent.solve_forward(variance_factor, whitened[k, :last])
        for j in range(k + 1):
            hessian[k, j] = hessian[j, k] = tangent.dot(whitened[k, :last], whitened[j])
    for k in range(len(q)):
        slope[k] = -tangent.dot(hessian[k], pilot)
    for k in range(len(q)):
        hessian[k, k] += PILOT_PULL
    simplex.maximise(hessian, slope, pilot, q, work)


@helper
def _fit_score(
    fit: FitSums, person: int, raw: Floats, inverse: Floats, variance: Floats, gain: Floats
) -> float:
    """z = τ·q̃/√V, where V allows for the error of q̃, which τ passes on with `gain` Tᵀτ."""
    tau, last = fit.tau[person], len(raw) - 1
    gain[:] = 0.0
    for i in range(last):
        for j in range(last):
            gain[j] += (tau[i] - tau[last]) * inverse[i, j]
    total = fit.variance[person] + 2 * tangent.dot(gain, fit.cross[person])
    total += tangent.quadratic_form(variance, gain)
    # With no more markers than parameters the fit is perfect, and only rounding is left.
    testable = total > 1e-4 * fit.variance[person]
    return tangent.dot(tau, raw) / math.sqrt(total) if testable else math.nan


@helper
def _relative_trace(factor: Floats, matrix: Floats, column: Floats) -> float:
    """tr(W⁺·matrix) over the rank of W, from W's factor."""
    last, trace, rank = len(matrix) - 1, 0.0, 0
    for i in range(last):
        tangent.copy(matrix[i], column)
        tangent.solve(factor, column[:last])
        trace += column[i]
        rank += factor[i, i] > 0
    return trace / max(rank, 1)


@kernel
def _corrected_estimates(
    pilot: Floats,
    sums: CorrectedSums,
    fit: FitSums,
    out: Corrected,
    scratch: Floats,
    work: Workspace,
) -> None:
    equations, factor, negated, inverse, spare = (
        scratch[0],
        scratch[1],
        scratch[2],
        scratch[3],
        scratch[4],
    )
    last = pilot.shape[1] - 1
    for person in range(len(pilot)):
        start, beta, variance = pilot[person], sums.beta[person], sums.variance[person]
        raw = out.raw[person]
        for i in range(last):
            tangent.copy(sums.alpha[person, i], equations[i])
            equations[i, i] += beta[i]
            equations[i, last] -= beta[last]
            for j in range(last):
                negated[i, j] = equations[i, last] - equations[i, j]
        _factor_and_flag(negated, IN_NOISY_DIRECTION, factor, spare[0], out.unstable[person])
        _factor_and_flag(variance, IN_NULL_DIRECTION, factor, spare[0], out.undetermined[person])
        for i in range(last):
            if factor[i, i] == 0:
                # This equation only repeats the others: hold its population at the pilot.
                negated[i, :] = 0.0
                negated[i, i] = 1.0
                equations[i, :] = 0.0
        if not tangent.invert(negated, last, inverse):
            inverse[:, :] = 0.0
            out.undetermined[person, :] = True
        for i in range(last):
            if factor[i, i] == 0:
                inverse[:, i] = 0.0

        tangent.copy(start, raw)
        for j in range(last):
            residual = tangent.dot(equations[j], start)
            for i in range(last):
                raw[i] += inverse[i, j] * residual
                raw[last] -= inverse[i, j] * residual
        tangent.sandwich(inverse, variance, spare, out.cov[person])
        out.fit_z[person] = _fit_score(fit, person, raw, inverse, variance, spare[0])
        out.changes[person] = _relative_trace(factor, sums.changes[person], spare[0])
        _project(equations, factor, start, out.q[person], scratch[2:], work)
