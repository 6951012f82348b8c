"""The ancestry of groups, from their allele frequencies."""

from collections.abc import Sequence
from typing import Any, Unpack

import numpy as np

from qhat.engine.frequencies import least_squares, mixing, settings
from qhat.engine.frequencies.dataset import Dataset
from qhat.engine.frequencies.loading import Request
from qhat.engine.frequencies.similarity import Fst, similarity_map
from qhat.engine.frequencies.survey import survey
from qhat.engine.journal import Journal
from qhat.engine.resources import check_choice, check_level, plan_resources
from qhat.engine.stored import save
from qhat.io.frequencies import results
from qhat.io.text import PathLike
from qhat.model.errors import InputError
from qhat.model.mixture import Mixture
from qhat.model.panel import Panel

MAX_DRAWS = 1000


def summix(
    table: Any = None,
    observed: Any = None,
    reference: Any = None,
    *,
    panel: Panel | PathLike | None = None,
    sizes: settings.PerGroup | None = None,
    estimator: settings.Estimator = "corrected",
    keep_small: bool = False,
    level: float = 0.95,
    odds_ratio: str | None = None,
    resample: int = 0,
    resample_size: int = 100_000,
    seed: int = 1,
    fst_map: bool = False,
    fst: Fst = "hudson",
    colours: str | Sequence[str] | None = None,
    out: PathLike | None = None,
    force: bool = False,
    threads: int | None = None,
    memory: int | str | None = None,
    **reading: Unpack[settings.Reading],
) -> Mixture:
    """Estimate what mix of the references each observed group is (Stoneman et al. 2024).

    Args:
        table: One path or several, a data frame, or a mapping of columns.
        observed: The observed columns' names, or a (variants,) or (variants, M) array.
        reference: The reference columns' names, or a (variants, K) array. With `panel`, which
            of its populations to use. In a name, `*` matches any text.
        panel: A `Panel` or its file, to which the table's variants and alleles are matched.
        sizes: The references' diploid people, in order or by name. Panels and VCFs know theirs.
        estimator: "corrected" removes the bias of noisy references, where `sizes` are known.
            "plain" is the estimate of the R package Summix.
        keep_small: Keep groups below 1%. By default they are dropped and the rest refitted.
        level: The intervals' confidence level.
        odds_ratio: A column of odds ratios. The one reference is then the controls, and a
            second, `case`, is derived from it. Its share is the similarity to cases.
        resample: Also refit on this many random draws of variants.
        resample_size: The variants in each draw.
        seed: Of those draws.
        fst_map: Also make the similarity map of the groups in each mix.
        fst: Which Fst weighs the map's edges.
        colours: The map's colour for each reference.
        out: A prefix for the files .tsv, .h5 and .log, and for those of the extras.
        force: Replace those files if they exist.
        threads: The default is every CPU that this process may use.
        memory: A bound on the sums held at once, such as "2GB".
        reading: See `qhat.Reading`.

    Example:
        >>> import qhat
        >>> table = {"a": [0.9, 0.1, 0.5], "b": [0.1, 0.5, 0.1], "mixed": [0.7, 0.2, 0.4]}
        >>> qhat.summix(table, "mixed", ["a", "b"], estimator="plain").q.round(3)
        array([[0.75, 0.25]])
    """
    check_choice("estimator", estimator, settings.Estimator)
    check_choice("fst", fst, Fst)
    check_level(level)
    settings.check_range("--resample", resample, 0, MAX_DRAWS)
    settings.check_range("--resample-size", resample_size, least_squares.FEW_VARIANTS, 1e9)
    settings.check_range("--seed", seed, 0, 2**63)
    if odds_ratio is not None:
        if sizes is not None or fst_map:
            raise InputError("the cases of --odds-ratio are no sample; drop --sizes and --map")
        estimator, keep_small = "plain", True  # the controls' noise is the cases' too
    resources = plan_resources(threads, memory)
    request = Request(table, observed, reference, panel, reading, odds_ratio)
    palette = None if colours is None else settings.name_list(colours)
    if palette is not None and len(palette) != len(request.populations):
        raise InputError(f"--colours needs one for each of {', '.join(request.populations)}")
    journal = Journal(
        "summix",
        **request.describe(sizes),
        estimator=estimator,
        keep_small=keep_small,
        level=level,
        odds_ratio=odds_ratio,
        resample=resample,
        resample_size=resample_size,
        seed=seed,
        fst=fst,
        threads=resources.threads,
    )
    dataset = request.load(sizes, resources, journal, results.MIXTURE.paths(out), force=force)
    counted = survey(dataset, reading.get("trust_frequencies", False), journal)
    corrected = mixing.is_corrected(estimator, dataset, journal)
    least = 0.0 if keep_small else mixing.SMALL_SHARE

    rows = [
        mixing.estimate(blocks, corrected, least, level)
        for blocks in mixing.jackknife_sums(dataset, counted)
    ]
    arrays: dict[str, Any] = {name: np.array([row[name] for row in rows]) for name in rows[0]}
    _report(rows, dataset, level, journal)
    if fst_map:
        arrays["nodes"], arrays["edges"] = similarity_map(dataset, arrays["q"], fst, palette)
    if resample:
        arrays["resampled"] = mixing.resample(
            dataset, counted, resample, resample_size, seed, corrected, least
        )
    result = Mixture(
        populations=dataset.populations,
        observed=dataset.observed,
        estimator="corrected" if corrected else "plain",
        level=level,
        filtered=counted.filtered,
        provenance=journal.provenance(dataset.paths),
        **arrays,
    )
    if out is not None:
        save(result, out, force=force)
    return result


def _report(rows: list[dict[str, Any]], dataset: Dataset, level: float, journal: Journal) -> None:
    for name, row in zip(dataset.observed, rows, strict=True):
        if row["variants"]:
            mix = mixing.describe_mix(row["q"], dataset.populations)
            journal.note(f"{name}: {mix}; goodness of fit {row['gof']:.3g}")
        if row["status"] == "too_few_markers":
            journal.warn(f"{name} has {row['variants']:,} usable variants, too few for intervals")
        elif row["status"] == "unresolved":
            journal.warn(
                f"for {name}, these variants cannot tell the references apart; merge or leave out "
                "similar ones, or add variants"
            )
        elif row["status"] == "poor_fit":
            journal.warn(
                f"{name} fits poorly: a source may lack a reference, some rows may count the "
                "other allele, or its sample is small"
            )
        elif row["gof"] >= least_squares.MODERATE_FIT:
            journal.note(f"{name} fits only moderately; read its mix with caution")
        if (pinned := (row["hi"] == 0) & (row["se"] > 0)).any():
            journal.note(
                f"For {name}, the fit wants less than none of "
                f"{', '.join(np.array(dataset.populations)[pinned])}. An interval of 0 to 0 is no "
                "certainty, but a hint that the references differ from the true sources."
            )
    journal.note(
        f"The {100 * level:g}% intervals allow for the sampling of variants and people. They "
        "assume that the references are the true sources."
    )
