"""What passes between a format's reader and the code that spools its records.

A reader is a generator: one Header, any number of Batches, and the count of the file's records.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl
from numpy.typing import NDArray

from qhat.io.records.targets import Targets
from qhat.kernels.arrays import Singles
from qhat.model.errors import InputError

VALUES_PER_BATCH = 1 << 22
RECORD = {
    "chrom": pl.String,
    "position": pl.Int64,
    "end": pl.Int64,  # the last base that the record speaks of
    "id": pl.String,
    "ref": pl.String,
    "alt": pl.String,  # as in a VCF: with commas, or "."
    "filter": pl.String,  # as in a VCF, or null
    "wanted": pl.Boolean,  # False if it is read only for being among the first
}

# Values that are no number of copies.
MISSING = -1
NOT_DIPLOID = -2  # a half-call, or a haploid or polyploid call
THIRD_ALLELE = -3


@dataclass(frozen=True)
class Job:
    """The part of a Request that a reader needs."""

    targets: Targets
    hard_calls: bool
    tmp_dir: Path | None
    threads: int


@dataclass(frozen=True)
class Header:
    paths: tuple[Path, ...]
    samples: pl.DataFrame
    has_ids: bool = True
    knows_reference: bool = True  # False if "REF" is merely the first allele

    def __post_init__(self) -> None:
        if self.samples.is_empty():
            raise InputError(f"{self.paths[0]}: has no samples; give a file with genotypes")


@dataclass(frozen=True)
class Batch:
    """Records in the file's order. The arrays have a row per ALT, and one for an ALT of "."."""

    records: pl.DataFrame  # the columns of RECORD
    values: NDArray[Any]  # (rows, samples) copies of that ALT: int8 calls or float32 dosages
    quality: Singles | None = None  # NaN where none is given


Stream = Iterator[Header | Batch | int]


def batch_records(num_samples: int) -> int:
    return min(max(1, VALUES_PER_BATCH // max(1, num_samples)), 1 << 14)


def count_alts(records: pl.DataFrame) -> NDArray[Any]:
    """The rows that each record has in a Batch."""
    return (records["alt"].str.count_matches(",", literal=True).cast(pl.Int64) + 1).to_numpy()
