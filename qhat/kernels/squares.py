"""Sums of squares for least squares on allele frequencies, in float64.

On the simplex, y − Rq = −Dq with D = R − y·1ᵀ, so the loss is qᵀ(DᵀD)q. That one matrix
stands for RᵀR, Rᵀy and yᵀy, and has none of their cancellation.
"""

from typing import NamedTuple

import numpy as np

from qhat.kernels import simplex
from qhat.kernels.arrays import Floats, Indices
from qhat.kernels.jit import helper, inlined, kernel

BINS = 3  # of the observed minor allele frequency, for the goodness of fit
TILE = 4  # rows that are added to a matrix together
LEAST_BLOCK = 150  # variants, in fast catch-up
THRESHOLD_DECIMALS = 6  # R rounds shares before it compares them with any threshold


class Frequencies(NamedTuple):
    """Variants without gaps."""

    reference: Floats  # (variants, K)
    observed: Floats  # (variants,)
    copies: Floats  # (variants, K) or (1, K): the allele copies behind `reference`


class Sums(NamedTuple):
    """All that a fit needs to know of each block of variants."""

    squares: Floats  # (blocks, BINS, K, K): DᵀD
    noise: Floats  # (blocks, K): what the references' sampling adds to its diagonal
    counts: Indices  # (blocks, BINS)


class CatchUp(NamedTuple):
    """The settings of fast catch-up."""

    by_bp: bool
    min_size: int
    max_size: int
    max_gap: int
    threshold: float


@inlined
def _add_tile(tile: Floats, lower: Floats) -> None:
    """Add tileᵀ·tile to a lower triangle."""
    for k in range(len(lower)):
        a, b, c, d = tile[0, k], tile[1, k], tile[2, k], tile[3, k]
        for j in range(k + 1):
            lower[k, j] += (a * tile[0, j] + b * tile[1, j]) + (c * tile[2, j] + d * tile[3, j])


@helper
def _finish(tile: Floats, rows: int, matrix: Floats) -> None:
    """Add the last tile of `rows` rows in all, and fill the upper triangle."""
    tile[rows % TILE :] = 0.0
    _add_tile(tile, matrix)
    for k in range(len(matrix)):
        for j in range(k):
            matrix[j, k] = matrix[k, j]


@inlined
def _noise(data: Frequencies, i: int, k: int) -> float:
    r = data.reference[i, k]
    return float(r * (1 - r) / (data.copies[min(i, len(data.copies) - 1), k] - 1))


@kernel
def sum_blocks(
    data: Frequencies, starts: Indices, stops: Indices, out: Sums, tiles: Floats
) -> None:
    """Fill the zeroed `out` for the rows from each start up to its stop.

    `tiles` is (BINS, TILE, K) scratch.
    """
    for block in range(len(starts)):
        for i in range(starts[block], stops[block]):
            y = data.observed[i]
            minor = 1 - y if y > 0.5 else y
            bin_ = int(minor >= 0.1) + int(minor >= 0.3)
            row = out.counts[block, bin_] % TILE
            for k in range(data.reference.shape[1]):
                tiles[bin_, row, k] = data.reference[i, k] - y
                out.noise[block, k] += _noise(data, i, k)
            out.counts[block, bin_] += 1
            if row == TILE - 1:
                _add_tile(tiles[bin_], out.squares[block, bin_])
        for bin_ in range(BINS):
            _finish(tiles[bin_], out.counts[block, bin_], out.squares[block, bin_])


@kernel
def sum_scores(
    data: Frequencies,
    starts: Indices,
    stops: Indices,
    q: Floats,
    out: Floats,
    runs: Floats,
    tile: Floats,
) -> None:
    """The sandwich's filling for each block: Σ u·uᵀ over its variants' gradients u at `q`.

    The zeroed `runs` (blocks, runs, K) receives Σ u over equal runs of neighbours.
    """
    for block in range(len(starts)):
        for i in range(starts[block], stops[block]):
            y, row = data.observed[i], (i - starts[block]) % TILE
            run = (i - starts[block]) * runs.shape[1] // (stops[block] - starts[block])
            excess = 0.0
            for k in range(q.shape[1]):
                excess += q[block, k] * (data.reference[i, k] - y)
            for k in range(q.shape[1]):
                tile[row, k] = excess * (data.reference[i, k] - y) - q[block, k] * _noise(
                    data, i, k
                )
                runs[block, run, k] += tile[row, k]
            if row == TILE - 1:
                _add_tile(tile, out[block])
        _finish(tile, stops[block] - starts[block], out[block])


@helper
def _first_end(position: Indices, start: int, rule: CatchUp) -> int:
    if not rule.by_bp:
        return start + max(LEAST_BLOCK, rule.min_size)
    end = start + 1
    while end < len(position) and position[end] - position[start] < rule.min_size:
        end += 1
    return end


@inlined
def _add_variant(data: Frequencies, i: int, difference: Floats, squares: Floats) -> None:
    for k in range(len(squares)):
        difference[k] = data.reference[i, k] - data.observed[i]
    for k in range(len(squares)):
        for j in range(len(squares)):
            squares[k, j] += difference[k] * difference[j]


@helper
def _refit(squares: Floats, q: Floats, scratch: Floats, work: simplex.Workspace) -> float:
    """Move `q` to the minimum, starting where it is. Returns the largest change of a share."""
    before, slope = scratch[0], scratch[1]
    for k in range(len(q)):
        before[k], slope[k] = q[k], 0.0
        for j in range(len(q)):
            slope[k] -= squares[k, j] * q[j]
    simplex.maximise(squares, slope, before, q, work)
    scale, change = 10.0**THRESHOLD_DECIMALS, 0.0
    for k in range(len(q)):
        change = max(
            change, abs(np.rint(q[k] * scale) / scale - np.rint(before[k] * scale) / scale)
        )
    return change


@kernel
def catch_up(
    data: Frequencies,
    position: Indices,
    rule: CatchUp,
    opening: bool,
    bounds: Indices,
    scratch: Floats,
    work: simplex.Workspace,
) -> int:
    """Cut the variants into blocks, and return how many. A step costs one row and one warm fit.

    `opening` says that row 0 starts its chromosome. `bounds` (variants, 2) receives each block's
    first and last row. `scratch` is (K + 3, K).
    """
    squares, q = scratch[3:], scratch[2]
    q[:] = 1 / len(q)
    last, count, start, summed = len(position) - 1, 0, 0, False
    end = _first_end(position, start, rule)
    if rule.by_bp and opening:
        end = max(end, LEAST_BLOCK - 1)
    while end < last:
        size = position[end + 1] - position[start] if rule.by_bp else end - start
        if position[end + 1] - position[end] > rule.max_gap or size > rule.max_size:
            following = end
        elif rule.by_bp and end - start < LEAST_BLOCK - 1:
            end = start + LEAST_BLOCK - 1
            continue
        else:
            if not summed:
                squares[:] = 0.0
                for i in range(start, end + 1):
                    _add_variant(data, i, scratch[0], squares)
                _refit(squares, q, scratch, work)
                summed = True
            _add_variant(data, end + 1, scratch[0], squares)
            if _refit(squares, q, scratch, work) <= rule.threshold:
                end += 1
                continue
            following = end + 1
        bounds[count, 0], bounds[count, 1] = start, end
        count, start, summed = count + 1, following, False
        end = _first_end(position, start, rule)
    bounds[count, 0], bounds[count, 1] = start, last
    return count + 1
