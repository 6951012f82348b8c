"""From a reader's records to a GenotypeSource: what is kept, what is added, what is refused."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from qhat.io.records.alleles import mask_third_alleles, split_records
from qhat.io.records.census import ENOUGH_ROWS, RARE, WITHOUT_PANEL, Census
from qhat.io.records.copies import is_autosomal, nearest_calls
from qhat.io.records.reference import BASES, ReferenceCalls, UnprovenError
from qhat.io.records.stream import MISSING, NOT_DIPLOID, Batch, Header
from qhat.io.records.targets import Targets, site_numbers
from qhat.io.request import Request
from qhat.io.spool import Spool
from qhat.kernels import packed
from qhat.kernels.arrays import Flags
from qhat.model.errors import InputError
from qhat.model.variants import QUALITY


def spool_records(path: Path, items: Iterator[Any], request: Request) -> Spool:
    """`items` is a Stream."""
    packed.pack(np.zeros((1, 1), np.int8))  # Numba starts up while the reader does
    spooler, listed = _Spooler(path, next(items), request), 0

    def batches() -> Iterator[Batch]:
        nonlocal listed
        for item in items:
            if isinstance(item, Batch):
                yield item
            else:
                listed = item

    for rows, values in _whole_sites(batches()):
        spooler.add(rows, values)
    return spooler.finish(listed)


def _whole_sites(batches: Iterable[Batch]) -> Iterator[tuple[pl.DataFrame, NDArray[Any]]]:
    """Rows and their values, regrouped so that no position is divided between two batches."""
    held = None
    for batch in batches:
        rows, values = split_records(batch), batch.values
        if held is not None:
            joined = site_numbers(pl.concat([held[0][-1:], rows])) == 1
            if stop := int(joined.sum()) - 1:
                held = pl.concat([held[0], rows[:stop]]), np.concatenate([held[1], values[:stop]])
                rows, values = rows[stop:], values[stop:]
            if rows.is_empty():
                continue
            yield held
        held = rows, values
    if held is not None:
        yield held


class _Spooler:
    def __init__(self, path: Path, header: Header, request: Request) -> None:
        self.name, self.header, self.request = str(path), header, request
        self.spool = Spool(self.name, header.paths, header.samples, request, has_ids=header.has_ids)
        self.ids = Targets(request.sites).ids
        self.reference = None
        if request.sites is not None and header.knows_reference:
            self.reference = ReferenceCalls(self.name, request.sites, len(header.samples))
        self.at_sites, self.at_start = Census(), Census()
        self.is_merged: bool | None = None  # from files of one person's variants each
        self.is_first = True
        self.kept = self.blocks = self.failed = self.not_diploid = self.called = 0

    def add(self, rows: pl.DataFrame, values: NDArray[Any]) -> None:
        if self.request.hard_calls and values.dtype != np.int8:
            values = nearest_calls(values)
        mask_third_alleles(rows, values)
        rows = self._with_panel_ids(rows)
        wanted, passed, filler = (rows[c].to_numpy() for c in ("wanted", "passed", "is_filler"))
        is_block, autosomal = self._is_block(rows), is_autosomal(rows)
        usable = passed & ~filler & ~is_block
        self._count(rows, values, usable & autosomal, wanted)
        self._count_ploidy(values, wanted & passed & ~filler & autosomal)
        if self.reference is not None:
            self.reference.add(rows.filter(~filler), is_block[~filler], _some(values, ~filler))
        if self.is_merged:
            values[values == MISSING] = 0
        keep = usable & wanted
        self.kept += int(keep.sum())
        self.blocks += int((is_block & passed).sum())
        self.failed += int((wanted & ~passed & ~filler).sum())
        if self.is_first and usable.any():  # for the message if nothing matches
            keep[usable.argmax()], self.is_first = True, False
        variants = rows.filter(keep).select(
            "chrom",
            "position",
            "id",
            QUALITY,
            allele1=pl.when(~pl.col("is_reference")).then("alt"),
            allele2="ref",
        )
        if variants[QUALITY].null_count() == len(variants):
            variants = variants.drop(QUALITY)
        add = self.spool.add_calls if values.dtype == np.int8 else self.spool.add_dosages
        add(variants, _some(values, keep))

    def finish(self, listed: int) -> Spool:
        if not listed:
            raise InputError(
                f"{self.name}: has no variants, so no overlap with any panel; is it cut?"
            )
        if self.not_diploid > self.called:
            raise InputError(
                f"{self.name}: most autosomal calls are haploid, polyploid or half-calls such as "
                "0/.; qhat needs diploid genotypes, so call them with ploidy 2"
            )
        if not self.kept and not self.blocks and self.failed >= min(listed, ENOUGH_ROWS):
            raise InputError(
                f"{self.name}: has no record that passed its filters at the sites needed "
                f"({self.failed:,} failed); clear the FILTER column if they are to be trusted"
            )
        filled, has_gaps = self._fill_gaps(listed)
        self.spool.finish(listed)
        if self.header.knows_reference and not has_gaps:
            self._refuse_variants_only()
        if self.header.knows_reference and not self.request.absent_is_reference:
            calls = filled * len(self.header.samples)
            self.spool.census = self.at_sites + Census(filled, calls, calls, invariant_rows=filled)
        for count, what in (
            (self.failed, "variants were left out because they failed a FILTER"),
            (self.not_diploid, "haploid, polyploid or half-called genotypes were read as missing"),
            (filled, "panel sites without an ALT of their own were read as reference calls"),
        ):
            if count:
                self.request.note(f"{self.name}: {count:,} {what}")
        if has_gaps:
            self._blank_indels()
        return self.spool

    def _with_panel_ids(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Of a list such as `rs1;rs2`, keep the ID that the panel uses."""
        label, ids = pl.col("id"), self.ids.implode()
        if self.ids.is_empty() or not rows["id"].str.contains(";", literal=True).any():
            return rows
        known = pl.element().filter(pl.element().str.to_lowercase().is_in(ids))
        choices = pl.concat_list(label, label.str.split(";")).list.eval(known)
        return rows.with_columns(id=choices.list.first().fill_null(label))

    def _is_block(self, rows: pl.DataFrame) -> Flags:
        """Reference calls that only their position ties to the panel."""
        if not self.header.knows_reference or not rows["is_reference"].any():
            return np.zeros(len(rows), np.bool_)
        has_span = pl.col("end") >= pl.col("position") + pl.col("ref").str.len_bytes()
        if self.request.sites is not None:
            has_span |= ~pl.col("id").str.to_lowercase().is_in(self.ids.implode()).fill_null(False)
        return rows.select(pl.col("is_reference") & has_span).to_series().to_numpy()

    def _count(
        self, rows: pl.DataFrame, values: NDArray[Any], usable: Flags, wanted: Flags
    ) -> None:
        # DeepVariant lists its rejected candidates as RefCall, in a file of variants only.
        usable = usable & rows["filter"].ne_missing("RefCall").to_numpy()
        if not self.at_sites.has_enough:
            self.at_sites.add(_some(values, usable & wanted))
        if self.is_merged is None:
            self.at_start.add(_some(values, usable))
            self.is_merged = (
                self.request.absent_is_reference
                and len(self.header.samples) > 1
                and self._census().lacks_reference_calls
            )

    def _count_ploidy(self, values: NDArray[Any], rows: Flags) -> None:
        values = _some(values, rows)
        self.not_diploid += int(np.count_nonzero(values == NOT_DIPLOID))
        self.called += int(np.count_nonzero(values >= 0))

    def _census(self) -> Census:
        return self.at_sites if self.at_sites.rows >= ENOUGH_ROWS else self.at_start

    def _fill_gaps(self, listed: int) -> tuple[int, bool]:
        """How many sites were added, and whether that made up for a list of variants only."""
        reference, absent = self.reference, self.request.absent_is_reference
        if reference is None or not (self.blocks or absent) or not reference.num_sites():
            return 0, False
        gaps = reference.gaps(absent, listed)
        if gaps.is_empty():
            return 0, absent
        try:
            gaps = reference.with_alleles(gaps, self.request.fasta)
        except UnprovenError:
            # A full list of sites on another build can still be matched by its IDs.
            if absent or not self.at_sites.is_plainly_full(len(self.header.samples)):
                raise
            return 0, False
        for part in gaps.iter_slices(self.spool.batch_rows):
            variants = part.select("position", "id", "allele1", "allele2", chrom="given")
            self.spool.add_calls(variants, reference.calls(part["block"].to_numpy()))
        return len(gaps), absent or len(gaps) > RARE * self.kept

    def _refuse_variants_only(self) -> None:
        if self.reference is None and self.blocks >= ENOUGH_ROWS:
            raise InputError(
                f"{self.name}: a gVCF, whose reference blocks mean something only at a panel's "
                f"sites; {WITHOUT_PANEL}, or call genotypes from it first"
            )
        census, sites = self._census(), self.request.sites
        if self.is_merged and self.reference is None:
            return
        # What other sites show does not matter in a chromosome's file that has all of its own.
        if census is self.at_sites or sites is None or sites.any_absent(self.spool.variants):
            census.refuse_variants_only(self.spool, sites)

    def _blank_indels(self) -> None:
        """Only SNPs are filled in, so other variants would count only where people carry them."""
        alleles = pl.col("allele1", "allele2")
        is_snp = pl.all_horizontal(alleles.is_in(BASES).fill_null(True))
        self.spool.variants = self.spool.variants.with_columns(pl.when(is_snp).then(alleles))


def _some(values: NDArray[Any], rows: Flags) -> NDArray[Any]:
    return values if rows.all() else values[rows]
