"""Slow, obvious float64 twins of the kernels, written for any number of alleles.

One person at a time: `x` is (markers, alleles) copies, all zero where missing, and `counts` is
(markers, K, alleles) copies in the reference. With `exact`, N is infinite.
"""

import itertools
from types import SimpleNamespace

import numpy as np


def copies(dosages):
    """(markers, 2) copies from copies of allele 1, where -1 is missing."""
    dosages = np.asarray(dosages, float)
    return np.where(dosages[:, None] < 0, 0, np.stack([dosages, 2 - dosages], 1))


def unpack(packed, num_samples):
    dosage = {0: 2, 1: -1, 2: 1, 3: 0}
    return np.array(
        [[dosage[row[i // 4] >> 2 * (i % 4) & 3] for i in range(num_samples)] for row in packed]
    )


def frequencies(counts, exact=False):
    """p as (markers, alleles, K), and 1/N as (markers, K)."""
    counts = np.asarray(counts, float)
    sizes = counts.sum(2)
    return (counts / sizes[..., None]).swapaxes(1, 2), (0 if exact else 1) / sizes


def leave_out(x, counts, population):
    """The person's calls and the reference without them; markers that cannot be are dropped."""
    counts = np.array(counts, float)
    counts[:, population] -= x
    kept = (counts[:, population] >= 0).all(1) & (counts[:, population].sum(1) >= 2)
    return x[kept], counts[kept]


def tangent_inverse(matrix):
    basis = np.vstack([np.eye(len(matrix) - 1), -np.ones(len(matrix) - 1)])
    return basis @ np.linalg.inv(basis.T @ matrix @ basis) @ basis.T


def _observed(x, p):
    kept = (x > 0) & (p.sum(2) > 0)
    return x[kept], p[kept]


def loglik(x, p, q):
    x, p = _observed(x, p)
    with np.errstate(divide="ignore"):
        return x @ np.log(p @ q)


def derivatives(x, p, q):
    x, p = _observed(x, p)
    c = p @ q
    ratio = (p - c[:, None]) / c[:, None]
    return x @ ratio, ratio.T @ (x[:, None] * ratio)


def _face_optimum(hessian, linear, face):
    ones = np.ones((len(face), 1))
    system = np.block([[hessian[np.ix_(face, face)], ones], [ones.T, np.zeros((1, 1))]])
    x = np.zeros(len(linear))
    x[face] = np.linalg.solve(system, np.append(linear[face], 1))[:-1]
    return x


def simplex_qp(hessian, linear):
    """Minimise xᵀHx/2 − linear·x on the simplex: try every face, or for large K, pivot."""
    k = len(linear)
    if k <= 7:
        faces = (list(f) for n in range(1, k + 1) for f in itertools.combinations(range(k), n))
        points = [_face_optimum(hessian, linear, face) for face in faces]
        return min(
            (x for x in points if x.min() >= 0), key=lambda x: x @ (hessian @ x / 2 - linear)
        )
    free = np.ones(k, bool)
    while True:  # Murty's least-index rule
        x = _face_optimum(hessian, linear, np.flatnonzero(free))
        gradient = hessian @ x - linear
        wrong = np.where(free, x < 0, gradient < x @ gradient - 1e-9)
        if not wrong.any():
            return x
        free[np.argmax(wrong)] ^= True


def barrier_optimum(x, p, weight, start=None):
    """Maximise ℓ + weight·Σ log q by Newton steps, halved until they ascend."""
    q = np.full(p.shape[2], 1 / p.shape[2]) if start is None else start

    def objective(q):
        return loglik(x, p, q) + weight * np.log(q).sum() if q.min() > 0 else -np.inf

    for _ in range(500):
        score, hessian = derivatives(x, p, q)
        score, hessian = score + weight / q, hessian + np.diag(weight / q**2)
        step = tangent_inverse(hessian) @ score
        if score @ step < 1e-13:
            return q + step
        while objective(q + step) < objective(q) - 1e-9:
            step /= 2
        q = q + step
    raise AssertionError("the twin did not converge")


def mle(x, p):
    q = barrier_optimum(x, p, 0.01)
    for _ in range(500):
        score, hessian = derivatives(x, p, q)
        step = simplex_qp(hessian + 1e-9 * np.eye(len(q)), score + hessian @ q + 1e-9 * q) - q
        if score @ step < 1e-13:
            return q + step
        while not loglik(x, p, np.maximum(q + step, 0)) >= loglik(x, p, q) - 1e-9:
            step /= 2
        q = np.maximum(q + step, 0)
    raise AssertionError("the twin did not converge")


def mle_covariances(x, counts, q, exact=False):
    """C_M and C_N."""
    p, inverse_size = frequencies(counts, exact)
    k = len(q)
    gamma = np.zeros((k, k))
    for m in range(len(x)):
        j = np.zeros((x.shape[1], k, k))  # [allele, population, :]
        for i in np.flatnonzero((x[m] > 0) & (p[m].sum(1) > 0)):
            c = p[m, i] @ q
            j[i] = x[m, i] * (np.eye(k) / c - np.outer(q, p[m, i] - c) / c**2)
        centred = j - np.einsum("ik,ikl->kl", p[m], j)
        scaled = (centred * np.sqrt(p[m] * inverse_size[m])[..., None]).reshape(-1, k)
        gamma += scaled.T @ scaled
    inverse = tangent_inverse(derivatives(x, p, q)[1])
    return inverse, inverse @ gamma @ inverse


def pilot(x, counts, exact=False):
    seen = counts.sum(1, keepdims=True) > 0
    return barrier_optimum(x, frequencies(counts + (0 if exact else 0.5) * seen)[0], 0.5)


def corrected(x, counts, exact=False, start=None, fit_markers=slice(None)):
    """Everything that the corrected estimator reports. `start` replaces the pilot."""
    q0 = pilot(x, counts, exact) if start is None else start
    p, inverse_size = frequencies(counts, exact)
    k, n = len(q0), x.sum(1)
    c = p @ q0
    d = p - c[..., None]
    epsilon = np.maximum(inverse_size @ q0 / 2, 1e-12)[:, None]
    seen = p.sum(2) > 0
    in_fit = np.zeros(len(x))
    in_fit[fit_markers] = 1

    g, tau = np.zeros((k, k)), np.zeros(k)
    for pop, y in itertools.product(range(k), (0, 1)):
        chance = p[..., pop] if y else 1 - p[..., pop]
        delta = (p[..., pop] - y) * (inverse_size / (1 - inverse_size))[:, [pop]]
        big_d = np.where(chance > 0, c + epsilon + q0[pop] * delta, 1)
        r = chance * (x - n[:, None] * y)
        moved = d + delta[..., None] * (np.eye(k)[pop] - q0[pop])
        g[:, pop] += np.einsum("mi,mil->l", r / big_d, moved)
        tau[pop] += in_fit @ (r * np.log(big_d)).sum(1)

    def variance(values):
        """Of Σ x·values, from sampling both the person and the reference."""
        smooth = seen * (c + epsilon) / (1 + seen.sum(1, keepdims=True) * epsilon)
        sources = [(n, smooth)]
        sources += [(n**2 * q0[j] ** 2 * inverse_size[:, j], p[..., j]) for j in range(k)]
        total = 0
        for weight, chance in sources:
            centred = values - np.einsum("mi,mil->ml", chance, values)[:, None]
            flat = (centred * np.sqrt(weight[:, None] * chance)[..., None]).reshape(c.size, -1)
            total += flat.T @ flat
        return total

    t = tangent_inverse(-g)
    raw = q0 + t @ g @ q0
    h = d / (c + epsilon)[..., None]
    w = variance(h)
    cov = t @ w @ t.T
    q = simplex_qp(g.T @ tangent_inverse(w) @ g + 4 * np.eye(k), 4 * q0)
    effect = in_fit[:, None] * np.log(c + epsilon) + h @ (tau @ t)
    v = variance(effect[..., None]).item() + in_fit @ ((x * ~seen * np.log(epsilon)) ** 2).sum(1)
    se = np.sqrt(np.diag(cov))
    return SimpleNamespace(
        pilot=q0, raw=raw, cov=cov, se=se, q=q, fit_z=tau @ raw / np.sqrt(v), g=g, w=w, tau=tau
    )


def block_changes(x, counts, q, size):
    """Σ ΔΔᵀ over the differences between the scores of neighbouring whole blocks."""
    p, inverse_size = frequencies(counts)
    c, epsilon = p @ q, inverse_size @ q / 2
    terms = np.einsum("mi,mik->mk", x / (c + epsilon[:, None]), p - c[..., None])
    blocks = terms[: len(x) // size * size].reshape(-1, size, len(q)).sum(1)
    return np.diff(blocks, axis=0).T @ np.diff(blocks, axis=0)
