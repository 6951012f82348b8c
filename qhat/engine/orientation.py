"""Whether frequencies count the allele that they are said to, judged by a few people."""

from dataclasses import dataclass, replace

import numpy as np

from qhat.engine.blocks import MatchedCohort, solve_cohort
from qhat.engine.estimators import POOR_FIT_Z, Estimator
from qhat.engine.resources import Resources
from qhat.kernels.arrays import Indices
from qhat.kernels.chunk import NOBODY
from qhat.model.errors import InputError
from qhat.model.panel import Panel

PEOPLE, MARKERS = 32, 2000
LEAST_FREQUENCY = 0.01  # so that no single call decides
DECISIVE = 25.0  # log-likelihood in all
DECISIVE_PER_CALL = 0.02
MAJORITY = 0.75
MANY_MARKERS = 1000  # more than are chosen by hand to tell groups apart


@dataclass(frozen=True)
class Evidence:
    inverted: bool | None  # None if both readings explain the genotypes about as well
    fit_z: float  # the median, under the better reading
    people: int
    markers: int


def weigh_orientation(cohort: MatchedCohort, people: Indices, resources: Resources) -> Evidence:
    """Fit each person to the frequencies and to one minus them, and compare the likelihoods."""
    people = people[_spread(len(people), PEOPLE)]
    cohort = cohort.take_markers(_spread(len(cohort.rows), MARKERS))
    shares = cohort.counts / cohort.counts.sum(axis=2, keepdims=True)
    cohort = replace(cohort, counts=shares.clip(LEAST_FREQUENCY, 1 - LEAST_FREQUENCY), exact=True)
    nobody, solve = np.full(len(people), NOBODY), Estimator().solve
    given, turned = (
        solve_cohort(replace(cohort, swapped=swapped), people, nobody, solve, resources)
        for swapped in (cohort.swapped, ~cohort.swapped)
    )
    gain = turned["loglik"] - given["loglik"]
    known = np.isfinite(gain)
    gain, calls = gain[known], given["markers"][known]
    inverted = bool(gain.sum() > 0)
    scores = (turned if inverted else given)["fit_z"]
    scores = scores[np.isfinite(scores)]
    if not len(gain) or not len(scores):
        return Evidence(None, 0.0, 0, 0)
    is_clear = abs(gain.sum()) > max(DECISIVE, DECISIVE_PER_CALL * calls.sum())
    is_clear &= ((gain > 0) == inverted).mean() >= MAJORITY
    return Evidence(
        inverted if is_clear else None, float(np.median(scores)), len(gain), int(np.median(calls))
    )


def check_orientation(
    panel: Panel, cohort: MatchedCohort, people: Indices, resources: Resources
) -> None:
    """Refuse a panel whose frequencies evidently count the other allele."""
    settings = panel.provenance.get("settings", {})
    was_counted = len(panel.members) or "anonymous" in settings
    if was_counted or settings.get("trust_frequencies"):
        return
    evidence = weigh_orientation(cohort, people, resources)
    # At markers chosen to tell groups apart, a group that the panel lacks can look inverted.
    # It then fits neither way.
    if evidence.inverted and (evidence.markers >= MANY_MARKERS or evidence.fit_z > POOR_FIT_Z):
        raise InputError(
            f"{cohort.source.name}: the panel looks inverted: one minus its frequencies explains "
            f"these genotypes far better ({evidence.people} people tried). Make it again with the "
            "other allele as the counted one (--counted-allele for a .P, --columns for a table); "
            "if it is right, make it with --trust-frequencies"
        )


def _spread(count: int, most: int) -> Indices:
    return np.linspace(0, count - 1, min(count, most)).astype(np.int64)
