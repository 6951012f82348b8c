"""One row per ALT allele, whether the file joins a site's alleles or splits them."""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from qhat.io.records.stream import MISSING, THIRD_ALLELE, Batch
from qhat.io.records.targets import site_numbers
from qhat.model.variants import QUALITY

NO_ALT = (".", "", "0", "<NON_REF>", "<*>", "<X>")
DELETED = "*"  # by a deletion that starts earlier
HARMLESS_FILTERS = r"^((PASS|\.|GENOTYPED|GENOTYPED_ONLY|RefCall)(;|$))*$"


def split_records(batch: Batch) -> pl.DataFrame:
    """A table with a row for each row of the batch's values.

    `is_reference` marks the one row of a record that names no ALT, and `is_filler` the further
    rows that stand for no allele of their own.
    """
    alt = pl.col("alt")
    rows = batch.records.with_row_index("record").with_columns(
        alt.str.to_uppercase().str.split(","),
        pl.col("ref").str.to_uppercase(),
        passed=pl.col("filter").str.contains(HARMLESS_FILTERS).fill_null(True),
    )
    rows = rows.explode("alt")
    no_alt = alt.is_in(NO_ALT)
    if len(rows) > len(batch.records):
        rows = _trim_padding(rows).with_columns(
            is_reference=no_alt.all().over("record") & pl.col("record").is_first_distinct()
        )
    else:
        rows = rows.with_columns(is_reference=no_alt)
    quality = pl.lit(None, pl.Float32) if batch.quality is None else pl.Series(batch.quality)
    return rows.with_columns(
        quality.alias(QUALITY), is_filler=(no_alt | (alt == DELETED)) & ~pl.col("is_reference")
    )


def _trim_padding(rows: pl.DataFrame) -> pl.DataFrame:
    """Beside a deletion, the SNP A>G is written AT>GT. Drop such shared ends."""
    padded = (pl.len().over("record") > 1) & (pl.col("ref").str.len_bytes() > 1)
    places = rows.select(pl.arg_where(padded)).to_series()
    refs, alts = rows["ref"][places].to_list(), rows["alt"][places].to_list()
    for i, (ref, alt) in enumerate(zip(refs, alts, strict=True)):
        while len(ref) > 1 and len(alt) > 1 and ref[-1] == alt[-1]:
            ref, alt = ref[:-1], alt[:-1]
        refs[i], alts[i] = ref, alt
    if not refs:
        return rows
    return rows.with_columns(rows["ref"].scatter(places, refs), rows["alt"].scatter(places, alts))


def mask_third_alleles(rows: pl.DataFrame, values: NDArray[Any]) -> None:
    """Make a call missing, in place, if it carries another ALT of the same site.

    The row's 0 would say "two copies of REF". An indel keeps the base that it is anchored on,
    so it is no rival of a SNP there.
    """
    references = rows["is_reference"].to_numpy()
    values[references] = np.where(values[references] >= 0.5, MISSING, values[references])
    sites = site_numbers(rows)
    shared = np.flatnonzero((np.bincount(sites)[sites] > 1) & rows["passed"].to_numpy())
    carriers = values[shared] >= 0.5
    alleles = rows[shared].select("ref", "alt", "is_filler").rows()
    starts = np.searchsorted(sites[shared], sites[shared], "left")
    stops = np.searchsorted(sites[shared], sites[shared], "right")
    for rival in np.flatnonzero(carriers.any(axis=1)):
        ref, alt, is_filler = alleles[rival]
        for row in range(starts[rival], stops[rival]):
            own_ref, own_alt, own_is_filler = alleles[row]
            if own_is_filler or (own_ref, own_alt) == (ref, alt):
                continue
            if is_filler or _changes_anchor(ref, alt) == _changes_anchor(own_ref, own_alt):
                values[shared[row], carriers[rival]] = THIRD_ALLELE


def _changes_anchor(ref: str, alt: str) -> bool:
    return alt in NO_ALT or (alt[:1] != ref[:1] and not alt.startswith("<"))
