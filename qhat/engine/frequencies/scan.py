"""The selection scan: does a block's ancestry stand out from the other blocks'?"""

from typing import Any, Literal

import numpy as np

from qhat.kernels import student
from qhat.kernels.arrays import Floats, Indices

Test = Literal["calibrated", "paper"]

LEAST_OTHERS = {"calibrated": 2, "paper": 1}
LEAST_SCALE = 1e-9  # on noiseless data, keeps rounding error from looking significant


def compare(
    test: Test, q: Floats, se: Floats, variants: Indices, baseline: Floats, own: Indices
) -> dict[str, Any]:
    """Test each row of `q` against the rows of `baseline` outside its own range.

    Args:
        q, se: (tested, K).
        variants: (tested,) in each.
        baseline: (W, K) the shares of the blocks that fit.
        own: (tested, 2) the start and stop of the baseline's rows that are not independent of it.
    """
    centre = baseline.mean(axis=0) if len(baseline) else np.zeros(q.shape[1])
    powers = np.stack([baseline - centre, (baseline - centre) ** 2])
    running = np.concatenate([np.zeros((2, 1, q.shape[1])), powers.cumsum(axis=1)], axis=1)
    total, total_square = running[:, -1:] - (running[:, own[:, 1]] - running[:, own[:, 0]])
    others = (len(baseline) - (own[:, 1] - own[:, 0]))[:, None].astype(np.float64)
    others[others < LEAST_OTHERS[test]] = np.nan
    mean = centre + total / others
    df: Any
    if test == "calibrated":
        sd = np.sqrt(np.maximum(total_square - total**2 / others, 0) / (others - 1))
        scale, df = np.sqrt(1 + 1 / others) * np.maximum(sd, se), others[:, 0] - 1
    else:
        sd = np.broadcast_to(np.sqrt(running[1, -1] / max(len(baseline) - 1, 1)), q.shape)
        scale, df = (se + sd) / 2, variants - 1.0
    t = np.ascontiguousarray((q - mean) / np.maximum(scale, LEAST_SCALE))
    p = np.empty_like(t)
    student.two_sided(t, df, p)
    return {"baseline": mean, "sd": sd, "t": t, "p": p, "p_cauchy": cauchy(p)}


def cauchy(p: Floats) -> Floats:
    """Liu and Xie's combination of each row, written with cotangents to keep small p exact."""
    with np.errstate(divide="ignore", over="ignore"):
        statistic = (1 / np.tan(np.pi * p)).mean(axis=1)
    return np.asarray(np.arctan2(1, statistic) / np.pi)
