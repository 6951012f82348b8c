"""The population labels that a grid or a table of genotypes carries itself."""

from dataclasses import replace
from pathlib import Path

import polars as pl

from qhat.io.people import PeopleTable
from qhat.io.source import GenotypeSource
from qhat.io.spool import Spool
from qhat.io.tables import find_column
from qhat.model.errors import InputError

USUAL = "population"
USUAL_NAMES = (USUAL, "pop", "group", "label")
MARK = "column "  # keeps a file's own names apart from `line`, `sample` and `label`


class LabelledSpool(Spool):
    labels: PeopleTable | None = None


def labels_of_columns(
    path: Path, lines: list[int], people: pl.DataFrame, columns: dict[str, list[str]]
) -> PeopleTable | None:
    """A table of all `columns`, whose `label` is the one with a usual name, if there is one."""
    if not columns:
        return None
    values = {MARK + name: pl.Series(cells, dtype=pl.String) for name, cells in columns.items()}
    if usual := find_column(list(columns), USUAL_NAMES):
        values["label"] = values[MARK + usual]
    return PeopleTable(str(path), people.with_columns(line=pl.Series(lines), **values), (path,))


def own_labels(source: GenotypeSource, label_column: str) -> PeopleTable:
    table: PeopleTable | None = getattr(source, "labels", None)
    if table is None:
        raise InputError(f"{source.name}: genotypes need --labels, each person's population")
    names = [name.removeprefix(MARK) for name in table.rows.columns if name.startswith(MARK)]
    if found := find_column(names, [label_column]):
        column = MARK + found
    elif label_column == USUAL and "label" in table.rows.columns:
        column = "label"
    else:
        raise InputError(
            f"{table.name}: no column {label_column!r}; name one of {', '.join(names[:40])} with "
            "--label-column, or give --labels"
        )
    label = pl.col(column).fill_null("")
    return replace(table, rows=table.rows.select("line", "family", "sample", label=label))
