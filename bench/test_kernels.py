"""The kernels on one core: `pytest bench`.

Each round of a pass covers 2**24 genotypes, so 16.8 ms is one nanosecond per genotype.
"""

import numpy as np
import pytest

import qhat
from qhat.io.source import read_calls
from qhat.kernels import covariance, packed
from qhat.kernels.chunk import NOBODY, Batch
from qhat.kernels.sweep import Sweeper

PEOPLE, MARKERS = 1024, np.arange(16_384)
EVERYONE = np.ones(PEOPLE, np.bool_)


@pytest.fixture(scope="module", params=[3, 5, 12, 26], ids="K={}".format)
def point(request):
    """A batch, and a point inside the simplex for each of its people."""
    k = request.param
    truth = qhat.simulate(samples=PEOPLE, markers=len(MARKERS), populations=k)
    counts = qhat.panel(truth.reference, truth.labels, populations=truth.populations).counts
    words = read_calls(truth.cohort, MARKERS, np.arange(PEOPLE)).view(np.uint32)
    return Sweeper(Batch(words, 0, PEOPLE, counts, False, NOBODY)), 0.99 * truth.q + 0.01 / k


@pytest.mark.parametrize("hessian", [False, True], ids=["score", "hessian"])
def test_newton_pass(benchmark, point, hessian):
    sweeper, q = point
    score, information = np.zeros_like(q), np.zeros((*q.shape, q.shape[1]))
    wanted = (score, EVERYONE, information, EVERYONE & hessian)
    benchmark(sweeper.update_derivatives, MARKERS, q, True, *wanted)
    assert information.any() == hessian


@pytest.mark.parametrize("name", ["corrected", "fit", "sandwich"])
def test_final_pass(benchmark, point, name):
    sweeper, q = point
    sums = benchmark(getattr(sweeper, name), MARKERS, q)
    assert all(np.isfinite(values).all() for values in sums)


def test_algebra(benchmark, point):
    sweeper, q = point
    sums = sweeper.corrected(MARKERS, q), sweeper.fit(MARKERS, q)
    assert np.allclose(benchmark(covariance.corrected_estimates, q, *sums).q.sum(axis=1), 1)


def test_taking_scattered_samples(benchmark, point):
    calls = point[0].batch.words.view(np.uint8)
    assert (
        benchmark(packed.take_samples, calls, np.arange(PEOPLE)[::-1].copy()).shape == calls.shape
    )
