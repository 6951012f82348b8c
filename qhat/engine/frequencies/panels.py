"""A panel from a table of frequencies."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from qhat.engine.frequencies import settings
from qhat.engine.frequencies.selection import Selection, copies_of, reference_of
from qhat.engine.frequencies.survey import check_references
from qhat.engine.journal import Journal
from qhat.engine.stored import save
from qhat.io.frequencies.columns import find_frequencies, find_roles
from qhat.io.frequencies.recognise import open_frequencies
from qhat.io.outputs import check_outputs
from qhat.io.text import PathLike
from qhat.model.errors import InputError
from qhat.model.panel import Panel


def frequency_panel(
    table: Any,
    populations: str | Sequence[str] | None = None,
    *,
    sizes: settings.PerGroup | None = None,
    exact: bool = False,
    columns: Mapping[str, str] | None = None,
    trust_frequencies: bool = False,
    out: PathLike | None = None,
    force: bool = False,
) -> Panel:
    """Make a panel from reference frequencies.

    Args:
        table: A table, sites VCF or store, as in `summix`. It must name the alleles.
        populations: The columns to use. The default is those that `sizes` names.
        sizes: The diploid people behind each. A sites VCF knows its own.
        exact: Instead of `sizes`: take the frequencies as free of noise.
        columns, trust_frequencies: See `qhat.Reading`.
        out: A file to write the panel to.
        force: Replace that file if it exists.
    """
    wanted = [] if populations is None else settings.name_list(populations)
    if not wanted and sizes is not None:
        numbers = settings.parse_per_group(sizes, "--sizes")
        wanted = list(numbers) if isinstance(numbers, dict) else []
    source = open_frequencies(table, wanted)
    reference, roles = find_frequencies(source, wanted), find_roles(source, columns)
    if not 2 <= len(reference) <= settings.MAX_REFERENCES:
        raise InputError(
            f"name 2 to {settings.MAX_REFERENCES} columns of frequencies with --populations; "
            f"{source.name} has {', '.join(source.usual[:40])}"
        )
    if not ("allele2" in roles and ("id" in roles or {"chrom", "position"} <= set(roles))):
        raise InputError(
            f"{source.name}: a panel needs columns for both alleles, and for the ID or the "
            "chromosome and position; add them, or point to them with --columns"
        )
    selection = Selection(source, roles, {}, reference)
    if exact == (sizes is not None) and (exact or selection.reference_sizes is None):
        raise InputError("give either the references' --sizes or, if they have no noise, --exact")
    people: Any = None if sizes is None else settings.read_sizes(sizes, list(reference))
    check_outputs([] if out is None else [Path(out)], force=force, inputs=source.paths)
    journal = Journal("panel", sizes=None if people is None else people.tolist(), exact=exact)

    batches = [selection.apply(b) for b in source.batches(selection.columns, selection.numbers)]
    if not sum(map(len, batches)):
        cause = f"no record is {selection.SITE_RULE}" if source.is_sites else "no rows"
        raise InputError(f"{source.name}: {cause}")
    rows, groups = pl.concat(batches), range(len(reference))
    frequencies = rows.select(map(reference_of, groups)).to_numpy()
    if not trust_frequencies:
        check_references(frequencies, list(reference), source.name)
    if people is None and not exact:
        people = rows.select(map(copies_of, groups)).fill_null(0).to_numpy() / 2
    journal.note(f"Read {source.name}: {len(rows):,} variants; {', '.join(reference)}")
    journal.note(f"The frequencies count the allele in column {roles['allele1']}")
    panel = Panel.from_frequencies(
        frequencies,
        sizes=people,
        exact=exact,
        populations=list(reference),
        variants=rows[list(roles)],
    )
    panel = replace(panel, provenance=journal.provenance(source.paths))
    if out is not None:
        save(panel, out, force=force)
    return panel
