"""From what the user gave to a Dataset: columns, the rules for sites, matching, and order."""

from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from qhat.engine.frequencies import genome_order, settings
from qhat.engine.frequencies.dataset import EXACT_COPIES, Dataset, Loader, Piece
from qhat.engine.frequencies.selection import Selection, copies_of, observed_of, reference_of
from qhat.engine.journal import Journal
from qhat.engine.matching import match_variants
from qhat.engine.pairing import MatchBy, MatchRules
from qhat.engine.resources import Resources, check_choice
from qhat.io import panel_file
from qhat.io.frequencies.columns import find_frequencies, find_roles, matching_names
from qhat.io.frequencies.recognise import open_frequencies
from qhat.io.frequencies.source import ROW, FrequencySource, rows_per_batch
from qhat.io.frequencies.store import FrequencyStore
from qhat.io.outputs import check_outputs
from qhat.io.tables import find_column
from qhat.kernels.arrays import Floats
from qhat.model.errors import InputError
from qhat.model.frames import as_frame, is_frame
from qhat.model.panel import Panel
from qhat.model.variants import variant_table

USUAL_OBSERVED = ("effect_allele_frequency", "eaf", "af")
CASE = "case"


class Request:
    """The inputs of one run, opened and checked against each other but not yet read."""

    def __init__(
        self,
        table: Any,
        observed: Any,
        reference: Any,
        panel: Any,
        reading: settings.Reading,
        odds_ratio: str | None = None,
        *,
        needs_observed: bool = True,
    ) -> None:
        if unknown := set(reading) - set(settings.Reading.__annotations__):
            raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
        table, observed = _with_array(table, observed, "observed")
        table, reference = _with_array(table, reference, "K")
        observed, reference = (
            settings.name_list([] if x is None else x) for x in (observed, reference)
        )
        self.source = source = open_frequencies(table, [*observed, *reference, *USUAL_OBSERVED])
        self.paths, self.reading = source.paths, reading
        if needs_observed and not observed:
            observed = [_usual_observed(source)]
        self.observed = find_frequencies(source, observed)
        self.panel: Panel | None = None
        self.reference: dict[str, str] = {}
        if panel is not None:
            whole, panel_paths = panel_file.open_panel(panel)
            self.paths += panel_paths
            chosen = [
                x for name in reference for x in matching_names(whole.populations, name) or [name]
            ]
            self.panel = whole.select(chosen) if chosen else whole
        elif reference:
            self.reference = find_frequencies(source, reference, self.observed.values())
        else:
            raise InputError("name the reference columns with --reference, or give a --panel")
        if shared := set(self.observed.values()) & set(self.reference.values()):
            raise InputError(f"column {min(shared)!r} is both observed and a reference; choose one")
        self.populations = self.panel.populations if self.panel else tuple(self.reference)
        self.odds_ratio = None
        if odds_ratio is not None:
            if len(self.populations) != 1:
                raise InputError("--odds-ratio needs exactly one reference: the controls")
            self.odds_ratio = next(iter(find_frequencies(source, [odds_ratio]).values()))
            self.populations += (CASE,)

    def need_one_observed(self, command: str) -> None:
        if len(self.observed) != 1:
            raise InputError(f"{command} takes one observed column, not {len(self.observed)}")

    def add_observed(self, wanted: str) -> int:
        """Read one more column, and return its place among the observed."""
        found = find_frequencies(self.source, [wanted])
        if len(found) != 1:
            raise InputError(f"{wanted!r} matches {len(found)} columns; name one")
        (column,) = found.values()
        if column not in self.observed.values():
            self.observed |= found
        return list(self.observed.values()).index(column)

    def describe(self, sizes: settings.PerGroup | None) -> dict[str, Any]:
        """The settings for the journal."""
        people = None if sizes is None else settings.read_sizes(sizes, self.populations).tolist()
        names = {"observed": list(self.observed), "reference": list(self.populations)}
        return {**names, "sizes": people, **self.reading}

    def load(
        self,
        sizes: settings.PerGroup | None,
        resources: Resources,
        journal: Journal,
        outputs: Iterable[Path] = (),
        *,
        force: bool = False,
        least_references: int = 2,
        needs_positions: bool = False,
    ) -> Dataset:
        """Read the inputs, once it is clear that the `outputs` can be written."""
        check_outputs(outputs, force=force, inputs=self.paths)
        if not least_references <= len(self.populations) <= settings.MAX_REFERENCES:
            raise InputError(
                f"this needs {least_references} to {settings.MAX_REFERENCES} references, not "
                f"{len(self.populations)}; choose them with --reference"
            )
        people = None if sizes is None else settings.read_sizes(sizes, self.populations)
        source, overrides = self.source, self.reading.get("columns")
        roles = find_roles(source, overrides)
        keys = {r: c for r, c in roles.items() if self.panel or r in ("chrom", "position")}
        selection = Selection(source, keys, self.observed, self.reference, self.odds_ratio)

        if isinstance(source, FrequencyStore) and not overrides and self.panel is None:
            selection.measure_sites()
            pieces, max_rows = self._stream(source, selection, people), source.bounds[-1]
            journal.note(f"Streaming {source.name}: {max_rows:,} variants")
        else:
            rows = self._collect(selection, journal)
            if self.panel is not None:
                rows = self._match(rows, selection, self.panel, journal)
            pieces, max_rows = self._hold(rows, selection, people, needs_positions), len(rows)
        if people is None and self.odds_ratio is None:
            people = _panel_sizes(self.panel) if self.panel else selection.reference_sizes
        return Dataset(
            source=source,
            paths=self.paths,
            roles=roles,
            used_columns=list(dict.fromkeys([*self.observed.values(), *self.reference.values()])),
            populations=self.populations,
            observed=tuple(self.observed),
            sizes=people,
            observed_sizes=selection.observed_sizes,
            pieces=pieces,
            max_rows=max_rows,
            resources=resources,
        )

    def _stream(
        self, store: FrequencyStore, selection: Selection, people: Floats | None
    ) -> list[tuple[str, Loader]]:
        def load(part: int) -> Piece:
            rows = selection.apply(store.read(part, selection.columns, selection.numbers))
            return self._piece(selection.finish(rows), people)

        return [(name, partial(load, part)) for part, name in enumerate(store.parts)]

    def _collect(self, selection: Selection, journal: Journal) -> pl.DataFrame:
        kept, num_read, num_kept = [], 0, 0
        for batch in self.source.batches(selection.columns, selection.numbers):
            num_read += len(batch)
            rows = selection.apply(batch)
            # Memory follows the panel. The overlap is judged on the smaller set, which stays whole.
            if self.panel is not None and num_kept >= len(self.panel.variants):
                rows = _possibly_in(self.panel, rows)
            kept.append(rows)
            num_kept += len(rows)
        journal.note(f"Read {self.source.name}: {num_read:,} variants")
        if not num_kept:
            cause = (
                f"none of its {num_read:,} records is {selection.SITE_RULE}"
                if num_read
                else "no rows"
            )
            raise InputError(f"{self.source.name}: {cause}")
        if self.source.is_sites and self.panel is None:
            journal.note(f"{num_kept:>11,} are {selection.SITE_RULE}")
        return pl.concat(kept)

    def _match(
        self, rows: pl.DataFrame, selection: Selection, panel: Panel, journal: Journal
    ) -> pl.DataFrame:
        """The rows that the panel has, with its frequencies of the allele that they count."""
        reading, default = self.reading, MatchRules()
        rules = MatchRules(
            reading.get("match_by", default.by),
            reading.get("keep_ambiguous", default.keep_ambiguous),
            reading.get("all_chromosomes", default.all_chromosomes),
            reading.get("min_overlap", default.min_overlap),
        )
        check_choice("match_by", rules.by, MatchBy)
        settings.check_range("--min-overlap", rules.min_overlap, 0, 1)
        if "allele1" in selection.keys:
            journal.note(f"The frequencies count the allele in column {selection.keys['allele1']}")
        variants = variant_table(rows.select(pl.col("^(chrom|position|id|allele[12])$")))
        matching = match_variants(panel, variants, self.source.name, rules, journal)
        known = ~matching.blank
        ours, rows = matching.panel_rows[known], rows[matching.input_rows[known]]
        counts = panel.counts[ours].astype(np.float64)
        copies = counts[..., 0] + counts[..., 1]
        counted = np.where(matching.swapped[known, None], counts[..., 1], counts[..., 0]) / copies
        columns = {reference_of(k): values for k, values in enumerate(counted.T)}
        if not panel.exact:
            columns |= {copies_of(k): values for k, values in enumerate(copies.T)}
        rows = rows.hstack(pl.DataFrame(columns))
        if rows["position"].null_count() == len(rows):
            rows = rows.with_columns(panel.variants.select("chrom", "position")[ours])
        return selection.keep_common(rows)

    def _hold(
        self, rows: pl.DataFrame, selection: Selection, people: Floats | None, needs_positions: bool
    ) -> list[tuple[str, Loader]]:
        if rows.is_empty():
            raise InputError(f"{self.source.name}: no matched record is {selection.SITE_RULE}")
        position = genome_order.positions(rows["position"])
        if rows["chrom"].null_count() == len(rows):
            if needs_positions:
                genome_order.check_one_chromosome(position, self.source)
            elif genome_order.count_restarts(position):
                position = np.zeros_like(position)  # the file's order keeps chromosomes apart
        rows, ranges = genome_order.sort_rows(rows, rows["chrom"], position)
        whole = self._piece(selection.finish(rows), people)
        step = rows_per_batch(len(self.populations) + len(self.observed))
        return [
            (name, partial(whole.take, slice(first, min(first + step, span.stop))))
            for name, span in ranges.items()
            for first in span[::step]
        ]

    def _piece(self, rows: pl.DataFrame, people: Floats | None) -> Piece:
        def matrix(name: Any, count: int) -> Floats:
            if not count:
                return np.zeros((len(rows), 0))
            return rows.select(map(name, range(count))).to_numpy(order="c", writable=True)

        k = len(self.populations)
        if people is not None:
            copies = 2 * people[None]
        elif copies_of(k - 1) in rows.columns:
            copies = matrix(copies_of, k)
        else:
            copies = np.full((1, k), EXACT_COPIES)
        return Piece(
            rows[ROW].to_numpy(),
            genome_order.positions(rows["position"]),
            matrix(reference_of, k),
            matrix(observed_of, len(self.observed)),
            copies,
        )


def _with_array(table: Any, given: Any, stem: str) -> tuple[Any, Any]:
    """If `given` holds frequencies and not names, the table with them added, and their names."""
    if given is None or np.asarray(given).dtype.kind not in "fiu" or not np.size(given):
        return table, given
    if not (np.ndim(given) and (table is None or is_frame(table) or isinstance(table, Mapping))):
        raise InputError("give columns by their names, or as arrays without a file")
    values = np.asarray(given, np.float64).reshape(len(given), -1)
    names = [f"{stem}{k + 1}" for k in range(values.shape[1])]
    if is_frame(given):
        names = list(map(str, given.columns))
    columns = {} if table is None else as_frame(table).to_dict()
    return columns | dict(zip(names, values.T, strict=True)), names


def _usual_observed(source: FrequencySource) -> str:
    column = find_column(source.columns, USUAL_OBSERVED)
    if column is None:
        raise InputError(
            f"name the observed columns with --observed; {source.name} has "
            + ", ".join(source.usual[:40])
        )
    return column


def _panel_sizes(panel: Panel) -> Floats:
    if panel.exact:
        return np.full(len(panel.populations), EXACT_COPIES / 2)
    return np.asarray(panel.copies.max(axis=0) / 2, np.float64)


def _possibly_in(panel: Panel, rows: pl.DataFrame) -> pl.DataFrame:
    ours = panel.variants
    found = pl.col("position").cast(pl.Int64).is_in(ours["position"].implode())
    if "id" in rows.columns:
        ids = pl.col("id").cast(pl.String).str.to_lowercase()
        found |= ids.is_in(ours["id"].str.to_lowercase().implode())
    return rows.filter(found)
