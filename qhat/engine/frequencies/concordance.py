"""How close frequencies are to a target's, before and after an adjustment."""

import numpy as np
import polars as pl

from qhat.kernels.arrays import Floats

MAF_EDGES = (0.0, 0.01, 0.02, 0.05, 0.1, 0.3, 0.5)
# For u, the frequency before or after, and the target v.
SUMS = ("1", "u", "v", "uu", "vv", "uv", "absolute", "relative", "v>0")


def no_sums() -> Floats:
    return np.zeros((2, len(SUMS), len(MAF_EDGES) - 1))


def sum_differences(before: Floats, after: Floats, target: Floats) -> Floats:
    """(2, SUMS, bins), which add up over pieces. Bins are closed on the right."""
    known, sums = ~np.isnan(target), no_sums()
    v = target[known]
    bins = np.searchsorted(MAF_EDGES[1:-1], np.minimum(v, 1 - v))
    for stage, u in zip(sums, (before[known], after[known]), strict=True):
        absolute = np.abs(u - v)
        relative = np.divide(absolute, v, out=np.zeros_like(v), where=v > 0)
        for i, terms in enumerate([None, u, v, u * u, v * v, u * v, absolute, relative, v > 0]):
            stage[i] = np.bincount(bins, terms, stage.shape[1])
    return sums


def coefficients(sums: Floats) -> tuple[float, float]:
    """Lin's concordance correlation coefficient, before and after."""
    before, after = _ccc(sums.sum(axis=2, keepdims=True))[:, 0].tolist()
    return before, after


def by_frequency(sums: Floats) -> pl.DataFrame:
    with np.errstate(invalid="ignore"):
        measures = {"absolute": sums[:, 6] / sums[:, 0], "relative": sums[:, 7] / sums[:, 8]}
    columns = {
        "maf_from": MAF_EDGES[:-1],
        "maf_to": MAF_EDGES[1:],
        "variants": sums[0, 0].astype(int),
    }
    for name, (before, after) in (measures | {"ccc": _ccc(sums)}).items():
        columns |= {f"{name}_before": before, f"{name}_after": after}
    return pl.DataFrame(columns, nan_to_null=True)


def _ccc(sums: Floats) -> Floats:
    with np.errstate(invalid="ignore", divide="ignore"):
        u, v, uu, vv, uv = (sums[:, i] / sums[:, 0] for i in range(1, 6))
        return np.asarray(2 * (uv - u * v) / (uu + vv - 2 * u * v))
