"""Frequency tables in text, GWAS-SSF among them, as people save and type them."""

import re
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from pathlib import Path

import polars as pl

from qhat.io import tables
from qhat.io.frequencies.columns import KEY_NAMES, POSITION_NAMES
from qhat.io.frequencies.lines import first_lines, parsing
from qhat.io.frequencies.source import MISSING, ROW, with_numbers
from qhat.io.text import read_text
from qhat.model.errors import InputError

MISSHAPEN, OPEN_ENDED = "__misshapen__", "__open_ended__"
DECIMAL_COMMA = re.compile(r"\d+,\d+(?:[eE]-?\d+)?")
QUOTED_CELL = re.compile(r'(^|\t)"[^"]*"(\t|$)')
GROUPING = r"[,.'\s]"
MILLIONS = re.compile(rf"\d+(?:{GROUPING}\d\d\d){{2}}")  # 31,652,001 can be no decimal number


class TextTable:
    """A table with any of the usual separators, whose header may stand below a title.

    `expected` are names that the user gave, by which the header can be recognised.
    """

    paths: tuple[Path, ...]
    is_sites = False

    def __init__(self, path: Path, expected: Sequence[str]) -> None:
        self.name = str(path)
        lines = first_lines(path, 2 * tables.HEADER_WITHIN)
        self._line_end = "\r" if lines and "\r" in lines[0] else "\n"  # as Excel for Mac writes
        if self._line_end == "\r":
            lines = lines[0].split("\r", 2 * tables.HEADER_WITHIN)[: 2 * tables.HEADER_WITHIN]
        self._header = _find_header(lines, expected, path)
        below = tables.split(lines[self._header.index + 1 :], self._header.separator, path)
        rows = [cells for _, cells in below if any(cells) and not cells[0].startswith("#")]
        if not rows:
            raise InputError(f"{path}: has a header but no rows; is the file cut?")
        self.columns = self.usual = _column_names(self._header.names, rows, path)
        # Tabs need no quotes, and two stray ones would swallow the rows between them.
        self._quoted = self._header.separator != "\t" or any(map(QUOTED_CELL.search, lines))
        self._decimal_comma = any(DECIMAL_COMMA.fullmatch(cell) for row in rows for cell in row)
        position = tables.find_column(self.columns, POSITION_NAMES)
        cells = (
            cell
            for row in rows
            for name, cell in zip(self.columns, row, strict=False)
            if name == position
        )
        self._grouped = position if any(map(MILLIONS.fullmatch, cells)) else None
        meta = Path(f"{path}-meta.yaml")
        self.paths = (path, meta) if meta.is_file() else (path,)
        self._meta = read_text(meta) if meta.is_file() else ""

    def place(self, row: int) -> str:
        return f"{self.name}, line {self._header.index + 2 + row}"

    def batches(self, columns: Sequence[str], numbers: Collection[str]) -> Iterator[pl.DataFrame]:
        first, last = self.columns[0], self.columns[-1]
        wanted = list(dict.fromkeys([*columns, first, last]))
        open_ended = pl.selectors.by_name(last).as_expr().is_null().alias(OPEN_ENDED)
        cells = self._scan().select(pl.selectors.by_name(wanted), MISSHAPEN, open_ended)
        cells = cells.with_row_index(ROW)
        texts = pl.selectors.by_name([name for name in wanted if name not in numbers])
        cells = cells.with_columns(texts.str.strip_chars().replace(MISSING, None))
        if self._grouped in wanted:
            cells = cells.with_columns(pl.col(self._grouped).str.replace_all(GROUPING, ""))
        if self._decimal_comma:
            cells = cells.with_columns(pl.selectors.by_name(*numbers).str.replace(",", "."))
        start = pl.selectors.by_name(first)
        is_comment = start.str.starts_with("#") & ~start.is_in(MISSING)
        is_note = (is_comment | (start == first)).fill_null(False)
        is_blank = start.str.strip_chars().fill_null("") == ""
        is_blank &= pl.all_horizontal(True, pl.selectors.by_name(set(wanted) - {first}).is_null())
        with parsing(self.paths[0]):
            cells = cells.filter(~is_note & ~is_blank)
            cells = cells.select(pl.selectors.by_name(ROW, *columns, MISSHAPEN, OPEN_ENDED))
            for batch in with_numbers(cells, numbers, self):
                self._refuse(batch[ROW].filter(batch[MISSHAPEN]))
                if batch[OPEN_ENDED].any():
                    self._refuse(self._short_rows)
                yield self._apply_meta(batch.drop(MISSHAPEN, OPEN_ENDED))

    def _scan(self) -> pl.LazyFrame:
        """Every column as text, and MISSHAPEN."""
        if self._header.separator == " ":
            return self._scan_aligned()
        cells = pl.scan_csv(
            self.paths[0].absolute(),
            has_header=False,
            separator=self._header.separator,
            quote_char='"' if self._quoted else None,
            eol_char=self._line_end,
            skip_lines=self._header.index + 1,
            schema=dict.fromkeys([*self.columns, MISSHAPEN], pl.String),
            missing_columns="insert",
            extra_columns="ignore",
            truncate_ragged_lines=True,
            glob=False,
        )
        return cells.with_columns(pl.col(MISSHAPEN).str.strip_chars() != "")

    def _scan_aligned(self) -> pl.LazyFrame:
        """Runs of spaces separate the fields. None can be empty, so a short row has lost one."""
        line = pl.col("line")
        rows = self._lines().select(line.str.extract_all(r'"[^"]*"|\S+'))
        cells = {
            name: line.list.get(i, null_on_oob=True).str.strip_chars('"')
            for i, name in enumerate(self.columns)
        }
        return rows.select(**cells | {MISSHAPEN: line.list.len() != len(self.columns)})

    def _lines(self) -> pl.LazyFrame:
        """Those below the header."""
        lines = pl.scan_lines(self.paths[0].absolute(), glob=False)
        if self._line_end == "\r":
            lines = lines.select(pl.col("line").str.split("\r").explode())
        return lines.slice(self._header.index + 1)

    @cached_property
    def _short_rows(self) -> pl.Series:
        """polars reads absent fields as empty ones, so only the separators tell them apart."""
        line, separator = pl.col("line"), self._header.separator
        is_row = ~line.str.contains(rf'^[\s"{separator}]*$|^[\s"]*#')
        if self._quoted:
            quotes = line.str.count_matches('"', literal=True)
            is_row &= (quotes % 2 == 0) & (quotes.cum_sum() % 2 == 0)  # no cell spans lines here
            line = line.str.replace_all(r'"[^"]*"', "")
        is_short = line.str.count_matches(separator, literal=True) < len(self.columns) - 1
        rows = self._lines().with_row_index(ROW).filter(is_row & is_short).select(ROW)
        return rows.collect(engine="streaming")[ROW]

    def _refuse(self, rows: pl.Series) -> None:
        """A field too many or too few shifts the others."""
        if len(rows):
            raise InputError(
                f"{self.place(rows[0])}: not the {len(self.columns)} fields of the header; check "
                "the separators and quotes in that line, and that the file is not cut"
            )

    def _apply_meta(self, batch: pl.DataFrame) -> pl.DataFrame:
        """What GWAS-SSF's -meta.yaml says of positions, and of frequencies raised to a floor."""
        position, frequency = "base_pair_location", "effect_allele_frequency"
        zero_based = re.search(r"^coordinate_?system:\W*0", self._meta, re.M | re.I)
        if zero_based and batch.schema.get(position) == pl.Float64:
            batch = batch.with_columns(pl.col(position) + 1)
        floor = re.search(
            r"^minor_?allele_?freq\w*:\W*(\d\.?\d*(?:e-\d+)?)", self._meta, re.M | re.I
        )
        if floor and float(floor[1]) and batch.schema.get(frequency) == pl.Float64:
            at_floor = ((0.5 - (pl.col(frequency) - 0.5).abs()) - float(floor[1])).abs() < 1e-12
            batch = batch.with_columns(pl.when(~at_floor).then(frequency))
        return batch


def _find_header(lines: list[str], expected: Sequence[str], path: Path) -> tables.Header:
    known = [*KEY_NAMES, *expected, *(f"AF_{name}" for name in expected)]
    header = tables.find_header(lines, {"any": known}, path)
    if header is None:
        start = next((line for line in lines if line.strip()), None)
        if start is None:
            raise InputError(f"{path}: the file is empty")
        raise InputError(
            f"{path}: found no header that names {' or '.join(expected[:1] or ['POS'])}; the "
            f"file starts with {start[:200]!r}"
        )
    return header


def _column_names(header: list[str], rows: list[list[str]], path: Path) -> list[str]:
    names = list(header)
    while not names[-1]:
        names.pop()
    if all(len(row) == len(header) + 1 and row[-1] for row in rows):
        if not all(a[0] != b[0] and b[0] for a, b in pairwise(rows)):
            raise InputError(
                f"{path}: the rows have {len(header) + 1} fields, but the header has "
                f"{len(header)}; name every column"
            )
        names.insert(0, "")  # R's write.table gives the row names no heading
    names = [name or f"column_{i + 1}" for i, name in enumerate(names)]
    if len(set(names)) < len(names):
        twice = next(name for name in names if names.count(name) > 1)
        raise InputError(f"{path}: two columns are named {twice!r}; rename or remove one")
    return names
