"""Results and panels in other programs' formats. docs/exports.md describes the files."""

import re
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from qhat.io.formats.plink import BIM_COLUMNS
from qhat.io.outputs import Writer, write_lines, write_table
from qhat.kernels.arrays import Flags, Floats
from qhat.model.ancestry import Ancestry
from qhat.model.errors import InputError
from qhat.model.panel import Panel

Writers = dict[Path, Writer]
LEAST_FREQUENCY = 1e-5  # ADMIXTURE's own bound, which keeps its likelihood finite


def admixture_q(result: Ancestry, prefix: Path) -> Writers:
    stem = f"{prefix}.{len(result.populations)}.Q"
    return {
        Path(stem): partial(_write_matrix, result.q),
        Path(f"{stem}_se"): partial(_write_matrix, result.se),
        **_legends(stem, result.populations, result.samples),
    }


def admixture_p(panel: Panel, rows: Flags, prefix: Path) -> Writers:
    """The frequencies of allele 2 at `rows`, and the .bim without which they mean nothing."""
    stem = f"{prefix}.{len(panel.populations)}.P"
    values = (1 - panel.frequencies[rows]).clip(LEAST_FREQUENCY, 1 - LEAST_FREQUENCY)
    bim = panel.variants.filter(rows).select(BIM_COLUMNS).with_columns(pl.col("id").fill_null("."))
    return {
        Path(stem): partial(_write_matrix, values),
        # Not PREFIX.bim, which may be the one of the user's genotypes.
        Path(f"{stem}.bim"): partial(_write_for_plink, _without_spaces(bim), "0", False),
        **_legends(stem, panel.populations),
    }


def pong(result: Ancestry, rows: Flags, groups: Sequence[str], prefix: Path) -> Writers:
    """`groups` has a label for each of `rows`."""
    k, stem = len(result.populations), f"{prefix}.pong"
    if re.search(r"[\t\n#]", prefix.name):
        raise InputError(f"{prefix}: pong cannot read a name with # or a tab; choose another -o")
    words = _words(groups)
    order = [words[name] for name in sorted(words)]
    return {
        Path(f"{stem}.Q"): partial(_write_matrix, result.q[rows]),
        Path(f"{stem}.filemap"): partial(write_lines, [f"qhat_K{k}\t{k}\t{prefix.name}.pong.Q"]),
        Path(f"{stem}.ind2pop"): partial(write_lines, [words[name] for name in groups]),
        Path(f"{stem}.poporder"): partial(write_lines, order),
        **_legends(f"{stem}.Q", result.populations, result.samples.filter(rows)),
    }


def covariates(result: Ancestry, kept: Sequence[str], prefix: Path) -> Writers:
    people = _without_spaces(result.samples.select(FID="family", IID="sample"))
    columns = {
        f"q_{word}": result.q[:, result.populations.index(name)]
        for name, word in _words(kept).items()
    }
    table = people.hstack(pl.DataFrame(columns, nan_to_null=True))
    return {_with_suffix(prefix, ".covar"): partial(_write_for_plink, table, "NA", True)}


def parquet(table: pl.DataFrame, prefix: Path) -> Writers:
    return {_with_suffix(prefix, ".parquet"): table.write_parquet}


def panel_table(panel: Panel) -> pl.DataFrame:
    columns: dict[str, Any] = {}
    for field, values in (("AF", panel.frequencies), ("AN", panel.copies)):
        if field == "AF" or not panel.exact:
            columns |= {f"{field}_{x}": values[:, k] for k, x in enumerate(panel.populations)}
    return panel.variants.hstack(pl.DataFrame(columns, nan_to_null=True))


def _with_suffix(prefix: Path, suffix: str) -> Path:
    return prefix if prefix.suffix == suffix else Path(f"{prefix}{suffix}")


def _legends(stem: str, populations: Sequence[str], people: pl.DataFrame | None = None) -> Writers:
    """What the bare numbers leave out."""
    tables = {"columns": pl.DataFrame({"population": list(populations)}), "rows": people}
    return {
        Path(f"{stem}.{name}"): partial(write_table, table, header=False)
        for name, table in tables.items()
        if table is not None
    }


def _write_matrix(values: Floats, path: Path) -> None:
    # R, NumPy and pandas all read NaN.
    pl.from_numpy(np.asarray(values) + 0.0, orient="row").write_csv(
        path, separator=" ", include_header=False, float_precision=6, float_scientific=False
    )


def _write_for_plink(table: pl.DataFrame, missing: str, header: bool, path: Path) -> None:
    table.with_columns(pl.col(pl.Float64).round_sig_figs(10)).write_csv(
        path, separator="\t", null_value=missing, include_header=header, quote_style="never"
    )


def _without_spaces(table: pl.DataFrame) -> pl.DataFrame:
    """IDs must stay as the genotypes have them, so one that PLINK would split is refused."""
    for column in table.select(pl.col(pl.String)):
        if len(spaced := column.filter(column.str.contains(r"\s|^$"))):
            raise InputError(
                f"PLINK's files cannot hold the ID {spaced[0]!r}, which has a space or is empty; "
                "change it in the genotypes, or export as parquet"
            )
    return table


def _words(names: Iterable[str]) -> dict[str, str]:
    """Each distinct name as one word, and no two the same."""
    words: dict[str, str] = {}
    for name in dict.fromkeys(names):
        word = re.sub(r"^-|[^\w.-]", "_", name)
        while word in words.values():
            word += "_"
        words[name] = word
    return words
