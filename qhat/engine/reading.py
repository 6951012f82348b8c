"""The settings with which `panel`, `estimate` and `convert` read genotypes."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from qhat.engine.journal import Journal
from qhat.io.genotypes import open_genotypes
from qhat.io.request import Request, Sites
from qhat.io.source import GenotypeSource
from qhat.io.text import PathLike
from qhat.kernels.packed import DOSAGE_BITS
from qhat.model.errors import InputError
from qhat.model.variants import QUALITY, is_unnamed


@dataclass(frozen=True)
class GenotypeOptions:
    """Answers to what files of genotypes leave open.

    Attributes:
        min_quality: Drop sites whose file gives an imputation quality (r²) below this.
        hard_calls: Use a file's calls even where it has dosages.
        absent_is_reference: In a VCF, people have the reference allele at sites without a record.
        fasta: The genome, for the reference allele at sites that have no record of their own.
        tmp_dir: Where formats that cannot be read by sample are held meanwhile.
    """

    min_quality: float = 0.8
    hard_calls: bool = False
    absent_is_reference: bool = False
    fasta: PathLike | None = None
    tmp_dir: PathLike | None = None

    def __post_init__(self) -> None:
        if not 0 <= self.min_quality <= 1:
            raise InputError(f"--min-quality is {self.min_quality:g}; give an r² from 0 to 1")
        if self.tmp_dir is not None and not Path(self.tmp_dir).is_dir():
            raise InputError(f"--tmp-dir {self.tmp_dir}: no such folder; create it first")

    def settings(self) -> dict[str, Any]:
        """For the provenance."""
        return {name: str(v) if isinstance(v, Path) else v for name, v in vars(self).items()}

    def low_quality(self, variants: pl.DataFrame) -> pl.Series:
        if QUALITY not in variants.columns:
            return pl.repeat(False, len(variants), eager=True)
        # Files hold r² in float32, where 0.8 is not quite 0.8.
        return (variants[QUALITY] < self.min_quality - 1e-6).fill_null(False)

    def open(
        self, given: Any, threads: int, journal: Journal, sites: pl.DataFrame | None = None
    ) -> GenotypeSource:
        """A reader for `given`, which may pass over all but the variants in `sites`."""
        request = Request(
            sites=None if sites is None or is_unnamed(sites) else Sites(sites),
            absent_is_reference=self.absent_is_reference,
            fasta=None if self.fasta is None else Path(self.fasta),
            hard_calls=self.hard_calls,
            tmp_dir=None if self.tmp_dir is None else Path(self.tmp_dir),
            threads=threads,
            note=journal.note,
        )
        source = open_genotypes(given, request)
        kind = ", as dosages" if source.bits == DOSAGE_BITS else ""
        size = f"{len(source.samples):,} people, {source.num_listed:,} variants"
        journal.note(f"Read {source.name}: {size}{kind}")
        return source
