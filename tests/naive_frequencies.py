"""Slow, obvious float64 twins of the frequency kernels, in terms of R and y as in the paper."""

from itertools import combinations

import numpy as np
import polars as pl


def draw(n=600, mix=(0.6, 0.3, 0.1), people=200, seed=0, chromosomes=1):
    """A table with the references r0, r1, ..., the observed y, and variants 1 to 400 bp apart."""
    rng = np.random.default_rng(seed)
    ancestral = rng.uniform(0.05, 0.95, (n, 1))
    p = rng.beta(6 * ancestral, 6 * (1 - ancestral), (n, len(mix)))
    reference = rng.binomial(2 * people, p) / (2 * people)
    columns = {
        "chrom": (np.arange(n) * chromosomes // n + 1).astype(str),
        "pos": rng.integers(1, 400, n).cumsum(),
        "id": [f"rs{i}" for i in range(n)],
        "ref": ["A"] * n,
        "alt": ["G"] * n,
        **{f"r{k}": values for k, values in enumerate(reference.T)},
        "y": rng.binomial(20_000, p @ mix) / 20_000,
    }
    return pl.DataFrame(columns)


def arrays(table):
    return table.select(r"^r\d+$").to_numpy(), table["y"].to_numpy()


def gram(r, people=None):
    noise = 0 if people is None else np.diag((r * (1 - r) / (2 * np.asarray(people) - 1)).sum(0))
    return r.T @ r - noise


def on_plane(g, b):
    """Minimise qᵀgq − 2bᵀq with Σq = 1, by Lagrange's equations."""
    ones = np.ones((len(b), 1))
    return np.linalg.solve(np.block([[g, ones], [ones.T, 0]]), np.append(b, 1))[:-1]


def fit(r, y, people=None):
    """The best of the minima on every face of the simplex."""
    g, b, k = gram(r, people), r.T @ y, r.shape[1]
    candidates = []
    for size in range(1, k + 1):
        for face in map(list, combinations(range(k), size)):
            q = np.zeros(k)
            q[face] = on_plane(g[np.ix_(face, face)], b[face])
            if q.min() >= 0:
                candidates.append(q)
    return min(candidates, key=lambda q: q @ g @ q - 2 * b @ q)


def goodness(r, y):
    minor = np.where(y > 0.5, 1 - y, y)
    bins = [(5, minor < 0.1), (1.5, (minor >= 0.1) & (minor < 0.3)), (1, minor >= 0.3)]
    return np.mean(
        [
            1000 * weight * np.mean((y[rows] - r[rows] @ fit(r[rows], y[rows])) ** 2)
            for weight, rows in bins
            if rows.any()
        ]
    )


def jackknife(r, y, people=None):
    n = len(y)
    count = n if n < 1000 else 100
    estimates = []
    for block in range(count):
        rows = np.r_[: block * n // count, (block + 1) * n // count : n]
        estimates.append(on_plane(gram(r[rows], people), r[rows].T @ y[rows]))
    return on_plane(gram(r, people), r.T @ y), np.sqrt((count - 1) * np.var(estimates, axis=0))


def _errors(g, filling):
    inverse = np.linalg.inv(g)
    bread = inverse - np.outer(inverse.sum(1), inverse.sum(0)) / inverse.sum()
    return np.sqrt(np.diag(bread @ filling @ bread))


def sandwich(r, y, people=None):
    q = fit(r, y, people)
    scores = r * (y - r @ q)[:, None]
    if people is not None:
        scores = scores + r * (1 - r) / (2 * np.asarray(people) - 1) * q
    return _errors(gram(r, people), scores.T @ scores)


def closed_form(r, y, people):
    q, filling = fit(r, y), 0
    for row, residual in zip(r, y - r @ q, strict=True):
        for k, unit in enumerate(np.eye(len(q))):
            u = residual * unit - q[k] * row
            filling = filling + row[k] * (1 - row[k]) / (2 * people[k]) * np.outer(u, u)
    return _errors(gram(r), filling)


def _reach(x, start, distance):
    return next((i for i in range(start + 1, len(x)) if x[i] - x[start] >= distance), len(x) - 1)


def windows(x, unit, size, overlap):
    blocks, start, last = [], 0, len(x) - 1
    while not blocks or blocks[-1][1] < last:
        end = _reach(x, start, size) if unit == "bp" else min(start + size - 1, last)
        blocks.append((start, end))
        within = (i for i in range(start + 1, end + 1) if x[end] - x[i] <= overlap)
        start = next(within, end) if unit == "bp" else end - overlap
    return blocks


def catch_up(r, y, x, unit, least, most, gap, threshold):
    def first(start):
        return _reach(x, start, least) if unit == "bp" else start + max(150, least)

    def shares(start, end):
        return fit(r[start : end + 1], y[start : end + 1]).round(6)

    blocks, s, last = [], 0, len(x) - 1
    e = max(first(0), 149)
    while e < last:
        if x[e + 1] - x[e] > gap or (x[e + 1] - x[s] if unit == "bp" else e - s) > most:
            blocks.append((s, e))
            s, e = e, first(e)
        elif unit == "bp" and e - s < 149:
            e = s + 149
        elif np.abs(shares(s, e) - shares(s, e + 1)).max() > threshold:
            blocks.append((s, e))
            s, e = e + 1, first(e + 1)
        else:
            e += 1
    return [*blocks, (s, last)]


def two_sided(t, df):
    """With t = √df·cot θ, Student's density is proportional to sin(θ)^(df − 1)."""
    nodes, weights = np.polynomial.legendre.leggauss(400)

    def integral(top):
        return top * weights @ np.sin(top * (nodes + 1) / 2) ** (df - 1)

    return integral(np.arctan2(np.sqrt(df), abs(t))) / integral(np.pi / 2)


def left_out(r, y, mix, target, group):
    """The paper's A_l."""
    others = np.arange(len(mix)) != group
    ratio = target[group] / mix[group] if mix[group] else 1
    return ratio * (y - r[:, others] @ mix[others]) + r[:, others] @ target[others]
