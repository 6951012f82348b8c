"""Saving, loading and describing qhat's own files."""

import logging
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from qhat.io import ancestry_file, hdf5, outputs, panel_file
from qhat.io.formats import store as genotype_store
from qhat.io.frequencies import results, store
from qhat.io.text import PathLike
from qhat.kernels.packed import DOSAGE_BITS
from qhat.model.adjusted import Adjusted
from qhat.model.ancestry import Ancestry, describe_statuses
from qhat.model.local import LocalAncestry
from qhat.model.mixture import Mixture
from qhat.model.panel import Panel

Stored = Panel | Ancestry | results.Result | store.FrequencyStore | genotype_store.GenotypeStore
Facts = list[tuple[str, str]]
FORMATS: dict[str, Any] = {
    layout.KIND: layout
    for layout in (panel_file, ancestry_file, store, genotype_store, *results.FORMATS)
}
STORES = {store.KIND: store.FrequencyStore, genotype_store.KIND: genotype_store.GenotypeStore}


def save(stored: Panel | Ancestry | results.Result, out: PathLike, *, force: bool = False) -> None:
    """Write a panel to the file `out`, or a result to `out`.tsv, `out`.h5, `out`.log and so on."""
    writers: dict[Path, outputs.Writer]
    stale: list[Path] = []  # an earlier run's side tables would pass for this one's
    if isinstance(stored, Panel):
        writers = {Path(out): partial(panel_file.write, stored)}
    elif isinstance(stored, Ancestry):
        writers = ancestry_file.writers(stored, outputs.output_prefix(out))
    else:
        layout = results.FORMAT_OF[type(stored)]
        writers = layout.writers(stored, out)
        stale = [path for path in layout.paths(out) if path not in writers]
    outputs.check_outputs([*writers, *stale], force=force)
    outputs.write_outputs(writers, force=force)
    for path in filter(Path.exists, stale):
        path.unlink()
        logging.getLogger("qhat").info(f"Removed {path}, which belonged to an earlier run")


def load(path: PathLike) -> Stored:
    """Read a panel or a result from its .h5 file, checking every checksum. A store is opened."""
    return _load(Path(path))[0]


def inspect(path: PathLike) -> str:
    """A description of one of qhat's files, for people to read."""
    stored, heading = _load(Path(path))
    facts = _FACTS[type(stored)](stored)
    lines = [f"{path}: {heading}"]
    lines += [f"  {name:<13}{value}" for name, value in facts + _origin(stored.provenance)]
    return "\n".join(lines)


def _load(path: Path) -> tuple[Stored, str]:
    with hdf5.opening(path, {kind: module.VERSION for kind, module in FORMATS.items()}) as file:
        kind = hdf5.read_kind(file)
        heading = f"qhat {kind}, format version {file.attrs['format_version']}"
        stored = STORES[kind](path) if kind in STORES else FORMATS[kind].read(file)
        return stored, heading


def _panel_facts(panel: Panel) -> Facts:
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


def _ancestry_facts(result: Ancestry) -> Facts:
    return [
        ("people", f"{len(result.samples):,} ({(result.left_out != '').sum():,} in the panel)"),
        ("populations", ", ".join(result.populations)),
        ("method", f"{result.method}, {100 * result.level:g}% intervals"),
        ("markers", f"{np.median(result.markers):,.0f} per person (median)"),
        ("status", describe_statuses(result.status)),
    ]


def _store_facts(frequencies: store.FrequencyStore) -> Facts:
    # Reading every part checks every checksum.
    variants = sum(map(len, frequencies.batches(frequencies.columns, ())))
    return [
        ("variants", f"{variants:,} on {len(set(frequencies.parts) - {''}):,} chromosomes"),
        ("columns", ", ".join(frequencies.usual)),
    ]


def _genotype_facts(genotypes: genotype_store.GenotypeStore) -> Facts:
    genotypes.verify()
    chromosomes = genotypes.variants["chrom"].drop_nulls().n_unique()
    return [
        ("people", f"{len(genotypes.samples):,}"),
        ("variants", f"{genotypes.num_listed:,} on {chromosomes:,} chromosomes"),
        ("values", "dosages" if genotypes.bits == DOSAGE_BITS else "hard calls"),
    ]


def _mixture_facts(result: Mixture) -> Facts:
    return [
        ("observed", ", ".join(result.observed)),
        ("populations", ", ".join(result.populations)),
        ("estimator", f"{result.estimator}, {100 * result.level:g}% intervals"),
        ("status", describe_statuses(result.status)),
    ]


def _local_facts(result: LocalAncestry) -> Facts:
    hits = result.significant
    return [
        ("observed", result.observed),
        ("populations", ", ".join(result.populations)),
        ("blocks", f"{len(result.q):,} by {result.algorithm}: {describe_statuses(result.status)}"),
        ("scan", "none" if hits is None else f"{hits.sum():,} significant"),
    ]


def _adjusted_facts(result: Adjusted) -> Facts:
    shares = zip(result.populations, result.mix, result.target, strict=True)
    return [
        ("observed", result.observed),
        ("variants", f"{len(result.rows):,}, by {result.method}"),
        ("mix", ", ".join(f"{name} {old:.1%} to {new:.1%}" for name, old, new in shares)),
    ]


_FACTS: dict[type, Callable[[Any], Facts]] = {
    Panel: _panel_facts,
    Ancestry: _ancestry_facts,
    store.FrequencyStore: _store_facts,
    genotype_store.GenotypeStore: _genotype_facts,
    Mixture: _mixture_facts,
    LocalAncestry: _local_facts,
    Adjusted: _adjusted_facts,
}


def _origin(provenance: dict[str, Any]) -> Facts:
    if not provenance:
        return []
    made = f"{provenance['started']} by qhat {provenance['version']} {provenance['command']}"
    settings = ", ".join(f"{name}={value}" for name, value in provenance["settings"].items())
    inputs = ", ".join(entry["path"] for entry in provenance["inputs"])
    return [("made", made), ("settings", settings), ("inputs", inputs or "in memory")]
