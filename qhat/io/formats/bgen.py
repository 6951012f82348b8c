"""BGEN files, through the `bgen` package, with or without a .sample file."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from qhat.io.records.bgen_index import indexed_places
from qhat.io.records.copies import dosages_of_probabilities
from qhat.io.records.isolation import complaints, damaged
from qhat.io.records.source import read_records
from qhat.io.records.stream import (
    MISSING,
    NOT_DIPLOID,
    RECORD,
    Batch,
    Header,
    Job,
    Stream,
    batch_records,
)
from qhat.io.request import Request, loose_name
from qhat.io.text import read_text
from qhat.kernels.arrays import Singles
from qhat.model.chromosomes import NOT_AUTOSOMES
from qhat.model.errors import InputError
from qhat.model.samples import NO_FAMILY, SCHEMA, sample_table

if TYPE_CHECKING:
    from qhat.io.source import GenotypeSource

PLACEHOLDERS = ("(anonymous_sample_", "sample_0")  # how the first ID starts if qctool made it up


def read(path: Path, request: Request) -> "GenotypeSource":
    return read_records(path, request, _stream)


def _stream(path: Path, job: Job) -> Stream:
    from bgen import BgenReader

    with BgenReader(path.absolute(), delay_parsing=True) as reader:
        header = _header(path, reader)
        yield header
        listed = reader.header.nvariants
        places = indexed_places(path, job.targets, listed, reader.header.offset + 4)
        found = _all(path, reader) if places is None else _looked_up(path, reader, places)
        variants = job.targets.among(found, lambda v: (v.chrom, v.pos, v.pos, _name(v)))
        while part := list(islice(variants, batch_records(len(header.samples)))):
            yield _batch(part)
    if cause := complaints():  # probabilities that add up to more than 1
        raise damaged(path, cause)
    yield listed


def _looked_up(path: Path, reader: Any, places: list[tuple[str, int]]) -> Iterator[Any]:
    for chromosome, position in places:
        for variant in reader.fetch(chromosome, position, position):
            if variant.pos != position:
                raise damaged(path, "its .bgi points to other variants")
            yield variant


def _all(path: Path, reader: Any) -> Iterator[Any]:
    count, end = 0, reader.header.offset + 4
    for count, variant in enumerate(reader, 1):  # noqa: B007
        yield variant
    # Passing over a variant's genotypes does not show whether they are there.
    end = variant.next_variant_offset if count else end
    if count != reader.header.nvariants or end != path.stat().st_size:
        raise damaged(
            path, f"its size does not fit the {reader.header.nvariants:,} variants listed"
        )


def _name(variant: Any) -> str:
    rsid: str = variant.rsid
    return variant.varid if rsid in ("", ".") else rsid


def _batch(part: list[tuple[bool, Any]]) -> Batch:
    fields, rows = [], []
    while part:  # a variant holds on to its decoded genotypes
        wanted, variant = part.pop(0)
        first, *others = (allele.replace(",", ";") for allele in variant.alleles)
        place = variant.chrom, variant.pos, variant.pos
        fields.append((*place, _name(variant), first, ",".join(others), None, wanted))
        rows.append(_dosages(variant, len(others)))
    values = np.concatenate(rows)
    return Batch(
        pl.DataFrame(fields, RECORD, orient="row"), np.where(np.isnan(values), MISSING, values)
    )


def _dosages(variant: Any, num_alts: int) -> Singles:
    ploidy = variant.ploidy
    is_diploid = ploidy.tobytes().count(2) == len(ploidy)
    if num_alts == 1 and is_diploid:
        dosages: Singles = variant.alt_dosage[None]
        return dosages
    dosages = np.full((max(1, num_alts), len(ploidy)), NOT_DIPLOID, np.float32)
    if not num_alts:
        return np.zeros_like(dosages)
    probabilities, width = variant.probabilities, num_alts + 1
    if (two := ploidy == 2).any():
        if variant.is_phased:
            both = probabilities[two, :width] + probabilities[two, width : 2 * width]
            dosages[:, two] = both.T[1:]
        else:
            genotypes = probabilities[two, : width * (width + 1) // 2]
            dosages[:, two] = dosages_of_probabilities(genotypes, num_alts)
    if loose_name(variant.chrom) in NOT_AUTOSOMES:
        dosages[:, ploidy == 1] = 2 * probabilities[ploidy == 1, 1:width].T
    return dosages


def _header(path: Path, reader: Any) -> Header:
    embedded = reader.samples if reader.header.has_sample_ids else None
    if embedded and embedded[0].startswith(PLACEHOLDERS):
        embedded = None
    sheet = path.with_suffix(".sample")
    if not sheet.exists():
        samples = sample_table(embedded or reader.samples)
        return Header((path,), samples, has_ids=embedded is not None, knows_reference=False)
    samples = _read_sample_file(sheet)
    if len(samples) != reader.header.nsamples:
        raise InputError(
            f"{sheet}: lists {len(samples):,} people, but {path.name} holds "
            f"{reader.header.nsamples:,}; use the .sample file written with it"
        )
    for names in (samples["sample"], samples["family"] + "_" + samples["sample"]):
        if embedded and names.to_list() != embedded and sorted(names) == sorted(embedded):
            raise InputError(
                f"{sheet}: lists the people of {path.name} in another order; remove it, or use "
                "the .sample file written with it"
            )
    return Header((path, sheet), samples, knows_reference=False)


def _read_sample_file(path: Path) -> pl.DataFrame:
    rows = [line.split() for line in read_text(path).splitlines() if line.strip()]
    if len(rows) < 2 or rows[1][0] != "0" or any(len(row) != len(rows[0]) for row in rows):
        raise InputError(
            f"{path}: needs a line of column names, a line of types that starts with 0, and a "
            "line of as many fields for each person; is it cut?"
        )
    has_family = len(rows[0]) > 1 and rows[1][1] == "0" and rows[0][1].lower() != "missing"
    people = [row[:2] if has_family else [NO_FAMILY, row[0]] for row in rows[2:]]
    return pl.DataFrame(people, SCHEMA, orient="row")
