"""One person's raw data from 23andMe or AncestryDNA."""

import re
from pathlib import Path

import numpy as np
import polars as pl

from qhat.io import archives, layouts
from qhat.io.frequencies.lines import parsing
from qhat.io.frequencies.text_table import GROUPING
from qhat.io.request import Request, loose_name
from qhat.io.source import GenotypeSource
from qhat.io.spool import Spool
from qhat.io.tables import HEADER_WITHIN, Header
from qhat.model.chromosomes import NOT_AUTOSOMES
from qhat.model.errors import InputError
from qhat.model.samples import sample_table

AUTOSOMES = [str(number) for number in range(1, 23)]
CHROMOSOMES = {*AUTOSOMES, *NOT_AUTOSOMES, ""}  # chromosome 0, for unplaced probes, has no name
LETTERS, NO_CALL = "ACGTDI", "-0N"
WHOLE_ARRAY = 50_000  # more rows than this are a download, and no extract of one


def read(path: Path, request: Request) -> GenotypeSource:
    text = archives.read_whole(path)
    header = layouts.download_header(text[: 1 << 17].split("\n")[:HEADER_WITHIN], path)
    if header is None:
        raise InputError(f"{path}: no header names rsid, chromosome, position and genotype")
    rows = _check(_fields(text, header, path), path)
    num_listed = len(rows)
    rows = _without_second_probes(rows)
    if request.sites:
        rows = rows.filter(request.sites.wanted(rows))

    first, second = pl.col("call").str.slice(0, 1), pl.col("call").str.slice(-1)
    called = first.is_in(list(LETTERS)) & second.is_in(list(LETTERS))
    # One letter is a haploid call, which is coded as a homozygote. An autosome has none.
    called &= (pl.col("call").str.len_bytes() == 2) | pl.col("chrom").is_in(NOT_AUTOSOMES)
    rows = rows.with_columns(
        allele1=pl.when(called).then(first),
        allele2=pl.when(called & (first != second)).then(second),
        copies=pl.when(called).then(1 + (first == second)).otherwise(-1),
    )
    person = re.sub(r"(?<=.)(\.(txt|csv|tsv))?(\.(zip|gz))?$", "", path.name, count=1, flags=re.I)
    person = person.encode(errors="replace").decode()  # a file's name need not be UTF-8
    spool = Spool(str(path), (path,), sample_table([person]), request)
    spool.add_calls(rows, rows["copies"].to_numpy().astype(np.int8)[:, None])
    return spool.finish(num_listed)


def _fields(text: str, header: Header, path: Path) -> pl.DataFrame:
    """Each row's `line`, `id`, `chrom`, `position` and `call`, and whether it is `misshapen`."""
    body = text.split("\n", header.index + 1)[header.index + 1 :]
    text, separator = "".join(body).replace('"', ""), header.separator
    if separator == " ":
        text = re.sub(r"(?m)^ ", "", re.sub(r"[ \t]+", " ", text))
    # A full first row, since polars takes the width from it.
    names = [*(name or str(i) for i, name in enumerate(header.names)), "more"]
    needed = [name for name in header.names if name]
    with parsing(path):
        cells = pl.read_csv(
            f"{separator.join(names)}\n{text}".encode(),
            separator=separator,
            quote_char=None,
            infer_schema=False,
            truncate_ragged_lines=True,
        )
    if separator != " " and " " in text:
        cells = cells.with_columns(pl.all().str.strip_chars().replace("", None))
    letters = [name for name in ("first", "second") if name in needed]
    is_note = pl.col(names[0]).str.starts_with("#") | (pl.col("id").str.to_lowercase() == "rsid")
    return (
        cells.lazy()
        .with_row_index("line", offset=header.index + 2)
        .filter(pl.any_horizontal(pl.col(names).is_not_null()), ~is_note.fill_null(False))
        .select(
            "line",
            "id",
            "chrom",
            "position",
            call=pl.concat_str(letters).str.to_uppercase(),
            misshapen=pl.any_horizontal(pl.col(needed).is_null(), pl.col("more").is_not_null()),
        )
        .collect()
    )


def _check(rows: pl.DataFrame, path: Path) -> pl.DataFrame:
    """The rows with standard chromosome names and numeric positions."""

    def refuse(wrong: pl.Expr, problem: str) -> None:
        if len(found := rows.filter(wrong)):
            row = found.row(0, named=True)
            raise InputError(
                f"{path}, line {row['line']}: {problem.format(**row)}; is the file cut or edited? "
                "Download it again"
            )

    if rows.is_empty():
        raise InputError(f"{path}: has a header but no genotypes; is the file cut?")
    refuse(pl.col("misshapen"), "not the fields ID, chromosome, position and genotype")
    names = {name: loose_name(name.removesuffix(".0")) for name in rows["chrom"].unique()}
    strange = [given for given, name in names.items() if name not in CHROMOSOMES]
    refuse(pl.col("chrom").is_in(strange), "{chrom!r:.40} is no human chromosome")
    symbols = LETTERS + NO_CALL
    calls = [*symbols, *(first + second for first in symbols for second in symbols)]
    refuse(~pl.col("call").is_in(calls), "{call!r:.40} is no genotype")
    number = pl.col("position").cast(pl.Float64, strict=False)  # R writes round ones as 1e+05
    rows = rows.with_columns(pl.col("chrom").replace(names), number=number)
    if rows["position"].str.contains(r"[^0-9]").any():
        ungrouped = pl.col("position").str.replace_all(GROUPING, "").cast(pl.Float64, strict=False)
        is_grouped = pl.col("position").str.contains(rf"^\d{{1,3}}({GROUPING}\d\d\d)+$")
        rows = rows.with_columns(number=pl.when(is_grouped).then(ungrouped).otherwise("number"))
    is_whole = (pl.col("number") % 1 == 0) & pl.col("number").is_between(0, 1e10)
    refuse(~is_whole.fill_null(False), "{position!r:.40} is no position")

    last = rows.row(-1, named=True)
    if last["chrom"] in AUTOSOMES and len(last["call"]) == 1:
        refuse(pl.col("line") == last["line"], "the genotype {call!r} has one letter")
    present = set(names.values()) - {""}
    so_far = set(AUTOSOMES[: len(present)])
    if len(rows) > WHOLE_ARRAY and 1 < len(present) < len(AUTOSOMES) and present == so_far:
        refuse(pl.col("line") == last["line"], "the rows end on chromosome {chrom}")
    return rows.select("id", "chrom", "call", position=pl.col("number").cast(pl.Int64))


def _without_second_probes(rows: pl.DataFrame) -> pl.DataFrame:
    """23andMe repeats some SNPs under its own IDs, which would drop them as duplicates."""
    is_internal = pl.col("id").str.contains(r"^[iI]\d+$")
    internal = rows.with_row_index().filter(is_internal)
    named = rows.filter(pl.col("position").is_in(internal["position"].implode()), ~is_internal)
    repeats = internal.join(named, on=["chrom", "position"], how="semi")["index"]
    return rows.filter(~pl.row_index().is_in(repeats.implode()))
