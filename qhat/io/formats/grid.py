"""Forensic grids in the layout of Snipper's reference and test sheets, saved as text."""

import re
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import polars as pl

from qhat.io.frequencies.text_table import GROUPING
from qhat.io.layouts import GRID_SAMPLE, LETTER_PAIR, VARIANT_NAME
from qhat.io.request import Request
from qhat.io.sheet import Row, Sheet, open_sheet
from qhat.io.source import GenotypeSource
from qhat.io.tables import find_column
from qhat.model.errors import InputError

POPULATION, SAMPLE = 1, 2  # columns of a reference sheet


def read(path: Path, request: Request) -> GenotypeSource:
    header, rows = open_sheet(path)
    names = header.names
    sample, group = (find_column(names, [name]) for name in (GRID_SAMPLE, "group"))
    if not (sample and group):
        return _read_reference(path, names, rows, request)
    # In a test sheet the group is the label: the column headed Population holds people's names.
    sheet = Sheet(path, names, rows)
    snps = [
        index
        for index in range(names.index(sample) + 1, len(names))
        if VARIANT_NAME.fullmatch(names[index]) or sheet.holds_letters(index)
    ]
    people = sheet.people(names.index(sample), None)
    return sheet.genotypes(request, people, snps, {group: sheet.column(names.index(group))})


def _read_reference(
    path: Path, names: list[str], rows: Iterator[Row], request: Request
) -> GenotypeSource:
    """Three counts head the sheet, and rows that describe the SNPs come before the people."""
    snps = [index for index in range(SAMPLE + 1, len(names)) if names[index]]
    num_people, num_snps = (int(re.sub(r"\.0$|\D", "", name) or 0) for name in names[:2])
    if len(snps) < max(1, num_snps):
        raise InputError(
            f"{path}: its first row counts {num_snps:,} SNPs but names {len(snps):,}; correct it"
        )
    notes = []
    for row in rows:
        cells = row[1]
        if any(cells[:SAMPLE]) or any(map(LETTER_PAIR.fullmatch, cells[SAMPLE + 1 :])):
            rows = chain([row], rows)
            break
        notes.append(row)
    flag = snps[-1] + 1
    sheet = Sheet(path, [*names[:flag], "", *names[flag + 1 :]], rows)
    if len(sheet.lines) < num_people:
        raise InputError(
            f"{path}: its first cell counts {num_people:,} people, but {len(sheet.lines):,} "
            "follow; is the file cut? If you removed people, correct that cell"
        )
    labels = []
    for line, label, mark in zip(
        sheet.lines, sheet.column(POPULATION), sheet.column(flag), strict=True
    ):
        if mark not in ("", "0", "1", "0.0", "1.0"):
            raise InputError(
                f"{path}, line {line}: {mark[:40]!r} follows the last SNP, where 1 or 0 belongs; "
                "check the separators in that line"
            )
        labels.append("" if mark.startswith("0") else label)  # 0 marks a profile to be classified
    people = sheet.people(SAMPLE, None)
    return sheet.genotypes(
        request, people, snps, {"population": labels}, _places(notes, snps, path)
    )


def _places(notes: list[Row], snps: list[int], path: Path) -> pl.DataFrame | None:
    """The chromosomes, and the first row of positions."""
    columns = {}
    for name, start in (("chrom", "chr"), ("position", "pos")):
        for line, cells in notes:
            if len(cells) > snps[-1] and cells[SAMPLE].lower().startswith(start):
                values = pl.Series([cells[index] for index in snps])
                if name == "position":
                    digits = values.str.replace_all(rf"\.0$|{GROUPING}", "")
                    values = digits.str.to_integer(strict=False)
                    if (values.is_null() & (digits != "")).any():
                        raise InputError(f"{path}, line {line}: a position is not a whole number")
                columns[name] = values
                break
    return pl.DataFrame(columns) if columns else None
