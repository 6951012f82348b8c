"""Passes over the markers for a batch of people, with the sums handed back per person.

Markers are summed in a fixed order and lanes never mix, so a person's sums do not depend on
who shares the batch. Vectors and matrices come back with K entries a side, of which the last
is zero: they hold on the tangent space {Σv = 0}, where that loses nothing.
"""

from typing import NamedTuple

import numpy as np

from qhat.kernels import passes
from qhat.kernels.arrays import Flags, Floats, Indices, Singles
from qhat.kernels.chunk import (
    CHUNK,
    Batch,
    Chunk,
    allocate_chunk,
    padded,
    rows_per_marker,
    stage,
    tabulate_frequencies,
    tabulate_products,
)
from qhat.kernels.jit import kernel
from qhat.kernels.lanes import WIDTH, aligned_zeros
from qhat.kernels.passes import RUN, WEIGHTS_PER_ROW, Layout, Run

SKIP, TALLY, SCORE, HESSIAN, SANDWICH, CORRECTED, FIT = range(7)
ZERO_COLUMN = 0  # no pass writes to it


class SandwichSums(NamedTuple):
    """See `passes.sandwich`. Each array has a row per person."""

    loglik: Floats
    hessian: Floats
    outer: Floats
    diagonal: Floats
    cross: Floats  # [person, contrast, population]


class CorrectedSums(NamedTuple):
    """See `passes.corrected`. Each array has a row per person."""

    alpha: Floats  # [person, contrast, population]
    beta: Floats
    variance: Floats
    changes: Floats  # see `passes.close_block`


class FitSums(NamedTuple):
    """See `passes.fit`. Each array has a row per person."""

    tau: Floats
    variance: Floats
    cross: Floats


def _lay_out(k: int) -> Layout:
    vector_width, matrix_width = padded(k - 1), padded(k * (k - 1) // 2)
    widths = [1, 2, vector_width, matrix_width, k, k * vector_width, matrix_width]
    return Layout._make([*np.cumsum(widths).tolist(), vector_width, matrix_width])


class Sweeper:
    """Runs passes for one batch, in memory of its own. Not for sharing between threads."""

    def __init__(self, batch: Batch) -> None:
        self.batch = batch
        self.num_samples = batch.num_samples
        self.num_markers, self.num_populations, _ = batch.counts.shape
        k, num_tiles = self.num_populations, -(-batch.num_samples // WIDTH)
        self._layout = _lay_out(k)
        self._chunk = allocate_chunk(batch, num_tiles)
        self._q = aligned_zeros(num_tiles * 2 * k * WIDTH).reshape(num_tiles, -1)
        self._weights = aligned_zeros(WEIGHTS_PER_ROW * RUN * WIDTH)
        self._sums = aligned_zeros(self._layout.end * WIDTH)
        self._blocks = aligned_zeros(num_tiles * 2 * padded(k - 1) * WIDTH).reshape(num_tiles, -1)
        self._totals = np.empty((num_tiles, self._layout.end * WIDTH))
        self._everyone = np.ones(batch.num_samples, np.bool_)

        index = np.arange(k)
        high, low = np.maximum.outer(index, index), np.minimum.outer(index, index)
        triangle, kept = high * (high + 1) // 2 + low, index < k - 1
        layout = self._layout
        self._vector = np.where(kept, layout.vector + index, ZERO_COLUMN)
        self._matrix = np.where(kept[high], layout.matrix + triangle, ZERO_COLUMN)
        self._second_matrix = np.where(kept[high], layout.second_matrix + triangle, ZERO_COLUMN)
        self._by_population = layout.by_population + index
        vectors = layout.vectors + np.add.outer(index, index * layout.vector_width)
        self._vectors = np.where(kept[:, None], vectors, ZERO_COLUMN)

    def tally(self, markers: Indices) -> tuple[Indices, Indices]:
        """Each person's called markers, and copies of alleles that the reference lacks."""
        self._sweep(TALLY, markers, np.zeros((self.num_samples, self.num_populations)))
        copies, unseen = (
            np.rint(self._collect(self._layout.scalars + np.arange(2))).astype(np.int64).T
        )
        return copies // 2, unseen

    def update_derivatives(
        self,
        markers: Indices,
        q: Floats,
        smoothed: bool,
        score: Floats,
        wants_score: Flags,
        hessian: Floats,
        wants_hessian: Flags,
    ) -> None:
        """Overwrite the score, and the observed information, of the people who want them."""
        kinds = np.where(wants_hessian, HESSIAN, np.where(wants_score, SCORE, SKIP))
        self._sweep(kinds, markers, q, smoothed)
        _collect(self._totals, self._vector, wants_score, score)
        _collect(self._totals, self._matrix.ravel(), wants_hessian, hessian.reshape(len(q), -1))

    def sandwich(self, markers: Indices, q: Floats) -> SandwichSums:
        self._sweep(SANDWICH, markers, q)
        columns = (self._matrix, self._second_matrix, self._by_population, self._vectors)
        return SandwichSums(self._first_scalar(), *map(self._collect, columns))

    def corrected(self, markers: Indices, pilot: Floats, block_size: int = 0) -> CorrectedSums:
        """`block_size` markers, a multiple of RUN, make a block. With 0 there are no blocks."""
        self._blocks[:] = 0
        self._sweep(CORRECTED, markers, pilot, block_size=block_size)
        columns = (self._vectors, self._by_population, self._matrix, self._second_matrix)
        return CorrectedSums(*map(self._collect, columns))

    def fit(self, markers: Indices, pilot: Floats) -> FitSums:
        self._sweep(FIT, markers, pilot)
        tau, cross = self._collect(self._by_population), self._collect(self._vector)
        return FitSums(tau, self._first_scalar(), cross)

    def _sweep(
        self,
        kinds: int | Indices,
        markers: Indices,
        q: Floats,
        smoothed: bool = False,
        block_size: int = 0,
    ) -> None:
        each = np.broadcast_to(kinds, self.num_samples)
        by_tile = np.maximum.reduceat(each, np.arange(0, self.num_samples, WIDTH))
        _spread(q, self._q)
        scratch = (self._chunk, self._weights, self._sums, self._blocks, self._layout)
        _sweep(self.batch, markers, by_tile, smoothed, block_size, self._q, *scratch, self._totals)

    def _collect(self, columns: Indices) -> Floats:
        out = np.empty((self.num_samples, columns.size))
        _collect(self._totals, columns.ravel(), self._everyone, out)
        return out.reshape(-1, *columns.shape)

    def _first_scalar(self) -> Floats:
        return self._collect(np.array([self._layout.scalars])).ravel()


@kernel
def _spread(q: Floats, tiles: Singles) -> None:
    """Lay q and q² out by lane. Spare lanes repeat the last person."""
    for lane in range(len(tiles) * WIDTH):
        person = q[min(lane, len(q) - 1)]
        for k in range(len(person)):
            tiles[lane // WIDTH, 2 * k * WIDTH + lane % WIDTH] = person[k]
            tiles[lane // WIDTH, (2 * k + 1) * WIDTH + lane % WIDTH] = person[k] * person[k]


@kernel
def _collect(totals: Floats, columns: Indices, wanted: Flags, out: Floats) -> None:
    for person in range(len(out)):
        if wanted[person]:
            for j in range(len(columns)):
                out[person, j] = totals[person // WIDTH, columns[j] * WIDTH + person % WIDTH]


@kernel
def _sweep(
    batch: Batch,
    markers: Indices,
    kinds: Indices,
    smoothed: bool,
    block_size: int,
    q: Singles,
    chunk: Chunk,
    weights: Singles,
    sums: Singles,
    blocks: Singles,
    layout: Layout,
    totals: Floats,
) -> None:
    """Run the pass `kinds[tile]` for each tile. Only SKIP, SCORE and HESSIAN may be mixed."""
    heaviest = SKIP
    for kind in kinds:
        heaviest = max(heaviest, kind)
    used = layout.end * WIDTH
    if heaviest <= HESSIAN:
        used = (layout.by_population if heaviest == HESSIAN else layout.matrix) * WIDTH
    for tile in range(len(kinds)):
        totals[tile, :used] = 0.0

    total_rows = len(markers) * rows_per_marker(batch)
    block_rows = block_size * rows_per_marker(batch)
    for first_row in range(0, total_rows, CHUNK):
        num_rows = min(CHUNK, total_rows - first_row)
        stage(batch, markers, first_row, num_rows, chunk)
        if heaviest >= SCORE:
            tabulate_frequencies(chunk, num_rows, batch.exact, smoothed, heaviest >= CORRECTED)
        if HESSIAN <= heaviest <= CORRECTED:
            tabulate_products(chunk, num_rows)
        for tile in range(len(kinds)):
            kind = kinds[tile]
            if kind == SKIP:
                continue
            for start in range(0, num_rows, RUN):
                stop = min(start + RUN, num_rows)
                run = Run(chunk, start, stop, tile, q[tile], weights, sums, blocks[tile], layout)
                if kind == TALLY:
                    passes.tally(run)
                elif kind <= HESSIAN:
                    passes.score(run, kind == HESSIAN)
                elif kind == SANDWICH:
                    passes.sandwich(run)
                elif kind == CORRECTED:
                    passes.corrected(run, block_rows > 0)
                    if block_rows and (first_row + stop) % block_rows == 0:
                        passes.close_block(run, first_row + stop > block_rows)
                else:
                    passes.fit(run)
            total = totals[tile]
            for i in range(used):
                total[i] += sums[i]
                sums[i] = 0.0
