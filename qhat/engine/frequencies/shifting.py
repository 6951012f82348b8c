"""The arithmetic of an adjustment, what it is worth, and when to distrust it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from qhat.engine.frequencies.settings import MAX_PEOPLE
from qhat.engine.journal import Journal
from qhat.kernels.arrays import Flags, Floats, Indices
from qhat.model.errors import InputError

Method = Literal["average", "leave_one_out"]

ROUNDING = 1e-9  # so that 100 × (0.1 + 0.2 + 0.7) is not floored to 99


@dataclass(frozen=True)
class Shift:
    """Leaving out group l gives Σ t·r + ρ_l·(y − Σ o·r), with ρ_l = t_l/o_l, or 1 if o_l = 0.

    So both methods are c·y + Σ (t − c·o)·r, where c is the mean ρ or the last.
    """

    method: Method
    mixes: Floats  # (segments, K) o
    target: Floats  # (K,) t
    gain: Floats  # (segments,) c

    @property
    def weights(self) -> Floats:
        """(segments, K). Under leave-one-out the last is 0, and needs no reference."""
        return self.target - self.gain[:, None] * self.mixes

    def apply(self, observed: Floats, reference: Floats, segment: Indices | slice) -> Floats:
        weights = self.weights[segment, : reference.shape[1]]
        weights = np.broadcast_to(weights, reference.shape)
        return np.asarray(self.gain[segment] * observed + np.einsum("ik,ik->i", reference, weights))


def plan_shift(
    mixes: Floats, target: Floats, groups: Sequence[str], method: Method, least: float
) -> Shift:
    """A share of `least` or less counts as 0 in ρ."""
    ratios = np.divide(target, mixes, out=np.ones_like(mixes), where=mixes > least)
    if method == "average":
        return Shift(method, mixes, target, ratios.mean(axis=1))
    if target[-1] > 0 and (mixes[:, -1] <= least).any():
        raise InputError(
            f"leave_one_out cannot reach a share of {groups[-1]}, which the observed mix lacks; "
            "put another group last, or use --method average"
        )
    return Shift(method, mixes, target, ratios[:, -1])


def warn_of_strain(
    shift: Shift, sizes: Floats | None, people: float, journal: Journal
) -> tuple[float, float]:
    """Give the paper's three warnings, and return both effective sizes: ours, then the paper's.

    Block by block, the sizes are medians, and a warning counts the segments that earn it.
    """
    o, t = shift.mixes, shift.target

    def warn(flags: Flags, message: str) -> None:
        if flags.any():
            where = f"in {flags.sum():,} of {len(flags):,} segments, " if len(flags) > 1 else ""
            journal.warn(where + message)

    far = (np.abs(t - o) / (o + 0.001)).mean(axis=1) > 3
    warn(far, "the target is far from the observed mix, so errors are magnified")
    if sizes is None or np.isnan(people):
        journal.note("The effective sample sizes need --sizes and --observed-size")
        return np.nan, np.nan

    n = np.append(sizes, np.zeros(len(t) - len(sizes)))
    shared = np.minimum(o, t)
    if shift.method == "average":
        paper = np.floor(people * shared.sum(axis=1) + t @ n + ROUNDING)
    else:
        paper = np.floor(people * shared[:, -1] + t[:-1] @ n[:-1] + ROUNDING)
    spread = (shift.weights[:, : len(sizes)] ** 2 / sizes).sum(axis=1)
    effective = 1 / (shift.gain**2 / people + spread)
    most = np.floor(people * shared.sum(axis=1) + min(1, len(t) * t.min()) * n.sum() + ROUNDING)
    stretched = ((t > 0) & (most[:, None] * t >= 11 * (people * o + n))).any(axis=1)
    warn(paper < people / 2, "the paper's effective sample size is under half the observed size")
    warn(stretched, "a group of the target rests on far fewer people than it stands for")
    ours, theirs = float(np.median(effective)), float(np.median(paper))
    if sizes.max() > MAX_PEOPLE:  # an exact panel, whose people the heuristic would add up
        theirs = np.nan
    journal.note(f"Effective sample size: {ours:,.0f} (the paper's heuristic gives {theirs:,.0f})")
    return ours, theirs
