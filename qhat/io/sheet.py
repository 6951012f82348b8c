"""Text with a row per person and a column per SNP: what grids and plain tables share."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations, count
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from qhat.io import archives, layouts, tables
from qhat.io.layouts import COUNTED_NAME, LETTER_PAIR, VARIANT_NAME
from qhat.io.own_labels import LabelledSpool, labels_of_columns
from qhat.io.request import Request
from qhat.io.tables import Header
from qhat.kernels.arrays import Flags, Indices
from qhat.model.errors import InputError
from qhat.model.samples import NO_FAMILY
from qhat.model.variants import variant_table

LETTERS = "ACGTDI"
NO_LETTER = len(LETTERS)
GAPS = {"", "na", "<na>", "n/a", "#n/a", "nan", "null", "none", "-9", "-1", "n", "-", ".", "?"}
HALF_OR_NO_CALL = re.compile(r"[ACGTDIN0.?-][/|:, ]?[N0.?-]|[N0.?-][/|:, ]?[ACGTDI]", re.I)
NUMBER = re.compile(r"[0-9]+(?:[.,][0-9]*)?(?:e-?[0-9]+)?|\.[0-9]+", re.I)
PLACE = r"(?i)^(?:chr)?(?<chrom>\d+|[XY]|MT?):(?<position>\d{1,10})(?:[_:]|$)"

Row = tuple[int, list[str]]  # a line's number and its cells


def open_sheet(path: Path) -> tuple[Header, Iterator[Row]]:
    """The header, and the rows below it that hold something."""
    lines = archives.read_whole(path).split("\n")
    header = layouts.people_header(lines, path)
    if header is None:
        raise InputError(f"{path}: no header row names the people's column and the SNPs")

    def rows() -> Iterator[Row]:
        above, previous = header.index + 1, 0
        for number, cells in tables.split(lines[above:], header.separator, path):
            if number > previous + 1 and not any(cells[len(header.names) - 1 :]):
                raise InputError(f"{path}, line {above + previous + 1}: a quote is left open")
            previous = number
            if not any(cells) or cells == header.names:
                continue
            # An ID may start with # too.
            if not cells[0].startswith("#") or 2 * sum(map(bool, cells)) > len(header.names) + 1:
                yield above + number, cells

    return header, rows()


@dataclass(frozen=True)
class _Meanings:
    """What each distinct text of a cell would mean as a genotype."""

    letters: NDArray[np.int8]  # (texts, 2) places in LETTERS, or NO_LETTER
    dosage: NDArray[np.float32]  # NaN unless it is a number from 0 to 2
    is_gap: Flags
    is_no_call: Flags  # among letters, where 00 is one too

    @property
    def is_pair(self) -> Flags:
        return np.asarray(self.letters[:, 0] != NO_LETTER)


def _interpret(texts: Sequence[str]) -> _Meanings:
    letters = np.full((len(texts), 2), NO_LETTER, np.int8)
    dosage = np.full(len(texts), np.nan, np.float32)
    for code, text in enumerate(texts):
        if text.isascii() and (pair := LETTER_PAIR.fullmatch(text)):
            letters[code] = [LETTERS.index(letter.upper()) for letter in pair.groups()]
        elif NUMBER.fullmatch(text) and (number := float(text.replace(",", "."))) <= 2:
            dosage[code] = number
    is_gap = np.array([text.lower() in GAPS for text in texts])
    # A spreadsheet turns 00 into 0.
    no_call = np.array([text == "0" or bool(HALF_OR_NO_CALL.fullmatch(text)) for text in texts])
    return _Meanings(letters, dosage, is_gap, is_gap | no_call)


class Sheet:
    """The cells, each held as the number of its text, since few texts are distinct."""

    def __init__(self, path: Path, names: Sequence[str], rows: Iterable[Row]) -> None:
        self.path, self.names = path, list(names)
        last_snp = max(
            (i for i, name in enumerate(names) if VARIANT_NAME.fullmatch(name)), default=0
        )
        named = max(i for i, name in enumerate(names) if name)
        numbers: dict[str, int] = defaultdict(count().__next__)
        self.lines: list[int] = []
        coded = []
        for line, cells in rows:
            # Editors trim empty cells from a row's end, but there a genotype could have been cut.
            if len(cells) <= (last_snp or named) or any(cells[len(names) :]):
                raise InputError(
                    f"{path}, line {line}: {len(cells):,} fields, but the header has "
                    f"{named + 1:,}; check the separators in that line, or is the file cut?"
                )
            cells += [""] * (len(names) - len(cells))
            codes = np.fromiter(map(numbers.__getitem__, cells), np.uint32, len(names))
            coded.append(codes.astype(np.min_scalar_type(len(numbers))))
            self.lines.append(line)
        if not coded:
            raise InputError(f"{path}: has a header but no people; is the file cut?")
        self._codes, self._texts = np.stack(coded), list(numbers)
        self._meanings = _interpret(self._texts)

    def column(self, index: int) -> list[str]:
        return [self._texts[code] for code in self._codes[:, index].tolist()]

    def holds_letters(self, index: int) -> bool:
        """Whether most of a column's values are genotypes such as AG."""
        codes = self._codes[:, index]
        return bool(
            2 * self._meanings.is_pair[codes].sum() > (~self._meanings.is_no_call[codes]).sum()
        )

    def people(self, sample: int, family: int | None) -> pl.DataFrame:
        ids = self.column(sample)
        if "" in ids:
            raise InputError(f"{self.path}, line {self.lines[ids.index('')]}: no ID; give one")
        families = [""] * len(ids) if family is None else self.column(family)
        return pl.DataFrame({"family": [name or NO_FAMILY for name in families], "sample": ids})

    def genotypes(
        self,
        request: Request,
        people: pl.DataFrame,
        snps: Sequence[int],
        described: dict[str, list[str]],
        places: pl.DataFrame | None = None,
    ) -> LabelledSpool:
        """Read the columns `snps`, whose `chrom` and `position` may be in `places`.

        `described` holds the columns that could serve as labels.
        """
        spool = LabelledSpool(str(self.path), (self.path,), people, request)
        spool.labels = labels_of_columns(self.path, self.lines, people, described)
        multiallelic = 0
        for first in range(0, len(snps), spool.batch_rows):
            some = slice(first, first + spool.batch_rows)
            columns = np.array(snps[some])
            codes = np.ascontiguousarray(self._codes[:, columns].T)
            variants, is_counted = self._variants(columns, codes)
            if places is not None:
                variants = variant_table(variants.with_columns(places[some]))
            if request.sites:
                kept = request.sites.wanted(variants)
                variants, codes, is_counted = variants.filter(kept), codes[kept], is_counted[kept]
            # In runs, to keep the file's order.
            for run in np.split(np.arange(len(codes)), np.flatnonzero(np.diff(is_counted)) + 1):
                if len(run) and is_counted[run[0]]:
                    dosages = self._meanings.dosage[codes[run]]
                    spool.add_dosages(
                        variants[run], dosages.round() if request.hard_calls else dosages
                    )
                elif len(run):
                    letters = self._meanings.letters[codes[run]]
                    multiallelic += _add_letters(spool, variants[run], letters, bool(request.sites))
        if multiallelic:
            request.note(
                f"{self.path}: {multiallelic:,} SNPs have more than two alleles; people with an "
                "allele outside the pair in use are missing there"
            )
        return spool.finish(len(snps))

    def _variants(self, columns: Indices, codes: NDArray[np.uint32]) -> tuple[pl.DataFrame, Flags]:
        """What the columns' names say, and which columns hold counts. Every cell is checked."""
        meanings, names = self._meanings, [self.names[column] for column in columns.tolist()]
        has_letters = np.asarray(meanings.is_pair[codes].any(axis=1))
        stated = [
            None if letters else COUNTED_NAME.fullmatch(name)
            for name, letters in zip(names, has_letters.tolist(), strict=True)
        ]
        is_counted = np.array([match is not None for match in stated])
        as_count, as_letters = (
            meanings.is_gap | (meanings.dosage >= 0),
            meanings.is_no_call | meanings.is_pair,
        )
        fits = np.where(is_counted[:, None], as_count[codes], as_letters[codes])
        if not fits.all():
            person, snp = np.argwhere(~fits.T)[0].tolist()
            raise self._misfit(self.lines[person], names[snp], codes[snp, person], is_counted[snp])
        rows = [
            match.groups() if match else (name, None, None)
            for name, match in zip(names, stated, strict=True)
        ]
        table = pl.DataFrame(
            rows, dict.fromkeys(("id", "allele1", "allele2"), pl.String), orient="row"
        )
        return variant_table(
            table.hstack(table["id"].str.extract_groups(PLACE).struct.unnest())
        ), is_counted

    def _misfit(self, line: int, name: str, code: int, is_counted: bool) -> InputError:
        start = f"{self.path}, line {line}: {name} is {self._texts[code][:40]!r}"
        if is_counted:
            return InputError(
                f"{start}, not a number of copies from 0 to 2; correct it, or write NA"
            )
        if self._meanings.dosage[code] >= 0:
            return InputError(
                f"{start}, but nothing says which allele that counts; name the column as in "
                f"{name}_A, or write genotypes as letters"
            )
        return InputError(f"{start}, not a genotype of two letters; correct it, or write NN")


def _add_letters(
    spool: LabelledSpool, variants: pl.DataFrame, letters: NDArray[np.int8], every_pair: bool
) -> int:
    """Add (SNPs, people, 2) letters, and return how many SNPs have over two alleles.

    Those get a row for `every_pair`, from which matching takes the panel's, or else one for the
    commonest two.
    """
    copies = np.stack([(letters == k).sum(axis=(1, 2)) for k in range(NO_LETTER)], axis=1)
    commonest = np.argsort(-copies, axis=1, kind="stable")
    commonest[np.take_along_axis(copies, commonest, axis=1) == 0] = NO_LETTER
    rows, pairs = np.arange(len(letters)), np.sort(commonest[:, :2], axis=1)
    crowded = np.flatnonzero(commonest[:, 2] != NO_LETTER).tolist()
    if every_pair and crowded:
        others = [
            (snp, *pair)
            for snp in crowded
            for pair in combinations(np.flatnonzero(copies[snp]).tolist(), 2)
            if list(pair) != pairs[snp].tolist()
        ]
        table = np.vstack([np.column_stack([rows, pairs]), others])
        rows, pairs, letters = table[:, 0], table[:, 1:], letters[table[:, 0]]
    first, second = (letters == pairs[:, k, None, None] for k in range(2))
    fits = (first | second) & (letters != NO_LETTER)
    calls = np.where(fits[..., 0] & fits[..., 1], first[..., 0].astype(np.int8) + first[..., 1], -1)
    names = pl.Series([*LETTERS, None])
    alleles = {"allele1": names.gather(pairs[:, 0]), "allele2": names.gather(pairs[:, 1])}
    spool.add_calls(variants[rows].with_columns(**alleles), calls.astype(np.int8))
    return len(crowded)
