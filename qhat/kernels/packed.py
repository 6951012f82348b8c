"""Calls packed at two bits, coded as in a PLINK .bed file.

A packed matrix has a row per marker and four people per byte, lowest bits first: 0 is two
copies of allele 1, 1 is missing, 2 is heterozygous and 3 is two copies of allele 2.
"""

import numpy as np
from numpy.typing import NDArray

from qhat.kernels.arrays import Bytes, Indices, Singles, Words
from qhat.kernels.jit import inlined, kernel
from qhat.kernels.lanes import WIDTH

MISSING = 1
LOW_BITS = 0x55555555
ALL_MISSING = LOW_BITS
CODE_OF_DOSAGE = (3, 2, 0, MISSING)  # indexed by copies of allele 1; -1 is a missing call


def allocate(num_markers: int, num_samples: int, inside: Bytes | None = None) -> Bytes:
    """An unfilled packed matrix whose rows hold whole tiles: new, or `inside` a larger one."""
    shape = (num_markers, -(-num_samples // WIDTH) * WIDTH // 4)
    return np.ndarray(shape, np.uint8, buffer=inside)


def pack(dosages: NDArray[np.int8]) -> Bytes:
    """Pack (markers, samples) copies of allele 1, with -1 for missing, into .bed rows."""
    codes = np.array(CODE_OF_DOSAGE, np.uint8)[dosages]
    codes = np.pad(codes, ((0, 0), (0, -codes.shape[1] % 4)))
    rows = codes[:, 0::4] | codes[:, 1::4] << 2 | codes[:, 2::4] << 4 | codes[:, 3::4] << 6
    return np.ascontiguousarray(rows, np.uint8)


def gather(source: Bytes, rows: Indices, samples: Indices, out: Bytes, out_rows: Indices) -> None:
    """Copy the calls of `samples` from `source[rows]` to `out[out_rows]`; pad with missing."""
    first = samples[0]
    in_one_run = first % 4 == 0 and np.array_equal(samples, np.arange(first, first + len(samples)))
    frozen = source.view()
    frozen.flags.writeable = False  # one compiled form for mapped files and arrays alike
    _gather(frozen, rows, samples, len(samples) // 4 if in_one_run else 0, out, out_rows)


def take_samples(calls: Bytes, samples: Indices) -> Bytes:
    """The packed matrix of some of the people in another."""
    out, rows = allocate(len(calls), len(samples)), np.arange(len(calls))
    gather(calls, rows, samples, out, rows)
    return out


@inlined
def _code(row: Bytes, sample: int) -> int:
    return int(row[sample >> 2]) >> (2 * (sample & 3)) & 3


@kernel
def _gather(
    source: Bytes, rows: Indices, samples: Indices, whole_bytes: int, out: Bytes, out_rows: Indices
) -> None:
    for i in range(len(rows)):
        row, target = source[rows[i]], out[out_rows[i]]
        run = row[samples[0] >> 2 :]
        for byte in range(whole_bytes):
            target[byte] = run[byte]
        for byte in range(whole_bytes, len(target)):
            value = 0
            for place in range(4):
                at = 4 * byte + place
                code = _code(row, samples[at]) if at < len(samples) else MISSING
                value |= code << (2 * place)
            target[byte] = value


@kernel
def swap_alleles(words: Words, rows: Indices) -> None:
    """Exchange the two homozygotes in `rows`, in place."""
    for index in rows:
        row = words[index]
        for i in range(len(row)):
            homozygous = ~(row[i] ^ (row[i] >> 1)) & LOW_BITS
            row[i] ^= 3 * homozygous


@inlined
def keep_only(word: int, dosage: int) -> int:
    """`word` with every call that is not `dosage` copies of allele 1 made missing."""
    difference = word ^ (CODE_OF_DOSAGE[dosage] * LOW_BITS)
    others = (difference | difference >> 1) & LOW_BITS
    return word & ~(3 * others) | others


@inlined
def _count_low_bits(bits: int) -> int:
    bits = (bits + (bits >> 2)) & 0x33333333
    bits = (bits + (bits >> 4)) & 0x0F0F0F0F
    return (bits * 0x01010101 >> 24) & 0xFF


@kernel
def count_alleles(words: Words, counts: Singles, population: int) -> None:
    """Add each row's copies of its two alleles to `counts[:, population]`."""
    for marker in range(len(words)):
        row = words[marker]
        first = second = 0
        for i in range(len(row)):
            low, high = row[i] & LOW_BITS, row[i] >> 1 & LOW_BITS
            heterozygous = _count_low_bits(high & ~low)
            first += 2 * _count_low_bits(~(high | low) & LOW_BITS) + heterozygous
            second += 2 * _count_low_bits(high & low) + heterozygous
        counts[marker, population, 0] += first
        counts[marker, population, 1] += second
