"""PLINK 1 binary files: .bed, .bim and .fam."""

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import polars as pl

from qhat.io.request import Request
from qhat.io.row_file import MAPPED_BYTES, RowFile
from qhat.io.source import GenotypeSource, read_calls
from qhat.io.text import read_pieces, reading
from qhat.kernels import packed
from qhat.kernels.arrays import Bytes, Indices
from qhat.model.errors import InputError
from qhat.model.variants import variant_table

MAGIC = b"\x6c\x1b\x01"
SUFFIXES = (".bed", ".bim", ".fam")
BIM_COLUMNS = ("chrom", "id", "cm", "position", "allele1", "allele2")
PROBED_ROWS = 500
PIECE_CHARACTERS = 1 << 23


def read(path: Path, request: Request) -> GenotypeSource:
    return PlinkFiles(path, request)


class PlinkFiles:
    """A variant-major .bed with its .bim and .fam."""

    has_ids = True
    bits = packed.CALL_BITS

    def __init__(self, bed: Path, request: Request | None = None) -> None:
        bim, fam = bed.with_suffix(".bim"), bed.with_suffix(".fam")
        self.paths: tuple[Path, ...] = (bed, bim, fam)
        self.name = str(bed)
        self._check_magic()
        self.samples = read_fam(fam)
        self.variants, self._rows, self.num_listed = (request or Request()).keep_wanted(
            read_bim(bim)
        )
        self._row_bytes = packed.row_bytes(len(self.samples))
        self._check_size()
        self._check_last_byte()

    def read(self, variants: Indices, samples: Indices, out: Bytes) -> None:
        with reading(self.paths[0]), self.paths[0].open("rb") as file:
            rows = RowFile(file, self.name, len(MAGIC), self._row_bytes, self.bits)
            rows.gather(self._rows[variants], samples, out, np.arange(len(variants)))

    def _check_magic(self) -> None:
        with reading(self.paths[0]), self.paths[0].open("rb") as file:
            start = file.read(len(MAGIC))
        if start == MAGIC[:2] + b"\x00":
            raise InputError(f"{self.name}: a sample-major .bed; rewrite it with plink --make-bed")
        if start != MAGIC:
            raise InputError(
                f"{self.name}: does not start as a PLINK .bed does; is it empty, or another format?"
            )

    def _check_size(self) -> None:
        bed, bim, fam = self.paths
        size, num_variants = bed.stat().st_size, self.num_listed
        expected = len(MAGIC) + num_variants * self._row_bytes
        if size == expected:
            return
        row_bytes, spare = divmod(size - len(MAGIC), num_variants)
        if row_bytes and not spare:
            cause = (
                f"it holds {4 * row_bytes - 3} to {4 * row_bytes} people: is {fam.name} its own?"
            )
        elif (size - len(MAGIC)) % self._row_bytes == 0:
            cause = f"is it truncated, or does {bim.name} belong to another file?"
        else:
            cause = "is it truncated?" if size < expected else "do the three files belong together?"
        raise InputError(
            f"{bed}: {size:,} bytes, but the {num_variants:,} variants of {bim.name} and the "
            f"{len(self.samples):,} people of {fam.name} imply {expected:,}; {cause}"
        )

    def _check_last_byte(self) -> None:
        """Catch a .fam that is wrong by up to three people, which the file's size cannot show.

        Lines lost from its middle would give everyone below them a neighbour's ancestry.
        """
        if len(self.variants) < 50:
            return
        rows = np.unique(np.linspace(0, len(self.variants) - 1, PROBED_ROWS).astype(np.int64))
        last_byte = read_calls(self, rows, 4 * (self._row_bytes - 1) + np.arange(4))[:, 0]
        shares = [np.bincount(last_byte >> 2 * i & 3, minlength=4) / len(rows) for i in range(4)]
        used = (len(self.samples) - 1) % 4 + 1
        # Padding is zeros, or with other writers a constant or uniform noise.
        is_noise = [abs(share - 0.25).max() < 1.6 / len(rows) ** 0.5 for share in shares]
        too_short = any(shares[i].max() < 1 and not is_noise[i] for i in range(used, 4))
        too_long = used > 1 and shares[used - 1][0] == 1
        if too_short or too_long:
            raise InputError(
                f"{self.paths[2]}: lists {len(self.samples):,} people, but {self.paths[0].name} "
                f"holds calls for {'more' if too_short else 'fewer'}; use the .fam written with it"
                + " (a last person with only A1 alleles looks like padding: move them up)"
                * int(too_long)
            )


def _read_fields(path: Path, widths: range, expected: str) -> Iterator[pl.DataFrame]:
    """A headerless file's whitespace-separated fields, named "0", "1", ..., and each `line`."""
    names, width, first_line = [str(i) for i in range(widths.stop)], 0, 1
    for piece in read_pieces(path, PIECE_CHARACTERS):
        text = piece.replace(" ", "\t")
        while "\t\t" in text:
            text = text.replace("\t\t", "\t")
        text = text.replace("\n\t", "\n").lstrip("\t")
        fields = pl.read_csv(
            ("\t".join(names) + "\n" + text).encode(),  # polars takes the width from the header
            separator="\t",
            quote_char=None,
            infer_schema=False,
            truncate_ragged_lines=True,
        )
        rows = fields.with_columns(width=pl.sum_horizontal(pl.all().is_not_null()))
        rows = rows.with_row_index("line", offset=first_line)
        rows = rows.filter(pl.col("width") > 0, ~pl.col("0").str.starts_with("#"))
        first_line += len(fields)
        if rows.is_empty():
            continue
        width = width or rows["width"][0]
        if len(wrong := rows.filter((pl.col("width") != width) | (width not in widths))):
            raise InputError(
                f"{path}, line {wrong['line'][0]}: not {expected}, separated by tabs or spaces"
            )
        yield rows.select("line", *names[:width])
    if not width:
        raise InputError(f"{path}: the file is empty; each line needs {expected}")


def read_fam(path: Path) -> pl.DataFrame:
    # Only the IDs are read, so further phenotypes are harmless.
    parts = _read_fields(path, range(2, 32), "the fields FID, IID, father, mother, sex, phenotype")
    return pl.concat(rows.select(family="0", sample="1") for rows in parts)


def read_bim(path: Path) -> Iterator[pl.DataFrame]:
    """The variant table, in parts."""
    for rows in _read_fields(path, range(5, 7), "the fields chromosome, ID, cM, position, A1, A2"):
        rows.columns = ["line", *(name for name in BIM_COLUMNS if name != "cm" or rows.width == 7)]
        # R writes round positions as 1e+05.
        numbers = rows.select(pl.col("^(cm|position)$").cast(pl.Float64, strict=False))
        position = numbers["position"]
        wrong = rows.filter(
            position.is_null() | (position != position.round()) | (position.abs() > 1e15)
        )
        if len(wrong):
            raise InputError(
                f"{path}, line {wrong['line'][0]}: the position {wrong['position'][0]!r} is not a "
                "whole number; a .bim has no header, and its fourth field is the position"
            )
        yield variant_table(rows.with_columns(numbers))


def plink_writers(source: GenotypeSource, prefix: Path) -> dict[Path, Callable[[Path], None]]:
    """The three files for `source`, each with the function that writes it."""

    def write_bed(path: Path) -> None:
        samples, row_bytes = np.arange(len(source.samples)), packed.row_bytes(len(source.samples))
        step = max(1, MAPPED_BYTES // row_bytes)
        with path.open("wb") as file:
            file.write(MAGIC)
            for first in range(0, len(source.variants), step):
                rows = np.arange(first, min(first + step, len(source.variants)))
                calls = read_calls(source, rows, samples)[:, :row_bytes]
                calls[:, -1] &= 0xFF >> 2 * (-len(samples) % 4)  # PLINK pads with zeros
                file.write(calls.tobytes())

    def writer(frame: pl.DataFrame) -> Callable[[Path], None]:
        return lambda path: frame.write_csv(
            path, separator="\t", include_header=False, null_value="0"
        )

    fam = source.samples.with_columns(father=0, mother=0, sex=0, phenotype=-9)
    writers = (write_bed, writer(source.variants.select(BIM_COLUMNS)), writer(fam))
    return {Path(f"{prefix}{suffix}"): w for suffix, w in zip(SUFFIXES, writers, strict=True)}
