"""The HDF5 frequency store. docs/frequency-formats.md gives its layout."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from qhat.io import hdf5
from qhat.io.frequencies.source import ROW, rows_per_batch, with_numbers

KIND = "frequencies"
VERSION = 1
CHUNK_ROWS = 1 << 14


class FrequencyStore:
    """A table in parts, each of which lies on one chromosome. Positions rise within each.

    Attributes:
        parts: Each part's chromosome, "" where it is unknown.
        bounds: The row at which each part starts, and the number of rows.
        numeric: The columns that the matrix holds, with their places in it.
        roles: The columns that say which variant a row is.
    """

    paths: tuple[Path, ...]

    def __init__(self, path: Path) -> None:
        self.name, self.paths = str(path), (path,)
        with self._opening() as file:
            self.columns: list[str] = hdf5.read_array(file, "columns").tolist()
            self.usual: list[str] = hdf5.read_array(file, "usual_columns").tolist()
            numeric = hdf5.read_array(file, "matrix_columns").tolist()
            self.numeric: dict[str, int] = {name: row for row, name in enumerate(numeric)}
            self.parts: list[str] = hdf5.read_array(file, "part_chrom").tolist()
            self.bounds: list[int] = hdf5.read_array(file, "part_bounds").tolist()
            roles = (hdf5.read_array(file, name).tolist() for name in ("roles", "role_columns"))
            self.roles: dict[str, str] = dict(zip(*roles, strict=True))
            self.is_sites = bool(file.attrs["sites"])
            self.provenance = hdf5.read_provenance(file)

    def __repr__(self) -> str:
        return f"<FrequencyStore of {self.bounds[-1]:,} variants: {', '.join(self.numeric)}>"

    def place(self, row: int) -> str:
        return f"{self.name}, row {row + 1}"

    def batches(self, columns: Sequence[str], numbers: Collection[str]) -> Iterator[pl.DataFrame]:
        return (self.read(part, columns, numbers) for part in range(len(self.parts)))

    def read(self, part: int, columns: Sequence[str], numbers: Collection[str]) -> pl.DataFrame:
        """One of `batches`. Several threads may call this at once."""
        start, stop = self.bounds[part : part + 2]
        series = [pl.Series(ROW, np.arange(start, stop))]
        with self._opening() as file:
            matrix = file["matrix"]
            for name in columns:
                if name in self.numeric:
                    values = matrix[self.numeric[name], start:stop]
                    series.append(pl.Series(name, values, nan_to_null=True))
                elif name == self.roles.get("chrom"):
                    series.append(pl.repeat(self.parts[part], stop - start, eager=True).alias(name))
                else:
                    key = str(self.columns.index(name))
                    text = hdf5.read_frame(file, f"text/{part}", {key: pl.String})[key]
                    series.append(text.alias(name))
        batch = pl.DataFrame(series).with_columns(pl.col(pl.String).replace("", None))
        texts = [name for name in numbers if name not in self.numeric]
        return pl.concat(with_numbers(batch.lazy(), texts, self)) if texts else batch

    def _opening(self) -> Any:
        return hdf5.opening(self.paths[0], {KIND: VERSION})


def write(
    path: Path,
    parts: Iterator[tuple[str, pl.DataFrame]],
    *,
    columns: Sequence[str],
    usual: Sequence[str],
    numeric: Sequence[str],
    roles: Mapping[str, str],
    is_sites: bool,
    provenance: Mapping[str, Any],
) -> None:
    """Write the parts as they come. Each is a chromosome's name, and rows with all `columns`."""
    texts = [name for name in columns if name not in numeric and name != roles.get("chrom")]
    names: list[str] = []
    bounds = [0]
    first = next(parts)
    chunk_rows = min(CHUNK_ROWS, rows_per_batch(len(columns)), max(len(first[1]), CHUNK_ROWS // 16))
    with hdf5.creating(path, KIND, VERSION, provenance) as file:
        matrix = file.create_dataset(
            "matrix",
            (len(numeric), 0),
            np.float64,
            maxshape=(len(numeric), None),
            chunks=(1, chunk_rows),
            fletcher32=True,
        )
        for chrom, rows in chain([first], parts):
            matrix.resize(bounds[-1] + len(rows), axis=1)
            matrix[:, bounds[-1] :] = rows[list(numeric)].to_numpy(order="fortran").T
            keyed = [rows[name].cast(pl.String).alias(str(columns.index(name))) for name in texts]
            hdf5.write_frame(file, f"text/{len(names)}", pl.DataFrame(keyed))
            names.append(chrom)
            bounds.append(bounds[-1] + len(rows))
        file.attrs["sites"] = int(is_sites)
        lists = {"columns": columns, "usual_columns": usual, "matrix_columns": numeric}
        lists |= {"roles": list(roles), "role_columns": list(roles.values()), "part_chrom": names}
        for name, values in lists.items():
            hdf5.write_array(file, name, np.array(values, np.str_))
        hdf5.write_array(file, "part_bounds", bounds)
