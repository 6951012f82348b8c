"""The drivers that climb the likelihood for a batch: which passes to make, over which markers.

Every choice is made per person, from that person's calls and the number of markers.
"""

import numpy as np

from qhat.kernels import ascent, simplex
from qhat.kernels.arrays import Flags, Floats, Indices
from qhat.kernels.ascent import Ascent, Stop
from qhat.kernels.sweep import Sweeper

PILOT_BARRIER = 0.5
MAX_NEWTON_ROUNDS = 200
MAX_EM_ROUNDS = 2000
# A short step alone proves nothing: next to a private allele's cliff, all steps are short.
AT_OPTIMUM = Stop(step=1e-6, decrement=1e-3, travel=0.5)
EM_SETTLED = Stop(step=1e-7, decrement=1e-5)
# The pilot only sets weights. Those of rare alleles follow the relative size of small entries.
WEIGHTS_SETTLED = Stop(share=0.35)

PRECISE_PILOT_MARKERS = 5_000  # up to here the pilot is solved to the last digit
LEAST_MARKERS_PER_POPULATION = 60  # for a subset to be worth starting on


def newton(
    sweeper: Sweeper,
    markers: Indices,
    start: Floats,
    active: Flags,
    *,
    smoothed: bool,
    barrier: float,
    stop: Stop,
) -> tuple[Floats, Flags]:
    """Maximise ℓ + barrier·Σ log q.

    Returns each person's last point, and whether it met `stop`.
    """
    state = ascent.start_ascent(start, active)
    work = simplex.allocate_workspace(sweeper.num_populations)
    for turn in range(MAX_NEWTON_ROUNDS):
        if not state.active.any():
            break
        _differentiate(sweeper, markers, state, smoothed=smoothed)
        # A tile computes the information if any one person asks, so all ask on the same turns.
        ascent.newton_round(state, barrier, stop, turn % 2 == 1, work)
    return _outcome(state)


def accelerated_em(sweeper: Sweeper, markers: Indices, active: Flags, copies: Indices) -> Floats:
    """Iterate L(q), following each step with a secant leap, until the leaps stop.

    The EM step is Newton's step for the curvature diag(n/q). The leaps start from that
    curvature and learn the true one from the scores, so no pass computes the information.
    """
    state = ascent.start_ascent(_even_mix(sweeper), active)
    work = simplex.allocate_workspace(sweeper.num_populations)
    state.wants_hessian[:] = False
    diagonal = np.arange(sweeper.num_populations)
    state.hessian[:, diagonal, diagonal] = copies[:, None] * len(diagonal)
    last_score, n = np.zeros_like(state.score), copies.astype(np.float64)
    for turn in range(MAX_EM_ROUNDS):
        if not state.active.any():
            break
        _differentiate(sweeper, markers, state, smoothed=False)
        ascent.em_round(state, last_score, n, turn % 2 == 1, EM_SETTLED, work)
    return _outcome(state)[0]


def rough_start(sweeper: Sweeper, markers: Indices, active: Flags, *, smoothed: bool) -> Floats:
    """An interior point near the optimum, from ever denser subsets of the markers.

    The barrier keeps every population alive for private alleles that a subset missed.
    """
    k, q = sweeper.num_populations, _even_mix(sweeper)
    # The optimum of the next subset lies about 3K squared standard errors away in any case.
    near = Stop(decrement=30.0 * k)
    for stride in (256, 64, 16, 4):
        if len(markers) // stride >= LEAST_MARKERS_PER_POPULATION * k:
            subset = markers[::stride].copy()
            q, _ = newton(
                sweeper, subset, q, active, smoothed=smoothed, barrier=PILOT_BARRIER, stop=near
            )
    return q


def pilot(sweeper: Sweeper, markers: Indices, active: Flags) -> tuple[Floats, Flags]:
    """The point at which the corrected estimator takes its weights."""
    start = rough_start(sweeper, markers, active, smoothed=True)
    precise = len(markers) <= PRECISE_PILOT_MARKERS
    stop = AT_OPTIMUM if precise else WEIGHTS_SETTLED
    return newton(sweeper, markers, start, active, smoothed=True, barrier=PILOT_BARRIER, stop=stop)


def _even_mix(sweeper: Sweeper) -> Floats:
    return np.full((sweeper.num_samples, sweeper.num_populations), 1 / sweeper.num_populations)


def _differentiate(sweeper: Sweeper, markers: Indices, state: Ascent, *, smoothed: bool) -> None:
    sweeper.update_derivatives(
        markers,
        state.trial,
        smoothed,
        state.score,
        state.active,
        state.hessian,
        state.wants_hessian,
    )


def _outcome(state: Ascent) -> tuple[Floats, Flags]:
    return np.where(state.active[:, None], state.accepted, state.trial), ~state.active
