"""Chromosome names made comparable, and which of them are not autosomes."""

import re
from collections.abc import Iterable

import polars as pl

NOT_AUTOSOMES = ("X", "Y", "MT")
ALIASES = {"M": "MT", "XY": "X", "PAR1": "X", "PAR2": "X", "NC_012920": "MT"}
HUMAN_CODES = {"23": "X", "24": "Y", "25": "X", "26": "MT"}  # PLINK's; 25 is pseudoautosomal
LONGEST_HUMAN_CHROMOSOME = 250_000_000


def standard_names(tables: Iterable[pl.DataFrame]) -> tuple[dict[str, str], bool]:
    """Each chromosome name in these variant tables with its standard form, and whether
    numbers 23 to 26 were read as PLINK's codes for human X, Y and MT.
    """
    extents = pl.concat(
        table.drop_nulls("chrom").group_by("chrom").agg(pl.col("position").max(), pl.len())
        for table in tables
    )
    names = {name: plain_name(name) for name in extents["chrom"].to_list()}
    human = _could_be_human(extents.with_columns(pl.col("chrom").replace(names)))
    coded = human and any(name in HUMAN_CODES for name in names.values())
    if coded:
        names = {given: HUMAN_CODES.get(name, name) for given, name in names.items()}
    return names, coded


def plain_name(name: str) -> str:
    name = re.sub(r"^CHR_?|^NC_0000(?=\d\d\.)", "", name.upper())
    if accession := re.fullmatch(r"(\d\d|NC_012920)\.\d+", name):
        name = accession[1]
    return ALIASES.get(name, name.lstrip("0") if name.isdigit() else name)


def _could_be_human(extents: pl.DataFrame) -> bool:
    """Human unless shown otherwise: dropping an autosome costs little, keeping X adds bias."""
    number = pl.col("chrom").cast(pl.Int64, strict=False)
    # One high number is rather a code for unplaced markers, such as 99.
    higher = set(extents.filter(number > 26)["chrom"])
    too_long = extents.filter(pl.col("position") > LONGEST_HUMAN_CHROMOSOME)
    if len(higher) > 1 or "27" in higher or len(too_long):
        return False
    # Many fish have 24 or 25 chromosomes, of tens of megabases each.
    first = extents.filter(number == 1)
    ends = extents["position"].drop_nulls().to_list()
    return not (first["len"].sum() >= 100 and 1e7 < max(ends, default=0) < 1e8)
