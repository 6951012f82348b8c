"""The table of people that panels, genotypes and results share."""

from collections.abc import Iterable

import polars as pl

SCHEMA = {"family": pl.String, "sample": pl.String}
NO_FAMILY = "0"  # as in PLINK 2


def sample_table(ids: Iterable[object]) -> pl.DataFrame:
    """A data frame with the columns of SCHEMA, for people who have no family ID."""
    samples = [str(value) for value in ids]
    return pl.DataFrame({"family": [NO_FAMILY] * len(samples), "sample": samples}, SCHEMA)
