"""The panel file. docs/formats.md gives its layout."""

from pathlib import Path
from typing import Any

from qhat.io import hdf5
from qhat.io.text import PathLike
from qhat.model import variants
from qhat.model.panel import MEMBER_SCHEMA, Panel

KIND = "panel"
VERSION = 1


def write(panel: Panel, path: Path) -> None:
    with hdf5.creating(path, KIND, VERSION, panel.provenance) as file:
        file.attrs["exact"] = int(panel.exact)
        hdf5.write_array(file, "populations", panel.populations)
        hdf5.write_array(file, "counts", panel.counts)
        hdf5.write_frame(file, "variants", panel.variants)
        hdf5.write_frame(file, "members", panel.members)


def read(file: Any) -> Panel:
    return Panel(
        populations=tuple(hdf5.read_array(file, "populations").tolist()),
        variants=variants.variant_table(hdf5.read_frame(file, "variants", variants.SCHEMA)),
        counts=hdf5.read_array(file, "counts"),
        exact=bool(file.attrs["exact"]),
        members=hdf5.read_frame(file, "members", MEMBER_SCHEMA),
        provenance=hdf5.read_provenance(file),
    )


def open_panel(given: Panel | PathLike) -> tuple[Panel, tuple[Path, ...]]:
    """The panel that a caller gave, as itself or by its path, and the files read for it."""
    if isinstance(given, Panel):
        return given, ()
    with hdf5.opening(Path(given), {KIND: VERSION}) as file:
        return read(file), (Path(given),)
