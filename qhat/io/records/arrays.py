"""Records from a VCF's columns held as chunked arrays, in Zarr or HDF5."""

from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from qhat.io.records.copies import as_pairs, copies_of_alts, dosages_of_field
from qhat.io.records.isolation import damaged
from qhat.io.records.quality import QualityFields
from qhat.io.records.stream import MISSING, RECORD, Batch, Job, batch_records, count_alts
from qhat.io.records.targets import Targets
from qhat.kernels.arrays import Indices

TABLE_ROWS = 1 << 18
HELD_VALUES = 1 << 26  # genotypes taken from one row of chunks at a time
READ_BYTES = 1 << 24
MIN_FOUND = 0.99
AMPLE = 1000


@dataclass(frozen=True)
class Columns:
    """A store's arrays, each with a row per record."""

    num_samples: int
    position: Any
    places: Callable[[slice, bool], pl.DataFrame]  # chrom, position, end, and if asked for, id
    alleles: Callable[[Indices], pl.DataFrame]  # id, ref, alt, filter, and maybe chrom
    genotypes: Any | None
    dosages: Mapping[str, Any]  # DS, HDS or GP
    info: Mapping[str, Any]  # the fields that bear on imputation quality
    quality: QualityFields | None


def array_batches(path: Path, columns: Columns, job: Job) -> Iterator[Batch | int]:
    listed, num_samples = columns.position.shape[0], columns.num_samples
    field = next(iter(columns.dosages), None)
    if job.hard_calls and columns.genotypes is not None:
        field = None
    arrays = [a for a in (columns.genotypes, columns.dosages.get(field or "")) if a is not None]
    if any(array.shape[:2] != (listed, num_samples) for array in arrays):
        raise damaged(path, "the genotypes do not fit the lists of variants and samples")
    if not listed:
        return
    records = _choose(columns, job.targets)
    indices = records["index"].to_numpy().astype(np.int64)
    records = records.with_columns(columns.alleles(indices)).select(list(RECORD))
    quality = _quality(columns, indices, records)
    first_rows = np.append(0, count_alts(records).cumsum())
    for start, stop in _spans(indices, _chunks(arrays[0])[0], num_samples):
        held = [take_rows(array, indices[start:stop], job.threads) for array in arrays]
        for first in range(start, stop, batch_records(num_samples)):
            last = min(first + batch_records(num_samples), stop)
            part, taken = records[first:last], [a[first - start : last - start] for a in held]
            if columns.genotypes is None:
                pairs = np.full((len(part), num_samples, 2), MISSING, np.int8)
            else:
                pairs = as_pairs(np.atleast_3d(taken[0]))
            dosages = None if field is None else _dosages(field, taken[-1], part)
            rows = slice(first_rows[first], first_rows[last])
            values = copies_of_alts(path, part, pairs, dosages)
            yield Batch(part, values, None if quality is None else quality[rows])
    yield listed


def _choose(columns: Columns, targets: Targets) -> pl.DataFrame:
    """Decoding every ID is slow, so that is done only if positions leave sites unfound."""
    listed, step = columns.position.shape[0], _whole_chunks(columns.position, TABLE_ROWS)

    def search(with_ids: bool) -> pl.DataFrame:
        parts = (columns.places(slice(i, i + step), with_ids) for i in range(0, listed, step))
        return Targets(targets.sites).within(parts)

    records = search(False)
    if targets.sites is None:
        return records
    found = bases = 0
    expected = targets.sites.variants["position"].null_count()
    for (name,), rows in records.partition_by("chrom", as_dict=True).items():
        sites = targets.on(name or "")
        found += int(np.isin(sites, rows["position"].to_numpy()).sum())
        expected, bases = expected + len(sites), bases + int(sites.max(initial=0))
    if found < AMPLE:  # too few to show that the other chromosomes are in other files
        expected = len(targets.sites.variants)
    # Where most bases have a record, positions are found on any build.
    return records if found >= MIN_FOUND * expected and listed < bases / 2 else search(True)


def take_rows(array: Any, rows: Indices, threads: int = 1) -> NDArray[Any]:
    """These increasing rows. Each chunk is read once: the libraries' own indexing is slow."""
    height, width = _chunks(array)[0], array.shape[1] if array.ndim > 1 else 1
    row_bytes = max(1, array.dtype.itemsize * int(np.prod(array.shape[2:])))
    if array.ndim > 1:
        width = min(
            width,
            _chunks(array)[1] * max(1, READ_BYTES // (height * _chunks(array)[1] * row_bytes)),
        )
    out = np.empty((len(rows), *array.shape[1:]), array.dtype)
    # Neighbouring chunks are read together, as long as they stay small.
    needed, chunk = np.unique(rows // height, return_inverse=True)
    run = np.cumsum(np.diff(needed, prepend=needed[0]) > 1)
    group = run + needed // max(1, READ_BYTES // (height * width * row_bytes))
    edges = [0, *(np.flatnonzero(np.diff(group[chunk])) + 1), len(rows)]

    def copy(task: tuple[int, int, int]) -> None:
        start, stop, left = task
        across = (slice(left, left + width),) if array.ndim > 1 else ()
        block = array[slice(int(rows[start]), int(rows[stop - 1]) + 1), *across]
        out[slice(start, stop), *across] = block[rows[start:stop] - rows[start]]

    lefts = range(0, array.shape[1], width) if array.ndim > 1 else [0]
    tasks = [(a, b, left) for a, b in pairwise(edges) for left in lefts]
    with ThreadPoolExecutor(min(threads, 4)) as pool:
        list(pool.map(copy, tasks))
    return out


def as_text(values: NDArray[Any]) -> pl.Series:
    """Strings of any kind that these stores hold."""
    return pl.Series(values.tolist()).cast(pl.String)


def joined(columns: NDArray[Any], separator: str) -> pl.Series:
    """Each row's strings as one, without the empty ones that pad it; "." if there are none."""
    parts = [as_text(column).replace("", None) for column in columns.reshape(len(columns), -1).T]
    if not parts:
        return pl.repeat(".", len(columns), eager=True)
    text = pl.concat_str(map(pl.lit, parts), separator=separator, ignore_nulls=True)
    return pl.select(text.replace("", ".")).to_series()


def _chunks(array: Any) -> tuple[int, ...]:
    return tuple(array.chunks or (1024, *array.shape[1:]))


def _whole_chunks(array: Any, rows: int) -> int:
    return max(1, rows // _chunks(array)[0]) * _chunks(array)[0]


def _spans(indices: Indices, height: int, num_samples: int) -> Iterator[tuple[int, int]]:
    """Runs of `indices` that fit in memory, and end with a chunk unless one alone is too much."""
    start, most = 0, max(1, HELD_VALUES // num_samples)
    while start < len(indices):
        stop = min(start + most, len(indices))
        if stop < len(indices):
            edge = int(np.searchsorted(indices, indices[stop] // height * height))
            stop = edge if edge > start else stop
        yield start, stop
        start = stop


def _dosages(field: str, values: NDArray[Any], records: pl.DataFrame) -> NDArray[np.float32]:
    values = np.atleast_3d(values).astype(np.float32)
    values[values == MISSING] = np.nan
    pairs = zip(values, count_alts(records).tolist(), strict=True)
    return np.concatenate([dosages_of_field(field, row, num_alts) for row, num_alts in pairs])


def _quality(columns: Columns, indices: Indices, records: pl.DataFrame) -> NDArray[Any] | None:
    if columns.quality is None:
        return None
    info = {key: take_rows(array, indices).tolist() for key, array in columns.info.items()}
    found = []
    for i, (filters, num_alts) in enumerate(
        zip(records["filter"], count_alts(records), strict=True)
    ):
        record = {key: values[i] for key, values in info.items()}
        found += columns.quality.of(record.get, filters, num_alts)
    return np.array(found, np.float32)
