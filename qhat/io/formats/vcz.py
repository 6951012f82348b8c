"""VCF Zarr stores, in Zarr format 2 or 3."""

from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from qhat.io.records import quality
from qhat.io.records.arrays import Columns, array_batches, as_text, joined, take_rows
from qhat.io.records.copies import DOSAGE_FIELDS
from qhat.io.records.isolation import damaged
from qhat.io.records.source import read_records
from qhat.io.records.stream import Header, Job, Stream
from qhat.io.request import Request
from qhat.kernels.arrays import Indices
from qhat.model.errors import InputError
from qhat.model.samples import sample_table

if TYPE_CHECKING:
    from qhat.io.source import GenotypeSource

NEEDED = ("sample_id", "contig_id", "variant_contig", "variant_position", "variant_allele")
MAY_BE_UNIFORM = 16  # genotypes in a chunk


def read(path: Path, request: Request) -> "GenotypeSource":
    if find_spec("zarr") is None:
        raise InputError(f"{path}: reading VCF Zarr needs zarr; run: pip install 'qhat[zarr]'")
    return read_records(path, request, _stream)


def _stream(path: Path, job: Job) -> Stream:
    import zarr

    group = zarr.open_group(path, mode="r", use_consolidated=False)
    calls = [f"call_{name}" for name in ("genotype", *DOSAGE_FIELDS)]
    others = [f"variant_{name}" for name in ("id", "length", "filter", *quality.KEYS)]
    names = (*NEEDED, *calls, *others, "filter_id")
    arrays: dict[str, Any] = {name: group[name] for name in names if (path / name).is_dir()}
    absent = [name for name in NEEDED if name not in arrays]
    if absent or not arrays.keys() & calls:
        raise InputError(
            f"{path}: has no array {(absent or calls)[0]}; give a whole VCF Zarr store with "
            "people's genotypes, as vcf2zarr writes"
        )
    for name in arrays.keys() & {*NEEDED, *calls, "variant_id"}:
        _check_chunks(path, name, arrays[name])
    samples, contigs = as_text(arrays["sample_id"][:]), as_text(arrays["contig_id"][:])
    yield Header((path,), sample_table(samples))

    ids = arrays.get("variant_id")

    def places(rows: slice, with_ids: bool) -> pl.DataFrame:
        position = arrays["variant_position"][rows].astype(np.int64)
        length = arrays["variant_length"][rows] if "variant_length" in arrays else 1
        chrom = contigs.gather(arrays["variant_contig"][rows].astype(np.uint32))
        end = position + np.maximum(length, 1) - 1
        table = pl.DataFrame({"chrom": chrom, "position": position, "end": end})
        return table.with_columns(id=as_text(ids[rows])) if with_ids and ids is not None else table

    def alleles(rows: Indices) -> pl.DataFrame:
        found, filters = take_rows(arrays["variant_allele"], rows), "."
        names = "." if ids is None else as_text(take_rows(ids, rows))
        table = {"id": names, "ref": as_text(found[:, 0]), "alt": joined(found[:, 1:], ",")}
        if not {"variant_filter", "filter_id"} <= arrays.keys():
            return pl.DataFrame({**table, "filter": filters})
        titles = np.array(as_text(arrays["filter_id"][:]).to_list())
        failed = np.where(take_rows(arrays["variant_filter"], rows), titles, "")
        return pl.DataFrame({**table, "filter": joined(failed, ";")})

    dosages = {key: arrays[f"call_{key}"] for key in DOSAGE_FIELDS if f"call_{key}" in arrays}
    info = {key: arrays[f"variant_{key}"] for key in quality.KEYS if f"variant_{key}" in arrays}
    texts = {k: a.attrs.get("description", "") for k, a in info.items() if a.dtype.kind in "fb"}
    fields = quality.QualityFields.described(texts, bool(dosages))
    position, genotypes = arrays["variant_position"], arrays.get("call_genotype")
    columns = Columns(len(samples), position, places, alleles, genotypes, dosages, info, fields)
    yield from array_batches(path, columns, job)


def _check_chunks(path: Path, name: str, array: Any) -> None:
    """Zarr reads a lost chunk as zeros, which are reference calls.

    Writers leave out chunks that really are all zeros, so those that could be are let through.
    """
    shape, unit = np.array(array.shape), np.array(array.shards or array.chunks)
    grid = list(np.ndindex(*-(-shape // np.maximum(unit, 1))))
    keys = [array.metadata.encode_chunk_key(place) for place in grid]
    lost = [i for i, key in enumerate(keys) if not (path / name / key).is_file()]
    if name == "variant_contig":  # the first contig's chunks, which come first
        lost = [i for count, i in enumerate(lost) if i != count]
    elif name == "variant_id" and len(lost) == len(keys):
        lost = []
    elif name.startswith("call_"):
        sizes = (np.minimum(unit, shape - unit * grid[i]) for i in lost)
        lost = [
            i
            for i, n in zip(lost, sizes, strict=True)
            if n[0] > 1 and n[:2].prod() > MAY_BE_UNIFORM
        ]
    if lost:
        raise damaged(path, f"the chunk {name}/{keys[lost[0]]} is missing")
    # Blosc reads past the end of a short chunk without noticing. Its header has the true size.
    if not array.shards and array.compressors and "Blosc" in type(array.compressors[-1]).__name__:
        for chunk in filter(Path.is_file, (path / name / key for key in keys)):
            with chunk.open("rb", buffering=0) as file:
                if int.from_bytes(file.read(16)[12:], "little") != chunk.stat().st_size:
                    raise damaged(chunk, "not the size that its header gives")
