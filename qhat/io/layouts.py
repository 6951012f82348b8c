"""Where the genotypes start in a text file, and how its rows are written."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from qhat.io import tables
from qhat.io.tables import SAMPLE_NAMES, Header, find_column

GRID_SAMPLE = "ID-number"
# An rsID or chr:position, perhaps with alleles after it.
VARIANT_NAME = re.compile(r"(?:rs\d+|(?:chr)?(?:\d+|[XY]|MT?):\d+)(?:[_:]\S*)?", re.I)
# As PLINK writes: rs1_A, or rs1_A(/G) with the other allele.
COUNTED_NAME = re.compile(r"(.+)_([ACGT]+|[DI*.]|\d|<\w+>)(?:\(/(\S+)\))?", re.I)
LETTER_PAIR = re.compile(r"([ACGTDI])[/|:, ]?([ACGTDI])", re.I)
DOWNLOAD_ROW = re.compile(r"(?:rs|i)\d+ \w{1,5} \d+ [ACGTDI0-] ?[ACGTDI0-]?", re.I)
DOWNLOAD_COLUMNS = {
    "id": ("rsid",),
    "chrom": ("chromosome", "chrom", "chr"),
    "position": ("position", "pos"),
    "first": ("genotype", "result", "allele1"),
    "second": ("allele2",),
}


def download_header(lines: Sequence[str], path: Path) -> Header | None:
    """The header of one person's download. Without one, the line above its first row.

    Its names are the keys of DOWNLOAD_COLUMNS, and "" for any other column.
    """
    for index, separator, cells in _readings(lines, path):
        given = [cell for cell in cells if cell and cell != "#"]
        if len(given) in (4, 5) and DOWNLOAD_ROW.fullmatch(" ".join(given)):
            # Five bare fields could as well be a list of variants with their two alleles.
            if len(given) == 4 or re.search("23andme|ancestry", "".join(lines[:index]), re.I):
                return Header(index - 1, separator, list(DOWNLOAD_COLUMNS)[: len(given)])
            return None
        if not 4 <= len(given) <= 10 or find_column(given, ("sample", "sample_id", "IID")):
            continue
        ours = {find_column(given, names): key for key, names in DOWNLOAD_COLUMNS.items()}
        names = [ours.get(cell, "") for cell in cells if cell != "#"]
        # Beside further columns, two alleles describe a variant and not a person.
        is_call = (
            len(given) == 5 if "second" in names else find_column(given, ("genotype", "result"))
        )
        if is_call and {"id", "chrom", "position", "first"} <= set(names):
            return Header(index, separator, names) if len(set(given)) == len(given) else None
    return None


def people_header(lines: Sequence[str], path: Path) -> Header | None:
    """The header of a table with a row per person: of several, the one with the most SNPs."""
    best, most = None, 0
    named = None  # a header whose SNPs have names of no known pattern
    for index, separator, cells in _readings(lines, path):
        count = sum(1 for c in cells if VARIANT_NAME.fullmatch(c) or _states_letters(c))
        names_people = find_column(cells[:20], (*SAMPLE_NAMES, GRID_SAMPLE))
        has_variants = any(map(VARIANT_NAME.fullmatch, cells))
        if count > max(most, 0 if has_variants and names_people else 1) and (
            names_people or (has_variants and 2 * count > sum(map(bool, cells)))
        ):
            best, most = Header(index, separator, cells), count
        elif names_people and len(cells) > 2:
            named = named or Header(index, separator, cells)
        elif named and not best and separator == named.separator and _mostly_letters(cells):
            return named
        if best and index > best.index + 5:
            break
    return best


def is_grid(header: Header) -> bool:
    """Snipper's reference sheet starts with three counts, and its test sheet has a group."""
    names = header.names
    is_test_sheet = find_column(names[:4], [GRID_SAMPLE]) and find_column(names[:4], ["group"])
    return bool(is_test_sheet) or (len(names) > 3 and all(map(_is_count, names[:3])))


def _mostly_letters(cells: Sequence[str]) -> bool:
    return 2 * sum(1 for cell in cells if LETTER_PAIR.fullmatch(cell)) >= len(cells) > 2


def _is_count(text: str) -> bool:
    return bool(re.fullmatch(r"[0-9][0-9,.]{0,8}", text))


def _states_letters(name: str) -> bool:
    match = COUNTED_NAME.fullmatch(name)
    return bool(match and match[2].isalpha())


def _readings(lines: Sequence[str], path: Path) -> Iterator[tuple[int, str, list[str]]]:
    """The top lines, split by each separator that they hold."""
    for index, line in enumerate(lines[: tables.HEADER_WITHIN]):
        for separator in tables.SEPARATORS:
            # Split at a stray separator, a wide line would pass the csv module's limit on a field.
            if line.count(separator) > len(line) // 1000:
                yield index, separator, next(tables.split([line], separator, path))[1]
