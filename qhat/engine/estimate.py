"""The main job: each person's ancestry, with error bars."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from qhat.engine import linkage
from qhat.engine.blocks import MatchedCohort, solve_cohort
from qhat.engine.estimators import Columns, Estimator, Method, Solver
from qhat.engine.journal import Journal
from qhat.engine.lookup import find_people
from qhat.engine.matching import match_variants
from qhat.engine.members import Members, find_members
from qhat.engine.orientation import check_orientation
from qhat.engine.pairing import MatchBy, MatchRules
from qhat.engine.reading import GenotypeOptions
from qhat.engine.resources import Progress, check_choice, check_level, plan_resources
from qhat.engine.stored import save
from qhat.io import ancestry_file, panel_file
from qhat.io.outputs import check_outputs, output_prefix
from qhat.io.people import PeopleTable, read_keep
from qhat.io.source import GenotypeSource
from qhat.io.text import PathLike
from qhat.kernels.arrays import Indices
from qhat.model.ancestry import UNRESOLVED_SE, Ancestry, describe_statuses
from qhat.model.errors import InputError
from qhat.model.panel import Panel

MAX_POPULATIONS = 64
DENSE_MARKERS = 30_000  # more than this in one genome are rarely independent


def estimate(
    genotypes: Any,
    panel: Panel | PathLike,
    *,
    method: Method = "corrected",
    solver: Solver = "newton",
    level: float = 0.95,
    populations: Sequence[str] | None = None,
    keep: Any = None,
    match_by: MatchBy = "auto",
    keep_ambiguous: bool = False,
    all_chromosomes: bool = False,
    min_overlap: float = MatchRules.min_overlap,
    members: Members = "auto",
    reading: GenotypeOptions | None = None,
    out: PathLike | None = None,
    force: bool = False,
    threads: int | None = None,
    memory: int | str | None = None,
    progress: Progress | None = None,
) -> Ancestry:
    """Estimate what mix of the panel's populations each person comes from.

    Args:
        genotypes: One path or several, a `Genotypes`, a data frame with a column per variant ID,
            or a (people, variants) array in the panel's order. The last two hold copies of the
            panel's allele 1.
        panel: A `Panel`, or its file.
        method: "corrected" removes the bias of a finite reference. "mle" is the estimator of
            Pfaffelhuber & Rohde (2022), with their covariances.
        solver: How the MLE is found.
        level: The intervals' confidence level.
        populations: Use only these populations of the panel.
        keep: Estimate only these people: a file, a data frame or a sequence of IDs.
        match_by: The key on which variants are matched. "auto" takes the one that gives more.
        keep_ambiguous: Use A/T and C/G sites, trusting that the strands agree.
        all_chromosomes: Use X, Y and MT too, as if they were diploid.
        min_overlap: The least share of the smaller variant set that must be in the other.
        members: "auto" leaves the panel's own people out of it for their own estimates, unless
            their genotypes refute the shared ID. "all" trusts every ID, and "none" no ID.
        reading: Settings for dosages, imputation quality and VCFs without reference calls.
        out: A prefix for the files .tsv, .h5 and .log.
        force: Replace those files if they exist.
        threads: The default is every CPU that this process may use.
        memory: A bound on the genotypes held at once, such as "2GB".
        progress: Called with the people solved so far, and their total.

    Example:
        >>> import qhat
        >>> frequencies = [[0.9, 0.2], [0.1, 0.6], [0.5, 0.0], [0.75, 0.3]]
        >>> reference = qhat.Panel.from_frequencies(frequencies, sizes=[10, 20])
        >>> result = qhat.estimate([[2, 1, 0, 1]], reference)
        >>> result.q.round(3), result.se.round(3)
        (array([[0.555, 0.445]]), array([[0.326, 0.326]]))
    """
    estimator = Estimator(method, solver, level)
    rules = MatchRules(match_by, keep_ambiguous, all_chromosomes, min_overlap)
    _check_settings(estimator, rules, members)
    resources, reading = plan_resources(threads, memory), reading or GenotypeOptions()
    journal = Journal(
        "estimate",
        method=method,
        solver=solver,
        level=level,
        match_by=match_by,
        keep_ambiguous=keep_ambiguous,
        all_chromosomes=all_chromosomes,
        min_overlap=min_overlap,
        members=members,
        **reading.settings(),
        threads=resources.threads,
    )

    reference, inputs = _open_panel(panel, populations)
    if solver == "em" and method != "mle" and not reference.exact:
        raise InputError("--solver em finds the MLE; add --method mle, or drop --solver")
    kept = None if keep is None else read_keep(keep)
    inputs += kept.paths if kept else ()
    outputs = [] if out is None else ancestry_file.paths(output_prefix(out))
    check_outputs(outputs, force=force, inputs=inputs)  # before reading, which can take long
    journal.note(f"Panel: {len(reference.variants):,} variants; {', '.join(reference.populations)}")
    source = reading.open(genotypes, resources.threads, journal, reference.variants)
    inputs += source.paths
    check_outputs(outputs, force=force, inputs=inputs)
    variants = source.variants.with_columns(low_quality=reading.low_quality(source.variants))
    matching = match_variants(reference, variants, source.name, rules, journal, source.num_listed)
    people = _choose_people(source, kept, journal)

    places = linkage.places(reference.variants[matching.panel_rows], variants[matching.input_rows])
    cohort = MatchedCohort.from_matching(source, reference, matching)
    check_orientation(reference, cohort, people, resources)
    if method == "corrected" and (blocks := linkage.plan_blocks(places)):
        cohort, estimator = cohort.take_markers(blocks.order), replace(estimator, blocks=blocks)
    left_out, unsure = find_members(reference, cohort, people, members, resources, journal)
    columns = solve_cohort(cohort, people, left_out, estimator.solve, resources, progress)
    columns["status"][unsure & (columns["status"] == "ok")] = "unresolved"
    columns["left_out"] = np.array([*reference.populations, ""])[left_out]
    _report(columns, reference, estimator, journal)

    result = Ancestry(
        reference.populations,
        source.samples[people],
        method,
        level,
        provenance=journal.provenance(inputs),
        **columns,
    )
    if out is not None:
        save(result, out, force=force)
    return result


def _check_settings(estimator: Estimator, rules: MatchRules, members: str) -> None:
    check_choice("method", estimator.method, Method)
    check_choice("solver", estimator.solver, Solver)
    check_choice("match_by", rules.by, MatchBy)
    check_choice("members", members, Members)
    check_level(estimator.level)
    if not 0 <= rules.min_overlap <= 1:
        raise InputError(f"--min-overlap is {rules.min_overlap:g}; give a share from 0 to 1")


def _open_panel(
    given: Panel | PathLike, populations: Sequence[str] | None
) -> tuple[Panel, tuple[Path, ...]]:
    panel, paths = panel_file.open_panel(given)
    if populations is not None:
        panel = panel.select(populations)
    if not 2 <= len(panel.populations) <= MAX_POPULATIONS:
        raise InputError(
            f"an estimate needs 2 to {MAX_POPULATIONS} populations, not {len(panel.populations)}; "
            "choose them with --populations"
        )
    return panel, paths


def _choose_people(source: GenotypeSource, kept: PeopleTable | None, journal: Journal) -> Indices:
    if kept is None:
        return np.arange(len(source.samples))
    rows = find_people(kept, source)
    people = np.unique(rows["index"].to_numpy())
    journal.note(f"Kept {len(people):,} of {len(source.samples):,} people")
    if absent := len(kept.rows) - len(rows):
        journal.warn(f"{absent:,} rows of {kept.name} name nobody in the genotypes")
    return people


def _report(columns: Columns, panel: Panel, estimator: Estimator, journal: Journal) -> None:
    """Say what came out, and what to distrust."""
    status, num_people = columns["status"], len(columns["status"])
    journal.note(f"Status: {describe_statuses(status)}")
    if unseen := int(columns["unseen_alleles"].sum()):
        copies = 2 * columns["markers"].sum()
        journal.note(f"Allele copies that no reference population has: {unseen:,} of {copies:,}")

    vague = ~(columns["se"] <= UNRESOLVED_SE) | (columns["hi"] - columns["lo"] == 1)
    vague = vague[status == "unresolved"].any(axis=0)
    if vague.any():
        names = ", ".join(np.array(panel.populations)[vague])
        journal.warn(
            f"in {(status == 'unresolved').sum():,} people these markers cannot tell {names} "
            "apart from the other references; merge similar populations, or add markers"
        )
    if (poor := (status == "poor_fit").sum()) > 0.02 * num_people:
        journal.warn(
            f"the panel explains {poor:,} of {num_people:,} people poorly: a source population "
            "may be missing from it, the alleles may be misread, or its members and their "
            "relatives may be here under other IDs"
        )
    if estimator.method == "mle" and not panel.exact:
        journal.warn("the MLE is biased by the reference's noise, and its intervals ignore that")
    sources = "markers" if panel.exact else "markers and reference people"
    journal.note(
        f"The {100 * estimator.level:g}% intervals allow for the sampling of {sources}, and assume "
        "that the panel holds each person's true sources"
    )
    if estimator.blocks:
        linked = columns["linkage"][columns["linkage"] > 1]
        widened = f", {np.sqrt(np.median(linked)):.2f} times (median)" if len(linked) else ""
        journal.note(f"Linkage between markers widened them for {len(linked):,} people{widened}")
    elif columns["markers"].max() > DENSE_MARKERS:
        journal.warn("they ignore linkage, and are too narrow unless these markers were pruned")
    else:
        journal.note("They also assume unlinked markers")
