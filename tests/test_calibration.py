"""Intervals hold the truth as often as they say, with the reference redrawn each time."""

import cases
import numpy as np

import qhat


def test_coverage_with_many_markers_and_few_references():
    truths = np.repeat([(0.6, 0.3, 0.1), (0.96, 0.02, 0.02), (1, 0, 0)], 10, axis=0)
    covered, errors, fit = [], [], []
    for seed in range(80):
        case, rng = cases.draw(1, 20_000, 3, fst=0.05, seed=seed), np.random.default_rng([1, seed])
        calls = rng.binomial(2, np.clip(truths @ case.p.T, 0, 1))
        panel = qhat.Panel.from_frequencies(rng.binomial(40, case.p) / 40, sizes=20)
        result = qhat.estimate(calls, panel)
        covered.append((result.lo <= truths) & (truths <= result.hi))
        errors.append((result.raw - truths) / result.se)
        fit.append(result.fit_z)
    mle_own = qhat.estimate(calls[20:], panel, method="mle").q[:, 0]

    inside, near_edge, on_edge = np.reshape(covered, (80, 3, -1)).mean(axis=(0, 2))
    assert 0.93 <= inside <= 0.97
    assert 0.93 <= near_edge <= 0.97
    assert on_edge >= 0.95
    assert abs(np.mean(errors, axis=(0, 1))).max() < 0.15
    assert abs(np.mean(fit)) < 0.25
    assert 0.8 < np.std(fit) < 1.2
    assert mle_own.max() < 0.9  # the bias that is being removed
