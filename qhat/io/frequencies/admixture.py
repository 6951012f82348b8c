"""The .P files of ADMIXTURE and fastmixture: bare frequencies, a row per variant."""

import re
from pathlib import Path

import numpy as np
import polars as pl

from qhat.io import archives
from qhat.kernels.arrays import Floats
from qhat.model.errors import InputError


def is_p_file(path: Path) -> bool:
    return bool(re.search(r"\.P(\.in)?(\.gz|\.zip)?$", path.name, re.I))


def read_p(path: Path) -> Floats:
    """(variants, K) frequencies, of an allele that the file does not name."""
    lines = pl.Series("cells", archives.read_whole(path).split("\n"))
    rows = lines.str.extract_all(r"[^\s,;]+").to_frame().with_row_index("line", offset=1)
    rows = rows.filter(pl.col("cells").list.len() > 0)
    if rows.is_empty():
        raise InputError(f"{path}: the file is empty")
    widths, cells = rows["cells"].list.len(), rows["cells"].explode()
    k = widths[0]
    if len(uneven := (widths != k).arg_true()):
        raise InputError(
            f"{path}, line {rows['line'][uneven[0]]}: {widths[uneven[0]]} values, but the first "
            f"line has {k}; is the file cut? A .P has no header"
        )
    values = cells.cast(pl.Float64, strict=False).to_numpy()
    if len(wrong := np.flatnonzero(~((values >= 0) & (values <= 1))).tolist()):
        raise InputError(
            f"{path}, line {rows['line'][wrong[0] // k]}: {cells[wrong[0]][:40]!r} is not a "
            "frequency from 0 to 1; a .P holds bare numbers with a decimal point, and no header"
        )
    # Both programs write every number at one length.
    lengths = cells.str.len_bytes().to_numpy()
    if (
        lines[-1]
        and len(lengths) > 10
        and (lengths[:-1] == lengths[0]).all()
        and lengths[-1] < lengths[0]
    ):
        raise InputError(
            f"{path}, line {rows['line'][-1]}: the last number is cut; copy the file again"
        )
    return values.reshape(-1, k)
