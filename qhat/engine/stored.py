"""Saving, loading and describing qhat's own files."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from qhat.io import ancestry_file, hdf5, outputs, panel_file
from qhat.io.text import PathLike
from qhat.model.ancestry import Ancestry, describe_statuses
from qhat.model.panel import Panel

Stored = Panel | Ancestry
FORMATS = {module.KIND: module for module in (panel_file, ancestry_file)}


def save(stored: Stored, out: PathLike, *, force: bool = False) -> None:
    """Write a panel to the file `out`, or a result to `out`.tsv, `out`.h5 and `out`.log."""
    writers: dict[Path, outputs.Writer]
    if isinstance(stored, Panel):
        writers = {Path(out): partial(panel_file.write, stored)}
    else:
        writers = ancestry_file.writers(stored, outputs.output_prefix(out))
    outputs.check_outputs(writers, force=force)
    outputs.write_outputs(writers, force=force)


def load(path: PathLike) -> Stored:
    """Read a panel or a result from its .h5 file, checking every checksum."""
    return _load(Path(path))[0]


def inspect(path: PathLike) -> str:
    """A description of one of qhat's files, for people to read."""
    stored, heading = _load(Path(path))
    facts = _panel_facts(stored) if isinstance(stored, Panel) else _ancestry_facts(stored)
    lines = [f"{path}: {heading}"]
    lines += [f"  {name:<13}{value}" for name, value in facts + _origin(stored.provenance)]
    return "\n".join(lines)


def _load(path: Path) -> tuple[Stored, str]:
    with hdf5.opening(path, {kind: module.VERSION for kind, module in FORMATS.items()}) as file:
        kind = hdf5.read_kind(file)
        heading = f"qhat {kind}, format version {file.attrs['format_version']}"
        return FORMATS[kind].read(file), heading


def _panel_facts(panel: Panel) -> list[tuple[str, str]]:
    sizes = [
        f"{name} (exact frequencies)" if panel.exact else f"{name} ({copies / 2:,.0f} people)"
        for name, copies in zip(panel.populations, panel.copies.max(axis=0), strict=True)
    ]
    chromosomes = panel.variants["chrom"].drop_nulls().n_unique()
    return [
        ("variants", f"{len(panel.variants):,} on {chromosomes:,} chromosomes"),
        ("populations", ", ".join(sizes)),
        ("members", f"{len(panel.members):,} IDs" if len(panel.members) else "no IDs stored"),
    ]


def _ancestry_facts(result: Ancestry) -> list[tuple[str, str]]:
    return [
        ("people", f"{len(result.samples):,} ({(result.left_out != '').sum():,} in the panel)"),
        ("populations", ", ".join(result.populations)),
        ("method", f"{result.method}, {100 * result.level:g}% intervals"),
        ("markers", f"{np.median(result.markers):,.0f} per person (median)"),
        ("status", describe_statuses(result.status)),
    ]


def _origin(provenance: dict[str, Any]) -> list[tuple[str, str]]:
    if not provenance:
        return []
    made = f"{provenance['started']} by qhat {provenance['version']} {provenance['command']}"
    settings = ", ".join(f"{name}={value}" for name, value in provenance["settings"].items())
    inputs = ", ".join(entry["path"] for entry in provenance["inputs"])
    return [("made", made), ("settings", settings), ("inputs", inputs or "in memory")]
