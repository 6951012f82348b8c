"""Which format a file of genotypes has, from its first bytes where they tell."""

import zlib
from pathlib import Path

from qhat.io import hdf5
from qhat.io.text import reading
from qhat.model.errors import InputError

FILE_SETS = {
    "plink": (".bed", ".bim", ".fam"),
    "pgen": (".pgen", ".pvar", ".psam"),
    "bgen": (".bgen",),
}
SNIFFED_BYTES = 1 << 16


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
    if start.lstrip(b"\xef\xbb\xbf").startswith((b"##fileformat=VCF", b"BCF\x02")):
        return "vcf", path
    if start.startswith(b"\x89HDF"):
        return ("store" if hdf5.kind_of(path) else "allel"), path
    raise InputError(f"{path}: not a format that qhat reads; see docs/formats.md")


def first_bytes(path: Path) -> bytes:
    """The start of a file, from inside gzip if need be."""
    with reading(path), path.open("rb") as file:
        start = file.read(SNIFFED_BYTES)
    if not start.startswith(b"\x1f\x8b"):
        return start
    try:
        return zlib.decompressobj(wbits=31).decompress(start, SNIFFED_BYTES)
    except zlib.error:
        raise InputError(f"{path}: a damaged gzip file; copy it again") from None
