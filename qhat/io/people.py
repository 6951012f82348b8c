"""Tables that name people: population labels, and lists of whom to keep."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from qhat.io import tables
from qhat.io.tables import FAMILY_NAMES, SAMPLE_NAMES, Columns
from qhat.io.text import read_text
from qhat.model.errors import InputError
from qhat.model.frames import as_frame, is_frame


@dataclass(frozen=True)
class PeopleTable:
    """`rows` has `line` and `sample`, and may have `family` and `label`."""

    name: str  # for messages
    rows: pl.DataFrame
    paths: tuple[Path, ...] = ()


def read_labels(given: Any, label_column: str, samples: pl.DataFrame) -> PeopleTable:
    """Labels from a file, a data frame, a mapping from ID, or a sequence in `samples`' order."""
    required = {"sample": SAMPLE_NAMES, "label": (label_column,)}
    if isinstance(given, str | os.PathLike):
        path = Path(given)
        lines = read_text(path).split("\n")
        if table := _read_with_header(path, lines, required):
            return table
        partial = tables.find_header(lines, {"sample": SAMPLE_NAMES}, path)
        raise _missing_column(str(path), partial.names if partial else [], required)
    if is_frame(given):
        return _from_frame("the labels", people_frame(given), required)
    if isinstance(given, Mapping):
        ids, labels = [str(key) for key in given], list(given.values())
        return _from_frame("the labels", as_frame({"IID": ids, label_column: labels}), required)
    if hasattr(given, "reset_index"):  # a pandas Series, which may be indexed by ID
        frame = people_frame(given.to_frame(label_column))
        if frame.width > 1:
            return _from_frame("the labels", frame, required)
    if len(given) != len(samples):
        raise InputError(f"there are {len(given)} labels for {len(samples)} people")
    return _from_frame("the labels", samples.hstack(as_frame({label_column: given})), required)


def read_keep(given: Any) -> PeopleTable:
    """People from a table, a data frame, a sequence of IDs, or a file of `IID` or `FID IID`."""
    name, required = "the people to keep", {"sample": SAMPLE_NAMES}
    if not isinstance(given, str | os.PathLike):
        columns = given if is_frame(given) else {"sample": [str(value) for value in given]}
        return _from_frame(name, people_frame(columns), required)
    path = Path(given)
    lines = read_text(path).split("\n")
    if table := _read_with_header(path, lines, required):
        return table
    loose = [line.replace(",", " ").replace(";", " ") for line in lines]
    rows = [
        (line, cells[0] if len(cells) > 1 else "", cells[:2][-1])
        for line, cells in tables.split(loose, " ", path)
        if any(cells) and not cells[0].startswith("#")
    ]
    schema = {"line": pl.Int64, "family": pl.String, "sample": pl.String}
    return PeopleTable(str(path), pl.DataFrame(rows, schema, orient="row"), (path,))


def people_frame(table: Any) -> pl.DataFrame:
    """A frame with a row per person. Where no column names them, a pandas index does."""
    frame = as_frame(table)
    if tables.find_column(frame.columns, SAMPLE_NAMES) or not hasattr(table, "reset_index"):
        return frame
    index = table.index
    if index.nlevels <= 2 and index.tolist() != list(range(len(index))):
        return as_frame(table.rename_axis(["FID", "IID"][-index.nlevels :]))
    return frame


def _read_with_header(path: Path, lines: list[str], required: Columns) -> PeopleTable | None:
    header = tables.find_header(lines, required, path)
    if header is None:
        return None
    rows = tables.read_rows(lines, header, {**required, "family": FAMILY_NAMES}, path)
    return PeopleTable(str(path), rows, (path,))


def _from_frame(name: str, frame: pl.DataFrame, required: Columns) -> PeopleTable:
    columns = {**required, "family": FAMILY_NAMES}
    found = {ours: tables.find_column(frame.columns, names) for ours, names in columns.items()}
    if not all(found[ours] for ours in required):
        raise _missing_column(name, frame.columns, required)
    text = {
        ours: pl.col(theirs).cast(pl.String).str.strip_chars().fill_null("")
        for ours, theirs in found.items()
        if theirs
    }
    return PeopleTable(name, frame.select(**text).with_row_index("line", offset=1))


def _missing_column(name: str, columns: list[str], required: Columns) -> InputError:
    if not tables.find_column(columns, SAMPLE_NAMES):
        needed = "IID (or sample, or id)" + "".join(f" and {x}" for x in required.get("label", ()))
        return InputError(f"{name}: no header row found; add one that names {needed}")
    return InputError(
        f"{name}: no column {required['label'][0]!r}; name one of {', '.join(columns)} "
        "with --label-column"
    )
