"""The mix of each observed group over the whole genome, with jackknife intervals."""

from collections.abc import Iterator, Sequence
from statistics import NormalDist
from typing import Any

import numpy as np

from qhat.engine.frequencies import least_squares as ls
from qhat.engine.frequencies.dataset import Dataset, Loader
from qhat.engine.frequencies.settings import Estimator
from qhat.engine.frequencies.survey import Survey
from qhat.engine.journal import Journal
from qhat.kernels.arrays import Flags, Floats
from qhat.kernels.squares import BINS, Sums
from qhat.model.errors import InputError

SMALL_SHARE = 0.01
JACKKNIFE_BLOCKS = 100
SINGLE_VARIANTS_BELOW = 1000


def is_corrected(estimator: Estimator, dataset: Dataset, journal: Journal) -> bool:
    if estimator == "corrected" and dataset.sizes is None:
        journal.warn(
            "the references' sizes are unknown, so the estimate is the plain one, which gives "
            "small references too little, and its errors ignore that; add --sizes"
        )
    return estimator == "corrected" and dataset.sizes is not None


def jackknife_sums(dataset: Dataset, survey: Survey) -> Iterator[Sums]:
    """For each observed group, the sums of contiguous blocks of equally many variants."""
    k, totals = len(dataset.populations), survey.complete.sum(axis=0).tolist()
    offsets = survey.complete.cumsum(axis=0) - survey.complete
    blocks = [max(n, 1) if n < SINGLE_VARIANTS_BELOW else JACKKNIFE_BLOCKS for n in totals]
    bounds = [np.arange(b + 1) * n // b for b, n in zip(blocks, totals, strict=True)]
    loaders = dataset.loaders
    at_once = max(1, dataset.resources.block_bytes // (max(blocks) * BINS * k * k * 8))
    for first_group in range(0, len(totals), at_once):
        groups = range(first_group, min(first_group + at_once, len(totals)))

        def sum_piece(i: int, groups: range = groups) -> list[tuple[Sums, int]]:
            piece, parts = loaders[i]().referenced(), []
            for m in groups:
                cuts = (bounds[m] - offsets[i, m]).clip(0, survey.complete[i, m])
                inside = np.flatnonzero(np.diff(cuts))
                sums = ls.sum_blocks(piece.frequencies(m), cuts[inside], cuts[inside + 1])
                parts.append((sums, int(inside[0]) if len(inside) else 0))
            return parts

        sums = [ls.empty_sums(blocks[m], k) for m in groups]
        for parts in dataset.each(sum_piece, range(len(loaders))):
            for total, (part, first) in zip(sums, parts, strict=True):
                ls.add(total, part, first)
        yield from sums


def total_sums(dataset: Dataset, groups: Sequence[int]) -> Sums:
    """One block for each of these observed groups, of all its variants."""

    def sum_piece(load: Loader) -> list[Sums]:
        piece = load().referenced()
        return [ls.sum_all(piece.frequencies(m)) for m in groups]

    total = ls.empty_sums(len(groups), len(dataset.populations))
    for parts in dataset.each(sum_piece, dataset.loaders):
        for i, part in enumerate(parts):
            ls.add(total, part, i)
    return total


def check_resolved(whole: Sums, corrected: bool, dataset: Dataset) -> None:
    """Refuse to build on a mix that the variants leave open."""
    too_few = whole.counts.sum() < ls.FEW_VARIANTS
    if too_few or np.isnan(ls.tangent_inverse(ls.objective(whole, corrected))).any():
        raise InputError(
            f"{dataset.source.name}: {whole.counts.sum():,} usable variants cannot tell the "
            "references apart; merge or leave out similar ones, or add variants"
        )


def fit_and_prune(whole: Sums, corrected: bool, least: float) -> tuple[Floats, Flags, float]:
    """Fit one block, drop the groups below `least`, and refit once: q, those kept, and the GoF."""
    q = ls.fit(whole, corrected).q[0]
    kept = ls.large_enough(q, least)
    if not kept.all():
        whole = ls.select(whole, kept)
        q[kept], q[~kept] = ls.fit(whole, corrected).q[0], 0.0
    return q, kept, float(ls.goodness(whole)[0])


def estimate(blocks: Sums, corrected: bool, least: float, level: float) -> dict[str, Any]:
    """One observed group's row of each array in `Mixture`.

    Dropping a group does not show that it is absent. So the intervals also hold those of the
    fit with all groups, which gives the dropped ones their standard errors.
    """
    whole = ls.pool(blocks)
    q, kept, gof = fit_and_prune(whole, corrected, least)
    z = NormalDist().inv_cdf((1 + level) / 2)
    centre, cov = _jackknife(blocks, corrected)
    se = np.sqrt(np.diag(cov))
    variants = whole.counts.sum(axis=1)
    status = ls.judge(variants, np.array([gof]), se[None])[0]
    if status == "too_few_markers":
        se, cov = se * np.nan, cov * np.nan
    lo, hi = centre - z * se, centre + z * se
    if not kept.all() and np.isfinite(se).all():
        centre, kept_cov = _jackknife(ls.select(blocks, kept), corrected)
        cov = np.zeros_like(cov)
        cov[np.ix_(kept, kept)] = kept_cov
        if kept.sum() > 1:  # a lone group's share is 1 by decree, not by measurement
            se[kept] = np.sqrt(np.diag(kept_cov))
        lo[kept] = np.minimum(lo[kept], centre - z * np.sqrt(np.diag(kept_cov)))
        hi[kept] = np.maximum(hi[kept], centre + z * np.sqrt(np.diag(kept_cov)))
    lo, hi = np.minimum(lo, q).clip(0, 1), np.maximum(hi, q).clip(0, 1)
    return {
        "status": status,
        "variants": variants[0],
        "gof": gof,
        "loss": ls.loss(ls.objective(whole, corrected=False)[0], q),
        "q": q,
        "dropped": ~kept,
        "se": se,
        "lo": np.nan_to_num(lo, nan=0.0),
        "hi": np.nan_to_num(hi, nan=1.0),
        "cov": cov,
    }


def _jackknife(blocks: Sums, corrected: bool) -> tuple[Floats, Floats]:
    """The estimate without bounds, and its covariance. NaN if any of the fits has no minimum."""
    parts = ls.objective(blocks, corrected)
    whole = parts.sum(axis=0, keepdims=True)
    matrices = np.concatenate([whole, whole - parts])
    centre, *others = ls.unbounded(matrices, ls.tangent_inverse(matrices))
    deviations = others - np.mean(others, axis=0)
    return centre, deviations.T @ deviations * (len(others) - 1) / len(others)


def resample(
    dataset: Dataset,
    survey: Survey,
    draws: int,
    size: int,
    seed: int,
    corrected: bool,
    least: float,
) -> Floats:
    """(M, draws, K + 1): q and the GoF on draws of `size` variants, with replacement."""
    k, loaders = len(dataset.populations), dataset.loaders
    results = np.full((len(dataset.observed), draws, k + 1), np.nan)
    for m, complete in enumerate(survey.complete.T):
        if not complete.any():
            continue
        rng = np.random.default_rng(seed)
        taken = rng.multinomial(min(size, complete.sum()), complete / complete.sum(), draws)

        def sum_draws(i: int, m: int = m, taken: Any = taken) -> Sums:
            piece, sums = loaders[i]().referenced().with_observed(m), ls.empty_sums(draws, k)
            piece = piece._replace(observed=piece.observed[:, m : m + 1])
            rng = np.random.default_rng([seed, i + 1])
            for draw in np.flatnonzero(taken[:, i]).tolist():
                rows = rng.integers(len(piece.rows), size=taken[draw, i])
                ls.add(sums, ls.sum_all(piece.take(rows).frequencies(0)), draw)
            return sums

        total = ls.empty_sums(draws, k)
        for part in dataset.each(sum_draws, range(len(loaders))):
            ls.add(total, part)
        for draw in range(draws):
            one = ls.block(total, draw)
            results[m, draw, :k], _, results[m, draw, k] = fit_and_prune(one, corrected, least)
    return results


def describe_mix(q: Floats, populations: Sequence[str]) -> str:
    return ", ".join(f"{populations[k]} {q[k]:.1%}" for k in np.argsort(-q, kind="stable") if q[k])
