"""Small tables with a header, as people save and type them."""

import csv
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from qhat.model.errors import InputError

SAMPLE_NAMES = ("IID", "sample", "id", "sample_id", "individual", "individual_id")
FAMILY_NAMES = ("FID", "family", "family_id")
SEPARATORS = ("\t", ",", ";", "|", " ")  # a space stands for any run of spaces and tabs
HEADER_WITHIN = 100  # lines

Columns = Mapping[str, Sequence[str]]  # our name for a column: the names that it may have


@dataclass(frozen=True)
class Header:
    """Where a table starts, and how it is written."""

    index: int  # among the lines
    separator: str
    names: list[str]


def find_column(columns: Sequence[str], names: Sequence[str]) -> str | None:
    """The column that has the earliest of `names`, whatever its letter case and punctuation."""

    def plain(name: str) -> str:
        return re.sub(r"[\s#_.-]", "", name).casefold()

    by_plain_name = {plain(column): column for column in reversed(columns)}
    return next((by_plain_name[plain(n)] for n in names if plain(n) in by_plain_name), None)


def find_header(lines: Sequence[str], required: Columns, path: Path) -> Header | None:
    """The line that names all the `required` columns, below any title lines.

    A title can mention the same words, so a line that is as wide as the next row is preferred.
    """
    top = [(i, line) for i, line in enumerate(lines[:HEADER_WITHIN]) if line.strip("\t,;| ")]
    best, best_rank = None, -1
    for (index, line), (_, below) in zip(top, [*top[1:], *top[-1:]], strict=True):
        for separator in SEPARATORS:
            names, cells = (next(split([text], separator, path))[1] for text in (line, below))
            if all(find_column(names, choices) for choices in required.values()):
                rank = 2 * (len(names) == len(cells)) + (separator != " ")
                if rank > best_rank:
                    best, best_rank = Header(index, separator, names), rank
    return best


def split(lines: Sequence[str], separator: str, path: Path) -> Iterator[tuple[int, list[str]]]:
    """Each row's line number and its cells, trimmed and unquoted."""
    if separator == " ":
        lines = [line.replace("\t", " ").strip() for line in lines]
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    try:
        for cells in reader:
            yield reader.line_num, [cell.strip() for cell in cells]
    except csv.Error as error:
        raise InputError(f"{path}, line {reader.line_num}: {error}; is a quote open?") from None


def read_rows(lines: Sequence[str], header: Header, columns: Columns, path: Path) -> pl.DataFrame:
    """Those of `columns` that the table has, as text, and each row's `line`."""
    found = {ours: find_column(header.names, names) for ours, names in columns.items()}
    places = {ours: header.names.index(name) for ours, name in found.items() if name}
    for name in found.values():
        if name and header.names.count(name) > 1:
            raise InputError(f"{path}: two columns are named {name!r}; rename or remove one")
    width, rows, previous = len(header.names), [], 0
    for number, cells in split(lines[header.index + 1 :], header.separator, path):
        line, spans_lines, previous = header.index + 2 + previous, number > previous + 1, number
        if not any(cells) or cells[0].startswith("#") or cells == header.names:
            continue
        # Editors trim empty cells from a row's end. Other short rows have lost a separator.
        merged = header.separator == " " or spans_lines or re.search(r"[\s,;]", cells[-1])
        if any(cells[width:]) or (len(cells) < width and merged):
            raise InputError(
                f"{path}, line {line}: {len(cells)} fields, but the header has {width}; "
                "check the separators and quotes in that line"
            )
        cells += [""] * (width - len(cells))
        rows.append([line, *(cells[place] for place in places.values())])
    return pl.DataFrame(rows, {"line": pl.Int64} | dict.fromkeys(places, pl.String), orient="row")
