import naive
import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from qhat.kernels import simplex


def solve(hessian, linear, start):
    out, work = np.empty((1, len(start))), simplex.allocate_workspace(len(start), 1e-12)
    simplex.maximise_each(hessian[None], (linear - hessian @ start)[None], start[None], out, work)
    return out[0]


@settings(max_examples=150)
@given(st.sampled_from([2, 3, 4, 6, 7, 20]), st.integers(0, 2**32), st.booleans())
def test_agrees_with_trying_every_face(k, seed, from_a_corner):
    rng = np.random.default_rng(seed)
    design = rng.normal(size=(k + 3, k))
    hessian, linear = design.T @ design, 3 * rng.normal(size=k)
    found = solve(hessian, linear, np.eye(k)[0] if from_a_corner else np.full(k, 1 / k))
    expected = naive.simplex_qp(hessian, linear)
    assert_allclose(found, expected, atol=1e-10)
    assert_array_equal(found == 0, expected == 0)


@given(st.integers(3, 9), st.integers(1, 3), st.integers(0, 2**32))
def test_singular_least_squares_reaches_the_optimum(k, rows, seed):
    rng = np.random.default_rng(seed)
    design, target = rng.random((rows, k)), rng.random(rows)
    design[:, 1] = design[:, 0]
    found = solve(design.T @ design, design.T @ target, np.full(k, 1 / k))
    gradient = design.T @ (target - design @ found)
    assert found.min() >= 0
    assert_allclose(found.sum(), 1)
    assert gradient.max() - found @ gradient < 1e-9
