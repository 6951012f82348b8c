"""PLINK's frequency reports: .frq.strat with every population, or an .afreq or .frq for each."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from qhat.io import tables
from qhat.io.frequencies.lines import first_lines
from qhat.io.frequencies.source import ROW
from qhat.io.frequencies.text_table import TextTable
from qhat.io.union import ABSENT, Union
from qhat.kernels.arrays import Floats
from qhat.model.errors import InputError
from qhat.model.variants import variant_table

COLUMNS = {
    "chrom": ("CHROM", "CHR"),
    "position": ("POS", "BP"),
    "id": ("ID", "SNP"),
    "allele1": ("ALT", "ALT1", "A1"),
    "allele2": ("REF", "A2"),
    "population": ("CLST",),
    "frequency": ("ALT_FREQS", "ALT1_FREQ", "MAF"),  # MAF is of A1, even above 0.5
    "count": ("ALT_CTS", "ALT1_CT", "MAC"),
    "copies": ("OBS_CT", "NCHROBS"),
}
NUMBERS = ("position", "frequency", "count", "copies")
SUFFIX = re.compile(r"(\.(afreq|acount|frq|txt|tsv|csv))*(\.(gz|zst))?$", re.I)
ROUNDING = 0.006  # of MAF, which PLINK writes with four digits and a spreadsheet with two


@dataclass(frozen=True)
class Report:
    populations: list[str]
    variants: pl.DataFrame
    frequencies: Floats  # (variants, K) of allele 1; NaN without calls
    copies: Floats  # (variants, K)
    skipped: int  # rows with several ALT alleles, or with neither an ID nor a position


def is_report(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        if file.read(4) in (b"\x89HDF", b"PAR1"):
            return False
    lines = "\n".join(first_lines(path, tables.HEADER_WITHIN)).splitlines()
    if lines and lines[0].startswith("##fileformat=VCF"):
        return False
    required = {"copies": COLUMNS["copies"], "value": COLUMNS["frequency"] + COLUMNS["count"]}
    return tables.find_header(lines, required, path) is not None


def read_reports(paths: Sequence[Path]) -> Report:
    files, skipped = zip(*map(_read, paths), strict=True)
    stratified = ["population" in rows.columns for rows in files]
    if all(stratified):
        return _from_strata(paths, files, sum(skipped))
    if any(stratified):
        raise InputError(
            f"{paths[stratified.index(True)]}: a .frq.strat among files of one population each; "
            "give one kind"
        )
    return _from_populations(paths, files, max(skipped))


def _read(path: Path) -> tuple[pl.DataFrame, int]:
    """The rows of bi-allelic variants under our names, and how many others there are."""
    table = TextTable(path, COLUMNS["copies"])
    found = {ours: tables.find_column(table.columns, names) for ours, names in COLUMNS.items()}
    for ours in ("id", "allele1", "allele2", "copies", "count" if found["count"] else "frequency"):
        if not found[ours]:
            raise InputError(
                f"{path}: no column {' or '.join(COLUMNS[ours])}; use PLINK's default columns"
            )
    names = {theirs: ours for ours, theirs in found.items() if theirs}
    rows = pl.concat(table.batches(list(names), [found["copies"] or ""])).rename(names)
    is_named = pl.any_horizontal(pl.col("^(id|position)$").is_not_null())
    is_used = ~pl.col("allele1").str.contains(",").fill_null(False) & is_named
    rows, num_rows = rows.filter(is_used), len(rows)
    if rows.is_empty():
        raise InputError(f"{path}: no row is a bi-allelic variant with an ID or a position")

    def refuse(wrong: pl.Expr, problem: str) -> None:
        if len(bad := rows.filter(wrong)):
            raise InputError(f"{table.place(bad[ROW][0])}: {problem}; is the file cut or edited?")

    for name in NUMBERS:
        if name in rows.columns and name != "copies":
            number = pl.col(name).str.replace(",", ".").cast(pl.Float64, strict=False)
            refuse(
                pl.col(name).is_not_null() & ~(number.abs() < 1e15).fill_null(False),
                f"{found[name]} is not a number",
            )
            rows = rows.with_columns(number)
    copies, frequency = pl.col("copies"), pl.col("frequency")
    refuse(~copies.is_between(0, 1e10).fill_null(False), f"{found['copies']} is not a count")
    if found["count"]:
        if found["frequency"]:
            differs = (copies > 0) & ((frequency - pl.col("count") / copies).abs() > ROUNDING)
            refuse(differs, f"{found['frequency']} is not {found['count']} over {found['copies']}")
        frequency = pl.col("count") / copies
    # Where nobody is called, PLINK writes a frequency of 0.
    rows = rows.with_columns(frequency=pl.when(copies > 0).then(frequency))
    is_frequency = pl.col("frequency").is_between(0, 1).fill_null(False)
    refuse((copies > 0) & ~is_frequency, "the frequency is not from 0 to 1")
    return rows, num_rows - len(rows)


def _from_strata(paths: Sequence[Path], files: Sequence[pl.DataFrame], skipped: int) -> Report:
    rows = pl.concat([rows.with_columns(file=i) for i, rows in enumerate(files)], how="diagonal")
    rows = rows.with_columns(pl.col("population").fill_null("NA"))
    populations = rows["population"].unique(maintain_order=True).to_list()
    key = [
        name for name in ("chrom", "position", "id", "allele1", "allele2") if name in rows.columns
    ]
    # A variant that is listed twice stays so, for matching to judge.
    rows = rows.with_columns(repeat=pl.int_range(pl.len()).over(*key, "population")).with_row_index(
        "order"
    )
    rows = rows.with_columns(
        first=pl.col("order").min().over(*key, "repeat"), found=pl.len().over(*key, "repeat")
    )
    if len(short := rows.filter(pl.col("found") < len(populations))):
        raise InputError(
            f"{paths[short['file'][0]]}: {short['id'][0]!r} has rows for {short['found'][0]} of "
            f"the {len(populations)} clusters; is the file cut?"
        )
    rows = rows.sort("first", pl.col("population").cast(pl.Enum(populations)))
    frequencies, copies = (
        rows[name].to_numpy().reshape(-1, len(populations)) for name in ("frequency", "copies")
    )
    variants = variant_table(rows.gather_every(len(populations)).select(key))
    return Report(populations, variants, frequencies, copies, skipped // len(populations))


def _from_populations(paths: Sequence[Path], files: Sequence[pl.DataFrame], skipped: int) -> Report:
    longest = max(range(len(files)), key=lambda i: len(files[i]))
    union, keys = Union(), []
    for path, rows in zip(paths, files, strict=True):
        if len(rows) < len(files[longest]) and rows["id"].equals(files[longest]["id"][: len(rows)]):
            raise InputError(
                f"{path}: ends after {len(rows):,} of the {len(files[longest]):,} variants of "
                f"{paths[longest]}; is it cut?"
            )
        keys.append(union.add(variant_table(rows), str(path)))
    variants = union.finish()
    frequencies, copies = np.full((2, len(variants), len(files)), np.nan)
    for k, rows in enumerate(files):
        codes, _ = union.locate(keys[k])
        given = rows["frequency"].to_numpy()[codes // 2]
        frequencies[:, k] = np.where(codes == ABSENT, np.nan, np.where(codes % 2, 1 - given, given))
        copies[:, k] = np.where(codes == ABSENT, 0, rows["copies"].to_numpy()[codes // 2])
    return Report(_population_names(paths), variants, frequencies, copies, skipped)


def _population_names(paths: Sequence[Path]) -> list[str]:
    """The files' names without what they share up to a dot: YRI of ref.YRI.afreq."""
    stems = [SUFFIX.sub("", path.name, count=1) for path in paths]
    if len(set(stems)) == 1:
        stems = [path.absolute().parent.name for path in paths]
    shared = os.path.commonprefix(stems).rfind(".") + 1  # noqa: RUF071
    names = [stem[shared:] for stem in stems]
    if len(paths) > 1 and (len(set(names)) < len(names) or "" in names):
        raise InputError(f"{paths[0]}: each file is one population, so name each after its own")
    return names
