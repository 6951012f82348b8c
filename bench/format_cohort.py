"""One simulated cohort in each format. Every hundredth variant is in the panel."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

EVERY = 100
SPACING = 40  # bases, as in a large sequenced cohort
CHUNK = 1 << 16
POPULATIONS = 5


def write_panel(folder: Path, num_variants: int, people: int) -> None:
    import qhat

    if not (folder / "panel.h5").exists():
        folder.mkdir(parents=True, exist_ok=True)
        markers = -(-num_variants // EVERY)
        qhat.simulate(
            samples=people, markers=markers, populations=POPULATIONS, out=folder / "sites"
        )
        table = _variants(num_variants, 0, num_variants).gather_every(EVERY)
        bim = table.select("CHROM", "ID", pl.lit(0), "POS", "ALT", "REF")
        for name in ("sites.bim", "sites.ref.bim"):
            bim.write_csv(folder / name, separator="\t", include_header=False)
        qhat.panel(folder / "sites.ref", folder / "sites.ref.labels.tsv", out=folder / "panel.h5")


def write_format(folder: Path, name: str, num_variants: int, people: int) -> Path:
    path, done = folder / f"cohort.{name}", folder / f"{name}.done"
    if not done.exists():
        FORMATS[name](path, num_variants, [f"S{i}" for i in range(people)])
        done.touch()
    return path


def _variants(total: int, start: int, stop: int) -> pl.DataFrame:
    index = pl.int_range(start, min(stop, total))
    return pl.select(
        CHROM=(index * 22 // total + 1).cast(pl.String),
        POS=index * SPACING + 1,
        ID="rs" + index.cast(pl.String),
        REF=pl.lit("A"),
        ALT=pl.lit("G"),
    )


def _chunks(
    path: Path, total: int, people: int
) -> Iterator[tuple[slice, pl.DataFrame, np.ndarray]]:
    """Rows, their variants and their copies of ALT: mostly rare, but the .bed's at panel sites."""
    bed = np.fromfile(path.with_name("sites.bed"), np.uint8, offset=3).reshape(-1, -(-people // 4))
    rng = np.random.default_rng(0)
    rare = rng.binomial(2, rng.beta(0.15, 2, (CHUNK, 1)), (CHUNK, people)).astype(np.int8)
    for start in range(0, total, CHUNK):
        table = _variants(total, start, start + CHUNK)
        calls, ours = rare[: len(table)].copy(), np.arange(-start % EVERY, len(table), EVERY)
        codes = bed[(start + ours) // EVERY, :, None] >> np.arange(0, 8, 2) & 3
        calls[ours] = np.array([2, 0, 1, 0])[codes.reshape(len(ours), 4 * bed.shape[1])[:, :people]]
        yield slice(start, start + len(table)), table, calls


def _pairs(calls: np.ndarray) -> np.ndarray:
    return np.stack([calls > 1, calls > 0], axis=2).astype(np.int8)


def _vcf(path: Path, total: int, samples: list[str]) -> None:
    from pysam import BGZFile

    dosages = "dosages" in path.name
    cells = ["\t0/0:0.02", "\t0/1:0.97", "\t1/1:1.96"] if dosages else ["\t0/0", "\t0/1", "\t1/1"]
    header = ["##fileformat=VCFv4.2", *(f"##contig=<ID={i}>" for i in range(1, 23))]
    header += [
        '##FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">',
        '##FORMAT=<ID=DS,Number=A,Type=Float,Description="Dosage">',
        "\t".join(["#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT", *samples]),
    ]
    rest = pl.lit(".\tPASS\t.\t" + ("GT:DS" if dosages else "GT"))
    with BGZFile(str(path), "wb1") as file:
        file.write("\n".join([*header, ""]).encode())
        for _, table, calls in _chunks(path, total, len(samples)):
            starts = table.select(pl.concat_str(pl.all(), rest, separator="\t")).to_series()
            rows = zip(starts, np.array(cells, "S")[calls], strict=True)
            file.write(b"".join(start.encode() + row.tobytes() + b"\n" for start, row in rows))


def _bcf(path: Path, total: int, samples: list[str]) -> None:
    from pysam import bcftools

    text = write_format(path.parent, "vcf.gz", total, len(samples))
    bcftools.view("-Ob1", "-o", str(path), str(text), catch_stdout=False)


def _pgen(path: Path, total: int, samples: list[str]) -> None:
    from pgenlib import PgenWriter

    path.with_suffix(".psam").write_text("\n".join(["#IID", *samples, ""]))
    table = _variants(total, 0, total).rename({"CHROM": "#CHROM"})
    table.write_csv(path.with_suffix(".pvar"), separator="\t")
    with PgenWriter(bytes(path), len(samples), total, False) as writer:
        for *_, calls in _chunks(path, total, len(samples)):
            writer.append_biallelic_batch(calls)


def _bgen(path: Path, total: int, samples: list[str]) -> None:
    from bgen import BgenWriter

    chances = np.array([[0.98, 0.02, 0], [0.04, 0.95, 0.01], [0, 0.04, 0.96]])
    with BgenWriter(path, len(samples), samples) as writer:
        for _, table, calls in _chunks(path, total, len(samples)):
            for (chrom, position, name, *alleles), row in zip(table.rows(), calls, strict=True):
                writer.add_variant("", name, chrom, position, alleles, chances[row])
    Path(f"{path}.bgi").replace(path.with_name("cohort.indexed.bgen.bgi"))


def _indexed(path: Path, total: int, samples: list[str]) -> None:
    from pysam import bcftools

    plain = write_format(path.parent, path.name.partition("indexed.")[2], total, len(samples))
    path.hardlink_to(plain)
    if path.suffix != ".bgen":
        bcftools.index(str(path))


def _vcz(path: Path, total: int, samples: list[str]) -> None:
    import zarr

    group, table = zarr.open_group(path, mode="w", zarr_format=2), _variants(total, 0, total)
    for name, values in {
        "sample_id": np.array(samples, object),
        "contig_id": np.arange(1, 23).astype(str).astype(object),
        "variant_contig": table["CHROM"].cast(pl.Int8).to_numpy() - 1,
        "variant_position": table["POS"].cast(pl.Int32).to_numpy(),
        "variant_id": table["ID"].to_numpy(),
        "variant_allele": table["REF", "ALT"].to_numpy(),
    }.items():
        kind, chunks = str if values.dtype == object else values.dtype, (10_000, 2)[: values.ndim]
        group.create_array(name, shape=values.shape, dtype=kind, chunks=chunks)[:] = values
    shape = (total, len(samples), 2)
    chunks = (10_000, min(1000, len(samples)), 2)
    array = group.create_array("call_genotype", shape=shape, dtype="i1", chunks=chunks)
    for rows, _, calls in _chunks(path, total, len(samples)):
        array[rows] = _pairs(calls)


def _allel(path: Path, total: int, samples: list[str]) -> None:
    import h5py

    packing, table = {"compression": "gzip", "compression_opts": 1}, _variants(total, 0, total)
    with h5py.File(path, "w") as file:
        file["samples"] = np.array(samples, "S")
        for column in table:
            kind = np.int32 if column.name == "POS" else h5py.string_dtype()
            name, chunks = f"variants/{column.name}", (min(CHUNK, total),)
            file.create_dataset(name, data=column.to_numpy(), dtype=kind, chunks=chunks, **packing)
        shape, chunks = (total, len(samples), 2), (min(CHUNK, total), min(64, len(samples)), 2)
        array = file.create_dataset("calldata/GT", shape, "i1", chunks=chunks, **packing)
        for rows, _, calls in _chunks(path, total, len(samples)):
            array[rows] = _pairs(calls)


FORMATS = {
    "vcf.gz": _vcf,
    "dosages.vcf.gz": _vcf,
    "bcf": _bcf,
    "pgen": _pgen,
    "bgen": _bgen,
    "vcz": _vcz,
    "h5": _allel,
    **dict.fromkeys(("indexed.vcf.gz", "indexed.bcf", "indexed.bgen"), _indexed),
}
