"""Intervals of the genome: a table with a header, a BED file, or a data frame."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import polars as pl

from qhat.io import tables
from qhat.io.frequencies.columns import CHROM_NAMES
from qhat.io.text import read_text
from qhat.model.errors import InputError
from qhat.model.frames import as_frame, is_frame

COLUMNS = {
    "chrom": CHROM_NAMES,
    "start": ("start", "start_pos", "chrom_start", "from"),
    "end": ("end", "end_pos", "chrom_end", "stop", "to"),
}
BED_PREAMBLE = ("#", "track", "browser")


def read_regions(given: Any) -> pl.DataFrame:
    """`chrom`, `start` and `end`, counted from 1 and with both ends inside."""
    if isinstance(given, str | os.PathLike):
        name, rows = f"{given}, line", _read_file(Path(given))
    elif is_frame(given) or isinstance(given, Mapping):
        frame = as_frame(given)
        found = {ours: tables.find_column(frame.columns, names) for ours, names in COLUMNS.items()}
        if not (found["start"] and found["end"]):
            raise InputError("the regions need the columns chrom, start and end")
        rows = pl.DataFrame({ours: frame[column] for ours, column in found.items() if column})
        name, rows = "the regions, row", rows.with_row_index("line", offset=1)
    else:
        raise InputError("the regions must be a path, a data frame or a mapping of columns")
    ends = pl.col("start", "end").cast(pl.String).str.replace_all(r",(\d{3})", "$1")
    chrom = pl.col("chrom") if "chrom" in rows.columns else pl.lit(None)
    rows = rows.with_columns(ends.cast(pl.Float64, strict=False), chrom=chrom.cast(pl.String))
    if name.lower().endswith(".bed, line"):
        rows = rows.with_columns(pl.col("start") + 1)
    whole = pl.all_horizontal(pl.col("start", "end").is_between(0, 1e15))
    whole &= pl.all_horizontal(pl.col("start", "end") % 1 == 0)
    wrong = rows.filter(~(whole & (pl.col("start") <= pl.col("end"))).fill_null(False))
    if len(wrong):
        raise InputError(
            f"{name} {wrong['line'][0]}: start and end must be whole numbers, with the start first"
        )
    if rows.is_empty():
        raise InputError(f"{name.partition(', ')[0]}: lists no region; add a row for each")
    return rows.select("chrom", pl.col("start", "end").cast(pl.Int64))


def _read_file(path: Path) -> pl.DataFrame:
    lines = read_text(path).splitlines()
    header = tables.find_header(lines, {key: COLUMNS[key] for key in ("start", "end")}, path)
    if header:
        return tables.read_rows(lines, header, COLUMNS, path)
    if path.suffix.lower() != ".bed":
        raise InputError(
            f"{path}: has no header, so its starts could count from 0 or from 1; add the header "
            "chrom, start, end, or name a BED file .bed"
        )
    rows = [
        [number, *[*line.split(), "", ""][:3]]
        for number, line in enumerate(lines, 1)
        if line.strip() and not line.startswith(BED_PREAMBLE)
    ]
    return pl.DataFrame(rows, {"line": pl.Int64} | dict.fromkeys(COLUMNS, pl.String), orient="row")
