"""Matching an input's variants to a panel's: choosing the key, and judging the overlap.

No genotype or frequency of the input is looked at, so nothing depends on who is in it.
"""

import numpy as np
import polars as pl

from qhat.engine.journal import Journal
from qhat.engine.pairing import Matching, MatchRules, Outcome, pair_by, prepare
from qhat.kernels.arrays import Flags
from qhat.model import chromosomes
from qhat.model.errors import InputError
from qhat.model.panel import Panel
from qhat.model.variants import is_unnamed

AMPLE_MARKERS = 10_000  # two different arrays share a small part, but enough
MAX_ALLELE_CONFLICTS = 0.2  # of variants that meet by chance, over half disagree
KEY_NAMES = {"position": "position", "id": "ID", "order": "order"}
LOST_BY_KEY = (Outcome.ABSENT, Outcome.DIFFERENT_ALLELES, Outcome.DUPLICATE)
DESCRIPTIONS = {
    Outcome.SAME: "used as they are",
    Outcome.SWAPPED: "used, with the alleles swapped",
    Outcome.FLIPPED: "used, with the strand flipped",
    Outcome.FLIPPED_AND_SWAPPED: "used, with the strand flipped and the alleles swapped",
    Outcome.NO_ALLELES: "treated as missing: both alleles are unknown in the input",
    Outcome.DIFFERENT_ALLELES: "dropped: the alleles differ",
    Outcome.DUPLICATE: "dropped: duplicates, listed more than once with the same alleles",
    Outcome.AMBIGUOUS: "dropped: ambiguous A/T or C/G (--keep-ambiguous keeps them)",
    Outcome.NOT_AUTOSOMAL: "dropped: on X, Y or MT (--all-chromosomes keeps them)",
    Outcome.ONE_ALLELE: "dropped: an allele is unknown in the panel",
    Outcome.UNCALLED: "dropped: a reference population has no calls",
    Outcome.LOW_QUALITY: "dropped: poorly imputed (--min-quality)",
    Outcome.ABSENT: "not in the input",
}


def match_variants(
    panel: Panel,
    variants: pl.DataFrame,
    name: str,
    rules: MatchRules,
    journal: Journal,
    num_listed: int = 0,
) -> Matching:
    """Match the `variants` of the input `name`, log the outcomes, and refuse a poor match.

    `variants` may flag rows as `low_quality`. If it is only part of the input, `num_listed` is
    the size of the whole.
    """
    num_listed = max(num_listed, len(variants))
    if variants.is_empty():
        raise InputError(
            f"{name}: no overlap with the panel: none of its {num_listed:,} variants has the "
            "position or the ID of a panel variant; do the genome builds differ?"
        )
    names, coded = chromosomes.standard_names([panel.variants, variants])
    ours, theirs = prepare(panel.variants, names), prepare(variants, names)
    least_copies = 0.5 if panel.exact else 2 - 1e-4
    ours = ours.with_columns(uncalled=_any_per_row(panel.copies < least_copies))
    with_alleles = _has_alleles(panel.variants) and _has_alleles(variants)

    if is_unnamed(panel.variants) or is_unnamed(variants):
        if len(variants) != len(panel.variants):
            raise InputError(
                f"{name}: {len(variants):,} variants against the panel's {len(panel.variants):,}; "
                "without IDs or positions on both sides, they must be the same, in the same order"
            )
        keys = ["order"]
    else:
        keys = ["position", "id"] if rules.by == "auto" else [rules.by]
    tried: dict[str, Matching] = {}
    for key in keys:
        tried[key] = pair_by(key, ours, theirs, with_alleles, rules)
        if not any(tried[key].outcomes[x] for x in LOST_BY_KEY) and not _met_by_chance(tried[key]):
            break
    sound = [m for m in tried.values() if not _problem(m, num_listed, rules)] or tried.values()
    best = max(sound, key=lambda m: (m.usable, -m.outcomes[Outcome.ABSENT]))

    if problem := _problem(best, num_listed, rules):
        others = (pair_by(key, ours, theirs, with_alleles, rules) for key in ("position", "id"))
        better = next((m for m in others if not _problem(m, num_listed, rules)), None)
        raise InputError(
            f"{name}: {problem}; {_likely_cause(best, better, panel.variants, variants)}"
        )
    _report(best, tried, rules, journal)
    if coded and not rules.all_chromosomes:
        journal.note("Chromosomes 23 to 26 were read as human X, Y, XY and MT")
    elif not chromosomes.HUMAN_CODES.keys().isdisjoint(names.values()):
        journal.note("Chromosomes 23 to 26 were read as autosomes: this genome is not human")
    if not with_alleles:
        journal.note("No alleles to compare: the input is taken to count the panel's allele 1")
    return best


def _problem(matching: Matching, num_input: int, rules: MatchRules) -> str | None:
    """What is wrong with the overlap, if anything."""
    key, num_panel = KEY_NAMES[matching.by], matching.outcomes.total()
    if _alleles_conflict(matching):
        conflicts = matching.outcomes[Outcome.DIFFERENT_ALLELES]
        return (
            f"of {conflicts + matching.usable:,} variants matched to the panel by {key}, "
            f"{conflicts:,} have other alleles"
        )
    if _met_by_chance(matching):
        return (
            f"of {matching.half_known:,} variants matched by position on a single allele, "
            f"{matching.half_known_flipped:,} have an allele that the panel lacks"
        )
    if _too_few_found(matching, num_input, rules) or not matching.usable:
        return (
            f"too little overlap with the panel: {matching.usable:,} usable variants by {key}, "
            f"out of {num_input:,} here and {num_panel:,} in the panel"
        )
    return None


def _alleles_conflict(matching: Matching) -> bool:
    conflicts = matching.outcomes[Outcome.DIFFERENT_ALLELES]
    return conflicts > max(2, MAX_ALLELE_CONFLICTS * (conflicts + matching.usable))


def _met_by_chance(matching: Matching) -> bool:
    """One allele always fits on some strand, so a file of all sites matches on any build."""
    unproven = matching.by == "position" and matching.half_known > 0.9 * matching.usable
    return unproven and matching.half_known_flipped > max(2, 0.25 * matching.half_known)


def _too_few_found(matching: Matching, num_input: int, rules: MatchRules) -> bool:
    num_panel = matching.outcomes.total()
    found = num_panel - matching.outcomes[Outcome.ABSENT]
    share = found / min(num_input, num_panel)
    return not found or (share < rules.min_overlap and matching.usable < AMPLE_MARKERS)


def _likely_cause(
    matching: Matching, better: Matching | None, ours: pl.DataFrame, theirs: pl.DataFrame
) -> str:
    if better and better.by == "id":
        return f"{better.usable:,} match by ID, so the genome builds differ: use --match-by id"
    if better:
        return f"{better.usable:,} match by position, so the IDs differ: use --match-by position"
    examples = (
        f"the panel starts with {_first_variant(ours)}, the input with {_first_variant(theirs)}"
    )
    if _alleles_conflict(matching) or _met_by_chance(matching):
        return (
            "the alleles are coded differently, or these are not the same variants, as on "
            f"different genome builds ({examples})"
        )
    found = {outcome: n for outcome, n in matching.outcomes.items() if outcome != Outcome.ABSENT}
    if not matching.usable and sum(found.values()) > min(len(ours), len(theirs)) / 2:
        commonest = max(found, key=lambda outcome: found[outcome])
        return f"{found[commonest]:,} were {DESCRIPTIONS[commonest]}"
    return (
        "neither IDs nor positions agree, as when the genome builds differ and one side lacks "
        f"rsIDs ({examples}). Lift one over or add rsIDs; if the marker sets really differ, "
        "lower --min-overlap"
    )


def _first_variant(variants: pl.DataFrame) -> str:
    first = {name: value or "?" for name, value in variants.row(0, named=True).items()}
    return "{id} at {chrom}:{position} {allele1}/{allele2}".format(**first)


def _report(
    best: Matching, tried: dict[str, Matching], rules: MatchRules, journal: Journal
) -> None:
    rivals = "".join(
        f" ({other.usable:,} by {KEY_NAMES[key]})" for key, other in tried.items() if key != best.by
    )
    journal.note(
        f"Matched by {KEY_NAMES[best.by]}: {best.usable:,} of the panel's "
        f"{best.outcomes.total():,} variants are usable{rivals}"
    )
    for outcome, count in best.outcomes.items():
        if count:
            journal.note(f"{count:>11,} {DESCRIPTIONS[outcome]}")
    if best.half_known:
        journal.note(f"{best.half_known:>11,} of those used have an unknown allele in the input")
    flips = best.outcomes[Outcome.FLIPPED] + best.outcomes[Outcome.FLIPPED_AND_SWAPPED]
    if rules.keep_ambiguous and flips > 0.01 * best.usable:
        journal.warn(
            f"{flips:,} variants are on the other strand, so some of the A/T and C/G sites that "
            "--keep-ambiguous kept are probably misread"
        )


def _any_per_row(flags: Flags) -> Flags:
    rows = np.zeros(len(flags), np.bool_)
    rows[np.flatnonzero(flags) // flags.shape[1]] = True  # far quicker than any(axis=1)
    return rows


def _has_alleles(variants: pl.DataFrame) -> bool:
    return min(variants["allele1"].null_count(), variants["allele2"].null_count()) < len(variants)
