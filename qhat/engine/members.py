"""Recognising the people who are in the panel, so that they can be left out of it.

A shared ID proposes a match, and the person's genotypes can refute it: leaving a stranger out
biases their estimate as much as leaving a member in. docs/matching.md explains the evidence.
"""

from collections import defaultdict
from typing import Literal

import numpy as np
import polars as pl

from qhat.engine.blocks import MatchedCohort, solve_cohort
from qhat.engine.estimators import Columns, Estimator, thinned
from qhat.engine.journal import Journal
from qhat.engine.resources import Resources
from qhat.kernels.arrays import Flags, Floats, Indices, Singles
from qhat.kernels.chunk import NOBODY
from qhat.model.panel import Panel

Members = Literal["auto", "none", "all"]

# Evidence is a log-likelihood ratio, member against stranger.
UNSETTLED = -4.0  # a match that stands against this much is flagged
DOUBTFUL = -5.5  # refutes a serial ID
REFUTED = -7.5  # refutes any ID; more than a member with unusual ancestry gathers
PROVEN = 3.0  # keeps a match where the others are coincidences
FAR_FROM_LABEL = -8.0
OWN_SPREAD = 0.02  # of true ancestry among the people of one label
# A few people lie far from the rest of their label: a low, heavy tail beside the normal peak.
OUTLIER_DENSITY, OUTLIER_SPREAD = 0.002, 0.25
MISFIT_DENSITY = 0.05  # likewise: many real people fit poorly either way
MAX_DISCORDANCE = 0.02  # between two genotypings of one person


def find_members(
    panel: Panel,
    cohort: MatchedCohort,
    people: Indices,
    rule: Members,
    resources: Resources,
    journal: Journal,
) -> tuple[Indices, Flags]:
    """The population that each of `people` was counted in, or NOBODY, and where that is unsure."""
    left_out, unsure = np.full(len(people), NOBODY), np.zeros(len(people), np.bool_)
    if rule == "none" or panel.members.is_empty() or not cohort.source.has_ids:
        return left_out, unsure
    places, populations = _shared_ids(panel, cohort.source.samples[people])
    real = np.ones(len(places), np.bool_)
    if rule == "auto" and len(places):
        evidence = _weigh(cohort, people[places], populations, resources)
        real = _judge(evidence, _are_serial(panel.members["sample"]))
        unsure[places] = real & (evidence < UNSETTLED)
    left_out[places[real]] = populations[real]
    journal.note(f"People in the panel, left out of it for their own estimate: {real.sum():,}")
    if not real.all():
        example = cohort.source.samples["sample"][int(people[places[~real][0]])]
        journal.warn(
            f"{(~real).sum():,} IDs, such as {example!r}, are also in the panel, but the genotypes "
            "suggest other people, who were not left out (--members all trusts the IDs)"
        )
    if unsure.any():
        journal.warn(
            f"{unsure.sum():,} people are unresolved because it is unclear whether they are the "
            "panel members of the same ID; settle it with --members all or --members none"
        )
    return left_out, unsure


def _shared_ids(panel: Panel, samples: pl.DataFrame) -> tuple[Indices, Indices]:
    """Family IDs differ between releases, so they only decide between members of one ID."""
    listed = defaultdict(list)
    for family, sample, population in panel.members.iter_rows():
        listed[sample].append((family, panel.populations.index(population)))
    shared = samples.with_row_index().filter(pl.col("sample").is_in(list(listed)))
    pairs = []
    for place, family, sample in shared.iter_rows():
        members = listed[sample]
        found = [k for theirs, k in members if len(members) == 1 or theirs == family]
        pairs += [(place, k) for k in found[:1]]
    places, populations = np.array(pairs, np.int64).reshape(-1, 2).T
    return places, populations


def _weigh(
    cohort: MatchedCohort, people: Indices, populations: Indices, resources: Resources
) -> Floats:
    """The evidence on each match, from solving for the person both ways."""
    cohort = cohort.take_markers(thinned(np.arange(len(cohort.counts))))
    solve, own = Estimator().solve, (np.arange(len(people)), populations)
    kept_in = solve_cohort(cohort, people, np.full(len(people), NOBODY), solve, resources)
    left_out = solve_cohort(cohort, people, populations, solve, resources)

    def near_label(solved: Columns) -> Floats:
        gap = solved["raw"][own] - 1
        usual = np.exp(-((gap / np.hypot(solved["se"][own], OWN_SPREAD)) ** 2) / 2)
        return np.asarray(np.log(usual + OUTLIER_DENSITY / (1 + (gap / OUTLIER_SPREAD) ** 2) ** 2))

    def well_fitted(solved: Columns) -> Floats:
        return np.asarray(np.log(np.exp(-(solved["fit_z"] ** 2) / 4) + MISFIT_DENSITY))

    # Own ancestry is near 1, and the fit score near 0, for a member who is left out and for a
    # stranger who is not.
    evidence = np.nan_to_num(near_label(left_out) - near_label(kept_in))
    evidence += np.nan_to_num(well_fitted(left_out) - well_fitted(kept_in))
    evidence[kept_in["raw"][own] + 3 * kept_in["se"][own] < 0.5] += FAR_FROM_LABEL
    impossible = kept_in["markers"] - left_out["markers"]
    return evidence + _weigh_impossible(impossible, kept_in, populations, cohort.counts)


def _weigh_impossible(
    impossible: Indices, solved: Columns, populations: Indices, counts: Singles
) -> Floats:
    """A member lacks the alleles that their population lacks, genotyping errors aside."""
    copies = counts.sum(axis=2, keepdims=True, dtype=np.float64)
    frequencies = (counts / copies).swapaxes(0, 1).reshape(counts.shape[1], -1)  # [k, allele]
    lacking = frequencies == 0
    # [j, k]: how often a person from k has an allele that j lacks; Good-Turing where j = k.
    rates = 2 * lacking @ frequencies.T
    np.fill_diagonal(rates, 2 * ((counts == 1) / copies).sum(axis=(0, 2)))
    call_rate = solved["markers"] / len(counts)
    of_stranger = call_rate * (rates[populations] * np.nan_to_num(solved["q"])).sum(axis=1)
    of_member = call_rate * MAX_DISCORDANCE * lacking.sum(axis=1)[populations] + 1

    def log_poisson(mean: Floats) -> Floats:
        return np.asarray(impossible * np.log(np.maximum(mean, 1e-9)) - mean)

    # Each side takes its likeliest rate: up to the errors' bound, or from half the expectation.
    at_most, at_least = np.minimum(impossible, of_member), np.maximum(impossible, of_stranger / 2)
    return log_poisson(at_most) - log_poisson(at_least)


def _judge(evidence: Floats, serial: bool) -> Flags:
    """Which matches to believe. Where many are coincidences, the rest need proof."""
    doubtful = evidence < DOUBTFUL
    coincidences = doubtful.sum() > max(1, len(evidence) / 3)
    coincidences |= serial and evidence[~doubtful].sum() < DOUBTFUL
    return evidence > (PROVEN if coincidences else DOUBTFUL if serial else REFUTED)


def _are_serial(ids: pl.Series) -> bool:
    """Bare numbers, or names that count up from about 1: what two studies share by chance."""
    numbers = ids.str.extract(r"(\d{1,15})$").cast(pl.Int64)
    return bool(ids.str.contains(r"^\d+$").all() or (numbers <= 10).any())
