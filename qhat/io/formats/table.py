"""Plain tables with a row per person and a column per SNP, PLINK's .raw among them."""

from itertools import chain, islice
from pathlib import Path

from qhat.io.layouts import COUNTED_NAME, GRID_SAMPLE, VARIANT_NAME
from qhat.io.own_labels import USUAL_NAMES
from qhat.io.request import Request
from qhat.io.sheet import Sheet, open_sheet
from qhat.io.source import GenotypeSource
from qhat.io.tables import FAMILY_NAMES, SAMPLE_NAMES, find_column
from qhat.model.errors import InputError

RAW_START = ["FID", "IID", "PAT", "MAT", "SEX", "PHENOTYPE"]
ROW_NAMES = ("", "Unnamed: 0")  # as R and pandas head them


def read(path: Path, request: Request) -> GenotypeSource:
    header, rows = open_sheet(path)
    names, top = header.names, list(islice(rows, 1))
    # R's write.table gives the row names no heading.
    has_no_ids = not find_column(names, SAMPLE_NAMES)
    if top and has_no_ids and len(top[0][1]) == len(names) + 1 and top[0][1][-1]:
        names = ["", *names]
    sheet = Sheet(path, names, chain(top, rows))
    is_raw = [name.upper().lstrip("#") for name in names[: len(RAW_START)]] == RAW_START

    snps, others = [], dict[str, int]()
    for index, name in enumerate(names):
        if name.upper().endswith("_HET"):  # PLINK's dominance coding of the column before
            continue
        if _is_snp(sheet, index, is_raw):
            snps.append(index)
        elif others.setdefault(name, index) != index and name:
            raise InputError(f"{path}: two columns are named {name!r}; rename or remove one")
    if not snps:
        raise InputError(f"{path}: no column holds genotypes such as AG, or is named like rs1_A")

    sample = find_column(
        list(others), (*SAMPLE_NAMES, GRID_SAMPLE, "name", "person", "sample_name")
    )
    if sample is None and others.get(names[0]) == 0 and (names[0] in ROW_NAMES or len(others) == 1):
        sample = names[0]
    if sample is None:
        raise InputError(f"{path}: no column names the people; head theirs `sample` or `IID`")
    family = find_column(list(others), FAMILY_NAMES)
    people = sheet.people(others.pop(sample), others[family] if family else None)
    described = {name: sheet.column(index) for name, index in others.items() if name}
    return sheet.genotypes(request, people, snps, described)


def _is_snp(sheet: Sheet, index: int, is_raw: bool) -> bool:
    name = sheet.names[index]
    # Outside a .raw, the digit of snp_1 is part of the name, and no numbered allele.
    stated = COUNTED_NAME.fullmatch(name)
    if VARIANT_NAME.fullmatch(name) or (stated and (is_raw or stated[2].isupper())):
        return True
    if not sheet.holds_letters(index) or find_column([name], (*SAMPLE_NAMES, *USUAL_NAMES)):
        return False
    if not name:
        raise InputError(
            f"{sheet.path}: column {index + 1} holds genotypes but has no name; add it"
        )
    return True
