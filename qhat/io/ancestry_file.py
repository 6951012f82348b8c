"""The files of an `estimate` result. docs/formats.md gives their layout."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from qhat.io import hdf5, outputs
from qhat.model import samples
from qhat.model.ancestry import Ancestry

KIND = "ancestry"
VERSION = 1
SUFFIXES = (".tsv", ".h5", ".log")
ARRAYS = ("status", "markers", "unseen_alleles", "left_out", "fit_z", "q", "se", "lo", "hi", "cov")
OPTIONAL_ARRAYS = ("raw", "pilot", "linkage", "loglik", "cov_markers", "cov_reference")


def paths(prefix: Path) -> list[Path]:
    return [Path(f"{prefix}{suffix}") for suffix in SUFFIXES]


def writers(result: Ancestry, prefix: Path) -> dict[Path, outputs.Writer]:
    table, store, log = paths(prefix)
    return {
        table: partial(outputs.write_table, result.to_frame()),
        store: partial(write, result),
        log: partial(outputs.write_lines, result.provenance.get("log", [])),
    }


def write(result: Ancestry, path: Path) -> None:
    with hdf5.creating(path, KIND, VERSION, result.provenance) as file:
        file.attrs["method"] = np.bytes_(result.method)
        file.attrs["level"] = result.level
        hdf5.write_array(file, "populations", result.populations)
        for name in samples.SCHEMA:
            hdf5.write_array(file, name, result.samples[name].to_list())
        for name in ARRAYS + OPTIONAL_ARRAYS:
            if (values := getattr(result, name)) is not None:
                hdf5.write_array(file, name, values)


def read(file: Any) -> Ancestry:
    present = ARRAYS + tuple(name for name in OPTIONAL_ARRAYS if name in file)
    arrays: dict[str, Any] = {name: hdf5.read_array(file, name) for name in present}
    people = {name: hdf5.read_array(file, name).tolist() for name in samples.SCHEMA}
    return Ancestry(
        populations=tuple(hdf5.read_array(file, "populations").tolist()),
        samples=pl.DataFrame(people, samples.SCHEMA),
        method=hdf5.read_attribute(file, "method"),
        level=float(file.attrs["level"]),
        provenance=hdf5.read_provenance(file),
        **arrays,
    )
