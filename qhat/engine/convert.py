"""Writing genotypes or frequencies into an HDF5 store."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from qhat.engine.frequencies.convert import convert_frequencies
from qhat.engine.journal import Journal
from qhat.engine.reading import GenotypeOptions
from qhat.engine.resources import Progress, plan_resources
from qhat.io import outputs, panel_file
from qhat.io.formats import store
from qhat.io.frequencies.store import FrequencyStore
from qhat.io.genotypes import as_paths
from qhat.io.recognise import holds_genotypes
from qhat.io.request import Sites
from qhat.io.source import GenotypeSource, Selected
from qhat.io.text import PathLike
from qhat.model.errors import InputError
from qhat.model.panel import Panel


def convert(
    source: Any,
    out: PathLike,
    *,
    panel: Panel | PathLike | None = None,
    reading: GenotypeOptions | None = None,
    frequencies: str | Sequence[str] | None = None,
    columns: Mapping[str, str] | None = None,
    force: bool = False,
    threads: int | None = None,
    memory: int | str | None = None,
    progress: Progress | None = None,
) -> store.GenotypeStore | FrequencyStore:
    """Write a store that every command reads as it would the original, but sooner.

    Args:
        source: Genotypes: one path or several, a `Genotypes` or an array. Or frequencies: one
            path or several, a data frame, or a mapping of columns.
        out: The .h5 file to write.
        panel: For genotypes: keep only the variants that could match this panel's.
        reading: For genotypes: settings for dosages and VCFs without reference calls. The store
            keeps every site with its imputation quality, so `min_quality` has no effect.
        frequencies: Keep only these columns, and those that name the variant. The default is a
            table's every column, or a sites VCF's main groups.
        columns: For frequencies: see `qhat.Reading`.
        force: Replace the file if it exists.
        threads: The default is every CPU that this process may use.
        memory: A bound on the genotypes held at once, such as "2GB".
        progress: Called with the variants of genotypes written so far, and their total.
    """
    if frequencies or columns or not _holds_genotypes(source):
        if panel is not None:
            raise InputError("--panel is for genotypes, and this input is read as frequencies")
        return convert_frequencies(
            source, out, frequencies=frequencies, columns=columns, force=force
        )

    resources, reading, path = (
        plan_resources(threads, memory),
        reading or GenotypeOptions(),
        Path(out),
    )
    if panel is None and (reading.absent_is_reference or reading.fasta):
        raise InputError("--absent-is-reference and --fasta fill in a panel's sites; add --panel")
    journal, inputs = Journal("convert", **reading.settings()), tuple(as_paths(panel))
    outputs.check_outputs([path], force=force, inputs=inputs)  # before reading, which can take long
    if panel is not None:
        panel, _ = panel_file.open_panel(panel)
    genotypes = reading.open(source, resources.threads, journal, panel.variants if panel else None)
    inputs += genotypes.paths
    outputs.check_outputs([path], force=force, inputs=inputs)
    if panel:
        genotypes = Selected(
            genotypes, np.flatnonzero(Sites(panel.variants).wanted(genotypes.variants))
        )
        journal.note(f"Kept {len(genotypes.variants):,} variants that the panel may have")
    if genotypes.variants.is_empty():
        raise InputError(f"{genotypes.name}: no variants to store; check the input, and --panel")

    writer = partial(
        store.write,
        genotypes,
        provenance=journal.provenance(inputs),
        threads=resources.threads,
        block_bytes=resources.block_bytes,
        progress=progress,
    )
    outputs.write_outputs({path: writer}, force=force)
    return store.GenotypeStore(path)


def _holds_genotypes(given: Any) -> bool:
    paths = as_paths(given)
    return holds_genotypes(paths[0]) if paths else isinstance(given, GenotypeSource | np.ndarray)
