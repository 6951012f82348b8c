"""The HDF5 files that scikit-allel's `vcf_to_hdf5` writes."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from qhat.io.records import quality
from qhat.io.records.arrays import Columns, array_batches, as_text, joined, take_rows
from qhat.io.records.copies import DOSAGE_FIELDS
from qhat.io.records.source import read_records
from qhat.io.records.stream import Header, Job, Stream
from qhat.io.request import Request
from qhat.kernels.arrays import Indices
from qhat.model.errors import InputError
from qhat.model.samples import sample_table

if TYPE_CHECKING:
    from qhat.io.source import GenotypeSource

NEEDED = tuple(f"variants/{name}" for name in ("CHROM", "POS", "REF", "ALT"))
DENSE = 0.2  # of the rows


def read(path: Path, request: Request) -> "GenotypeSource":
    return read_records(path, request, _stream)


def _stream(path: Path, job: Job) -> Stream:
    import h5py

    with h5py.File(path, "r", locking=False) as file:
        calls = {
            k: file[f"calldata/{k}"] for k in ("GT", *DOSAGE_FIELDS) if f"calldata/{k}" in file
        }
        if absent := [name for name in NEEDED if name not in file] + ["calldata/GT"] * (not calls):
            raise InputError(
                f"{path}: neither a qhat file nor scikit-allel's, since it has no {absent[0]}; "
                "write it with allel.vcf_to_hdf5, or give the VCF itself"
            )
        variants, has_ids = file["variants"], "samples" in file
        num_samples = next(iter(calls.values())).shape[1]
        samples = as_text(file["samples"][:]) if has_ids else range(num_samples)
        yield Header((path,), sample_table(samples), has_ids)

        anywhere = np.unique(np.concatenate([[0], *job.targets.positions.values()]))

        def places(rows: slice, with_ids: bool) -> pl.DataFrame:
            position = variants["POS"][rows].astype(np.int64)
            end = np.maximum(position, variants["END"][rows]) if "END" in variants else position
            table = pl.DataFrame({"position": position, "end": end})
            if with_ids and "ID" in variants:
                chrom, ids = (as_text(variants[name][rows]) for name in ("CHROM", "ID"))
                return table.with_columns(chrom=chrom, id=ids)
            # The chromosome matters only where one starts, and where a panel site may lie.
            matters = np.diff(position, prepend=position[0] + 1) < 0
            matters |= np.searchsorted(anywhere, position) < np.searchsorted(anywhere, end, "right")
            names = as_text(_texts(variants["CHROM"], rows.start + np.flatnonzero(matters)))
            return table.with_columns(chrom=names.gather(matters.cumsum() - 1))

        def alleles(rows: Indices) -> pl.DataFrame:
            # FILTER_PASS is also False where the VCF has ".", so only named filters tell.
            names = [name for name in variants if name.startswith("FILTER_")]
            flags = [np.where(take_rows(variants[n], rows), n[len("FILTER_") :], "") for n in names]
            chrom, ref, alt = (_texts(variants[name], rows) for name in ("CHROM", "REF", "ALT"))
            ids = as_text(_texts(variants["ID"], rows)) if "ID" in variants else "."
            table = {"chrom": as_text(chrom), "id": ids, "ref": as_text(ref)}
            filters = joined(np.column_stack(flags), ";") if flags else "."
            return pl.DataFrame({**table, "alt": joined(alt, ","), "filter": filters})

        genotypes = calls.pop("GT", None)
        info = {key: variants[key] for key in quality.KEYS if key in variants}
        texts = {k: a.attrs.get("Description", "") for k, a in info.items() if a.dtype.kind in "fb"}
        fields = quality.QualityFields.described(texts, bool(calls))
        position = variants["POS"]
        columns = Columns(len(samples), position, places, alleles, genotypes, calls, info, fields)
        yield from array_batches(path, columns, job)


def _texts(dataset: Any, rows: Indices) -> NDArray[Any]:
    """As `take_rows`, but without making an object of every other string in the chunks."""
    from h5py import h5s

    if len(rows) > DENSE * (rows[-1] - rows[0]):
        return take_rows(dataset, rows)
    out = np.empty((len(rows), *dataset.shape[1:]), dataset.dtype)
    points = np.indices(out.shape).reshape(out.ndim, -1).T.copy()
    points[:, 0] = rows[points[:, 0]]
    space = dataset.id.get_space()
    space.select_elements(points)
    dataset.id.read(h5s.create_simple((out.size,)), space, out.reshape(-1))
    return out
