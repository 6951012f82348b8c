"""Small files of each library-backed format, and their genotypes read back."""

from pathlib import Path

import h5py
import numpy as np
import pgenlib
import polars as pl
import pysam
import pysam.bcftools
import zarr
from bgen import BgenWriter

from qhat.io.genotypes import open_genotypes
from qhat.io.request import Request, Sites
from qhat.io.source import read_calls
from qhat.model.variants import variant_table

FIELDS = {
    "FORMAT": {"GT": "String", "DS": "Float", "HDS": "Float", "GP": "Float"}
    | dict.fromkeys(("DP", "GQ", "LEN"), "Integer"),
    "INFO": {"END": "Integer"},
}


def write_vcf(path, records, meta=(), samples=None):
    """`records` are lines, with spaces for tabs. The suffix chooses among VCF, bgzip and BCF."""
    path, rows = Path(path), [record.split() for record in records]
    samples = samples or [f"S{i}" for i in range(len(rows[0]) - 9)]
    header = ["##fileformat=VCFv4.2", *meta, '##FILTER=<ID=LowQual,Description="">']
    header += [f"##contig=<ID={name}>" for name in dict.fromkeys(row[0] for row in rows)]
    header += [
        f'##{kind}=<ID={key},Number={"." if of == "Float" else 1},Type={of},Description="">'
        for kind, keys in FIELDS.items()
        for key, of in keys.items()
    ]
    titles = ["#CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO", "FORMAT", *samples]
    text = path.with_suffix(".vcf" if path.suffix == ".vcf" else ".txt")
    text.write_text("\n".join([*header, *map("\t".join, [titles, *rows]), ""]))
    if path.suffix == ".gz":
        pysam.tabix_compress(str(text), str(path), force=True)
    if path.suffix == ".bcf":
        pysam.bcftools.view("-Ob", "-o", str(path), str(text), catch_stdout=False)
    return path


def write_index(path):
    pysam.bcftools.index("-f", str(path))


def write_format(path, variants, alleles):
    """`variants` are (chrom, position, ID, [REF, ALT...]), and `alleles` (variants, people, 2)."""
    path = Path(path)
    writers = {".pgen": _pgen, ".bgen": _bgen, ".vcz2": _vcz, ".vcz3": _vcz, ".h5": _allel}
    writers.get(path.suffix, _vcf)(
        path, variants, alleles, [f"S{i}" for i in range(alleles.shape[1])]
    )
    return path


def _vcf(path, variants, alleles, samples):
    cells = [" ".join(f"{a}/{b}" for a, b in row).replace("-1", ".") for row in alleles.tolist()]
    lines = [
        f"{chrom} {position} {name} {bases[0]} {','.join(bases[1:]) or '.'} . . . GT {row}"
        for (chrom, position, name, bases), row in zip(variants, cells, strict=True)
    ]
    write_vcf(path, lines, samples=samples)


def _pgen(path, variants, alleles, samples):
    most = max(2, *(len(bases) for *_, bases in variants))
    with pgenlib.PgenWriter(
        bytes(path), len(samples), len(variants), False, allele_ct_limit=most
    ) as writer:
        for (*_, bases), row in zip(variants, np.sort(alleles, axis=2), strict=True):
            codes = np.where(row < 0, -9, row).astype(np.int32).ravel()
            writer.append_alleles(codes, False, max(2, len(bases)))
    lines = [f"{c}\t{p}\t{i}\t{b[0]}\t{','.join(b[1:]) or '.'}\n" for c, p, i, b in variants]
    path.with_suffix(".pvar").write_text("#CHROM\tPOS\tID\tREF\tALT\n" + "".join(lines))
    path.with_suffix(".psam").write_text("\n".join(["#IID", *samples, ""]))


def _bgen(path, variants, alleles, samples):
    with BgenWriter(path, len(samples), samples) as writer:
        for (chrom, position, name, bases), row in zip(variants, alleles, strict=True):
            low, high = np.sort(np.maximum(row, 0)).T
            chances = np.eye(len(bases) * (len(bases) + 1) // 2)[high * (high + 1) // 2 + low]
            chances[row[:, 0] < 0] = np.nan
            writer.add_variant("", name, chrom, position, list(bases), chances)


def _padded(variants):
    return np.array([[*bases, "", "", ""][:4] for *_, bases in variants])


def _vcz(path, variants, alleles, samples):
    group = zarr.open_group(path, mode="w", zarr_format=int(path.suffix[-1]))
    chroms, positions, ids, _ = zip(*variants, strict=True)
    contigs = list(dict.fromkeys(chroms))
    arrays = {
        "sample_id": samples,
        "contig_id": contigs,
        "variant_contig": [contigs.index(chrom) for chrom in chroms],
        "variant_position": positions,
        "variant_id": ids,
        "variant_allele": _padded(variants),
        "call_genotype": alleles.astype(np.int8),
    }
    for name, values in arrays.items():
        values = np.asarray(values)
        kind = str if values.dtype.kind == "U" else values.dtype
        chunks = (200, 7, 2)[: values.ndim]
        config = {"write_empty_chunks": True}
        array = group.create_array(
            name, shape=values.shape, dtype=kind, chunks=chunks, config=config
        )
        array[:] = values


def _allel(path, variants, alleles, samples):
    chroms, positions, ids, _ = zip(*variants, strict=True)
    bases = _padded(variants)
    texts = {"CHROM": chroms, "ID": ids, "REF": bases[:, 0], "ALT": bases[:, 1:]}
    with h5py.File(path, "w") as file:
        file["samples"] = np.array(samples, "S")
        for name, values in texts.items():
            values = np.asarray(values).astype(object)
            file.create_dataset(f"variants/{name}", data=values, dtype=h5py.string_dtype())
        file["variants/POS"] = np.array(positions, np.int32)
        file["variants/FILTER_PASS"] = np.zeros(len(variants), bool)
        chunks = (min(64, len(variants)), min(7, len(samples)), 2)
        file.create_dataset(
            "calldata/GT", data=alleles.astype(np.int8), chunks=chunks, compression="gzip"
        )


def sites_of(rows):
    """A panel's variants, from rows of (chrom, position, ID, allele 1, allele 2)."""
    names = ["chrom", "position", "id", "allele1", "allele2"]
    return Sites(variant_table(pl.DataFrame(rows, names, orient="row")))


def copies(source):
    """(variants, people) copies of allele 1, with -1 for missing."""
    people = len(source.samples)
    rows = read_calls(source, np.arange(len(source.variants)), np.arange(people))
    if source.bits == 8:
        return np.where(rows == 255, -1, rows / 127)[:, :people]
    codes = rows[:, :, None] >> np.arange(0, 8, 2) & 3
    return np.array([2, -1, 1, 0])[codes.reshape(len(rows), -1)[:, :people]]


def read(path, **request):
    return open_genotypes(path, Request(**request))


def by_allele(source):
    """Each row's copies, under its (position, allele 1, allele 2)."""
    keys = source.variants["position", "allele1", "allele2"].rows()
    return dict(zip(keys, copies(source).tolist(), strict=True))
