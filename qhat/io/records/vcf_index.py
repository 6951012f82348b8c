"""The wanted records of a VCF or BCF through its index, where that is quicker and safe.

An index finds positions only. So it is used once a sample of the panel's sites has been found
with their alleles, which shows that a search by ID would have nothing to add.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from qhat.io.records.isolation import complaints, damaged
from qhat.io.records.targets import Targets
from qhat.io.request import loose_name

PROBES = 64
MIN_FOUND = 0.9
WINDOW_BASES = 1 << 14  # a look-up reads on from the start of such a window,
BLOCK_BYTES = 1 << 13  # inflates a block of about this size,
LOOKUP_RECORDS = 10  # and otherwise costs about as much as passing over these


def indexed_records(path: Path, targets: Targets) -> Iterator[tuple[bool, Any]] | None:
    """As `TextVcf.records`, or None if the whole file should be read instead."""
    from cyvcf2 import VCF

    indexes = (Path(f"{path}{suffix}") for suffix in (".csi", ".tbi"))
    index = next((index for index in indexes if index.is_file()), None)
    if index is None or index.stat().st_mtime < path.stat().st_mtime or targets.sites is None:
        return None
    if targets.sites.variants["position"].has_nulls():
        return None
    try:
        reader = VCF(str(path))
        reader.set_index(str(index))
        listed = reader.num_records
        names = [n for n in reader.seqnames if len(targets.on(n)) and next(reader(n), None)]
        is_usable = (
            bool(names)
            and _is_quicker(targets, names, listed, path.stat().st_size)
            and _finds_sites(reader, targets, names)
        )
    except Exception:  # the index is damaged, or another file's
        is_usable = False
    if complaints() or not is_usable:
        return None
    targets.listed = listed
    return _look_up(path, reader, targets, names)


def _is_quicker(targets: Targets, names: list[str], listed: int, size: int) -> bool:
    num_sites = sum(len(targets.on(name)) for name in names)
    span = sum(int(targets.on(name)[-1]) for name in names)
    share_per_site = WINDOW_BASES / 2 / span + BLOCK_BYTES / size + LOOKUP_RECORDS / listed
    return num_sites * share_per_site < 1


def _finds_sites(reader: Any, targets: Targets, names: list[str]) -> bool:
    assert targets.sites is not None
    ours = {loose_name(name): name for name in names}
    panel = targets.sites.variants.drop_nulls("chrom")
    theirs = {name: ours.get(loose_name(name)) for name in panel["chrom"].unique()}
    panel = panel.filter(panel["chrom"].is_in([name for name in theirs if theirs[name]]))
    probes = panel[np.unique(np.linspace(0, len(panel) - 1, PROBES).astype(np.int64))]
    found = sum(
        any(
            position == record.POS and {first, second} <= {record.REF, *record.ALT}
            for record in reader(f"{theirs[chrom]}:{position}-{position}")
        )
        for chrom, position, first, second in probes[
            "chrom", "position", "allele1", "allele2"
        ].rows()
    )
    return found >= MIN_FOUND * len(probes)


def _look_up(
    path: Path, reader: Any, targets: Targets, names: list[str]
) -> Iterator[tuple[bool, Any]]:
    for name in names:
        first = next(reader(name))  # shows that the file has this chromosome
        if first.end < targets.on(name)[0]:
            yield False, first
        previous = 0
        for position in targets.on(name).tolist():
            for record in reader(f"{name}:{position}-{position}"):
                if previous < record.POS:  # a long record turns up for each site under it
                    yield True, record
            previous = position
    # At a damaged block, a look-up ends as if there were no more records.
    if cause := complaints():
        raise damaged(path, cause)
