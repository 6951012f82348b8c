"""The table of variants that panels and genotypes share."""

from typing import Any

import polars as pl

from qhat.model.errors import InputError
from qhat.model.frames import as_frame

SCHEMA = {
    "chrom": pl.String,
    "position": pl.Int64,
    "id": pl.String,
    "cm": pl.Float64,
    "allele1": pl.String,  # the allele that dosages and frequencies count
    "allele2": pl.String,
}
QUALITY = "quality"  # an optional column: the imputation's r², null where a file gives none


def variant_table(columns: Any) -> pl.DataFrame:
    """A data frame with the columns of SCHEMA, null where a value is unknown or not given.

    `columns` is a data frame or a mapping of columns. As in PLINK files, `0` and `.` mean
    unknown, and so does a position below 1.
    """
    frame = as_frame(columns).rename(str.lower)
    if not {"id", "position"} & set(frame.columns):
        raise InputError(
            f"the variants need a column 'id', or 'chrom' and 'position'; found {frame.columns}"
        )
    others = [name for name in frame.columns if name not in SCHEMA]
    if others and not {"allele1", "allele2"} <= set(frame.columns):
        raise InputError(
            f"the variants have the column {others[0]!r} but not 'allele1' (the one counted) and "
            "'allele2'; rename the alleles' columns, or drop the extra ones"
        )
    try:
        frame = frame.with_columns(
            (pl.col(name) if name in frame.columns else pl.lit(None)).cast(kind).alias(name)
            for name, kind in SCHEMA.items()
        )
    except pl.exceptions.InvalidOperationError:
        raise InputError("the variants' 'position' and 'cm' must be numbers") from None

    def known(column: pl.Expr, *unknown: str) -> pl.Expr:
        return pl.when(~column.is_in(["", ".", *unknown])).then(column)

    return frame.select(
        known(pl.col("chrom"), "0"),
        pl.when(pl.col("position") > 0).then("position"),
        known(pl.col("id")),
        pl.col("cm").fill_null(0.0),
        known(pl.col("allele1", "allele2").str.to_uppercase(), "0"),
        pl.col(f"^{QUALITY}$").cast(pl.Float64).fill_nan(None),
    )


def unnamed_variants(count: int) -> pl.DataFrame:
    """Variants that are known by their order alone."""
    return variant_table(pl.DataFrame(schema=SCHEMA).clear(count))


def is_unnamed(variants: pl.DataFrame) -> bool:
    return variants["id"].null_count() == variants["position"].null_count() == len(variants)
