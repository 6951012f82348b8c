"""A chunk of markers made ready for a pass: its calls and its per-marker tables.

Tables are built from the counts a chunk at a time and shared by every tile of a batch. For
whole genomes they would take gigabytes.

People who are in the panel must be left out of it, which makes the frequencies depend on
their own calls. Each marker is then staged three times, once for each call: with that call
taken from the counts, and with the people who have another call marked missing. A dosage
counts as its nearest call here, as it did when the panel was counted.
"""

from typing import NamedTuple

import numpy as np

from qhat.kernels.arrays import Floats, Indices, Singles, Words
from qhat.kernels.jit import helper, inlined
from qhat.kernels.lanes import aligned_zeros, words_per_tile
from qhat.kernels.packed import keep_only

CHUNK = 256  # rows summed in float32 before the sums move to float64
BLOCK = 4  # columns of a table that are summed at once, in registers
NOBODY = -1  # `left_out` for people who are not in the panel
BOTH_SEEN = -1  # `unseen` where the reference has both alleles

# Fields of `Chunk.mixing`: what is averaged over populations, weighted by q or q².
FIRST, SECOND, NOISE = range(3)
MIXING_FIELDS = 3
# Fields of `Chunk.shifts`: p, how it moves when a copy of either allele is removed, and Var p.
FREQUENCY, WITHOUT_FIRST, WITHOUT_SECOND, VARIANCE = range(4)
SHIFT_FIELDS = 4


class Batch(NamedTuple):
    """People who are solved together, and the reference that they are compared with."""

    words: Words  # (markers, words): packed calls, of which the batch is a range of tiles
    first_tile: int
    num_samples: int
    counts: Singles  # (markers, K, 2): the reference's copies of each allele
    exact: bool  # the counts are frequencies, free of sampling noise
    left_out: int  # the population that these people belong to, or NOBODY


class Chunk(NamedTuple):
    """The staged rows. Contrasts are e_k = p_k − p_K: all that the tangent space needs."""

    calls: Words  # (CHUNK, words of the batch)
    counts: Floats  # (CHUNK, K, 2)
    unseen: Indices  # (CHUNK,): the allele that no population has, or BOTH_SEEN
    difference: Floats  # (K,): scratch for one row's contrasts
    mixing: Singles  # [row][population][MIXING_FIELDS]
    shifts: Singles  # [population][row][SHIFT_FIELDS]
    contrasts: Singles  # [block of columns][row][BLOCK]
    products: Singles  # likewise, e_k·e_l for l ≤ k


def padded(num_columns: int) -> int:
    """`num_columns` rounded up to whole blocks."""
    return -(-num_columns // BLOCK) * BLOCK


def allocate_chunk(batch: Batch, num_tiles: int) -> Chunk:
    k, width = batch.counts.shape[1], num_tiles * words_per_tile(batch.words)
    return Chunk(
        calls=np.empty((CHUNK, width), batch.words.dtype),
        counts=np.empty((CHUNK, k, 2)),
        unseen=np.empty(CHUNK, np.int64),
        difference=np.empty(k),
        mixing=aligned_zeros(CHUNK * k * MIXING_FIELDS),
        shifts=aligned_zeros(CHUNK * k * SHIFT_FIELDS),
        contrasts=aligned_zeros(CHUNK * padded(k - 1)),
        products=aligned_zeros(CHUNK * padded(k * (k - 1) // 2)),
    )


@inlined
def rows_per_marker(batch: Batch) -> int:
    return 1 if batch.left_out == NOBODY else 3


@helper
def stage(batch: Batch, markers: Indices, first_row: int, num_rows: int, chunk: Chunk) -> None:
    """Copy the calls and counts of a chunk's rows."""
    for row in range(num_rows):
        position, dosage = first_row + row, 0
        if batch.left_out != NOBODY:
            position, dosage = position // 3, position % 3
        source = batch.words[markers[position], batch.first_tile * words_per_tile(batch.words) :]
        given, calls, counts = batch.counts[markers[position]], chunk.calls[row], chunk.counts[row]
        for i in range(len(calls)):
            calls[i] = source[i]
        for k in range(len(counts)):
            counts[k, 0], counts[k, 1] = given[k, 0], given[k, 1]
        if batch.left_out != NOBODY:
            first = counts[batch.left_out, 0] - dosage
            second = counts[batch.left_out, 1] - (2 - dosage)
            possible = first >= 0 and second >= 0 and first + second >= 2
            if possible:
                counts[batch.left_out, 0], counts[batch.left_out, 1] = first, second
            keep_only(calls, dosage if possible else -1)
        first = second = 0.0
        for k in range(len(counts)):
            first += counts[k, 0]
            second += counts[k, 1]
        chunk.unseen[row] = 0 if first == 0 else 1 if second == 0 else BOTH_SEEN


@inlined
def _cell(row: int, column: int) -> int:
    return (column // BLOCK * CHUNK + row) * BLOCK + column % BLOCK


@helper
def tabulate_frequencies(
    chunk: Chunk, num_rows: int, exact: bool, smoothed: bool, padding: bool
) -> None:
    """Fill `mixing` and `contrasts`, and with `padding` the `shifts`.

    `smoothed` adds half a copy of each allele, for the pilot. `padding` keeps the frequencies
    raw and adds 1/(2N) to both alleles where they are mixed, which gives c + ε and 1 − c + ε.
    """
    num_populations = len(chunk.difference)
    for row in range(num_rows):
        extra = 0.5 if smoothed and not exact and chunk.unseen[row] == BOTH_SEEN else 0.0
        counts = chunk.counts[row]
        for k in range(num_populations):
            size = counts[k, 0] + counts[k, 1] + 2 * extra
            inverse = 1 / size
            # Dividing keeps a fixed allele's frequency at exactly 1.
            p, rest = (counts[k, 0] + extra) / size, (counts[k, 1] + extra) * inverse
            noise = 0.0 if exact else inverse
            at = np.uint64((row * num_populations + k) * MIXING_FIELDS)
            mixing = chunk.mixing[at:]
            mixing[FIRST] = p + 0.5 * noise * padding
            mixing[SECOND] = rest + 0.5 * noise * padding
            mixing[NOISE] = p * rest * noise
            chunk.difference[k] = p
            if padding:
                shift = 0.0 if exact else 1 / (size - 1)
                shifts = chunk.shifts[np.uint64((k * CHUNK + row) * SHIFT_FIELDS) :]
                shifts[FREQUENCY] = p
                # Counts made from frequencies can be below one copy, and must not go negative.
                shifts[WITHOUT_FIRST] = -min(rest * shift, p)
                shifts[WITHOUT_SECOND] = min(p * shift, rest)
                shifts[VARIANCE] = p * rest * shift
        for k in range(num_populations - 1):
            chunk.contrasts[_cell(row, k)] = chunk.difference[k] - chunk.difference[-1]


@helper
def tabulate_products(chunk: Chunk, num_rows: int) -> None:
    """Fill `products` from `contrasts`."""
    column = 0
    for k in range(len(chunk.difference) - 1):
        for j in range(k + 1):
            left, right = chunk.contrasts[_cell(0, k) :], chunk.contrasts[_cell(0, j) :]
            products = chunk.products[_cell(0, column) :]
            for row in range(num_rows):
                products[row * BLOCK] = left[row * BLOCK] * right[row * BLOCK]
            column += 1
