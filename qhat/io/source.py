"""The one protocol behind which every genotype format sits."""

from pathlib import Path
from typing import Protocol, runtime_checkable

import polars as pl

from qhat.kernels import packed
from qhat.kernels.arrays import Bytes, Indices


@runtime_checkable
class GenotypeSource(Protocol):
    """Diploid calls or dosages at bi-allelic variants, read a block of people at a time."""

    name: str  # for messages
    paths: tuple[Path, ...]  # every file that is read
    samples: pl.DataFrame  # see model.samples
    has_ids: bool  # False if `samples` holds row numbers, which would match any other file's
    variants: pl.DataFrame  # see model.variants; may omit those that the Request has no use for
    num_listed: int  # variants in the whole input, as far as is known
    bits: int  # per genotype in what `read` writes: packed.CALL_BITS or packed.DOSAGE_BITS

    def read(self, variants: Indices, samples: Indices, out: Bytes) -> None:
        """Fill the packed matrix `out` (see kernels.packed) with these rows and people.

        Spare places at the end of a row become missing calls. Threads may call this at once.
        """
        ...


def read_calls(source: GenotypeSource, variants: Indices, samples: Indices) -> Bytes:
    """A new packed matrix of these rows and people."""
    out = packed.allocate(len(variants), len(samples), source.bits)
    source.read(variants, samples, out)
    return out


class Selected:
    """Some of another source's variants."""

    def __init__(self, source: GenotypeSource, rows: Indices) -> None:
        self.name, self.paths, self.bits = source.name, source.paths, source.bits
        self.samples, self.has_ids = source.samples, source.has_ids
        self.variants, self.num_listed = source.variants[rows], source.num_listed
        self._source, self._rows = source, rows

    def read(self, variants: Indices, samples: Indices, out: Bytes) -> None:
        self._source.read(self._rows[variants], samples, out)
