"""PLINK 2 binary files, through pgenlib: .pgen, .pvar or .pvar.zst, and .psam."""

import os
from codecs import BOM_UTF8
from collections.abc import Iterator
from io import BufferedReader
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from qhat.io.frequencies.lines import parsing
from qhat.io.records.isolation import damaged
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
from qhat.io.request import Request
from qhat.io.text import read_text, reading
from qhat.model.errors import InputError
from qhat.model.samples import NO_FAMILY, SCHEMA

if TYPE_CHECKING:
    from qhat.io.source import GenotypeSource

PIECE_BYTES = 1 << 22
BIM_COLUMNS = {
    6: ["CHROM", "ID", "CM", "POS", "ALT", "REF"],
    5: ["CHROM", "ID", "POS", "ALT", "REF"],
}
NEEDED = ("CHROM", "POS", "ID", "REF", "ALT")


def read(path: Path, request: Request) -> "GenotypeSource":
    return read_records(path, request, _stream)


def _stream(path: Path, job: Job) -> Stream:
    import pgenlib

    pvar, psam = path.with_suffix(".pvar"), path.with_suffix(".psam")
    if not pvar.exists() and (packed := path.with_suffix(".pvar.zst")).exists():
        pvar = packed
    samples = _read_psam(psam)
    yield Header((path, pvar, psam), samples)
    with reading(pvar), open_bytes(pvar) as file:
        variants = _Pvar(pvar, file)
        records, listed = job.targets.within(variants.tables()), job.targets.listed
    num_alts, quality = variants.num_alts, variants.quality
    offsets = None
    if any(counts.max() > 1 for counts in num_alts):
        offsets = np.cumsum(
            np.concatenate([np.zeros(1, np.uint8), *(n + 1 for n in num_alts)]), dtype=np.uintp
        )
    try:
        reader = pgenlib.PgenReader(os.fsencode(path), len(samples), listed, None, offsets)
    except RuntimeError as error:
        cause = error.args[0].decode() if isinstance(error.args[0], bytes) else error.args[0]
        raise InputError(
            f"{path}: damaged, or not the file for the {listed:,} variants of {pvar.name} and the "
            f"{len(samples):,} people of {psam.name} ({' '.join(cause.split())}); copy them again"
        ) from None
    try:
        reader.read_dosages(listed - 1, np.empty(len(samples), np.float32), 0)
    except RuntimeError:
        raise damaged(path, "its last variant cannot be read") from None
    for part in records.iter_slices(batch_records(len(samples))):
        values = _values(reader, part, len(samples), job.hard_calls)
        yield Batch(part.select(list(RECORD)), values, _quality(part, quality) if quality else None)
    reader.close()
    yield listed


def _values(reader: Any, records: pl.DataFrame, num_samples: int, hard: bool) -> NDArray[Any]:
    num_alts = count_alts(records)
    indices = np.repeat(records["index"].to_numpy(), num_alts).astype(np.uint32)
    values = np.empty((len(indices), num_samples), np.int8 if hard else np.float32)
    (reader.read_list if hard else reader.read_dosages_list)(indices, values)
    read_one = reader.read if hard else reader.read_dosages
    first_rows = np.repeat(num_alts.cumsum() - num_alts, num_alts)
    for row in np.flatnonzero(first_rows != np.arange(len(indices))):
        read_one(indices[row], values[row], row - first_rows[row] + 1)
    calls = values.astype(np.int8, copy=False)
    if hard or np.array_equal(calls, values):
        values = calls
    return np.maximum(values, MISSING, out=values)


def _quality(records: pl.DataFrame, quality: QualityFields) -> NDArray[np.float32]:
    found = []
    for text, filters, num_alts in zip(
        records["info"], records["filter"], count_alts(records), strict=True
    ):
        info = {key: value or True for key, _, value in (f.partition("=") for f in text.split(";"))}
        found += quality.of(info.get, filters, num_alts)
    return np.array(found, np.float32)


def _read_psam(path: Path) -> pl.DataFrame:
    names, width = ["FID", "IID"], 0
    people: list[tuple[str, str]] = []
    for number, line in enumerate(read_text(path).splitlines(), 1):
        fields = line.split()
        if line.startswith(("#FID", "#IID")) and not people:
            names, width = [fields[0][1:], *fields[1:]], len(fields)
        elif fields and not line.startswith("#"):
            width = width or len(fields)
            person = dict(zip(names, fields, strict=False))
            if "IID" not in person or len(fields) < width:
                raise damaged(f"{path}, line {number}", "too few fields, or no IID")
            people.append((person.get("FID", NO_FAMILY), person["IID"]))
    return pl.DataFrame(people, SCHEMA, orient="row")


class _Pvar:
    """A .pvar, read a piece at a time: polars' own scan runs far ahead, and fills memory."""

    def __init__(self, path: Path, file: BufferedReader) -> None:
        self.path, self.file = path, file
        self.num_alts: list[NDArray[np.uint8]] = []  # of every variant, which pgenlib needs
        self.meta: list[str] = []
        while (line := file.readline().removeprefix(BOM_UTF8)).startswith(b"#"):
            self.meta.append(line.decode("latin-1"))
        self._first = line
        titles = next((text for text in self.meta if text.startswith("#CHROM")), None)
        self.columns = titles[1:].split() if titles else BIM_COLUMNS.get(len(line.split()), [])
        if not line or not set(NEEDED) <= set(self.columns):
            raise damaged(path, "it needs variants with a CHROM, POS, ID, REF and ALT")
        self.quality = None
        if "INFO" in self.columns:
            self.quality = QualityFields.from_header(self.meta, line + file.peek())

    def tables(self) -> Iterator[pl.DataFrame]:
        position, absent = pl.col("POS").cast(pl.Int64, strict=False), pl.lit(None, pl.String)
        start = self._first
        while text := start + self.file.read(PIECE_BYTES) + self.file.readline():
            with parsing(self.path):
                start, rows = b"", self._fields(text).drop_nulls("CHROM")
            table = rows.select(
                chrom="CHROM",
                position=position,
                end=position + pl.col("REF").str.len_bytes() - 1,
                id="ID",
                ref="REF",
                alt="ALT",
                filter="FILTER" if "FILTER" in self.columns else absent,
                info=pl.col("INFO").fill_null("") if self.quality else absent,
            )
            if (wrong := table["end"].is_null() | table["alt"].is_null()).any():
                line = len(self.meta) + sum(map(len, self.num_alts)) + wrong.arg_true()[0] + 1
                raise damaged(f"{self.path}, line {line}", "no position, REF or ALT")
            if len(table):
                self.num_alts.append(count_alts(table).astype(np.uint8))
                yield table

    def _fields(self, text: bytes) -> pl.DataFrame:
        if self._first.count(b"\t") == len(self.columns) - 1:
            schema = dict.fromkeys(self.columns, pl.String)
            return pl.read_csv(
                text, has_header=False, separator="\t", quote_char=None, schema=schema
            )
        fields = pl.col("line").str.extract_all(r"\S+").list
        return pl.read_lines(text).select(
            fields.get(i, null_on_oob=True).alias(name) for i, name in enumerate(self.columns)
        )
