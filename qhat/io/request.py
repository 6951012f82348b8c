"""What a command asks of a reader of genotypes."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from qhat.kernels.arrays import Flags, Indices
from qhat.model.chromosomes import HUMAN_CODES, plain_name


def loose_name(chromosome: str) -> str:
    """A name under which every spelling of a chromosome meets, in any species."""
    name = plain_name(chromosome)
    return HUMAN_CODES.get(name, name)


class Sites:
    """The panel's variants, for passing over the records that could match none of them.

    This errs towards keeping a record. What really matches is decided later, in one place.
    """

    def __init__(self, variants: pl.DataFrame) -> None:
        self.variants = variants

    def positions(self) -> dict[str, Indices]:
        """The sorted positions on each chromosome, under its `loose_name`."""
        placed = _with_loose_names(self.variants).drop_nulls(["chrom", "position"])
        groups = placed.partition_by("chrom", as_dict=True)
        return {name: np.unique(rows["position"].to_numpy()) for (name,), rows in groups.items()}

    def wanted(self, variants: pl.DataFrame) -> Flags:
        """Which rows of a variant table share a position or an ID with a panel variant."""
        ours, theirs = _with_loose_names(self.variants), _with_loose_names(variants)
        near = theirs.with_row_index().join(ours, on=["chrom", "position"], how="semi")
        named = theirs["id"].str.to_lowercase().is_in(ours["id"].str.to_lowercase().implode())
        flags = named.fill_null(False).to_numpy(writable=True)
        flags[near["index"].to_numpy()] = True
        return flags

    def any_absent(self, variants: pl.DataFrame) -> bool:
        """Whether a variant table lacks some of the sites on its own chromosomes."""
        names = _with_loose_names(variants)["chrom"].unique().implode()
        is_near = _with_loose_names(self.variants)["chrom"].is_in(names).fill_null(True)
        return not Sites(variants).wanted(self.variants.filter(is_near)).all()


def _with_loose_names(variants: pl.DataFrame) -> pl.DataFrame:
    names = {name: loose_name(name) for name in variants["chrom"].drop_nulls().unique()}
    return variants.select(pl.col("chrom").replace(names), "position", "id")


@dataclass(frozen=True)
class Request:
    """The sites that are needed, and the user's answers to what files leave open."""

    sites: Sites | None = None  # None asks for every variant
    absent_is_reference: bool = False  # in a VCF that lists only the sites where people vary
    fasta: Path | None = None  # the genome, for the reference allele at sites without a record
    hard_calls: bool = False  # use the calls even where the file has dosages
    tmp_dir: Path | None = None
    threads: int = 1
    note: Callable[[str], object] = lambda line: None  # adds a line to the log

    def keep_wanted(self, parts: Iterable[pl.DataFrame]) -> tuple[pl.DataFrame, Indices, int]:
        """The wanted rows of a variant table that comes in parts, their places, and its length.

        The first part is kept whole: it is small, and often the only one.
        """
        tables, rows, start = [], [], 0
        for part in parts:
            kept = np.arange(len(part))
            if self.sites and start:
                kept = np.flatnonzero(self.sites.wanted(part))
            tables.append(part if len(kept) == len(part) else part[kept])
            rows.append(start + kept)
            start += len(part)
        return pl.concat(tables), np.concatenate(rows), start
