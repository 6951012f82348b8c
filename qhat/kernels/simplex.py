"""Quadratic models maximised over the simplex: exactly, or behind a logarithmic barrier."""

from typing import NamedTuple

import numpy as np

from qhat.kernels import tangent
from qhat.kernels.arrays import Flags, Floats, Indices
from qhat.kernels.jit import helper, kernel

MAX_BARRIER_STEPS = 60
TO_BOUNDARY = 0.99  # how far an interior step may go towards zero


class Workspace(NamedTuple):
    """Scratch arrays for one solve at a time."""

    factor: Floats
    curvature: Floats
    gradient: Floats
    reduced: Floats
    step: Floats
    dual: Floats
    others: Indices
    free: Flags
    rank_tolerance: float


def allocate_workspace(k: int, rank_tolerance: float = tangent.SINGLE_RANK_TOLERANCE) -> Workspace:
    return Workspace(
        factor=np.zeros((k, k)),
        curvature=np.zeros((k, k)),
        gradient=np.zeros(k),
        reduced=np.zeros(k),
        step=np.zeros(k),
        dual=np.zeros(k),
        others=np.zeros(k, np.int64),
        free=np.zeros(k, np.bool_),
        rank_tolerance=rank_tolerance,
    )


@helper
def _model_gradient(
    hessian: Floats, slope: Floats, start: Floats, x: Floats, work: Workspace
) -> None:
    for k in range(len(x)):
        work.step[k] = x[k] - start[k]
    for k in range(len(x)):
        work.gradient[k] = slope[k] - tangent.dot(hessian[k], work.step)


@helper
def _step_on_face(hessian: Floats, x: Floats, work: Workspace) -> None:
    """The Newton step that moves only the free populations, and keeps the sum."""
    base = size = 0
    for k in range(len(x)):
        if x[k] > x[base]:
            base = k
    for k in range(len(x)):
        work.step[k] = 0.0
        if work.free[k] and k != base:
            work.others[size] = k
            work.reduced[size] = work.gradient[k] - work.gradient[base]
            size += 1
    tangent.reduce(hessian, work.others[:size], base, work.factor)
    tangent.cholesky(work.factor, size, work.rank_tolerance)
    tangent.solve(work.factor, work.reduced[:size])
    for i in range(size):
        work.step[work.others[i]] = work.reduced[i]
        work.step[base] -= work.reduced[i]


@helper
def _longest_step(x: Floats, step: Floats, share: float) -> tuple[float, int]:
    """How much of `step` (at most all) takes `share` of some entry, and which entry (or -1)."""
    length, blocking = 1.0, -1
    for k in range(len(x)):
        if step[k] < 0 and share * x[k] < -length * step[k]:
            length, blocking = -share * x[k] / step[k], k
    return length, blocking


@helper
def maximise(hessian: Floats, slope: Floats, start: Floats, x: Floats, work: Workspace) -> None:
    """Maximise slope·v − vᵀ·hessian·v/2 with x = start + v in the simplex, by an active set.

    `hessian` must be positive semidefinite on the tangent space. Zeros come out exact.
    """
    for k in range(len(x)):
        x[k] = start[k]
        work.free[k] = start[k] > 0
    entered = -1
    for _ in range(10 * len(x) + 10):
        _model_gradient(hessian, slope, start, x, work)
        _step_on_face(hessian, x, work)
        if entered >= 0 and work.step[entered] <= 0:
            return  # its pull was rounding error
        length, blocking = _longest_step(x, work.step, 1.0)
        for k in range(len(x)):
            x[k] = max(x[k] + length * work.step[k], 0.0)
        entered = -1
        if blocking >= 0:
            x[blocking], work.free[blocking] = 0.0, False
            continue
        _model_gradient(hessian, slope, start, x, work)
        strongest = tangent.dot(x, work.gradient)
        for k in range(len(x)):
            if not work.free[k] and work.gradient[k] > strongest:
                strongest, entered = work.gradient[k], k
        if entered < 0:
            return
        work.free[entered] = True


@helper
def maximise_inside(
    hessian: Floats, slope: Floats, start: Floats, barrier: float, x: Floats, work: Workspace
) -> None:
    """As `maximise`, plus barrier·Σ log x, by primal-dual steps.

    The answer is good to about 1e-4 of each entry, and far better when it is near `start`.
    """
    for k in range(len(x)):
        x[k], work.dual[k], work.free[k] = start[k], barrier / start[k], True
        tangent.copy(hessian[k], work.curvature[k])
    for _ in range(MAX_BARRIER_STEPS):
        _model_gradient(hessian, slope, start, x, work)
        for k in range(len(x)):
            work.gradient[k] += barrier / x[k]
            work.curvature[k, k] = hessian[k, k] + work.dual[k] / x[k]
        _step_on_face(work.curvature, x, work)
        length, _ = _longest_step(x, work.step, TO_BOUNDARY)
        change = 0.0
        for k in range(len(x)):
            dual = (barrier - work.dual[k] * work.step[k]) / x[k]
            change = max(change, abs(work.step[k]) / x[k], abs(dual / work.dual[k] - 1))
            work.dual[k] = max(dual, (1 - TO_BOUNDARY) * work.dual[k])
            x[k] += length * work.step[k]
        if change < 0.01:
            return


@kernel
def maximise_each(
    hessians: Floats, slopes: Floats, starts: Floats, out: Floats, work: Workspace
) -> None:
    """`maximise` for a stack of problems."""
    for i in range(len(out)):
        maximise(hessians[i], slopes[i], starts[i], out[i], work)
