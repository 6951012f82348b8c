"""Reference calls at panel sites that have no ALT of their own in the file.

They come from records without an ALT, from gVCF blocks, or from the user's word that absent means
reference. Such a call fits any position of any build, so the file must prove its build first.
"""

from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from qhat.io.records.targets import Targets
from qhat.io.request import Sites, loose_name
from qhat.kernels.arrays import Bytes, Indices
from qhat.model.chromosomes import NOT_AUTOSOMES
from qhat.model.errors import InputError

BASES = ["A", "C", "G", "T"]
KEY = ["chrom", "position"]
MIN_FIT = 0.9  # on another build, the genome has one of a panel's two alleles at half the sites
MIN_SHOWN = 0.05  # of the sites; on another build, records meet far fewer by chance
ENOUGH_FOR_BUILD = 10
ENOUGH_FOR_ORDER = 20  # ordered by frequency, a quarter of common SNPs have REF first
MAX_EXCEPTIONS = 0.001
MAX_GENOME_CONFLICTS = 0.02
FEW_SITES = 10  # so few can all be reference by chance


class UnprovenError(InputError):
    """The file is not shown to be on the panel's genome build."""


class ReferenceCalls:
    """Collects what a file's records say about the panel's sites, and then fills the gaps."""

    def __init__(self, name: str, sites: Sites, num_samples: int) -> None:
        self.name, self.num_samples, self.targets = name, num_samples, Targets(sites)
        self.panel = sites.variants
        self._records: list[pl.DataFrame] = []
        self._called: list[Bytes] = []  # a bit per person, for each record that is a block
        self._num_blocks = 0

    def add(self, rows: pl.DataFrame, is_block: NDArray[np.bool_], values: NDArray[Any]) -> None:
        """Take rows of `split_records`. Those marked `is_block` state reference calls."""
        block = np.where(is_block, self._num_blocks + is_block.cumsum() - 1, -1)
        base = pl.col("ref").str.head(1)
        self._records.append(rows.select(*KEY, "end", "passed", base=base, block=block))
        blocks = values[is_block]
        self._called.append(np.packbits((blocks >= 0) & (blocks < 0.5), axis=1))
        self._num_blocks += len(blocks)

    def num_sites(self) -> int:
        """The panel's, on the chromosomes that the file has."""
        names = set(self._all_records()["chrom"].unique())
        return sum(len(self.targets.on(name)) for name in names)

    def gaps(self, absent_is_reference: bool, num_listed: int) -> pl.DataFrame:
        """The panel's SNPs that can be filled, each with its `block`, or -1 if it is absent."""
        records, tables = self._all_records(), []
        for (name,), rows in records.partition_by("chrom", as_dict=True).items():
            sites = self.targets.on(name)
            blocks = rows.filter(pl.col("block") >= 0, "passed")
            block = np.full(len(sites), -1)
            owner, covered = _covered(blocks, sites)
            block[covered] = blocks["block"].to_numpy()[owner]
            is_gap = (block >= 0) | absent_is_reference
            # A site under a deletion or a failed record is not known to be reference.
            is_gap[_covered(rows.filter((pl.col("block") < 0) | ~pl.col("passed")), sites)[1]] = 0
            table = pl.DataFrame({"position": sites, "block": block}).filter(is_gap)
            tables.append(table.with_columns(chrom=pl.lit(name)))
        if absent_is_reference:
            tables += self._invariant_chromosomes(set(records["chrom"].unique()), num_listed)
        return self._snps().join(pl.concat(tables), on=KEY, maintain_order="left")

    def with_alleles(self, gaps: pl.DataFrame, fasta: Path | None) -> pl.DataFrame:
        """`gaps` with the reference allele as allele 2. Sites where it is neither are left out."""
        records = self._all_records().filter(pl.col("base").is_in(BASES), pl.col("position") > 0)
        shown = records.select(*KEY, "base").unique(KEY, maintain_order=True)
        if fasta is None:
            gaps = self._bases_from_records(gaps, shown)
        else:
            gaps = self._bases_from_genome(gaps, shown, fasta)
        base, first = pl.col("base"), pl.col("allele1")
        return gaps.filter(_fits()).with_columns(
            allele1=pl.when(base == first).then("allele2").otherwise(first), allele2=base
        )

    def calls(self, blocks: Indices) -> NDArray[np.int8]:
        """The rows of calls for these `block`s of `gaps`."""
        if len(self._called) != 1 or len(self._called[0]) == self._num_blocks:
            everyone = np.packbits(np.ones((1, self.num_samples), np.bool_), axis=1)
            self._called = [np.concatenate([*self._called, everyone])]
        called = np.unpackbits(self._called[0][blocks], axis=1, count=self.num_samples)
        return called.view(np.int8) - np.int8(1)

    def _invariant_chromosomes(self, seen: set[str], num_listed: int) -> list[pl.DataFrame]:
        """Gaps on autosomes without a record.

        Those are usually in another file. But in a whole genome that was cut down to a small
        panel, a chromosome can have no variant left.
        """
        sites = {k: v for k, v in self.targets.positions.items() if k not in NOT_AUTOSOMES}
        unseen = {name: positions for name, positions in sites.items() if name not in seen}
        if 2 * len(unseen) >= len(sites) or num_listed > 2 * len(self.panel):
            return []
        return [
            pl.DataFrame({"position": positions, "block": np.int64(-1), "chrom": name})
            for name, positions in unseen.items()
            if len(positions) <= FEW_SITES
        ]

    def _bases_from_records(self, gaps: pl.DataFrame, shown: pl.DataFrame) -> pl.DataFrame:
        met = self._snps().join(shown, on=KEY)
        fitting, total = met.filter(_fits()), len(met) + len(gaps.join(shown, on=KEY, how="anti"))
        enough = max(MIN_SHOWN * total, min(ENOUGH_FOR_BUILD, total))
        if len(fitting) < max(MIN_FIT * len(met), enough):
            raise UnprovenError(
                f"{self.name}: its reference calls cannot be placed, because only {len(fitting):,} "
                f"of {total:,} panel sites have a record whose REF is one of the panel's alleles; "
                "use a panel on the file's genome build and strand, or if it is, give --fasta"
            )
        gaps = gaps.join(shown, on=KEY, how="left", maintain_order="left")
        if not (unknown := gaps["base"].null_count()):
            return gaps
        for column in ("allele2", "allele1"):
            exceptions = (fitting["base"] != fitting[column]).sum()
            if len(fitting) >= ENOUGH_FOR_ORDER and exceptions <= MAX_EXCEPTIONS * len(fitting):
                return gaps.with_columns(pl.col("base").fill_null(pl.col(column)))
        raise InputError(
            f"{self.name}: does not say which allele is the reference at {unknown:,} panel sites, "
            "and its records do not show that the panel always lists it in the same place; give "
            "the genome with --fasta"
        )

    def _bases_from_genome(
        self, gaps: pl.DataFrame, shown: pl.DataFrame, fasta: Path
    ) -> pl.DataFrame:
        from qhat.io.records.fasta import read_bases

        shown = shown.filter(pl.col("chrom").is_in(gaps["chrom"].implode()))
        places = pl.concat([gaps.select(KEY), shown.select(KEY)]).unique().sort(KEY)
        parts = places.partition_by("chrom", as_dict=True)
        bases = read_bases(fasta, {k[0]: v["position"].to_numpy() for k, v in parts.items()})
        genome = places.with_columns(base=pl.Series([b for (k,) in parts for b in bases[k]]))
        differing = len(shown.join(genome, on=[*KEY, "base"], how="anti"))
        if differing > MAX_GENOME_CONFLICTS * len(shown):
            raise InputError(
                f"{fasta}: differs from the REF of {differing:,} of {len(shown):,} records of "
                f"{self.name}; give --fasta the genome that the file was called against"
            )
        gaps = gaps.join(genome, on=KEY, maintain_order="left")
        if (fitting := len(gaps.filter(_fits()))) < MIN_FIT * len(gaps):
            raise UnprovenError(
                f"{self.name}: its reference calls cannot be placed, because {fasta.name} has one "
                f"of the panel's alleles at only {fitting:,} of {len(gaps):,} sites; use a panel "
                "on the file's genome build and strand"
            )
        return gaps

    def _all_records(self) -> pl.DataFrame:
        return _loosely_named(pl.concat(self._records).drop_nulls("chrom"))

    def _snps(self) -> pl.DataFrame:
        snps = self.panel.filter(pl.col("allele1").is_in(BASES), pl.col("allele2").is_in(BASES))
        return _loosely_named(snps.drop_nulls(KEY).with_columns(given=pl.col("chrom")))


def _loosely_named(table: pl.DataFrame) -> pl.DataFrame:
    names = {name: loose_name(name) for name in table["chrom"].unique()}
    return table.with_columns(pl.col("chrom").replace(names))


def _fits() -> pl.Expr:
    return (pl.col("base") == pl.col("allele1")) | (pl.col("base") == pl.col("allele2"))


def _covered(records: pl.DataFrame, sites: Indices) -> tuple[Indices, Indices]:
    """Each pair of a record and a site within its span, as two arrays of their indices."""
    first = np.searchsorted(sites, records["position"].to_numpy(), "left")
    counts = np.maximum(np.searchsorted(sites, records["end"].to_numpy(), "right") - first, 0)
    owner = np.repeat(np.arange(len(records)), counts)
    return owner, np.arange(len(owner)) + (first - counts.cumsum() + counts)[owner]
