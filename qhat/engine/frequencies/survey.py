"""A first pass: counting gaps, and refusing frequencies that look folded or inverted."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from qhat.engine.frequencies import least_squares
from qhat.engine.frequencies.dataset import Dataset, Loader
from qhat.engine.frequencies.genome_order import UNKNOWN
from qhat.engine.journal import Journal
from qhat.kernels.arrays import Floats, Indices
from qhat.kernels.squares import Frequencies
from qhat.model.errors import InputError

SAMPLED_ROWS = 20_000
SAMPLED_VALUES = 1 << 20
AGAINST = -0.5  # a correlation that the frequencies of one allele in two groups do not have
SOMEWHAT_AGAINST = -0.2
MANY_MARKERS = 1000  # more than are chosen by hand to tell groups apart
INVERTED = (
    "{} looks inverted, as if it counted the other allele; give one minus it, or with --panel "
    "name the counted allele by --columns allele1=NAME,allele2=NAME"
)
UNFOLD = "give the frequency of one named allele, the same in every column"
FOLDED = "{} looks folded (MAF): it stops at 0.5, unlike the others; " + UNFOLD
OVERRIDE = "if it is right, add --trust-frequencies"


@dataclass(frozen=True)
class Survey:
    complete: Indices  # (pieces, M) rows without a gap
    filtered: Indices  # (M,) rows with one
    placed: Indices  # (pieces,) complete rows of the first observed group that have a position


def survey(dataset: Dataset, trust: bool, journal: Journal) -> Survey:
    width = len(dataset.populations) + len(dataset.observed)
    step = -(-dataset.max_rows // min(SAMPLED_ROWS, max(2000, SAMPLED_VALUES // width)))

    def look(load: Loader) -> tuple[int, Indices, int, Floats]:
        whole = load()
        piece = whole.referenced()
        complete = len(piece.rows) - np.isnan(piece.observed).sum(axis=0)
        placed = int(((piece.position > UNKNOWN) & ~np.isnan(piece.observed[:, 0])).sum())
        sample = np.hstack([piece.reference[::step], piece.observed[::step]])
        return len(whole.rows), complete, placed, sample

    rows, complete, placed, samples = zip(*dataset.each(look, dataset.loaders), strict=True)
    result = Survey(np.array(complete), sum(rows) - np.sum(complete, axis=0), np.array(placed))
    if not result.complete.any():
        raise InputError(
            f"{dataset.source.name}: no variant has a value in every reference and in "
            f"{' or '.join(dataset.observed)}; check for an empty column"
        )
    for name, count in zip(dataset.observed, result.filtered, strict=True):
        if count:
            cause = "a gap or under half the largest AN" if dataset.source.is_sites else "a gap"
            journal.note(f"{count:>11,} dropped for {name}: they have {cause}")
    if not trust:
        sample, k = np.concatenate(samples), len(dataset.populations)
        for m, name in enumerate(dataset.observed):
            values = sample[~np.isnan(sample[:, k + m])][:, [*range(k), k + m]]
            names = [*dataset.populations, name]
            problem = _folded(values, names) or _inverted(values, names, journal)
            if problem := problem or _fits_unfolded(values, names):
                raise InputError(f"{dataset.source.name}: {problem}; {OVERRIDE}")
    return result


def check_references(frequencies: Floats, names: Sequence[str], source: str) -> None:
    """The same checks without an observed group, and so without a fit to consult."""
    values = frequencies[:: -(-len(frequencies) // SAMPLED_ROWS)]
    values = values[~np.isnan(values).any(axis=1)]
    problem, total = _folded(values, names), values.sum(axis=1)
    r = [_correlation(column, total - column) for column in values.T]
    if not problem and len(values) >= MANY_MARKERS and min(r) < AGAINST:
        problem = INVERTED.format(names[int(np.argmin(r))])
    if problem:
        raise InputError(f"{source}: {problem}; {OVERRIDE}")


def _correlation(u: Floats, v: Floats) -> float:
    if len(u) < 10 or not (u.std() and v.std()):
        return 0.0
    return float(np.corrcoef(u, v)[0, 1])


def _folded(values: Floats, names: Sequence[str]) -> str | None:
    """One column may stop at 0.5, if every column counts that group's minor allele."""
    low = values.max(axis=0, initial=0) <= 0.5
    least = max(5 if low.sum() > 2 or low.all() else 30, 0.01 * len(values))
    cut_off = low & ((values > 0.45).sum(axis=0) >= least)
    if cut_off.sum() > 1:
        listed = ", ".join(np.array(names)[cut_off][:10])
        return f"{listed} all stop at 0.5, so some or all look folded (MAF); {UNFOLD}"
    for k in np.flatnonzero(low & ~low.all()).tolist():
        column, others = values[:, k], values[:, ~low]
        if _turns_back(column, others.mean(axis=1)) or (cut_off[k] and _lopsided(column, others)):
            return FOLDED.format(names[k])
    return None


def _turns_back(column: Floats, others: Floats) -> bool:
    """Whether the column falls where the others rise past 0.5."""
    high = others > 0.5
    r = _correlation(column[high], others[high])
    return bool(r < -0.2 and r * np.sqrt(high.sum()) < -3)


def _lopsided(column: Floats, others: Floats) -> bool:
    """Whether the others miss 0.5 where the column reaches it.

    If the column chose the counted allele, the choice there was a coin toss, and they cannot.
    """
    near = (column > 0.35) & (column < 0.5)  # at 0.5 itself, a row keeps the allele that it had
    x = column[near] - 0.5
    if len(x) < 60 or not x.std():
        return False
    # Each row's part in a line's value at 0.5, summed over stretches to allow for linkage.
    weights = 1 / len(x) - x.mean() * (x - x.mean()) / (len(x) * x.var())
    slope, level = np.polyfit(x, others[near], 1)
    parts = weights[:, None] * (others[near] - level - np.outer(x, slope))
    stretches = np.array([part.sum(axis=0) for part in np.array_split(parts, 15)])
    se = np.sqrt(np.maximum((stretches**2).sum(axis=0), (parts**2).sum(axis=0)))
    return bool((np.abs(level - 0.5) > 0.005 + 5 * se).any())


def _fits_unfolded(values: Floats, names: Sequence[str]) -> str | None:
    """A column that stops at 0.5 is folded if the fit wants one minus it where the others are high.

    That also helps if a reference is missing, so the gain must be large and the fit then good.
    """
    total, width = values.sum(axis=1), values.shape[1]
    for k in np.flatnonzero(values.max(axis=0, initial=0) <= 0.5).tolist():
        high = (total - values[:, k]) / (width - 1) > 0.6
        if high.sum() < 3:
            continue
        unfolded = values.copy()
        unfolded[high, k] = 1 - unfolded[high, k]
        if _least_loss(unfolded) < 0.9 * _clear_gain(values) * _least_loss(values):
            arrays = unfolded[:, :-1].copy(), unfolded[:, -1].copy()
            sums = least_squares.sum_all(Frequencies(*arrays, np.full((1, width - 1), np.inf)))
            if least_squares.goodness(sums)[0] < least_squares.POOR_FIT:
                return FOLDED.format(names[k])
    return None


def _clear_gain(values: Floats) -> float:
    """The share of the loss that a needless change to a column does not get below by chance."""
    return 0.95 - 10 / len(values)


def _inverted(values: Floats, names: Sequence[str], journal: Journal) -> str | None:
    """A column that runs against the others is inverted if the fit prefers one minus it.

    Markers that were chosen to tell the references apart also run against each other.
    """
    total = values.sum(axis=1)
    r = [_correlation(column, total - column) for column in values.T]
    suspects = [k for k in range(len(r))[::-1] if r[k] < 0]  # the observed group comes first
    if not suspects:
        return None
    before, after = _least_loss(values), {}
    for k in suspects:
        flipped = values.copy()
        flipped[:, k] = 1 - flipped[:, k]
        after[k] = _least_loss(flipped)
    doubtful = [k for k in suspects if r[k] < AGAINST and after[k] < 1.05 * before]
    for k in sorted(suspects, key=after.__getitem__):
        # The stronger the correlation's evidence, the less is needed from the fit.
        gain = max(0.5, _clear_gain(values)) if r[k] < SOMEWHAT_AGAINST else 0.5
        if after[k] < gain * before or (k in doubtful and len(values) >= MANY_MARKERS):
            return INVERTED.format(names[k])
    for k in doubtful:
        journal.warn(
            f"{names[k]} runs against the other columns; unless the variants were chosen for that, "
            f"it counts the other allele, and the mix of {names[-1]} is wrong"
        )
    return None


def _least_loss(values: Floats) -> float:
    differences = values[:, :-1] - values[:, -1:]
    matrix = differences.T @ differences
    return float(least_squares.loss(matrix, least_squares.minimise(matrix)))
