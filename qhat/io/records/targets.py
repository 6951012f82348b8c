"""Choosing the records to read: those at a panel site, by position or by ID.

Records that share a position are chosen together, since they may be one site split by allele.
The first records of the file and of each chromosome are chosen too, though not wanted.
"""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import polars as pl

from qhat.io.request import Sites, loose_name
from qhat.kernels.arrays import Indices

LEADING_RECORDS = 200  # always read: they show what kind of file this is

T = TypeVar("T")


class Targets:
    """The panel's sites, or with None every record. `listed` counts the records looked at."""

    def __init__(self, sites: Sites | None) -> None:
        self.sites = sites
        self.listed = 0

    @cached_property
    def positions(self) -> dict[str, Indices]:
        return self.sites.positions() if self.sites else {}

    @cached_property
    def ids(self) -> pl.Series:
        """In lower case."""
        if self.sites is None:
            return pl.Series(dtype=pl.String)
        return self.sites.variants["id"].drop_nulls().str.to_lowercase()

    def on(self, chromosome: str) -> Indices:
        return self.positions.get(loose_name(chromosome), np.empty(0, np.int64))

    def among(
        self, records: Iterable[T], describe: Callable[[T], Sequence[Any]]
    ) -> Iterator[tuple[bool, T]]:
        """The chosen (is it wanted, record). `describe` gives chromosome, position, end and ID."""
        everything, ids = self.sites is None, frozenset(self.ids.to_list())
        lists: dict[str, list[int]] = {}
        sites: list[int] = []
        chromosome, previous, upcoming, count, chosen = None, 0, 0, 0, False
        is_early, clear = False, 0  # records that end before `clear` need no closer look
        passed: list[T] = []  # at this position, in case a later record there is wanted
        skipped: T | None = None
        for count, item in enumerate(records, 1):
            name, position, end, label = describe(item)
            is_named = label and (
                label.lower() in ids
                or (";" in label and not ids.isdisjoint(label.lower().split(";")))
            )
            if previous < position <= end < clear and name == chromosome and not is_named:
                previous, skipped = position, item  # nearly every record
                continue
            if skipped is not None:
                chosen, passed, skipped = False, [skipped], None
            if position != previous or name != chromosome or position < 1:
                if is_early:
                    yield from ((False, early) for early in passed)
                is_early = count <= LEADING_RECORDS
                if name != chromosome:
                    if name not in lists:
                        is_early |= len(self.on(name)) > 0
                        lists[name] = [*self.on(name).tolist(), 1 << 62]
                    chromosome, sites, upcoming = name, lists[name], -1
                if not previous < position <= upcoming:
                    upcoming = sites[bisect_right(sites, position - 1)]
                previous, chosen, passed = position, False, []
            clear = 0 if is_early or everything else upcoming
            if end >= upcoming or is_named or chosen or everything:
                for sibling in (*passed, item):
                    yield True, sibling
                chosen, passed = True, []
            else:
                passed.append(item)
        if is_early:
            yield from ((False, early) for early in passed)
        self.listed = count

    def within(self, tables: Iterable[pl.DataFrame]) -> pl.DataFrame:
        """The chosen rows of consecutive tables with `chrom`, `position`, `end` and maybe `id`.

        They gain `wanted`, and `index`: their place among all the rows.
        """
        chosen, held = [], None
        for table in tables:
            table = table.with_row_index("index", self.listed)
            self.listed += len(table)
            is_early = (pl.col("index") < LEADING_RECORDS) | pl.col("chrom").is_first_distinct()
            table = table.with_columns(wanted=self._is_wanted(table), is_early=is_early)
            if held is not None:
                table = pl.concat([held, table])
            sites = site_numbers(table)
            last = int(np.searchsorted(sites, sites[-1]))
            chosen.append(_with_siblings(table[:last], sites[:last]))
            held = table[last:]
        if held is None:
            return pl.DataFrame()
        return pl.concat([*chosen, _with_siblings(held, site_numbers(held))], rechunk=True)

    def _is_wanted(self, table: pl.DataFrame) -> pl.Series | bool:
        if self.sites is None:
            return True
        label, ids = pl.col("id").str.to_lowercase(), self.ids.implode()
        named, flags = label.is_in(ids), np.zeros(len(table), np.bool_)
        if "id" in table.columns:
            if table["id"].str.contains(";", literal=True).any():
                named |= label.str.split(";").list.eval(pl.element().is_in(ids)).list.any()
            flags |= table.select(named.fill_null(False)).to_series().to_numpy()
        spans = table.select("chrom", "position", "end").with_row_index()
        for (name,), rows in spans.partition_by("chrom", as_dict=True).items():
            sites = np.append(self.on(name or ""), 1 << 62)
            upcoming = sites[np.searchsorted(sites, rows["position"].to_numpy())]
            flags[rows["index"].to_numpy()[upcoming <= rows["end"].to_numpy()]] = True
        return pl.Series(flags)


def site_numbers(table: pl.DataFrame) -> Indices:
    """A number for each run of rows at one known position."""
    chrom, position = pl.col("chrom"), pl.col("position")
    is_new = (chrom != chrom.shift()) | (position != position.shift()) | (position < 1)
    return table.select(is_new.fill_null(True)).to_series().to_numpy().cumsum()


def _with_siblings(table: pl.DataFrame, sites: Indices) -> pl.DataFrame:
    wanted = np.isin(sites, sites[table["wanted"].to_numpy()], kind="table")
    table = table.with_columns(wanted=wanted)
    return table.filter(pl.col("wanted") | pl.col("is_early"))
