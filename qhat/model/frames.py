"""Callers' data frames, of whichever library, as polars frames."""

from typing import Any

import numpy as np
import polars as pl

from qhat.model.errors import InputError


def is_frame(value: object) -> bool:
    return hasattr(value, "columns")


def as_frame(columns: Any) -> pl.DataFrame:
    """A polars frame from a polars or pandas frame, or from a mapping of columns.

    A pandas index that has a name becomes a column.
    """
    if isinstance(columns, pl.DataFrame):
        return columns
    if hasattr(columns, "reset_index"):
        named = [name for name in columns.index.names if name and name not in columns.columns]
        columns = columns.reset_index(level=named) if named else columns
    try:
        return pl.DataFrame([_series(str(name), values) for name, values in columns.items()])
    except (pl.exceptions.DuplicateError, pl.exceptions.ShapeError):
        raise InputError("a table's columns need different names and equal lengths") from None


def _series(name: str, values: Any) -> pl.Series:
    # polars' own conversion from pandas needs pyarrow.
    if hasattr(values, "isna") and np.asarray(values).dtype.kind == "O":
        values = values.to_numpy(dtype=object, na_value=None).tolist()
    elif hasattr(values, "isna"):
        values = np.asarray(values)
    return pl.Series(name, values, nan_to_null=True, strict=False)
