import cases
import naive
import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numba import njit
from numpy.testing import assert_allclose, assert_array_equal

from qhat.io import row_file
from qhat.io.formats import plink
from qhat.io.source import read_calls
from qhat.kernels import lanes, packed

shapes = st.tuples(st.integers(1, 9), st.integers(1, 70), st.integers(0, 2**32))


def random_calls(markers, people, seed):
    rng = np.random.default_rng(seed)
    return rng, rng.integers(-1, 3, (markers, people), np.int8)


@given(shapes, st.booleans())
def test_taking_samples_keeps_their_calls_and_pads_with_missing(shape, in_one_run):
    rng, calls = random_calls(*shape)
    first = rng.integers(shape[1])
    chosen = np.arange(first, shape[1]) if in_one_run else rng.integers(shape[1], size=first + 1)
    taken = packed.take_samples(packed.pack(calls), chosen)
    unpacked = naive.unpack(taken, 4 * taken.shape[1])
    assert_array_equal(unpacked[:, : len(chosen)], calls[:, chosen])
    assert (unpacked[:, len(chosen) :] == -1).all()


@given(shapes)
def test_swapping_alleles_mirrors_the_chosen_rows(shape):
    rng, calls = random_calls(*shape)
    swapped = rng.random(len(calls)) < 0.5
    matrix = packed.take_samples(packed.pack(calls), np.arange(shape[1]))
    packed.swap_alleles(matrix, np.flatnonzero(swapped))
    expected = np.where(swapped[:, None] & (calls >= 0), 2 - calls, calls)
    assert_array_equal(naive.unpack(matrix, shape[1]), expected)


@given(shapes)
def test_allele_counts(shape):
    _, calls = random_calls(*shape)
    matrix = packed.take_samples(packed.pack(calls), np.arange(shape[1]))
    counts = np.zeros((len(calls), 2, 2), np.float32)
    packed.count_alleles(matrix.view(np.uint32), counts, 1)
    assert_array_equal(counts[:, 1], [naive.copies(row).sum(0) for row in calls])
    assert not counts[:, 0].any()


def test_bed_rows_are_read_in_any_order_across_windows(tmp_path, monkeypatch):
    monkeypatch.setattr(row_file, "MAPPED_BYTES", 1000)
    rng, calls = random_calls(900, 37, 0)
    cases.write_plink(tmp_path / "x", calls.T)
    rows, people = rng.permutation(900)[:500], rng.permutation(37)[:21]
    read = read_calls(plink.PlinkFiles(tmp_path / "x.bed"), rows, people)
    assert_array_equal(naive.unpack(read, 21), calls[np.ix_(rows, people)])


def test_log_ratio_over_the_whole_range():
    @njit
    def log_ratios(top, bottom, out):
        for i in range(len(out) // lanes.WIDTH):
            lanes.store(out, i, lanes.log_ratio(lanes.load(top, i), lanes.load(bottom, i)))

    rng = np.random.default_rng(0)
    top, bottom = np.exp(rng.uniform(-28, 1, (2, 6400))).astype(np.float32)
    bottom[::2] = top[::2] * rng.uniform(0.4, 2.5, 3200)
    out = np.empty_like(top)
    log_ratios(top, bottom, out)
    assert_allclose(out, np.log(top.astype(float) / bottom), rtol=2e-7, atol=2e-7)

    top = rng.random(1 << 22, np.float32).clip(1e-6) * np.float32(0.999)
    bottom, out = rng.uniform(0.999, 1.001, len(top)).astype(np.float32), np.empty_like(top)
    log_ratios(top, bottom, out)
    assert abs(np.mean(out - np.log(top.astype(float) / bottom))) < 5e-10  # errors must not add up
