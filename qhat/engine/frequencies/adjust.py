"""Moving a group's allele frequencies to those of another mix of ancestries."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, Literal, NamedTuple, Unpack

import numpy as np
import polars as pl

from qhat.engine.frequencies import concordance, least_squares, mixing, settings
from qhat.engine.frequencies.dataset import Dataset, Loader, Piece
from qhat.engine.frequencies.genome_order import chromosome_key
from qhat.engine.frequencies.loading import Request
from qhat.engine.frequencies.shifting import Method, Shift, plan_shift, warn_of_strain
from qhat.engine.frequencies.survey import survey
from qhat.engine.journal import Journal
from qhat.engine.resources import check_choice, plan_resources
from qhat.engine.stored import load, save
from qhat.io.frequencies import results
from qhat.io.frequencies.source import ROW
from qhat.io.text import PathLike
from qhat.kernels.arrays import Floats, Indices
from qhat.model.adjusted import Adjusted
from qhat.model.errors import InputError
from qhat.model.local import LocalAncestry
from qhat.model.panel import Panel

Filter = Literal["default", "symmetric", "none"]
Locator = Callable[[str, Indices], Indices]  # a chromosome's positions → rows of a Shift, or -1

LEFT_OUT = "left_out"


class _Outcome(NamedTuple):
    rows: Indices
    adjusted: Floats
    counts: Indices  # in no block, raised to 0, lowered to 1, removed
    compared: Floats


def adjust(
    table: Any = None,
    observed: Any = None,
    reference: Any = None,
    *,
    target: settings.PerGroup | None = None,
    mix: settings.PerGroup | None = None,
    local: LocalAncestry | PathLike | None = None,
    panel: Panel | PathLike | None = None,
    sizes: settings.PerGroup | None = None,
    observed_size: float | None = None,
    method: Method = "average",
    compare: str | None = None,
    filter: Filter = "default",
    cutoff: float = 0.005,
    estimator: settings.Estimator = "corrected",
    keep_small: bool = False,
    out: PathLike | None = None,
    force: bool = False,
    threads: int | None = None,
    memory: int | str | None = None,
    **reading: Unpack[settings.Reading],
) -> Adjusted:
    """Adjust one observed group's frequencies to a target mix of the references.

    Args:
        table, observed, reference, panel, sizes, reading: As in `summix`.
        target: The shares to reach, in the references' order or by name. Or the name of a
            column, whose mix is then estimated. The default with `local` is its overall mix.
        mix: The observed group's shares. They are estimated if absent.
        local: A result of `local`, or its .h5 file: each block is adjusted from its own mix.
        observed_size: The observed group's people, for the effective sample sizes.
        method: "leave_one_out" needs no frequencies of the last group, so `target`, `mix` and
            `sizes` may name one group more than `reference`. "average" leaves out each in turn.
        compare: A column with the target's own frequencies. The default is a `target` column.
        filter: "default" clips to [0, 1], and removes rows at or below −`cutoff`. "symmetric"
            also removes those at or above 1 + `cutoff`. "none" changes nothing.
        cutoff: See `filter`.
        estimator, keep_small: For the mixes that are estimated, as in `summix`.
        out: A prefix for the files .tsv, .h5 and .log, .summary.tsv and .comparison.tsv.
        force: Replace those files if they exist.
        threads: The default is every CPU that this process may use.
        memory: A bound on the sums held at once, such as "2GB".
    """
    check_choice("method", method, Method)
    check_choice("filter", filter, Filter)
    check_choice("estimator", estimator, settings.Estimator)
    settings.check_range("--cutoff", cutoff, 0, 1)
    if observed_size is not None:
        settings.check_range("--observed-size", observed_size, 1, settings.MAX_PEOPLE)
    if target is None and local is None:
        raise InputError("give the mix to adjust to with --target, as shares or a column's name")
    if mix is not None and local is not None:
        raise InputError("--local gives each block its own mix; drop --mix or --local")
    resources = plan_resources(threads, memory)
    request = Request(table, observed, reference, panel, reading)
    request.need_one_observed("adjust")
    target_column = None
    if isinstance(target, str) and not settings.lists_numbers(target):
        target_column, target = request.add_observed(target), None
    compared = target_column if compare is None else request.add_observed(compare)
    blocks = None if local is None else _open_local(local, request)
    groups = _groups(request.populations, method, mix)
    if len(groups) > len(request.populations):
        if target is None:
            raise InputError(f"without a reference for {groups[-1]}, give --target as shares")
        sizes = _without_left_out(sizes, groups)
    goal = None if target is None else settings.read_mix(target, groups, "--target")
    own = None if mix is None else settings.read_mix(mix, groups, "--mix")
    journal = Journal(
        "adjust",
        **request.describe(sizes),
        observed_size=observed_size,
        method=method,
        filter=filter,
        cutoff=cutoff,
        estimator=estimator,
        keep_small=keep_small,
        threads=resources.threads,
    )
    dataset = request.load(
        sizes,
        resources,
        journal,
        results.ADJUSTED.paths(out),
        force=force,
        least_references=2 - len(groups) + len(request.populations),
        needs_positions=blocks is not None,
    )
    counted = survey(dataset, reading.get("trust_frequencies", False), journal)
    if not (complete := counted.complete.sum(axis=0)).all():
        empty = dataset.observed[complete.argmin()]
        raise InputError(f"{dataset.source.name}: {empty} has no value where the references do")

    if blocks is not None:
        own = blocks.overall[[blocks.populations.index(name) for name in groups]]
    unknown = [m for m in (0 if own is None else None, target_column) if m is not None]
    mixes = _estimate_mixes(dataset, unknown, estimator, keep_small, journal)
    own = mixes[0] if own is None else own
    if goal is None:
        goal = own if target_column is None else mixes[target_column]
    journal.note(f"From: {mixing.describe_mix(own, groups)}{', block by block' if blocks else ''}")
    journal.note(f"To: {mixing.describe_mix(goal, groups)}")
    starts, locate = (own[None], None) if blocks is None else _segments(blocks, groups)
    # A block's share can be 1e-6 by chance, and ρ would then multiply its residuals by thousands.
    shift = plan_shift(starts, goal, groups, method, mixing.SMALL_SHARE if blocks else 0.0)
    people = dataset.observed_sizes[0] if observed_size is None else observed_size
    effective, paper = warn_of_strain(shift, dataset.sizes, people, journal)

    work = partial(_adjust_piece, shift, locate, compared, filter, cutoff)
    outcome = _gather(dataset, work, int(complete[0]))
    outside, raised, lowered, removed = outcome.counts.tolist()
    if not len(outcome.rows):
        raise InputError(
            f"{dataset.source.name}: no row is left: {outside:,} lie in no block of --local, and "
            f"the filter removed {removed:,}"
        )
    if outside:
        journal.note(f"{outside:>11,} dropped: they lie in no block that has an estimate")
    journal.note(
        f"Adjusted {len(outcome.rows):,} variants; the filter raised {raised:,} to 0, lowered "
        f"{lowered:,} to 1 and removed {removed:,}. Values below 0.5% are less reliable."
    )
    before, after = concordance.coefficients(outcome.compared)
    if compared is not None:
        journal.note(
            f"CCC with {dataset.observed[compared]}: {before:.4f} before, {after:.4f} after"
        )
    result = Adjusted(
        populations=groups,
        observed=dataset.observed[0],
        method=method,
        mix=own,
        target=goal,
        rows=outcome.rows,
        adjusted_af=outcome.adjusted,
        filtered=int(counted.filtered[0]) + outside,
        raised_to_zero=raised,
        lowered_to_one=lowered,
        removed=removed,
        effective_size=effective,
        effective_size_paper=paper,
        ccc_before=before,
        ccc_after=after,
        comparison=None if compared is None else concordance.by_frequency(outcome.compared),
        batches=partial(_kept_rows, dataset, outcome.rows, outcome.adjusted),
        provenance=journal.provenance(dataset.paths),
    )
    if out is not None:
        save(result, out, force=force)
    return result


def _open_local(given: LocalAncestry | PathLike, request: Request) -> LocalAncestry:
    blocks = given if isinstance(given, LocalAncestry) else load(given)
    if not isinstance(given, LocalAncestry):
        request.paths += (Path(given),)
    if not isinstance(blocks, LocalAncestry):
        raise InputError(f"{given}: not a result of `qhat local`, which --local needs")
    if (
        set(blocks.populations) != set(request.populations)
        or blocks.observed not in list(request.observed)[:1]
    ):
        raise InputError(
            f"--local holds {blocks.observed} against {', '.join(blocks.populations)}; use the "
            "same --observed and references here"
        )
    return blocks


def _groups(
    references: tuple[str, ...], method: Method, mix: settings.PerGroup | None
) -> tuple[str, ...]:
    """The references, and the group without one that `mix` may add for leave-one-out."""
    if method != "leave_one_out" or mix is None:
        return references
    shares = settings.parse_per_group(mix, "--mix")
    if isinstance(shares, list):
        return (*references, LEFT_OUT) if len(shares) == len(references) + 1 else references
    return (*references, *[x for x in shares if settings.find_group(x, references) is None][:1])


def _without_left_out(sizes: settings.PerGroup | None, groups: tuple[str, ...]) -> Any:
    numbers = None if sizes is None else settings.parse_per_group(sizes, "--sizes")
    if isinstance(numbers, dict):
        return {name: size for name, size in numbers.items() if name != groups[-1]}
    return numbers[:-1] if numbers and len(numbers) == len(groups) else numbers


def _estimate_mixes(
    dataset: Dataset,
    columns: list[int],
    estimator: settings.Estimator,
    keep_small: bool,
    journal: Journal,
) -> dict[int, Floats]:
    if not columns:
        return {}
    corrected, mixes = mixing.is_corrected(estimator, dataset, journal), {}
    sums = mixing.total_sums(dataset, columns)
    for i, m in enumerate(columns):
        whole = least_squares.block(sums, i)
        mixing.check_resolved(whole, corrected, dataset)
        mixes[m], _, gof = mixing.fit_and_prune(
            whole, corrected, 0 if keep_small else mixing.SMALL_SHARE
        )
        if gof >= least_squares.POOR_FIT:
            journal.warn(f"{dataset.observed[m]} fits poorly ({gof:.3g}), so its mix is uncertain")
    return mixes


def _segments(blocks: LocalAncestry, groups: tuple[str, ...]) -> tuple[Floats, Locator]:
    """The mix of each stretch of the genome, and the function that finds a variant's."""
    segments = blocks.segments().with_row_index("index")
    if segments.is_empty():
        raise InputError("--local has no block with an estimate; run `local` with larger blocks")
    tables = {
        chromosome_key(chrom or ""): part.select("start", "end", "index").to_numpy().T
        for (chrom,), part in segments.group_by("chrom")
    }

    def locate(chrom: str, position: Indices) -> Indices:
        if chromosome_key(chrom) not in tables:
            return np.full(len(position), -1)
        start, end, index = tables[chromosome_key(chrom)]
        found = start.searchsorted(position, "right") - 1
        return np.where((found >= 0) & (position <= end[found]), index[found], -1)

    return np.column_stack([segments[f"q_{name}"] for name in groups]), locate


def _adjust_piece(
    shift: Shift,
    locate: Locator | None,
    compared: int | None,
    rule: Filter,
    cutoff: float,
    chrom: str,
    piece: Piece,
) -> _Outcome:
    segment: Indices | slice = slice(None)
    outside = 0
    if locate is not None:
        segment = locate(chrom, piece.position)
        outside = int((segment < 0).sum())
        piece, segment = piece.take(segment >= 0), segment[segment >= 0]
    y = piece.observed[:, 0]
    adjusted = shift.apply(y, piece.reference, segment)
    kept, raised, lowered = np.ones(len(y), np.bool_), 0, 0
    if rule != "none":
        kept = (adjusted > -cutoff) | (adjusted >= 0)
        if rule == "symmetric":
            kept &= (adjusted < 1 + cutoff) | (adjusted <= 1)
        raised, lowered = int((kept & (adjusted < 0)).sum()), int((kept & (adjusted > 1)).sum())
        adjusted = adjusted.clip(0, 1)
    sums = concordance.no_sums()
    if compared is not None:
        sums = concordance.sum_differences(y[kept], adjusted[kept], piece.observed[kept, compared])
    counts = np.array([outside, raised, lowered, len(y) - kept.sum()])
    return _Outcome(piece.rows[kept], adjusted[kept], counts, sums)


def _gather(dataset: Dataset, work: Callable[[str, Piece], _Outcome], most: int) -> _Outcome:
    """All pieces' outcomes, in the input's order."""

    def run(task: tuple[str, Loader]) -> _Outcome:
        return work(task[0], task[1]().referenced().with_observed(0))

    rows, adjusted, filled = np.empty(most, np.int64), np.empty(most), 0
    counts, compared = np.zeros(4, np.int64), concordance.no_sums()
    for part in dataset.each(run, dataset.pieces):
        place = slice(filled, filled := filled + len(part.rows))
        rows[place], adjusted[place] = part.rows, part.adjusted
        counts += part.counts
        compared += part.compared
    rows, adjusted = rows[:filled], adjusted[:filled]
    if (rows[1:] < rows[:-1]).any():
        adjusted = adjusted[np.argsort(rows, kind="stable")]
        rows.sort(kind="stable")
    return _Outcome(rows, adjusted, counts, compared)


def _kept_rows(dataset: Dataset, rows: Indices, adjusted: Floats) -> Iterator[pl.DataFrame]:
    source, position = dataset.source, dataset.roles.get("position")
    columns = list(dict.fromkeys([*source.usual, *dataset.used_columns]))
    for batch in source.batches(columns, dataset.used_columns):
        numbers = batch[ROW].to_numpy()
        found = rows.searchsorted(numbers).clip(max=len(rows) - 1)
        kept = rows[found] == numbers
        batch = batch.filter(kept).drop(ROW)
        if position in batch.columns:
            batch = batch.with_columns(
                batch[position].cast(pl.Float64, strict=False).cast(pl.Int64)
            )
        if "adjusted_af" in batch.columns:
            batch = batch.rename({"adjusted_af": "adjusted_af_input"})
        yield batch.with_columns(adjusted_af=adjusted[found[kept]])
