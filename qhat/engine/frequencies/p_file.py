"""Pairing a .P with its variants, and finding which of their alleles it counts."""

import re
from pathlib import Path
from typing import Any, Literal

import numpy as np
import polars as pl

from qhat.engine.blocks import MatchedCohort
from qhat.engine.estimate import MAX_POPULATIONS
from qhat.engine.journal import Journal
from qhat.engine.orientation import weigh_orientation
from qhat.engine.reading import GenotypeOptions
from qhat.engine.resources import Resources
from qhat.io.formats.plink import read_bim
from qhat.io.frequencies.admixture import read_p
from qhat.io.genotypes import as_paths
from qhat.io.source import GenotypeSource
from qhat.kernels.arrays import Floats, Indices
from qhat.model import chromosomes
from qhat.model.errors import InputError
from qhat.model.variants import SCHEMA

Counted = Literal["a1", "a2"]

ALLELES = {
    "a1": "A1 (.bim column 5, or ALT), as fastmixture does",
    "a2": "A2 (.bim column 6, or REF), as ADMIXTURE does",
}
FOREIGN_FIT_Z = -8.0  # far below anything that a fit to these very people gives
LOPSIDED, LOPSIDED_ROWS = 0.7, 1000  # with as many, `estimate` would catch a wrong choice


def read_with_variants(
    path: Path,
    variants: Any,
    counted: Counted | None,
    trust: bool,
    reading: GenotypeOptions,
    resources: Resources,
    journal: Journal,
) -> tuple[pl.DataFrame, Floats, tuple[Path, ...]]:
    """The variants, their frequencies of allele 1, and the files that were read."""
    if variants is None:
        raise InputError(
            f"{path}: a .P names no variants; give the .bim of its run with --variants"
        )
    frequencies = read_p(path)
    if not 2 <= frequencies.shape[1] <= MAX_POPULATIONS:
        raise InputError(
            f"{path}: a panel needs 2 to {MAX_POPULATIONS} populations, not {frequencies.shape[1]}"
        )
    source: GenotypeSource | None = None
    if bim := _lone_bim(variants):
        table, name, paths = pl.concat(read_bim(bim)), str(bim), [bim]
    else:
        source = reading.open(variants, resources.threads, journal)
        table, name, paths = source.variants, source.name, list(source.paths)
    rows = _rows_covered(table, len(frequencies), path, name, journal)

    found = _ask_genotypes(source, rows, frequencies, path, trust, resources) if source else None
    if found and counted not in (None, found):
        raise InputError(
            f"{path}: --counted-allele is {counted}, but the genotypes of {name} show that it "
            f"counts {ALLELES[found]}; drop the option"
        )
    readings = {
        "the genotypes show it": found,
        "as stated": counted,
        "A2 is usually the commoner": None if source else _ask_majority(frequencies),
        "it has that program's kind of name": None if source else _ask_name(path),
    }
    basis, allele = next((item for item in readings.items() if item[1]), ("", None))
    if allele is None:
        lack = (
            f"the genotypes of {name} fit both alike"
            if source
            else f"{name} has no .bed and .fam beside it"
        )
        raise InputError(
            f"{path}: cannot tell which allele it counts, since {lack}; add --counted-allele a2 "
            "if ADMIXTURE wrote it, or a1 if fastmixture did"
        )
    journal.note(f"{path} counts {ALLELES[allele]}: {basis}")
    if not found:
        journal.warn(
            "no genotypes confirm the counted allele; `estimate` will check it against yours"
        )
    of_first = frequencies if allele == "a1" else 1 - frequencies
    return table[rows].select(list(SCHEMA)), of_first, (path, *paths)


def _lone_bim(variants: Any) -> Path | None:
    """The .bim that `variants` names, if its genotypes are not beside it."""
    paths = as_paths(variants)
    if len(paths) != 1:
        return None
    bim = paths[0] if paths[0].exists() else Path(f"{paths[0]}.bim")
    if bim.suffix != ".bim" or not bim.exists():
        return None
    return None if all(bim.with_suffix(other).exists() for other in (".bed", ".fam")) else bim


def _rows_covered(
    variants: pl.DataFrame, num_rows: int, path: Path, name: str, journal: Journal
) -> Indices:
    """ADMIXTURE passes over X, Y and MT without saying so."""
    if num_rows == len(variants):
        return np.arange(num_rows)
    names, _ = chromosomes.standard_names([variants])
    special = [given for given, plain in names.items() if plain in chromosomes.NOT_AUTOSOMES]
    rows = np.flatnonzero(~variants["chrom"].is_in(special).fill_null(False).to_numpy())
    if num_rows != len(rows):
        autosomal = f" ({len(rows):,} autosomal)" if special else ""
        raise InputError(
            f"{path}: {num_rows:,} rows, but {name} has {len(variants):,} variants{autosomal}; is "
            "one of them cut? Give the very variants that the .P was fitted to"
        )
    journal.note(f"{path} covers the {num_rows:,} autosomal variants of {name}")
    return rows


def _ask_genotypes(
    source: GenotypeSource,
    rows: Indices,
    frequencies: Floats,
    path: Path,
    trust: bool,
    resources: Resources,
) -> Counted | None:
    counts = np.stack([frequencies, 1 - frequencies], axis=2).astype(np.float32)
    none = np.zeros(len(rows), np.bool_)
    cohort = MatchedCohort(source, rows, none, none, counts, exact=True)
    evidence = weigh_orientation(cohort, np.arange(len(source.samples)), resources)
    if evidence.fit_z < FOREIGN_FIT_Z and not trust:
        raise InputError(
            f"{path}: fits the genotypes of {source.name} with neither allele (fit_z "
            f"{evidence.fit_z:.0f}), so their variants or alleles are in another order; give the "
            "files that it was fitted to or, if it is right, add --trust-frequencies"
        )
    return None if evidence.inverted is None else "a2" if evidence.inverted else "a1"


def _ask_majority(frequencies: Floats) -> Counted | None:
    """PLINK 1 makes A2 the commoner allele, and PLINK 2 makes it REF, which mostly is."""
    above = (frequencies.mean(axis=1) > 0.5).mean()
    if len(frequencies) < LOPSIDED_ROWS or 1 - LOPSIDED < above < LOPSIDED:
        return None
    return "a2" if above > 0.5 else "a1"


def _ask_name(path: Path) -> Counted | None:
    """ADMIXTURE writes x.3.P, and fastmixture x.K3.s42.P."""
    name = path.name.removesuffix(".gz")
    if re.search(r"\.K\d+\.s\d+\.P$", name):
        return "a1"
    return "a2" if re.search(r"\.\d+\.P$", name) else None
