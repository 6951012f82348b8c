"""The HDF5 genotype store. docs/formats.md gives its layout.

Chunks are deflated, which any HDF5 reader can undo and which carries a checksum. They are
moved whole and coded here, since h5py would do that under one lock for all threads.
"""

import zlib
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import astuple
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from isal import isal_zlib

from qhat.io import hdf5
from qhat.io.records.census import WITHOUT_PANEL, Census, census_of
from qhat.io.request import Request
from qhat.io.source import GenotypeSource, read_calls
from qhat.kernels import packed
from qhat.kernels.arrays import Bytes, Indices
from qhat.model import samples as sample_model
from qhat.model.variants import QUALITY, SCHEMA, variant_table

KIND = "genotypes"
VERSION = 1
CHUNK_PEOPLE, CHUNK_BYTES, MAX_CHUNK_ROWS = 512, 1 << 17, 1 << 14
NOISY_SHARE = 0.3
PART_ROWS = 1 << 18  # of the variant table


def read(path: Path, request: Request) -> GenotypeSource:
    store = GenotypeStore(path, request)
    store.census.refuse_variants_only(store, request.sites, WITHOUT_PANEL)
    return store


class GenotypeStore:
    """Genotypes in chunks of some people by some variants, so either can be read by range."""

    def __init__(self, path: Path, request: Request | None = None) -> None:
        self.name = str(path)
        self.paths: tuple[Path, ...] = (path,)
        with self._opening() as file:
            self.provenance = hdf5.read_provenance(file)
            self.bits, self.has_ids = int(file.attrs["bits"]), bool(file.attrs["has_ids"])
            self.census = Census(*map(int, file.attrs.get("census", ())))
            self.samples = hdf5.read_frame(file, "samples", sample_model.SCHEMA)
            parts = (_read_part(file, i) for i in range(len(file["variants"])))
            self.variants, self._rows, self.num_listed = (request or Request()).keep_wanted(parts)

    def __repr__(self) -> str:
        return f"<GenotypeStore of {len(self.samples):,} people, {self.num_listed:,} variants>"

    def read(self, variants: Indices, samples: Indices, out: Bytes) -> None:
        with self._opening() as file:
            dataset = file["genotypes"]
            height, width = dataset.chunks
            # Each band of rows is put together from the chunks that hold the people wanted.
            column, within = np.divmod(samples, width * 8 // self.bits)
            columns, slot = np.unique(column, return_inverse=True)
            in_band = slot * (width * 8 // self.bits) + within
            band = np.empty((height, len(columns), width), np.uint8)
            rows = self._rows[variants]
            for places in packed.group_rows(rows, height):
                top = int(rows[places[0]]) // height * height
                for i, index in enumerate(columns.tolist()):
                    band[:, i] = _inflate(dataset, top, index * width, band[:, i].shape)
                flat = band.reshape(height, -1)
                packed.gather(flat, rows[places] - top, in_band, out, places, self.bits)

    def verify(self) -> None:
        """Check every chunk's checksum."""
        with self._opening() as file:
            dataset = file["genotypes"]
            for rows, columns in dataset.iter_chunks():
                _inflate(dataset, rows.start, columns.start, dataset.chunks)

    def _opening(self) -> Any:
        return hdf5.opening(self.paths[0], {KIND: VERSION})


def _read_part(file: Any, index: int) -> pl.DataFrame:
    group = f"variants/{index}"
    schema = {**SCHEMA, QUALITY: pl.Float64} if QUALITY in file[group] else SCHEMA
    return variant_table(hdf5.read_frame(file, group, schema))


def _deflate(chunk: Bytes, bits: int) -> bytes:
    """Noisy dosages are only wrapped: inflating them would take longer than solving them."""
    small: bytes = isal_zlib.compress(chunk.data, level=1)
    is_noisy = bits == packed.DOSAGE_BITS and len(small) > NOISY_SHARE * chunk.size
    return zlib.compress(chunk.data, level=0) if is_noisy else small


def _inflate(dataset: Any, row: int, column: int, shape: tuple[int, ...]) -> Bytes:
    _, stored = dataset.id.read_direct_chunk((row, column))
    try:
        plain = isal_zlib.decompress(stored, bufsize=shape[0] * shape[1] + 1)
    except isal_zlib.error as error:  # type: ignore[misc]
        raise ValueError(error) from None  # which `hdf5.opening` reports as damage
    return np.frombuffer(plain, np.uint8).reshape(shape)


def write(
    source: GenotypeSource,
    path: Path,
    *,
    provenance: Mapping[str, Any],
    threads: int,
    block_bytes: int,
    progress: Callable[[int, int], object] | None = None,
) -> None:
    """Copy `source`, holding about `block_bytes` of its genotypes at a time."""
    num_variants, row_bytes = (
        len(source.variants),
        packed.row_bytes(len(source.samples), source.bits),
    )
    width = min(row_bytes, packed.row_bytes(CHUNK_PEOPLE, source.bits))
    height = min(num_variants, CHUNK_BYTES // width, MAX_CHUNK_ROWS)
    slab = max(1, block_bytes // threads // (2 * height * width)) * width
    corners = [
        (top, left) for top in range(0, num_variants, height) for left in range(0, row_bytes, slab)
    ]

    with (
        hdf5.creating(path, KIND, VERSION, provenance) as file,
        ThreadPoolExecutor(threads) as pool,
    ):
        _write_descriptions(file, source)
        dataset = file.create_dataset(
            "genotypes",
            (num_variants, row_bytes),
            np.uint8,
            chunks=(height, width),
            compression="gzip",
        )

        def deflate(corner: tuple[int, int]) -> list[bytes]:
            top, left = corner
            people = np.arange(len(source.samples))[left * 8 // source.bits :][
                : slab * 8 // source.bits
            ]
            block = read_calls(source, np.arange(top, min(top + height, num_variants)), people)
            chunks = []
            for start in range(0, packed.row_bytes(len(people), source.bits), width):
                part = block[:, start : start + width]
                chunk = np.full((height, width), packed.missing_byte(source.bits), np.uint8)
                chunk[: len(part), : part.shape[1]] = part
                chunks.append(_deflate(chunk, source.bits))
            return chunks

        for first in range(0, len(corners), threads):
            some = corners[first : first + threads]
            for (top, left), chunks in zip(some, pool.map(deflate, some), strict=True):
                for i, chunk in enumerate(chunks):
                    dataset.id.write_direct_chunk((top, left + i * width), chunk)
            if progress:
                progress(min(some[-1][0] + height, num_variants), num_variants)


def _write_descriptions(file: Any, source: GenotypeSource) -> None:
    file.attrs["bits"], file.attrs["has_ids"] = source.bits, int(source.has_ids)
    file.attrs["census"] = astuple(census_of(source))
    hdf5.write_frame(file, "samples", source.samples, compress=True)
    variants = source.variants.with_columns(pl.col(f"^{QUALITY}$").fill_null(np.nan))
    for index, part in enumerate(variants.iter_slices(PART_ROWS)):
        hdf5.write_frame(file, f"variants/{index}", part, compress=True)
