"""Writing allele frequencies into the HDF5 store."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from qhat.engine.frequencies import genome_order
from qhat.engine.frequencies.settings import name_list
from qhat.engine.journal import Journal
from qhat.io import outputs
from qhat.io.frequencies import store
from qhat.io.frequencies.columns import allele_number_column, find_frequencies, find_roles
from qhat.io.frequencies.recognise import open_frequencies
from qhat.io.frequencies.source import FrequencySource, rows_per_batch
from qhat.io.tables import find_column
from qhat.io.text import PathLike
from qhat.model.errors import InputError

P_VALUE_NAMES = ("p", "p_value", "pval")  # they lie in [0, 1], but can be too small for a float
SAMPLED_ROWS = 10_000


class _OutOfOrder(Exception):
    pass


def convert_frequencies(
    table: Any,
    out: PathLike,
    *,
    frequencies: str | Sequence[str] | None = None,
    columns: Mapping[str, str] | None = None,
    force: bool = False,
) -> store.FrequencyStore:
    """Write a table or sites VCF as a store, from which `summix`, `local` and `adjust` stream.

    If positions rise along each chromosome, the input is streamed too. If not, it is sorted in
    memory. `qhat.convert` describes the arguments.
    """
    wanted = [] if frequencies is None else name_list(frequencies)
    journal, path = Journal("convert", frequencies=wanted), Path(out)
    source = open_frequencies(table, [*wanted, *(columns or {}).values()])
    outputs.check_outputs([path], force=force, inputs=source.paths)
    roles = find_roles(source, columns)
    numeric = list(find_frequencies(source, wanted).values()) or _frequency_like(source, roles)
    usual = source.usual
    if wanted:
        usual = [name for name in source.usual if name in (*roles.values(), "FILTER")] + numeric
    if source.is_sites:
        numeric += [name for name in map(allele_number_column, numeric) if name in source.columns]
    journal.note(f"Frequencies: {', '.join(name for name in numeric if name in usual)}")
    numeric += [roles["position"]] if "position" in roles else []
    stored = list(dict.fromkeys([*usual, *numeric]))

    def write(draft: Path, batches: Iterable[pl.DataFrame]) -> None:
        store.write(
            draft,
            _parts(batches, source, roles, rows_per_batch(len(stored))),
            columns=stored,
            usual=usual,
            numeric=numeric,
            roles=roles,
            is_sites=source.is_sites,
            provenance=journal.provenance(source.paths),
        )

    def write_in_order(draft: Path) -> None:
        try:
            write(draft, source.batches(stored, numeric))
        except _OutOfOrder:
            journal.note("The variants are not in order, so they are sorted in memory")
            write(draft, [pl.concat(source.batches(stored, numeric))])

    outputs.write_outputs({path: write_in_order}, force=force)
    return store.FrequencyStore(path)


def _frequency_like(source: FrequencySource, roles: Mapping[str, str]) -> list[str]:
    """The columns that start with numbers in [0, 1]. The others are kept too, as text."""
    others = [name for name in source.usual if name not in (*roles.values(), "FILTER")]
    if source.is_sites:
        return others
    first = next(source.batches(source.usual, ()), pl.DataFrame()).head(SAMPLED_ROWS)

    def is_frequency(text: pl.Series) -> bool:
        values = text.cast(pl.String).str.replace(",", ".").cast(pl.Float64, strict=False)
        is_number = values.null_count() == text.null_count() < len(text)
        values = values.drop_nans()
        return is_number and values.is_between(0, 1).all() and (values % 1 > 0).any()

    found = [
        name
        for name in others
        if name in first and not find_column([name], P_VALUE_NAMES) and is_frequency(first[name])
    ]
    if not found:
        raise InputError(f"{source.name}: no column holds frequencies, which lie from 0 to 1")
    return found


def _parts(
    batches: Iterable[pl.DataFrame], source: FrequencySource, roles: Mapping[str, str], size: int
) -> Iterator[tuple[str, pl.DataFrame]]:
    """Each chromosome's rows in parts, under one spelling of its name."""
    reached: dict[tuple[int, str], tuple[str, int]] = {}
    for batch in filter(len, batches):
        unknown = pl.Series([None], dtype=pl.Int64).new_from_index(0, len(batch))
        if "position" in roles:
            genome_order.check_positions(batch, roles["position"], source)
        chrom, position = (
            batch[roles[r]] if r in roles else unknown for r in ("chrom", "position")
        )
        places = genome_order.positions(position)
        if "chrom" not in roles:
            genome_order.check_one_chromosome(places, source)
        rows, ranges = genome_order.sort_rows(batch, chrom, places)
        places = genome_order.positions(rows[roles["position"]]) if "position" in roles else places
        for given, span in ranges.items():
            key = genome_order.chromosome_key(given)
            name, last = reached.get(key, (given, genome_order.UNKNOWN))
            if places[span.start] < last:
                raise _OutOfOrder
            reached[key] = name, places[span.stop - 1]
            for part in rows[span.start : span.stop].iter_slices(size):
                yield name, part
    if not reached:
        raise InputError(f"{source.name}: no rows")
