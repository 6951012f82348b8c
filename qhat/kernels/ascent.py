"""One round of the likelihood's ascent, for each person: judge the last step, take the next.

A step is judged by the slope at its end, which the next pass gives anyway. No pass needs a
logarithm.
"""

import math
from typing import NamedTuple

import numpy as np

from qhat.kernels import simplex, tangent
from qhat.kernels.arrays import Flags, Floats
from qhat.kernels.jit import helper, kernel
from qhat.kernels.simplex import Workspace

NEGLIGIBLE_RISE = 1e-10  # in log-likelihood: below what float32 sums can show
SLOPE_NOISE = 1e-6
FAST_CONTRACTION = 0.003  # of the rise, from one step to the next


class Ascent(NamedTuple):
    """The state of a batch's ascent. Each array has a row per person."""

    accepted: Floats
    trial: Floats  # where the next pass is made; the answer once the person is done
    rise: Floats  # the slope along the step from `accepted` to `trial`, at its start
    score: Floats  # at `trial`, from the pass
    hessian: Floats
    travel: Floats  # how far the steps have gone since `hessian` was taken, in standard errors
    active: Flags
    wants_hessian: Flags


class Stop(NamedTuple):
    """A Newton step ends the ascent when it is within all of these bounds."""

    step: float = math.inf  # in every entry
    share: float = math.inf  # in every entry, relative to its size; for interior points only
    decrement: float = math.inf  # vᵀHv: the squared length, in standard errors
    travel: float = math.inf  # since H was taken, which can have shrunk by (1 − travel)²


def start_ascent(q: Floats, active: Flags) -> Ascent:
    n, k = q.shape
    zeros = (np.zeros(n), np.zeros((n, k)), np.zeros((n, k, k)), np.zeros(n))
    return Ascent(q.copy(), q.copy(), *zeros, active.copy(), active.copy())


@helper
def _slope(state: Ascent, person: int, barrier: float, at: Floats) -> float:
    """The objective's slope along the step, given that the score was taken `at` this point."""
    slope = 0.0
    for k in range(len(at)):
        gradient = state.score[person, k] + (barrier / at[k] if barrier > 0 else 0.0)
        slope += gradient * (state.trial[person, k] - state.accepted[person, k])
    return slope


@helper
def _backtrack(state: Ascent, person: int, barrier: float) -> bool:
    """Shorten a step that went well past the optimum along it. False if it can stand."""
    accepted, trial, rise = state.accepted[person], state.trial[person], state.rise[person]
    end = _slope(state, person, barrier, trial)
    if end >= -0.5 * rise - SLOPE_NOISE:
        return False
    # A cliff at the end is an allele that only a vanished population has: stop short of it.
    share = 0.75 if end < -1e3 * rise else max(rise / (rise - end), 0.3)
    for k in range(len(trial)):
        trial[k] = accepted[k] + share * (trial[k] - accepted[k])
    state.rise[person] = share * rise
    return True


@helper
def _propose(state: Ascent, person: int, barrier: float, stop: Stop, work: Workspace) -> None:
    """Accept the trial point, move on to the model's optimum, and stop if that is close."""
    accepted, trial = state.accepted[person], state.trial[person]
    hessian, score = state.hessian[person], state.score[person]
    tangent.copy(trial, accepted)
    if barrier > 0:
        simplex.maximise_inside(hessian, score, accepted, barrier, trial, work)
    else:
        simplex.maximise(hessian, score, accepted, trial, work)
    decrement = share = 0.0
    for k in range(len(trial)):
        work.step[k] = trial[k] - accepted[k]
        if barrier > 0:
            share = max(share, abs(work.step[k]) / min(trial[k], accepted[k]))
            decrement += barrier * work.step[k] ** 2 / (trial[k] * accepted[k])
    decrement += tangent.quadratic_form(hessian, work.step)
    state.rise[person] = max(_slope(state, person, barrier, accepted), 0.0)
    step = tangent.largest_magnitude(work.step)
    close = step < stop.step and share < stop.share and decrement < stop.decrement
    trusted = state.travel[person] < stop.travel
    state.active[person] = not (trusted and (close or decrement < NEGLIGIBLE_RISE))
    state.travel[person] += math.sqrt(max(decrement, 0.0))


@kernel
def newton_round(state: Ascent, barrier: float, stop: Stop, refresh: bool, work: Workspace) -> None:
    """A Newton step on ℓ + barrier·Σ log q for each active person.

    With `refresh`, those whose steps no longer shrink fast ask for a new information matrix.
    """
    for person in range(len(state.active)):
        if not state.active[person]:
            continue
        if state.wants_hessian[person]:
            state.travel[person] = 0.0
        before = state.rise[person]
        if _backtrack(state, person, barrier):
            state.wants_hessian[person] = True  # what was measured on a cliff holds nowhere else
            continue
        _propose(state, person, barrier, stop, work)
        slow = state.rise[person] > min(FAST_CONTRACTION * before, 1.0)
        stale = slow or state.travel[person] >= stop.travel
        state.wants_hessian[person] = refresh and stale and state.active[person]


@helper
def _learn_curvature(state: Ascent, person: int, last_score: Floats, work: Workspace) -> None:
    """The BFGS update of `hessian`, from how the score changed over the accepted step."""
    hessian, step = state.hessian[person], work.step
    change, predicted = work.gradient, work.reduced
    for k in range(len(step)):
        step[k] = state.trial[person, k] - state.accepted[person, k]
        change[k] = last_score[k] - state.score[person, k]
    for k in range(len(step)):
        predicted[k] = tangent.dot(hessian[k], step)
    seen, expected = tangent.dot(change, step), tangent.dot(predicted, step)
    # Passes round q to float32, so a tiny step shows mostly rounding.
    if seen > 0 and expected > 0 and tangent.largest_magnitude(step) > 1e-6:
        for k in range(len(step)):
            for j in range(len(step)):
                hessian[k, j] += (
                    change[k] * change[j] / seen - predicted[k] * predicted[j] / expected
                )


@kernel
def em_round(
    state: Ascent, last_score: Floats, copies: Floats, leap: bool, stop: Stop, work: Workspace
) -> None:
    """The EM step L(q) = q·(1 + s/n) for each active person, or with `leap` a secant step."""
    for person in range(len(state.active)):
        if not state.active[person] or _backtrack(state, person, 0.0):
            continue
        _learn_curvature(state, person, last_score[person], work)
        accepted, trial, score = state.accepted[person], state.trial[person], state.score[person]
        tangent.copy(score, last_score[person])
        if leap:
            _propose(state, person, 0.0, stop, work)
            continue
        tangent.copy(trial, accepted)
        centre = tangent.dot(accepted, score)
        for k in range(len(trial)):
            trial[k] = accepted[k] * max(1 + (score[k] - centre) / copies[person], 0.0)
        state.rise[person] = _slope(state, person, 0.0, accepted)
