"""Summix's fit, its goodness, and the algebra of its errors, for stacks of blocks."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from qhat.kernels import simplex, squares
from qhat.kernels.arrays import Flags, Floats, Indices
from qhat.kernels.squares import Frequencies, Sums
from qhat.model.ancestry import UNRESOLVED_SE

RANK_TOLERANCE = 1e-11  # relative: below it, a direction is rounding error in float64 sums
BIN_WEIGHTS = np.array([5, 1.5, 1])
MODERATE_FIT, POOR_FIT = 0.5, 1.5
FEW_VARIANTS = 30  # below this, a variance from the residuals is too rough for an interval


class Fit(NamedTuple):
    q: Floats  # (blocks, K), NaN for a block without variants
    matrix: Floats  # (blocks, K, K), whose quadratic form q minimises
    inverse: Floats  # (blocks, K, K) its inverse on {Σv = 0}; NaN unless positive definite there


def empty_sums(blocks: int, k: int) -> Sums:
    counts = np.zeros((blocks, squares.BINS), np.int64)
    return Sums(np.zeros((blocks, squares.BINS, k, k)), np.zeros((blocks, k)), counts)


def sum_blocks(data: Frequencies, starts: Indices, stops: Indices) -> Sums:
    k = data.reference.shape[1]
    sums = empty_sums(len(starts), k)
    squares.sum_blocks(data, starts, stops, sums, np.zeros((squares.BINS, squares.TILE, k)))
    return sums


def sum_all(data: Frequencies) -> Sums:
    return sum_blocks(data, np.zeros(1, np.int64), np.array([len(data.observed)]))


def add(total: Sums, part: Sums, first: int = 0) -> None:
    """Add `part` to the blocks of `total` from `first` on."""
    blocks = slice(first, first + len(part.counts))
    total.squares[blocks] += part.squares
    total.noise[blocks] += part.noise
    total.counts[blocks] += part.counts


def block(sums: Sums, index: int) -> Sums:
    return Sums(sums.squares[[index]], sums.noise[[index]], sums.counts[[index]])


def pool(sums: Sums) -> Sums:
    return Sums(*(values.sum(axis=0, keepdims=True) for values in sums))


def select(sums: Sums, kept: Flags) -> Sums:
    """The sums of some references only."""
    return Sums(sums.squares[:, :, kept][..., kept], sums.noise[:, kept], sums.counts)


def diagonal(values: Floats) -> Floats:
    return values[..., None] * np.eye(values.shape[-1])


def objective(sums: Sums, corrected: bool) -> Floats:
    plain: Floats = sums.squares.sum(axis=1)
    return plain - diagonal(sums.noise) if corrected else plain


def minimise(matrices: Floats, linear: Floats | None = None) -> Floats:
    """The q in the simplex that minimises qᵀ·matrix·q − 2·linear·q, for each matrix."""
    shape, k = matrices.shape[:-1], matrices.shape[-1]
    stack = np.require(matrices.reshape(-1, k, k), requirements=["C", "W"])
    # From the best single reference, the active set needs about one step per group in the mix.
    best = np.einsum("bkk->bk", stack).argmin(axis=1)
    slopes = -stack[np.arange(len(stack)), best] + (0 if linear is None else linear)
    q = np.empty((len(stack), k))
    work = simplex.allocate_workspace(k, RANK_TOLERANCE)
    simplex.maximise_each(stack, slopes, np.eye(k)[best], q, work)
    return q.reshape(shape)


def tangent_inverse(matrices: Floats) -> Floats:
    """Each matrix's inverse on {Σv = 0}, or NaN where it is not positive definite there."""
    k = matrices.shape[-1]
    basis = np.vstack([np.eye(k - 1), -np.ones(k - 1)])
    values, vectors = np.linalg.eigh(basis.T @ matrices @ basis)
    scale = np.abs(matrices).max(axis=(1, 2))[:, None]
    values[values <= RANK_TOLERANCE * scale] = np.nan
    directions = basis @ vectors
    return np.asarray(directions / values[:, None] @ directions.mT)


def fit(sums: Sums, corrected: bool) -> Fit:
    """Where the correction leaves no minimum, q is the plain estimate."""
    matrix = objective(sums, corrected)
    inverse = tangent_inverse(matrix)
    vague = np.isnan(inverse[:, 0, 0])
    if corrected:
        matrix[vague] += diagonal(sums.noise[vague])
    q = minimise(matrix)
    q[sums.counts.sum(axis=1) == 0] = np.nan
    return Fit(q, matrix, inverse)


def unbounded(matrices: Floats, inverses: Floats) -> Floats:
    """The minimum on Σq = 1, without q ≥ 0."""
    slope = matrices.mean(axis=2)
    return np.asarray(1 / matrices.shape[-1] - np.einsum("bkl,bl->bk", inverses, slope))


def loss(matrices: Floats, q: Floats) -> Floats:
    return np.asarray(np.maximum(np.einsum("...k,...kl,...l->...", q, matrices, q), 0))


def goodness(sums: Sums) -> Floats:
    """The weighted mean squared residual × 1000, with a plain fit in each frequency bin."""
    scores = BIN_WEIGHTS * loss(sums.squares, minimise(sums.squares)) / np.maximum(sums.counts, 1)
    with np.errstate(invalid="ignore"):
        return np.asarray(1000 * scores.sum(axis=1) / (sums.counts > 0).sum(axis=1))


def large_enough(q: Floats, least: float) -> Flags:
    """The groups to keep. With over a hundred, all can be small, and then none is dropped."""
    kept = q.round(squares.THRESHOLD_DECIMALS) >= least
    return kept if kept.any() else ~kept


def judge(variants: Indices, gof: Floats, se: Floats) -> NDArray[np.str_]:
    """Each block's status, from the standard errors of the groups that it kept."""
    too_few = variants < max(FEW_VARIANTS, 2 * se.shape[1])
    unresolved = ~(se <= UNRESOLVED_SE).all(axis=1)
    problems = ["too_few_markers", "unresolved", "poor_fit"]
    return np.select([too_few, unresolved, gof >= POOR_FIT], problems, "ok")
