"""Counting a labelled reference's alleles into a panel."""

import os
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from qhat.engine.journal import Journal
from qhat.engine.lookup import find_people
from qhat.engine.reading import GenotypeOptions
from qhat.engine.resources import Progress, Resources, plan_resources
from qhat.engine.stored import save
from qhat.io.genotypes import as_paths, open_file
from qhat.io.outputs import check_outputs
from qhat.io.own_labels import own_labels
from qhat.io.people import PeopleTable, read_labels
from qhat.io.recognise import text_format
from qhat.io.request import Request
from qhat.io.source import GenotypeSource, read_calls
from qhat.io.text import PathLike
from qhat.kernels import packed
from qhat.kernels.arrays import Indices, Singles
from qhat.model.errors import InputError
from qhat.model.panel import MEMBER_SCHEMA, Panel, find_populations
from qhat.model.variants import SCHEMA

NO_LABEL = ("", "na", "n/a", "#n/a", "nan", "null", "none", ".", "-", "-9")
MAX_POPULATIONS = 1000
FEW_PEOPLE = 10
VARIANTS_AT_ONCE = 32_768


def panel(
    reference: Any,
    labels: Any = None,
    *,
    populations: Sequence[str] | None = None,
    label_column: str = "population",
    anonymous: bool = False,
    reading: GenotypeOptions | None = None,
    out: PathLike | None = None,
    force: bool = False,
    threads: int | None = None,
    memory: int | str | None = None,
    progress: Progress | None = None,
) -> Panel:
    """Count the alleles of each labelled population.

    Args:
        reference: Genotypes: one path or several, a `Genotypes`, a data frame or an array.
        labels: Each reference person's population: a table's path, a data frame, a mapping
            from ID, or a sequence in the genotypes' order. People without one are not used.
            The default is the population column of a grid or a table of genotypes.
        populations: Which labels to use, in which order. The default is all, sorted.
        label_column: The table's column that holds the labels.
        anonymous: Store no IDs. Members can then not be left out of their own estimates.
        reading: Settings for dosages, imputation quality and VCFs without reference calls.
        out: A file to write the panel to.
        force: Replace that file if it exists.
        threads: The default is every CPU that this process may use.
        memory: A bound on the genotypes held at once, such as "2GB".
        progress: Called with the variants counted so far, and their total.
    """
    resources, reading = plan_resources(threads, memory), reading or GenotypeOptions()
    journal = Journal("panel", label_column=label_column, anonymous=anonymous, **reading.settings())
    outputs = [] if out is None else [Path(out)]
    check_outputs(outputs, force=force)  # before reading, which can take long
    if labels is None and (paths := as_paths(reference)) and not any(map(text_format, paths)):
        raise InputError(f"{paths[0]}: genotypes need --labels, each person's population")
    source = reading.open(reference, resources.threads, journal)
    table = find_labels(labels, label_column, source)
    inputs = source.paths + table.paths
    check_outputs(outputs, force=force, inputs=inputs)

    groups = _group_people(table, source, populations, journal)
    rows = np.flatnonzero(~reading.low_quality(source.variants).to_numpy())
    if dropped := len(source.variants) - len(rows):
        journal.note(f"{dropped:>11,} dropped: poorly imputed (--min-quality)")
    if not len(rows):
        raise InputError(f"{source.name}: no variant is left to count; lower --min-quality")
    variants = source.variants[rows].select(list(SCHEMA))
    known = sorted(variants[name].count() for name in ("allele1", "allele2"))
    if known[1] and not known[0]:
        raise InputError(
            f"{source.name}: names only one allele of each variant, and a panel needs both; give "
            "the .bed, or write a .raw with plink --recode A include-alt"
        )
    counts = _count_alleles(source, rows, list(groups.values()), resources, progress)
    members = pl.concat(
        source.samples[people].with_columns(population=pl.lit(name))
        for name, people in groups.items()
    )
    if anonymous or not source.has_ids:
        members = pl.DataFrame(schema=MEMBER_SCHEMA)
    result = Panel(tuple(groups), variants, counts, False, members, journal.provenance(inputs))
    if out is not None:
        save(result, out, force=force)
    return result


def find_labels(labels: Any, label_column: str, source: GenotypeSource) -> PeopleTable:
    """The labels in any form that `panel` takes, which may be another file of genotypes."""
    if labels is None:
        return own_labels(source, label_column)
    if isinstance(labels, str | os.PathLike) and (kind := text_format(path := Path(labels))):
        if len(source.paths) == 1 and path.samefile(source.paths[0]):
            return own_labels(source, label_column)
        if kind == "table":
            with suppress(InputError):  # a label table may have columns that look like SNPs
                return read_labels(path, label_column, source.samples)
        return own_labels(open_file(path, Request()), label_column)
    return read_labels(labels, label_column, source.samples)


def _group_people(
    table: PeopleTable, source: GenotypeSource, wanted: Sequence[str] | None, journal: Journal
) -> dict[str, Indices]:
    """The samples of each population. The log names nobody, since it is stored in the panel."""
    rows = find_people(table, source)
    if absent := len(table.rows) - len(rows):
        journal.note(f"Labels: {absent:,} of {len(table.rows):,} rows name nobody in the genotypes")
    # NA is a missing value, unless it is asked for by name, as North America.
    asked = set() if wanted is None else {str(name).casefold() for name in wanted}
    blanks = (set(NO_LABEL) - asked) | {""}
    spelling: dict[str, str] = {}
    for label, _ in Counter(rows["label"].to_list()).most_common():
        if label.casefold() not in blanks:
            spelling.setdefault(label.casefold(), label)

    label_of: dict[int, str] = {}
    for line, index, label in rows.select("line", "index", "label").iter_rows():
        name = spelling.get(label.casefold())
        if name and label_of.setdefault(index, name) != name:
            raise InputError(
                f"{table.name}, line {line}: {source.samples['sample'][index]!r} is labelled both "
                f"{label_of[index]} and {name}; keep one label"
            )
    people: dict[str, list[int]] = {name: [] for name in sorted(spelling.values())}
    for index, name in sorted(label_of.items()):
        people[name].append(index)
    if not people:
        raise InputError(f"{table.name}: nobody in {source.name} has a label; fill in the column")
    if wanted is not None:
        place = f"{table.name}, among the people of {source.name},"
        people = {name: people[name] for name in find_populations(wanted, list(people), place)}
    _check_sizes({name: len(group) for name, group in people.items()}, table.name, journal)
    return {name: np.array(group, np.int64) for name, group in people.items()}


def _check_sizes(sizes: dict[str, int], table: str, journal: Journal) -> None:
    if not 2 <= len(sizes) <= MAX_POPULATIONS:
        raise InputError(
            f"{table}: a panel needs 2 to {MAX_POPULATIONS:,} populations, not {len(sizes):,}; "
            "check --populations and --label-column"
        )
    for name, size in sizes.items():
        if size == 1:
            raise InputError(
                f"{table}: population {name!r} has one person, whose genotypes its counts would "
                "give away; correct the label, or leave it out with --populations"
            )
    journal.note("Populations: " + ", ".join(f"{name} {size:,}" for name, size in sizes.items()))
    if small := [name for name, size in sizes.items() if size < FEW_PEOPLE]:
        journal.warn(f"fewer than {FEW_PEOPLE} people in {', '.join(small)}; expect wide intervals")


def _count_alleles(
    source: GenotypeSource,
    rows: Indices,
    groups: list[Indices],
    resources: Resources,
    progress: Progress | None,
) -> Singles:
    num_variants = len(rows)
    counts = np.zeros((num_variants, len(groups), 2), np.float32)
    row_bytes = packed.row_bytes(max(map(len, groups)), source.bits)
    step = max(1, min(VARIANTS_AT_ONCE, resources.block_bytes // resources.threads // row_bytes))

    def count(first: int) -> int:
        stop = min(first + step, num_variants)
        for population, people in enumerate(groups):
            calls = read_calls(source, rows[first:stop], people)
            if source.bits == packed.DOSAGE_BITS:
                calls = packed.round_dosages(calls)  # the correction needs whole copies
            packed.count_alleles(calls.view(np.uint32), counts[first:stop], population)
        return stop

    with ThreadPoolExecutor(resources.threads) as pool:
        for done in pool.map(count, range(0, num_variants, step)):
            if progress:
                progress(done, num_variants)
    return counts
