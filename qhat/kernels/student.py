"""Tail areas of Student's t. SciPy has them, but Numba starts slower wherever it is installed."""

import math

from qhat.kernels.arrays import Floats
from qhat.kernels.jit import helper, kernel

MAX_TERMS = 10_000


@helper
def _incomplete_beta(a: float, b: float, x: float, rest: float) -> float:
    """I_x(a, b), with `rest` = 1 − x, by its continued fraction (DLMF 8.17.22)."""
    log_beta = math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)
    fraction, upper, lower = 1.0, 1.0, 0.0
    for term in range(1, MAX_TERMS):
        m = term // 2
        top = -(a + m) * (a + b + m) if term % 2 else m * (b - m)
        d = top * x / ((a + term - 1) * (a + term))
        upper, lower = 1 + d / upper, 1 / (1 + d * lower)
        fraction *= upper * lower
        if not abs(upper * lower - 1) > 1e-15:
            break
    return math.exp(a * math.log(x) + b * math.log(rest) - log_beta) / (a * fraction)


@kernel
def two_sided(t: Floats, df: Floats, out: Floats) -> None:
    """P(|T| > |t|) for a (rows, K) table of statistics, with each row's degrees of freedom."""
    for i in range(t.shape[0]):
        for k in range(t.shape[1]):
            a, square = df[i] / 2, t[i, k] ** 2
            x, rest = df[i] / (df[i] + square), square / (df[i] + square)
            if x < (a + 1) / (a + 2.5):  # where the fraction converges quickly
                out[i, k] = _incomplete_beta(a, 0.5, x, rest)
            else:
                out[i, k] = 1 - _incomplete_beta(0.5, a, rest, x)
