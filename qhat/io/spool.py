"""The reader for formats that cannot be cut by sample: they are streamed into this, once."""

import tempfile
import weakref
from pathlib import Path
from typing import IO, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from qhat.io.records.census import Census
from qhat.io.request import Request
from qhat.io.row_file import RowFile
from qhat.kernels import packed
from qhat.kernels.arrays import Bytes, Indices, Singles
from qhat.kernels.packed import CALL_BITS, DOSAGE_BITS
from qhat.model.errors import InputError, OutputError
from qhat.model.variants import unnamed_variants, variant_table

VALUES_PER_BATCH = 1 << 22


class Spool:
    """A GenotypeSource that is filled a batch of variants at a time, and then finished.

    The rows lie in temporary files that have no name, so only this process can read them and
    nothing is left behind. Batches of hard calls take two bits even in an input with dosages.
    """

    def __init__(
        self,
        name: str,
        paths: tuple[Path, ...],
        samples: pl.DataFrame,
        request: Request,
        *,
        has_ids: bool = True,
    ) -> None:
        if samples.is_empty():
            raise InputError(f"{name}: has no samples; give a file with people's genotypes")
        self.name, self.paths, self.samples, self.has_ids = name, paths, samples, has_ids
        self.variants, self.num_listed, self.bits = unnamed_variants(0), 0, CALL_BITS
        self.batch_rows = min(max(1, VALUES_PER_BATCH // len(samples)), 1 << 16)  # a good size
        self.census = Census()  # stays empty unless the format knows REF
        self._folder = request.tmp_dir
        self._files: dict[int, IO[bytes]] = {}
        self._tables: list[pl.DataFrame] = []
        self._batch_bits: list[int] = []

    def add_calls(self, variants: pl.DataFrame, calls: NDArray[np.int8]) -> None:
        """Add (variants, samples) copies of allele 1. Negative values are missing."""
        self.add_rows(variants, packed.pack(calls), CALL_BITS)

    def add_dosages(self, variants: pl.DataFrame, dosages: Singles) -> None:
        """Add (variants, samples) dosages of allele 1, 0 to 2. Negative and NaN are missing."""
        rows, hard = packed.quantise(dosages)
        if hard:
            self.add_rows(variants, packed.round_dosages(rows), CALL_BITS)
        else:
            self.add_rows(variants, rows, DOSAGE_BITS)

    def add_rows(self, variants: pl.DataFrame, rows: Bytes, bits: int) -> None:
        """Add packed rows. `variants` is what `variant_table` accepts."""
        if not len(rows):
            return
        used = np.ascontiguousarray(rows[:, : packed.row_bytes(len(self.samples), bits)])
        try:
            if bits not in self._files:
                self._files[bits] = tempfile.TemporaryFile(dir=self._folder)  # noqa: SIM115
                weakref.finalize(self, self._files[bits].close)
            self._files[bits].write(used.data)
            self._files[bits].flush()
        except OSError as error:
            raise OutputError(
                f"{self._folder or tempfile.gettempdir()}: cannot hold the genotypes of "
                f"{self.name} ({error.strerror}); make room, or name another folder with --tmp-dir"
            ) from None
        self._tables.append(variant_table(variants))
        self._batch_bits.append(bits)

    def finish(self, num_listed: int | None = None) -> Self:
        """`num_listed` counts the input's variants, with those that were passed over."""
        self.variants = pl.concat([self.variants, *self._tables], how="diagonal", rechunk=True)
        self.num_listed = max(len(self.variants), num_listed or 0)
        self.bits = max(self._batch_bits, default=CALL_BITS)
        sizes = np.array([len(table) for table in self._tables], np.int64)
        self._is_dosage = np.repeat(np.array(self._batch_bits) == DOSAGE_BITS, sizes)
        self._row = (
            np.where(self._is_dosage, self._is_dosage.cumsum(), (~self._is_dosage).cumsum()) - 1
        )
        self._tables.clear()
        return self

    def read(self, variants: Indices, samples: Indices, out: Bytes) -> None:
        for bits, file in self._files.items():
            stored = RowFile(file, self.name, 0, packed.row_bytes(len(self.samples), bits), bits)
            places = np.flatnonzero(self._is_dosage[variants] == (bits == DOSAGE_BITS))
            if bits == self.bits:
                stored.gather(self._row[variants[places]], samples, out, places)
                continue
            step = max(1, VALUES_PER_BATCH // len(samples))
            for some in np.split(places, range(step, len(places), step)):
                calls = packed.allocate(len(some), len(samples))
                stored.gather(self._row[variants[some]], samples, calls, np.arange(len(some)))
                out[some] = packed.widen(calls)
