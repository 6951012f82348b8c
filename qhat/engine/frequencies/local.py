"""The ancestry of one group along the genome, and the scan for blocks that stand out."""

from collections.abc import Callable, Mapping
from dataclasses import asdict
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import polars as pl

from qhat.engine.frequencies import least_squares, mixing, settings
from qhat.engine.frequencies.block_errors import (
    VALUES_AT_ONCE,
    BlockEstimator,
    ErrorForm,
    linkage_factors,
)
from qhat.engine.frequencies.cutting import Algorithm, Cutter, Regions, Unit, make_rule, walk
from qhat.engine.frequencies.dataset import Dataset, Loader, Piece
from qhat.engine.frequencies.genome_order import UNKNOWN, chromosome_key
from qhat.engine.frequencies.loading import Request
from qhat.engine.frequencies.scan import Test, compare
from qhat.engine.frequencies.survey import Survey, survey
from qhat.engine.journal import Journal
from qhat.engine.resources import Progress, check_choice, plan_resources
from qhat.engine.stored import save
from qhat.io.frequencies import results
from qhat.io.frequencies.regions import read_regions
from qhat.io.text import PathLike
from qhat.kernels.arrays import Flags, Floats, Indices
from qhat.kernels.squares import Frequencies
from qhat.model.ancestry import describe_statuses
from qhat.model.errors import InputError
from qhat.model.local import ESTIMATED, LocalAncestry
from qhat.model.panel import Panel

Table = dict[str, Any]  # arrays with a row per block

SMALL_SHARE = 0.02
SHORT = 0.8  # of the usual block's variants


def local(
    table: Any = None,
    observed: Any = None,
    reference: Any = None,
    *,
    panel: Panel | PathLike | None = None,
    sizes: settings.PerGroup | None = None,
    estimator: settings.Estimator = "corrected",
    keep_small: bool = False,
    algorithm: Algorithm = "fastcatch",
    unit: Unit = "variants",
    min_size: int | None = None,
    max_size: int | None = None,
    overlap: int = 200,
    max_gap: int = 1000,
    threshold: float = 0.02,
    ignore_fit: bool = False,
    regions: Any = None,
    scan: bool = False,
    test: Test = "calibrated",
    se: ErrorForm | None = None,
    replicates: int = 1000,
    seed: int = 1,
    alpha: float = 0.05,
    tests_per_block: int | None = None,
    out: PathLike | None = None,
    force: bool = False,
    threads: int | None = None,
    memory: int | str | None = None,
    progress: Progress | None = None,
    **reading: Unpack[settings.Reading],
) -> LocalAncestry:
    """Estimate one observed group's mix in blocks along every chromosome.

    Args:
        table, observed, reference, panel, sizes, estimator, reading: As in `summix`.
        keep_small: Keep groups below 2% of the whole input.
        algorithm: "fastcatch" grows each block until its mix changes. "windows" have one size.
        unit: Of `min_size`, `max_size` and `overlap`.
        min_size: Of a fast catch-up block. The default is 1,500 variants or 400 kb, or 150
            variants if only `max_size` is given.
        max_size: Of such a block (2,000 variants or 500 kb), or of a window (1,500 or 400 kb).
        overlap: Between neighbouring windows.
        max_gap: Base pairs between two variants, above which fast catch-up ends a block.
        threshold: The change in a share, from one more variant, that ends such a block.
        ignore_fit: Go on if the whole input fits poorly, and scan blocks that fit poorly.
        regions: Estimate these intervals instead: a path or data frame with `chrom`, `start`
            and `end`, or a BED file. A scan tests them against the blocks elsewhere.
        scan: Test whether each block's shares differ from the other blocks'.
        test: "calibrated" holds its error rate. "paper" is the R package's Wald test.
        se: "sandwich" comes from the residuals, and is widened if they show linkage. "simulated"
            redraws the references, and "closed" approximates that. The default is "sandwich", or
            "closed" for the paper's test.
        replicates, seed: Of the simulations behind those errors.
        alpha: The scan's family-wise error rate.
        tests_per_block: For the Bonferroni correction. The default is K − 1.
        out: A prefix for the files .tsv, .h5 and .log, .loci.tsv and .segments.tsv.
        force: Replace those files if they exist.
        threads: The default is every CPU that this process may use.
        memory: A bound on the sums held at once, such as "2GB".
        progress: Called with the chromosomes done so far, and their total.
    """
    rule = make_rule(algorithm, unit, min_size, max_size, overlap, max_gap, threshold)
    form: ErrorForm = se or ("closed" if test == "paper" else "sandwich")
    check_choice("estimator", estimator, settings.Estimator)
    check_choice("test", test, Test)
    check_choice("se", form, ErrorForm)
    settings.check_range("--replicates", replicates, 10, 100_000)
    settings.check_range("--seed", seed, 0, 2**63)
    settings.check_range("--alpha", alpha, 1e-12, 1)
    if tests_per_block is not None:
        settings.check_range("--tests-per-block", tests_per_block, 1, 1e6)
    resources = plan_resources(threads, memory)
    request = Request(table, observed, reference, panel, reading)
    request.need_one_observed("local")
    intervals = None if regions is None else read_regions(regions)
    if isinstance(regions, str | Path):
        request.paths += (Path(regions),)
    journal = Journal(
        "local",
        **request.describe(sizes),
        estimator=estimator,
        keep_small=keep_small,
        **asdict(rule),
        ignore_fit=ignore_fit,
        scan=scan,
        test=test,
        se=form,
        replicates=replicates,
        seed=seed,
        alpha=alpha,
        threads=resources.threads,
    )
    dataset = request.load(
        sizes, resources, journal, results.LOCAL.paths(out), force=force, needs_positions=True
    )
    if form != "sandwich" and dataset.sizes is None:
        raise InputError(f"--se {form} and --test paper need the references' --sizes")
    counted = survey(dataset, reading.get("trust_frequencies", False), journal)
    _check_placed(dataset, counted, journal)
    corrected = mixing.is_corrected(estimator, dataset, journal)
    overall, kept = _overall_mix(dataset, corrected, keep_small, ignore_fit, journal)
    if scan and kept.sum() == 1:
        raise InputError(
            f"only {dataset.populations[kept.argmax()]} is above 2% of {dataset.observed[0]}, so "
            "there is nothing to scan; add --keep-small to scan the others too"
        )

    solver = BlockEstimator(corrected, form, replicates, seed)
    solve = partial(_solve, dataset, kept, solver, progress)
    blocks = background = solve(dict.fromkeys(dataset.chromosomes, rule))
    factors = linkage_factors(background["excess"][np.isin(background["status"], ESTIMATED)])
    if intervals is not None:
        blocks = solve(_region_cutters(intervals, dataset))
    del blocks["excess"]
    se_shown = blocks["se"]
    if factors is not None and form == "sandwich":
        se_shown = se_shown * factors
        blocks["status"] = least_squares.judge(blocks["variants"], blocks["gof"], se_shown)
        journal.note(f"Linkage widens the standard errors up to {factors.max():.1f} times")
    elif factors is not None:
        journal.warn(f"these variants are linked, which the {form} standard errors ignore")
    noun = "blocks" if intervals is None else "regions"
    journal.note(f"{len(blocks['q']):,} {noun}: {describe_statuses(blocks['status'])}")
    if scan:
        blocks |= _scan(blocks, background, test, ignore_fit, is_linked=factors is not None)
        blocks |= _call(blocks, alpha, tests_per_block or int(kept.sum()) - 1, ignore_fit, journal)
        if test == "paper":
            journal.warn("the paper's test finds too much where ancestry varies between blocks")
    blocks["se"] = se_shown

    for name in ("q", "se", "baseline", "sd", "t", "p"):
        if name in blocks:
            wide = np.full((len(blocks[name]), len(kept)), 0.0 if name == "q" else np.nan)
            wide[:, kept] = blocks[name]
            blocks[name] = wide
    result = LocalAncestry(
        populations=dataset.populations,
        observed=dataset.observed[0],
        estimator="corrected" if corrected else "plain",
        algorithm=algorithm if intervals is None else "regions",
        overall=overall,
        dropped=~kept,
        provenance=journal.provenance(dataset.paths),
        **blocks,
    )
    if out is not None:
        save(result, out, force=force)
    return result


def _check_placed(dataset: Dataset, counted: Survey, journal: Journal) -> None:
    on_chromosome = [
        bool(name) or len(dataset.chromosomes) == 1
        for name, loaders in dataset.chromosomes.items()
        for _ in loaders
    ]
    placed = counted.placed[on_chromosome].sum()
    if not placed:
        raise InputError(
            f"{dataset.source.name}: no variant has a position; add a column POS, or point to it "
            "with --columns position=NAME"
        )
    if unplaced := counted.complete.sum() - placed:
        journal.note(f"{unplaced:>11,} dropped: they lack a chromosome or a position")
    if list(dataset.chromosomes) == [""]:
        journal.note("No column names the chromosome, so the variants are taken to lie on one")


def _overall_mix(
    dataset: Dataset, corrected: bool, keep_small: bool, ignore_fit: bool, journal: Journal
) -> tuple[Floats, Flags]:
    whole = mixing.total_sums(dataset, [0])
    gof = float(least_squares.goodness(whole)[0])
    if gof > least_squares.POOR_FIT and not ignore_fit:
        raise InputError(
            f"{dataset.observed[0]} fits the references poorly (goodness of fit {gof:.3g}, above "
            "1.5); add the missing reference, or go on with --ignore-fit"
        )
    mixing.check_resolved(whole, corrected, dataset)
    q, kept, _ = mixing.fit_and_prune(whole, corrected, 0.0 if keep_small else SMALL_SHARE)
    journal.note(
        f"Overall: {mixing.describe_mix(q, dataset.populations)}; goodness of fit {gof:.3g}"
    )
    if not kept.all():
        journal.note(f"Dropped, being below 2%: {', '.join(np.array(dataset.populations)[~kept])}")
    return q, kept


def _region_cutters(intervals: pl.DataFrame, dataset: Dataset) -> dict[str, Cutter]:
    if intervals["chrom"].null_count() and len(dataset.chromosomes) > 1:
        raise InputError("a region has no chromosome, but the variants lie on several; name it")
    names = {chromosome_key(name): name for name in dataset.chromosomes}
    only = next(iter(dataset.chromosomes))
    ends: dict[str, list[tuple[int, int]]] = {}
    for chrom, start, end in intervals.iter_rows():
        name = only if chrom is None else names.setdefault(chromosome_key(chrom), chrom)
        ends.setdefault(name, []).append((start, end))
    if not set(ends) & set(dataset.chromosomes):
        raise InputError(
            f"no region lies on a chromosome of {dataset.source.name}, which has "
            + (", ".join(list(dataset.chromosomes)[:30]) or "no column for them")
        )
    return {name: Regions(np.array(ends[name])) for name in sorted(ends, key=chromosome_key)}


def _solve(
    dataset: Dataset,
    kept: Flags,
    solver: BlockEstimator,
    progress: Progress | None,
    cutters: Mapping[str, Cutter],
) -> Table:
    """The blocks of these chromosomes, in order."""
    k = int(kept.sum())
    at_once = max(1, VALUES_AT_ONCE // k**2)
    nothing = Frequencies(np.zeros((0, k)), np.zeros(0), np.full((1, k), np.inf))

    def prepare(load: Loader) -> Piece:
        piece = load().referenced().with_observed(0)
        piece = piece.take(slice(piece.position.searchsorted(UNKNOWN, "right"), None))
        if kept.all():
            return piece
        reference, copies = (x.compress(kept, axis=1) for x in (piece.reference, piece.copies))
        return piece._replace(reference=reference, copies=copies)

    def rows(name: str, data: Frequencies, starts: Indices, stops: Indices, ends: Indices) -> Table:
        place = {"chrom": np.full(len(ends), name), "start": ends[:, 0], "end": ends[:, 1]}
        return place | solver.solve(data, starts, stops, ends)

    def chromosome(name: str) -> list[Table]:
        cutter, tables = cutters[name], []
        is_placed = name or len(dataset.chromosomes) == 1
        loaders: list[Callable[[], Piece]] = [
            partial(prepare, load) for load in dataset.chromosomes.get(name, []) if is_placed
        ]
        for piece, cut in walk(loaders, cutter):
            data = piece.frequencies(0)
            for i in range(0, len(cut.starts), at_once):
                part = slice(i, i + at_once)
                tables.append(rows(name, data, cut.starts[part], cut.stops[part], cut.ends[part]))
        if isinstance(cutter, Regions) and len(cutter.waiting):
            zeros = np.zeros(len(cutter.waiting), np.int64)
            tables.append(rows(name, nothing, zeros, zeros, cutter.waiting))
        return tables

    tables: list[Table] = []
    rank = []
    for done, parts in enumerate(dataset.each(chromosome, cutters), 1):
        tables += parts
        rank += [np.full(len(part["q"]), done) for part in parts]
        if progress:
            progress(done, len(cutters))
    joined = {name: np.concatenate([table[name] for table in tables]) for name in tables[0]}
    order = np.lexsort([joined["end"], joined["start"], np.concatenate(rank)])
    return {name: values[order] for name, values in joined.items()}


def _is_tested(blocks: Table, ignore_fit: bool) -> Flags:
    return np.isin(blocks["status"], ESTIMATED if ignore_fit else ["ok"])


def _scan(blocks: Table, background: Table, test: Test, ignore_fit: bool, is_linked: bool) -> Table:
    """Compare each block with the background's other blocks, or each region with those apart."""
    usable = _is_tested(background, ignore_fit)
    base = {name: background[name][usable] for name in ("chrom", "start", "end", "q")}
    stop = usable.cumsum()
    own = np.column_stack([stop - usable, stop]) if blocks is background else None
    spans, parts = _spans(base["chrom"]), []
    for chrom, rows in _spans(blocks["chrom"]).items():
        span = spans.get(chrom, slice(0, 0))
        if own is None:
            after = base["end"][span].searchsorted(blocks["start"][rows])
            before = base["start"][span].searchsorted(blocks["end"][rows], "right")
            excluded = np.column_stack([after, np.maximum(after, before)]) + span.start
        else:
            excluded = own[rows].clip(span.start, span.stop)
        parts.append((rows, span, excluded))
    if test == "calibrated":
        parts = [(slice(None), slice(0, None), np.concatenate([part[2] for part in parts]))]
    se = np.where(np.isin(blocks["status"], ESTIMATED)[:, None], blocks["se"], np.nan)
    if is_linked and test == "calibrated" and usable.sum() > 1:
        # The others' SD allows for linkage, but only in a block as long as they are.
        length = np.maximum(blocks["variants"], 1) / np.median(background["variants"][usable])
        stretch = np.where(length < SHORT, length**-0.5, 0)
        se = np.maximum(se, np.outer(stretch, base["q"].std(axis=0, ddof=1)))
    tables = [
        compare(
            test,
            blocks["q"][rows],
            se[rows],
            blocks["variants"][rows],
            base["q"][span],
            excluded - span.start,
        )
        for rows, span, excluded in parts
    ]
    return {name: np.concatenate([table[name] for table in tables]) for name in tables[0]}


def _spans(chrom: Any) -> dict[str, slice]:
    spans, start = {}, 0
    for name, run in groupby(chrom.tolist()):
        spans[name] = slice(start, start := start + len(list(run)))
    return spans


def _call(blocks: Table, alpha: float, per_block: int, ignore_fit: bool, journal: Journal) -> Table:
    """Which blocks are significant, after Bonferroni's correction."""
    tested = _is_tested(blocks, ignore_fit) & np.isfinite(blocks["p_cauchy"])
    if not tested.any():
        raise InputError(
            f"too few blocks to scan ({describe_statuses(blocks['status'])}); a scan needs three "
            "that fit, so change --min-size and --max-size, or add variants"
        )
    threshold = alpha / (int(tested.sum()) * per_block)
    significant = tested & (blocks["p"] < threshold).any(axis=1)
    journal.note(f"Scan: {significant.sum():,} of {tested.sum():,} tested have p < {threshold:.3g}")
    return {"threshold": threshold, "significant": significant}
