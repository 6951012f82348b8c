"""The files of `summix`, `local` and `adjust`. docs/frequency-formats.md gives their layout.

Each field of a result is stored under its own name, so a renamed field is a new format version.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, fields
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from qhat.io import hdf5, outputs
from qhat.io.text import PathLike
from qhat.model.adjusted import Adjusted
from qhat.model.local import LocalAncestry
from qhat.model.mixture import Mixture

Result = Mixture | LocalAncestry | Adjusted
NAME_LISTS = ("populations", "observed")


@dataclass(frozen=True)
class Format:
    KIND: str
    VERSION: int
    record: type[Result]
    side_tables: dict[str, Callable[[Any], pl.DataFrame | None]]  # OUT.NAME.tsv, where not None

    def paths(self, out: PathLike | None) -> list[Path]:
        """Every file that such a result can have."""
        if out is None:
            return []
        prefix = outputs.output_prefix(out)
        sides = [f".{name}.tsv" for name in self.side_tables]
        return [Path(f"{prefix}{suffix}") for suffix in (".tsv", ".h5", ".log", *sides)]

    def writers(self, result: Result, out: PathLike) -> dict[Path, outputs.Writer]:
        table, store, log, *sides = self.paths(out)
        batches = getattr(result, "batches", None) or (lambda: [result.to_frame()])
        writers: dict[Path, outputs.Writer] = {
            table: lambda path: _write_batches(batches(), path),
            store: partial(self.write, result),
            log: partial(outputs.write_lines, result.provenance.get("log", [])),
        }
        for path, make in zip(sides, self.side_tables.values(), strict=True):
            if (frame := make(result)) is not None:
                writers[path] = partial(outputs.write_table, frame)
        return writers

    def write(self, result: Result, path: Path) -> None:
        with hdf5.creating(path, self.KIND, self.VERSION, result.provenance) as file:
            for name in (field.name for field in fields(result)):
                value = getattr(result, name)
                if isinstance(value, np.ndarray | tuple):
                    hdf5.write_array(file, name, value)
                elif isinstance(value, pl.DataFrame):
                    hdf5.write_array(file, f"{name}/columns", value.columns)
                    for column in value:
                        values = column.to_numpy()
                        text = column.dtype == pl.String
                        hdf5.write_array(
                            file,
                            f"{name}/{column.name}",
                            values.astype(np.str_) if text else values,
                        )
                elif isinstance(value, str):
                    file.attrs[name] = np.bytes_(value.encode())
                elif isinstance(value, int | float):
                    file.attrs[name] = value

    def read(self, file: Any) -> Result:
        values: dict[str, Any] = {}
        for name in (field.name for field in fields(self.record)):
            if name == "provenance":
                values[name] = hdf5.read_provenance(file)
            elif name in file.attrs:
                value = file.attrs[name]
                values[name] = value.decode() if isinstance(value, bytes) else value.item()
            elif f"{name}/columns" in file:
                columns = hdf5.read_array(file, f"{name}/columns").tolist()
                table = {column: hdf5.read_array(file, f"{name}/{column}") for column in columns}
                values[name] = pl.DataFrame(table, nan_to_null=True)
            elif name in file:
                array = hdf5.read_array(file, name)
                values[name] = tuple(array.tolist()) if name in NAME_LISTS else array
        return self.record(**values)


def _write_batches(batches: Iterable[pl.DataFrame], path: Path) -> None:
    with path.open("wb") as file:
        for i, batch in enumerate(batches):
            outputs.write_table(batch, file, header=i == 0)


MIXTURE = Format(
    "mixture",
    1,
    Mixture,
    {
        "resampled": Mixture.resampling_intervals,
        "nodes": lambda result: result.nodes,
        "edges": lambda result: result.edges,
    },
)
LOCAL = Format(
    "local",
    1,
    LocalAncestry,
    {
        "segments": lambda result: result.segments() if result.algorithm == "windows" else None,
        "loci": LocalAncestry.loci,
    },
)
ADJUSTED = Format(
    "adjusted",
    1,
    Adjusted,
    {"summary": Adjusted.summary, "comparison": lambda result: result.comparison},
)
FORMATS = (MIXTURE, LOCAL, ADJUSTED)
FORMAT_OF = {layout.record: layout for layout in FORMATS}
