"""What all of qhat's HDF5 files share: a kind, a format version, provenance and checksums.

Text is stored at fixed length, because HDF5 keeps no checksum of variable-length strings.
"""

import io
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from qhat.io.text import reading
from qhat.model.errors import InputError

CHUNK_BYTES = 1 << 20


class _ForgivingFile(io.FileIO):
    """Keeps a write error for later. HDF5 cannot close a file cleanly once it has seen one."""

    error: OSError | None = None

    def write(self, data: Any) -> int:
        rest = memoryview(data).cast("B")
        size = len(rest)
        try:
            while rest and not self.error:
                rest = rest[super().write(rest) :]
        except OSError as error:
            self.error = error
        return size

    def truncate(self, size: int | None = None) -> int:
        try:
            return super().truncate(size)
        except OSError as error:
            self.error = self.error or error
            return 0


@contextmanager
def creating(path: Path, kind: str, version: int, provenance: Mapping[str, Any]) -> Iterator[Any]:
    """A new file, open for writing."""
    with _ForgivingFile(path, "w+") as raw:
        # From the 1.10 format on, the file's own structure has checksums too.
        with h5py.File(raw, "w", libver=("v110", "v110")) as file:
            file.attrs["kind"] = np.bytes_(kind)
            file.attrs["format_version"] = version
            write_array(file, "provenance", [json.dumps(provenance, default=str)])
            yield file
        if raw.error:
            raise raw.error


@contextmanager
def opening(path: Path, versions: Mapping[str, int]) -> Iterator[Any]:
    """A file of one of the kinds in `versions`, which gives the newest format known of each.

    Any failure to read it inside the block is reported as damage.
    """
    with reading(path), path.open("rb"):
        pass
    wanted = " or ".join(versions)
    try:
        # Finished files never change, and locks fail on many shared file systems.
        with h5py.File(path, "r", locking=False) as file:
            kind = read_kind(file)
            if kind not in versions:
                found = f"a qhat {kind} file" if kind else "not a qhat file"
                raise InputError(f"{path}: {found}, where a {wanted} file is needed")
            if (version := int(file.attrs["format_version"])) > versions[kind]:
                raise InputError(
                    f"{path}: {kind} format version {version}, but this qhat reads up to "
                    f"{versions[kind]}; upgrade qhat"
                )
            yield file
    except InputError:
        raise
    except (OSError, KeyError, ValueError, TypeError, RuntimeError, pl.exceptions.PolarsError):
        raise InputError(
            f"{path}: damaged, or not a qhat {wanted} file; copy it again or make it anew"
        ) from None


def kind_of(path: Path) -> str:
    """The kind of an HDF5 file, or "" if qhat did not write it."""
    try:
        with h5py.File(path, "r", locking=False) as file:
            return read_kind(file)
    except (OSError, KeyError, ValueError, RuntimeError):
        raise InputError(f"{path}: a damaged or truncated HDF5 file; copy it again") from None


def read_kind(file: Any) -> str:
    return read_attribute(file, "kind") if "kind" in file.attrs else ""


def read_attribute(file: Any, name: str) -> str:
    value = file.attrs[name]
    return value.decode() if isinstance(value, bytes) else str(value)


def read_provenance(file: Any) -> dict[str, Any]:
    return dict(json.loads(read_array(file, "provenance")[0]))


def write_array(file: Any, name: str, values: ArrayLike, *, compress: bool = False) -> None:
    """A checksummed dataset of numbers or of short texts."""
    array = np.asarray(values)
    if array.dtype.kind == "U":
        encoded = np.array([text.encode() for text in array.tolist()], np.bytes_)
        array = encoded.view(h5py.string_dtype("utf-8", encoded.itemsize))
    if not array.size:
        file.create_dataset(name, data=array)
        return
    rows = min(len(array), max(1, CHUNK_BYTES * len(array) // array.nbytes))
    rows = -(-len(array) // -(-len(array) // rows))  # even chunks: the last is stored whole
    filters = {"compression": "gzip", "compression_opts": 1, "shuffle": True} if compress else {}
    file.create_dataset(
        name, data=array, chunks=(rows, *array.shape[1:]), fletcher32=True, **filters
    )


def read_array(file: Any, name: str) -> NDArray[Any]:
    array = np.asarray(file[name][()])
    if array.dtype.kind in "SO":
        return np.array([text.decode() for text in array.tolist()], np.str_)
    return array


def write_frame(file: Any, group: str, frame: pl.DataFrame, *, compress: bool = False) -> None:
    """A table, one dataset per column, for tables too long for fixed-length text.

    A text column is its UTF-8 bytes, with a zero byte after each value. Nulls are "" or 0.
    """
    for column in frame:
        if column.dtype == pl.String:
            joined = (column.fill_null("") + "\0").str.join("").item()
            values = np.frombuffer(joined.encode(), np.uint8)
        else:
            values = column.fill_null(0).to_numpy()
        write_array(file, f"{group}/{column.name}", values, compress=compress)


def read_frame(file: Any, group: str, schema: Mapping[str, Any]) -> pl.DataFrame:
    columns = {}
    for name, kind in schema.items():
        values = read_array(file, f"{group}/{name}")
        if kind == pl.String:
            columns[name] = pl.Series([values.tobytes().decode()]).str.split("\0")[0][:-1]
        else:
            columns[name] = pl.Series(values, dtype=kind)
    return pl.DataFrame(columns)
