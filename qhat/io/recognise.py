"""Which format a file of genotypes has, from its first bytes where they tell."""

from pathlib import Path

from qhat.io.text import reading

PLINK_SUFFIXES = {
    "plink": (".bed", ".bim", ".fam"),
    "pgen": (".pgen", ".pvar", ".psam"),
}


def genotype_format(path: Path) -> tuple[str, Path]:
    """The module of `qhat.io.formats` that reads `path`, and the main file to give it."""
    for name, suffixes in PLINK_SUFFIXES.items():
        if path.suffix in suffixes and not Path(f"{path}{suffixes[0]}").exists():
            return name, path.with_suffix(suffixes[0])
    for name, suffixes in PLINK_SUFFIXES.items():
        if not path.is_file() and (main := Path(f"{path}{suffixes[0]}")).exists():
            return name, main
    with reading(path), path.open("rb"):
        pass
    return "plink", path
