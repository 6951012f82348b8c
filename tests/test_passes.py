"""Each pass over the markers against its twin, at sizes that fill no tile or chunk."""

import cases
import naive
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from qhat.kernels import covariance, packed
from qhat.kernels.chunk import NOBODY, Batch
from qhat.kernels.sweep import Sweeper

SIZES = [(1, 7, 2), (33, 31, 3), (17, 257, 5), (2, 513, 6), (3, 300, 13), (2, 600, 64)]


@pytest.fixture(params=SIZES, ids=str)
def size(request):
    return request.param


@pytest.fixture(params=["finite", "exact", "member"])
def case(request, size):
    """A sweeper, a point for each person, and the twin's inputs for some of them."""
    people, markers, k = size
    case = cases.draw(people, markers, k, seed=markers)
    case.exact, left_out = request.param == "exact", 1 if request.param == "member" else NOBODY
    words = packed.take_samples(packed.pack(case.dosages.T), np.arange(people)).view(np.uint32)
    case.sweeper = Sweeper(Batch(words, 0, people, case.counts, case.exact, left_out))
    case.markers, case.point = np.arange(markers), 0.98 * case.q + 0.02 / k
    case.twins = {}
    for person in {0, people // 2, people - 1}:
        x = naive.copies(case.dosages[person])
        plain = (x, case.counts.astype(float))
        case.twins[person] = plain if left_out == NOBODY else naive.leave_out(*plain, left_out)
    return case


def assert_close(found, expected, tolerance=2e-5):
    assert_allclose(found, expected, rtol=0, atol=tolerance * np.abs(expected).max())


def basis(k):
    """Maps a twin's vector to the kernels' form: differences from the last entry."""
    return np.eye(k) - np.eye(k)[-1]


def test_tally(case):
    called, unseen = case.sweeper.tally(case.markers)
    for person, (x, counts) in case.twins.items():
        assert called[person] == (x.sum(1) > 0).sum()
        assert unseen[person] == x[counts.sum(1) == 0].sum()


@pytest.mark.parametrize("smoothed", [False, True])
def test_score_and_information(case, smoothed):
    people, k = case.point.shape
    score, hessian, everyone = (
        np.zeros((people, k)),
        np.zeros((people, k, k)),
        np.ones(people, bool),
    )
    case.sweeper.update_derivatives(
        case.markers, case.point, smoothed, score, everyone, hessian, everyone
    )
    for person, (x, counts) in case.twins.items():
        extra = 0.5 * (smoothed and not case.exact) * (counts.sum(1, keepdims=True) > 0)
        s, h = naive.derivatives(x, naive.frequencies(counts + extra)[0], case.point[person])
        assert_close(score[person], basis(k) @ s)
        assert_close(hessian[person], basis(k) @ h @ basis(k).T)

    alone, untouched = np.zeros_like(score), np.zeros_like(hessian)
    case.sweeper.update_derivatives(
        case.markers, case.point, smoothed, alone, everyone, untouched, ~everyone
    )
    assert_array_equal(alone, score)
    assert not untouched.any()


def test_sandwich_and_loglik(case):
    sums = case.sweeper.sandwich(case.markers, case.point)
    found = covariance.sandwich_covariances(case.point, sums)
    for person, (x, counts) in case.twins.items():
        q = case.point[person]
        markers, reference = naive.mle_covariances(x, counts, q, case.exact)
        assert_close(found.markers[person], markers, 1e-3)
        assert_close(found.reference[person], reference, 1e-3)
        assert_close(sums.loglik[person], naive.loglik(x, naive.frequencies(counts)[0], q), 1e-6)


def test_corrected_and_fit(case):
    sums = case.sweeper.corrected(case.markers, case.point)
    fit = case.sweeper.fit(case.markers, case.point)
    found, b = covariance.corrected_estimates(case.point, sums, fit), basis(case.q.shape[1])
    for person, (x, counts) in case.twins.items():
        twin = naive.corrected(x, counts, case.exact, start=case.point[person])
        assert_close(sums.alpha[person] + b * sums.beta[person], b @ twin.g)
        assert_close(sums.variance[person], b @ twin.w @ b.T)
        assert_close(fit.tau[person], twin.tau)
        assert_close(found.raw[person], twin.raw, 1e-4)
        assert_close(found.cov[person], twin.cov, 1e-3)
        assert_allclose(found.q[person], twin.q, atol=1e-4)
        assert_allclose(found.fit_z[person], twin.fit_z, atol=1e-3)
