"""Which format a file of genotypes has, from its first bytes where they tell."""

import re
from pathlib import Path

from qhat.io import archives, hdf5, layouts
from qhat.io.frequencies import store
from qhat.io.frequencies.sites_vcf import has_samples
from qhat.model.errors import InputError

FILE_SETS = {
    "plink": (".bed", ".bim", ".fam"),
    "pgen": (".pgen", ".pvar", ".psam"),
    "bgen": (".bgen",),
}
SNIFFED_BYTES = 1 << 16
FORMATS = (
    "PLINK .bed and .pgen, VCF, BCF, BGEN, VCF Zarr, scikit-allel HDF5, its own HDF5 store and, as "
    "UTF-8 text, 23andMe and AncestryDNA downloads, forensic grids, PLINK .raw, and tables with a "
    "row per person and a column per SNP"
)


def genotype_format(path: Path) -> tuple[str, Path]:
    """The module of `qhat.io.formats` that reads `path`, and the main file to give it."""
    for name, suffixes in FILE_SETS.items():
        if path.suffix in suffixes and not Path(f"{path}{suffixes[0]}").exists():
            return name, path.with_suffix(suffixes[0])
    for name, suffixes in FILE_SETS.items():
        if not path.is_file() and (main := Path(f"{path}{suffixes[0]}")).exists():
            return name, main
    if any((path / name).is_file() for name in (".zgroup", "zarr.json")):
        return "vcz", path
    if path.is_fifo():
        raise InputError(f"{path}: a pipe, which cannot be read twice; save it to a file")
    start = first_bytes(path)
    if module := _text_format(start, path):
        return module, path
    is_vcf = start.lstrip(b"\xef\xbb\xbf").startswith((b"##fileformat=VCF", b"BCF\x02"))
    if not (is_vcf or start.startswith(b"\x89HDF")):
        cause = "not a format of genotypes that qhat knows" if start else "the file is empty"
        raise InputError(f"{path}: {cause}; it reads {FORMATS}")
    if archives.packing(path) == archives.ZIP or (archives.packing(path) and not is_vcf):
        raise InputError(f"{path}: this format cannot be read inside an archive; unpack it first")
    if is_vcf:
        return "vcf", path
    return ("store" if hdf5.kind_of(path) else "allel"), path


def text_format(path: Path) -> str | None:
    """The module that reads `path`, if it is a download, a grid or a table of genotypes."""
    return _text_format(first_bytes(path), path) if path.is_file() else None


def first_bytes(path: Path) -> bytes:
    """The start of a file, from inside gzip or zip if need be."""
    return archives.read_start(path, SNIFFED_BYTES)


def _text_format(start: bytes, path: Path) -> str | None:
    text = start.decode("utf-8-sig", errors="replace")
    if "\0" in text[:100] or text.startswith("##fileformat=VCF"):
        return None
    lines = re.split(r"\r\n?|\n", text)
    if layouts.download_header(lines, path):
        return "download"
    if header := layouts.people_header(lines, path):
        return "grid" if layouts.is_grid(header) else "table"
    return None


def holds_genotypes(path: Path) -> bool:
    """Whether `path` has people's genotypes, as opposed to frequencies or anything else."""
    try:
        name, main = genotype_format(path)
    except InputError:
        if path.is_file() and archives.packing(path) == archives.ZIP:
            raise  # frequencies are never zipped, so this is the message that helps
        return False
    if name == "vcf":
        return first_bytes(main).startswith(b"BCF") or has_samples(main)
    return name != "store" or hdf5.kind_of(main) != store.KIND
