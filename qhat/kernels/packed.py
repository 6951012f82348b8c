"""Genotypes packed into a matrix of bytes, with a row per marker.

Hard calls take two bits, lowest first, coded as in a PLINK .bed file: 0 is two copies of allele
1, 1 is missing, 2 is heterozygous and 3 is two copies of allele 2. Dosages take eight: 127 times
the copies of allele 1, so that hard calls are exact, or 255 for missing.
"""

import numpy as np
from numpy.typing import NDArray

from qhat.kernels.arrays import Bytes, Indices, Singles, Words
from qhat.kernels.jit import inlined, kernel
from qhat.kernels.lanes import MISSING_DOSAGE, STEPS_PER_COPY, WIDTH

CALL_BITS, DOSAGE_BITS = 2, 8
MISSING = 1
LOW_BITS = 0x55555555
CODE_OF_DOSAGE = (3, 2, 0)  # indexed by copies of allele 1

_CODE_OF_INT8 = np.array([*CODE_OF_DOSAGE, *[MISSING] * 253], np.uint8)
_NEAREST_CODE = np.append(
    _CODE_OF_INT8[np.rint(np.arange(255) / STEPS_PER_COPY).astype(int)], np.uint8(MISSING)
)
_DOSAGE_OF_CODE = np.array([2 * STEPS_PER_COPY, MISSING_DOSAGE, STEPS_PER_COPY, 0], np.uint8)
_DOSAGES_OF_BYTE = _DOSAGE_OF_CODE[np.arange(256)[:, None] >> np.arange(0, 8, 2) & 3]


def row_bytes(num_samples: int, bits: int = CALL_BITS) -> int:
    return -(-num_samples * bits // 8)


def missing_byte(bits: int) -> int:
    return MISSING_DOSAGE if bits == DOSAGE_BITS else LOW_BITS & 0xFF


def allocate(
    num_markers: int, num_samples: int, bits: int = CALL_BITS, inside: Bytes | None = None
) -> Bytes:
    """An unfilled packed matrix whose rows hold whole tiles: new, or `inside` a larger one."""
    shape = (num_markers, row_bytes(-(-num_samples // WIDTH) * WIDTH, bits))
    return np.ndarray(shape, np.uint8, buffer=inside)


def as_words(matrix: Bytes, bits: int) -> Words:
    return matrix if bits == DOSAGE_BITS else matrix.view(np.uint32)


def pack(calls: NDArray[np.int8]) -> Bytes:
    """Rows of hard calls from (markers, samples) copies of allele 1; negative is missing."""
    return _recode(np.ascontiguousarray(calls, np.int8).view(np.uint8), _CODE_OF_INT8)


def round_dosages(rows: Bytes) -> Bytes:
    """Rows of the hard calls that are nearest to rows of dosages."""
    return _recode(rows, _NEAREST_CODE)


def widen(rows: Bytes) -> Bytes:
    """Rows of hard calls as rows of dosages."""
    return np.take(_DOSAGES_OF_BYTE.view(np.uint32).ravel(), rows).view(np.uint8)


def quantise(dosages: Singles) -> tuple[Bytes, bool]:
    """Rows of dosages from copies of allele 1, and whether they are all hard calls.

    Negative values and NaN are missing.
    """
    rows = np.empty(dosages.shape, np.uint8)
    return rows, not _quantise(np.require(dosages, np.float32, ["C", "W"]).ravel(), rows.ravel())


def gather(
    source: Bytes,
    rows: Indices,
    samples: Indices,
    out: Bytes,
    out_rows: Indices,
    bits: int = CALL_BITS,
) -> None:
    """Copy the values of `samples` from `source[rows]` to `out[out_rows]`; pad with missing."""
    first, per_byte = samples[0], 8 // bits
    in_one_run = np.array_equal(samples, np.arange(first, first + len(samples)))
    whole_bytes = len(samples) // per_byte if in_one_run and first % per_byte == 0 else 0
    _gather(_frozen(source), rows, samples, whole_bytes, bits, out, out_rows)


def group_rows(rows: Indices, size: int) -> list[Indices]:
    """Places in `rows`, grouped by the band of `size` rows that they fall in, in rising order."""
    order = np.argsort(rows, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(rows[order] // size)) + 1) if len(rows) else []


def take_samples(matrix: Bytes, samples: Indices, bits: int = CALL_BITS) -> Bytes:
    """The packed matrix of some of the people in another."""
    out, rows = allocate(len(matrix), len(samples), bits), np.arange(len(matrix))
    gather(matrix, rows, samples, out, rows, bits)
    return out


def swap_alleles(matrix: Bytes, rows: Indices, bits: int = CALL_BITS) -> None:
    """Make `rows` count the other allele, in place."""
    _swap_alleles(matrix, rows, bits)


def _frozen(array: Bytes) -> Bytes:
    """One compiled form then serves mapped files and arrays alike."""
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view


def _recode(values: Bytes, code_of_value: Bytes) -> Bytes:
    out = np.zeros((len(values), row_bytes(values.shape[1])), np.uint8)
    _pack(_frozen(values), code_of_value, out)
    return out


@kernel
def _pack(values: Bytes, code_of_value: Bytes, out: Bytes) -> None:
    for marker in range(len(values)):
        row, target = values[marker], out[marker]
        for byte in range(len(row) // 4):
            four = 0
            for place in range(4):
                four |= code_of_value[row[4 * byte + place]] << (2 * place)
            target[byte] = four
        for i in range(len(row) // 4 * 4, len(row)):
            target[i // 4] |= code_of_value[row[i]] << (2 * (i % 4))


@kernel
def _quantise(dosages: Singles, out: Bytes) -> int:
    """Returns how many values lie between the hard calls."""
    between = 0
    for i in range(len(out)):
        steps = min(dosages[i] * np.float32(STEPS_PER_COPY) + np.float32(0.5), np.float32(254))
        value = np.int32(steps) if dosages[i] >= 0 else np.int32(MISSING_DOSAGE)
        out[i] = value
        between += (value != 0) & (value != STEPS_PER_COPY) & (value < 2 * STEPS_PER_COPY)
    return between


@inlined
def _code(row: Bytes, sample: int) -> int:
    return int(row[sample >> 2]) >> (2 * (sample & 3)) & 3


@kernel
def _gather(
    source: Bytes,
    rows: Indices,
    samples: Indices,
    whole_bytes: int,
    bits: int,
    out: Bytes,
    out_rows: Indices,
) -> None:
    for i in range(len(rows)):
        row, target = source[rows[i]], out[out_rows[i]]
        run = row[samples[0] * bits >> 3 :]
        for byte in range(whole_bytes):
            target[byte] = run[byte]
        for byte in range(whole_bytes, len(target)):
            if bits == DOSAGE_BITS:
                target[byte] = row[samples[byte]] if byte < len(samples) else MISSING_DOSAGE
                continue
            value = 0
            for place in range(4):
                at = 4 * byte + place
                code = _code(row, samples[at]) if at < len(samples) else MISSING
                value |= code << (2 * place)
            target[byte] = value


@kernel
def _swap_alleles(matrix: Bytes, rows: Indices, bits: int) -> None:
    for index in rows:
        row = matrix[index]
        if bits == DOSAGE_BITS:
            for i in range(len(row)):
                row[i] = row[i] if row[i] == MISSING_DOSAGE else 2 * STEPS_PER_COPY - row[i]
        else:
            for i in range(len(row)):
                homozygous = ~(row[i] ^ (row[i] >> 1)) & LOW_BITS
                row[i] ^= 3 * homozygous


@inlined
def keep_only(words: Words, copies: int) -> None:
    """Make everyone missing whose nearest call is not `copies` of allele 1.

    For any other number than 0, 1 or 2, that is everyone.
    """
    for i in range(len(words)):
        if words.itemsize == 1:
            if (words[i] + STEPS_PER_COPY // 2) // STEPS_PER_COPY != copies:
                words[i] = MISSING_DOSAGE
        elif 0 <= copies <= 2:
            difference = words[i] ^ (CODE_OF_DOSAGE[copies] * LOW_BITS)
            others = (difference | difference >> 1) & LOW_BITS
            words[i] = words[i] & ~(3 * others) | others
        else:
            words[i] = LOW_BITS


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
