"""Sites VCFs, such as gnomAD's, whose INFO fields hold each group's frequency."""

import re
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

import polars as pl

from qhat.io.frequencies.columns import allele_number_column
from qhat.io.frequencies.lines import first_lines, parsing
from qhat.io.frequencies.source import ROW, with_numbers
from qhat.model.errors import InputError

FIELDS = ("CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO")
FIXED = ("CHROM", "POS", "ID", "REF", "ALT", "FILTER")
NO_GROUP = {"raw", "popmax", "grpmax"}  # before quality control, or of whichever group is highest
MAIN_GROUP = re.compile(r"AF(_joint)?(_(?!male|female)[a-z]+)?|[A-Z]+_AF")
MAX_HEADER_LINES = 1 << 18


class SitesVcf:
    paths: tuple[Path, ...]
    is_sites = True

    def __init__(self, path: Path) -> None:
        self.name, self.paths = str(path), (path,)
        header = _read_header(path)
        self._skipped = len(header)
        declared = [m[1] for line in header if (m := re.match(r"##INFO=<ID=([\w.]+),", line))]
        groups = [
            name
            for name in dict.fromkeys(declared)
            if "AF" in name.split("_") and not NO_GROUP & set(name.split("_"))
        ]
        if not groups:
            lack = "" if has_samples(path) else "has no samples, and "
            raise InputError(
                f"{path}: {lack}its header declares no frequency such as AF_afr; give a sites "
                "VCF, or a table of frequencies"
            )
        numbers = [name for name in map(allele_number_column, groups) if name in declared]
        self.columns = [*FIXED, *groups, *numbers]
        self.usual = [*FIXED, *filter(MAIN_GROUP.fullmatch, groups)]

    def place(self, row: int) -> str:
        return f"{self.name}, line {self._skipped + 1 + row}"

    def batches(self, columns: Sequence[str], numbers: Collection[str]) -> Iterator[pl.DataFrame]:
        records = pl.scan_csv(
            self.paths[0].absolute(),
            has_header=False,
            separator="\t",
            quote_char=None,
            skip_lines=self._skipped,
            schema=dict.fromkeys(FIELDS, pl.String),
            missing_columns="insert",
            extra_columns="ignore",
            truncate_ragged_lines=True,
            raise_if_empty=False,
            glob=False,
        ).with_row_index(ROW)

        def value(name: str) -> pl.Expr:
            # A list, at a multi-allelic site, does not match and is a gap.
            pattern = f"(?:^|;){re.escape(name)}=([^;,]*)(?:;|$)"
            text = pl.col(name) if name in FIXED else pl.col("INFO").str.extract(pattern)
            return text.replace(".", None).alias(name)

        records = records.filter(pl.col("CHROM").is_not_null()).select(
            ROW, *map(value, columns), pl.col("INFO").is_null()
        )
        with parsing(self.paths[0]):
            for batch in with_numbers(records, numbers, self):
                if (short := batch[ROW].filter(batch["INFO"])).len():
                    raise InputError(
                        f"{self.place(short[0])}: fewer than 8 tab-separated fields; is it cut?"
                    )
                yield batch.drop("INFO")


def has_samples(path: Path) -> bool:
    return len(_read_header(path)[-1].split()) > len(FIELDS) + 1


def _read_header(path: Path) -> list[str]:
    count = 256  # few at first, since a record can be tens of kilobytes
    while count <= MAX_HEADER_LINES:
        lines = first_lines(path, count)
        for i, line in enumerate(lines):
            if line.startswith("#CHROM"):
                return lines[: i + 1]
        if len(lines) < count or not lines[-1].startswith("#"):
            break
        count *= 2
    raise InputError(f"{path}: the VCF has no line that starts with #CHROM; is it cut?")
