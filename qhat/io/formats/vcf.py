"""VCF and BCF files, plain or compressed, through cyvcf2."""

from collections.abc import Iterator
from itertools import islice
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from qhat.io.frequencies.lines import check_end_mark
from qhat.io.records.alleles import NO_ALT
from qhat.io.records.copies import DOSAGE_FIELDS, as_pairs, copies_of_alts, dosages_of_field
from qhat.io.records.isolation import complaints, damaged
from qhat.io.records.quality import QualityFields
from qhat.io.records.source import read_records
from qhat.io.records.stream import (
    MISSING,
    RECORD,
    Batch,
    Header,
    Job,
    Stream,
    batch_records,
    count_alts,
)
from qhat.io.records.unzip import open_bytes
from qhat.io.records.vcf_index import indexed_records
from qhat.io.records.vcf_text import TextVcf
from qhat.io.request import Request
from qhat.io.text import reading
from qhat.kernels.arrays import Singles
from qhat.model.errors import InputError
from qhat.model.samples import sample_table

if TYPE_CHECKING:
    from qhat.io.source import GenotypeSource

LOG_ERRORS = 1


def read(path: Path, request: Request) -> "GenotypeSource":
    return read_records(path, request, _stream)


def _stream(path: Path, job: Job) -> Stream:
    import cyvcf2

    cyvcf2.cyvcf2.set_htslib_log_level(LOG_ERRORS)
    check_end_mark(path)
    with reading(path), path.open("rb") as file:
        is_compressed = file.read(2) == b"\x1f\x8b"
    with open_bytes(path) as file:
        is_binary = file.read(3) == b"BCF"
    with open_bytes(path) as file:
        if is_binary:
            reader = cyvcf2.VCF(str(path.absolute()), threads=min(job.threads, 4))
            complaints()  # about declarations, which do not bear on the calls
            samples, meta = reader.samples, reader.raw_header.splitlines()
            quality = QualityFields.from_header(meta)
            scanned = job.targets.among(reader, attrgetter("CHROM", "POS", "end", "ID"))
        else:
            text = TextVcf(path, file, job, is_compressed)
            samples, meta = text.samples, [line.decode("latin-1") for line in text.meta]
            quality = QualityFields.from_header(meta, file.peek())
            scanned = text.records()
        yield Header((path,), sample_table(samples))
        records = indexed_records(path.absolute(), job.targets) or scanned
        records = _with_genotypes(path, records)
        while batch := _batch(
            path, islice(records, batch_records(len(samples))), len(samples), quality, job
        ):
            yield batch
    if is_binary and (cause := complaints()):
        raise damaged(path, cause)
    yield job.targets.listed


def _with_genotypes(path: Path, records: Iterator[tuple[bool, Any]]) -> Iterator[tuple[bool, Any]]:
    """The same records, refused at their end if none had a field to read."""
    keys: list[str] | None = None
    for wanted, record in records:
        yield wanted, record
        if {"GT", *DOSAGE_FIELDS} & set(keys := record.FORMAT):
            yield from records
            return
    if keys is not None:
        raise InputError(f"{path}: has no genotypes (GT, DS, HDS or GP); call genotypes first")


def _batch(
    path: Path,
    records: Iterator[tuple[bool, Any]],
    num_samples: int,
    quality: QualityFields | None,
    job: Job,
) -> Batch | None:
    fields, genotypes, qualities, dosages, num_rows = [], [], [], {}, 0
    for wanted, record in records:
        alts, keys, filters = record.ALT or ["."], record.FORMAT, record.FILTER
        alleles, end = _alleles(record, keys, num_samples), record.end
        if len(keys) > 1 or "GT" not in keys:
            use_dosages = not job.hard_calls or "GT" not in keys
            if use_dosages and (found := _dosages(record, keys, len(alts))) is not None:
                dosages[num_rows] = found
            else:
                _drop_unread(record, keys, alleles, alts[0] in NO_ALT)
            # Each person's block has its own length. The shortest holds for all.
            if "LEN" in keys and ((lengths := record.format("LEN")[:, 0]) > 0).any():
                alleles[~(lengths > 0), :2] = MISSING
                end = record.start + int(lengths[lengths > 0].min())
        fields.append(
            (record.CHROM, record.POS, end, record.ID, record.REF, ",".join(alts), filters, wanted)
        )
        genotypes.append(alleles)
        if quality:
            qualities += quality.of(record.INFO.get, filters, len(alts))
        num_rows += len(alts)
    if not fields:
        return None
    table = pl.DataFrame(fields, RECORD, orient="row")
    matrix = np.full((num_rows, num_samples), np.nan, np.float32) if dosages else None
    for row, found in dosages.items():
        matrix[row : row + len(found)] = found  # type: ignore[index]
    pairs = np.array(genotypes)
    highest = np.maximum(pairs[:, :, 0].max(axis=1), pairs[:, :, 1].max(axis=1))
    if len(wrong := table.filter(highest > count_alts(table))):
        place = f"{path}, at {wrong['chrom'][0]}:{wrong['position'][0]}"
        raise damaged(place, "a genotype has an allele that ALT does not list")
    values = copies_of_alts(path, table, pairs, matrix)
    return Batch(table, values, np.array(qualities, np.float32) if quality else None)


def _alleles(record: Any, keys: list[str], num_samples: int) -> NDArray[np.int16]:
    """(samples, 3): two allele numbers, and a column of no use that is quicker kept than cut."""
    if "GT" not in keys:
        return np.full((num_samples, 3), MISSING, np.int16)
    alleles: NDArray[np.int16] = record.genotype.array()
    if alleles.shape[1] == 3:
        return alleles
    return np.pad(as_pairs(alleles[:, :-1]), ((0, 0), (0, 1)))


def _dosages(record: Any, keys: list[str], num_alts: int) -> Singles | None:
    for name in DOSAGE_FIELDS:
        if name in keys and (values := record.format(name)).dtype.kind in "fi":
            if values.dtype.kind == "i":  # missing is the lowest integer
                values = np.where(values < -(1 << 30), np.nan, values).astype(np.float32)
            return dosages_of_field(name, values, num_alts)
    return None


def _drop_unread(record: Any, keys: list[str], alleles: NDArray[np.int16], is_block: bool) -> None:
    """GATK writes 0/0 where it saw no reads. Make such calls missing."""
    for name in ("DP", "MIN_DP", "GQ") if is_block else ("DP",):
        if name in keys and (values := record.format(name)).dtype.kind in "fi":
            people = np.flatnonzero(values[:, 0] == 0)
            if len(people):
                alleles[people[alleles[people, :2].max(axis=1) == 0], :2] = MISSING
