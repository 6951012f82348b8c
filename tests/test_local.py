import naive_frequencies as naive
import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import qhat
from qhat.engine.frequencies import scan
from qhat.io.frequencies import source
from qhat.kernels import student

seeds = st.integers(0, 2**32)
WINDOWS = {"algorithm": "windows", "max_size": 200, "overlap": 0}


def bounds(result):
    return list(zip(result.start.tolist(), result.end.tolist(), strict=True))


def shifted(table, first, stop, by):
    """Move `by` of the mix from r0 to r1 in these rows."""
    inside = pl.int_range(pl.len()).is_between(first, stop, "left")
    return table.with_columns(
        (pl.col("y") + inside * by * (pl.col("r1") - pl.col("r0"))).clip(0, 1)
    )


@given(
    seeds,
    st.integers(40, 900),
    st.sampled_from(["variants", "bp"]),
    st.integers(2, 300),
    st.floats(0, 1),
)
def test_windows_match_the_naive_rule(seed, n, unit, size, share):
    table = naive.draw(n, seed=seed)
    size *= 100 if unit == "bp" else 1
    overlap, x = int(share * (size - 2)), table["pos"].to_list()
    result = qhat.local(
        table, "y", "r*", algorithm="windows", unit=unit, max_size=size, overlap=overlap
    )
    assert bounds(result) == [(x[s], x[e]) for s, e in naive.windows(x, unit, size, overlap)]


@settings(max_examples=15)
@given(
    seeds,
    st.sampled_from(
        [
            ("variants", 0, 220),
            ("variants", 170, 170),
            ("bp", 0, 45_000),
            ("bp", 35_000, 50_000),
            ("bp", 10_000, 20_000),
        ]
    ),
    st.sampled_from([390, 1000]),
    st.sampled_from([0.001, 0.002, 0.02]),
)
def test_fast_catch_up_matches_a_refit_at_every_step(seed, sizes, gap, threshold):
    table = naive.draw(700, seed=seed)
    (unit, least, most), x = sizes, table["pos"].to_list()
    result = qhat.local(
        table, "y", "r*", unit=unit, min_size=least, max_size=most, max_gap=gap, threshold=threshold
    )
    expected = naive.catch_up(*naive.arrays(table), x, unit, least, most, gap, threshold)
    assert bounds(result) == [(x[s], x[e]) for s, e in expected]


@given(seeds, st.sampled_from([None, 200]))
def test_each_block_matches_the_naive_fit(seed, people):
    table = naive.draw(700, seed=seed, chromosomes=2)
    result = qhat.local(table, "y", "r*", sizes=people, **WINDOWS)
    assert result.chrom.tolist() == ["1", "1", "2", "2"]
    for b, (start, end) in enumerate(bounds(result)):
        r, y = naive.arrays(table.filter(pl.col("pos").is_between(start, end)))
        assert result.variants[b] == len(y)
        assert_allclose(result.q[b], naive.fit(r, y, people), 0, 1e-10)
        assert_allclose(result.gof[b], naive.goodness(r, y), 1e-9)
        assert_allclose(result.se[b], naive.sandwich(r, y, people), 1e-8)


@pytest.mark.parametrize(
    "options",
    [
        {"max_size": 300, "threshold": 0.002},
        {"unit": "bp", "min_size": 20_000, "max_size": 60_000, "threshold": 0.002},
        {"min_size": 2500},
        {"algorithm": "windows", "max_size": 333, "overlap": 100},
        {"algorithm": "windows", "unit": "bp", "max_size": 70_000, "overlap": 9000},
        {
            "regions": {
                "chrom": [1, 1, 2],
                "start": [5000, 9000, 1],
                "end": [900_000, 30_000, 10**9],
            }
        },
    ],
)
def test_streaming_in_small_pieces_changes_nothing(options, tmp_path, monkeypatch):
    table = naive.draw(11_000, chromosomes=2).with_columns(pl.when(pl.col("pos") % 9 > 0).then("y"))
    whole = qhat.local(table, "y", "r*", sizes=200, threads=1, **options)
    monkeypatch.setattr(source, "VALUES_PER_BATCH", 1)
    monkeypatch.setattr(source, "LEAST_ROWS", 500)
    store = qhat.convert(table, tmp_path / "store.h5")
    assert len(store.parts) > 10
    pieces = qhat.local(store, "y", "r*", sizes=200, threads=2, **options)
    assert pieces.to_frame().equals(whole.to_frame())


def test_closed_form_errors_follow_the_formula_and_the_simulation():
    table, people = naive.draw(300), [200, 100, 50]
    options = {"sizes": people, "estimator": "plain", "min_size": 300}
    closed = qhat.local(table, "y", "r*", se="closed", **options).se[0]
    assert_allclose(closed, naive.closed_form(*naive.arrays(table), people), 1e-9)
    assert_allclose(qhat.local(table, "y", "r*", se="simulated", **options).se[0], closed, 0.1)


@pytest.mark.parametrize("estimator", ["plain", "corrected"])
def test_closed_form_errors_allow_for_the_bound_at_zero(estimator):
    table = naive.draw(600, (0.6, 0.4, 0.0))
    options = {"sizes": 200, "keep_small": True, "estimator": estimator, "min_size": 300}
    closed, simulated = (
        qhat.local(table, "y", "r*", se=form, **options).se for form in ("closed", "simulated")
    )
    assert_allclose(closed, simulated, 0.2)


@given(st.floats(-30, 30), st.integers(1, 3000))
def test_students_t(t, df):
    out = np.empty((1, 1))
    student.two_sided(np.array([[t]]), np.array([float(df)]), out)
    assert out[0, 0] == pytest.approx(naive.two_sided(t, df), rel=1e-9, abs=0)


def test_cauchy_keeps_tiny_p_values():
    p = np.array([[0.2, 0.7], [1e-200, 0.5], [0.0, 0.5], [np.nan, 0.5]])
    usual = 0.5 - np.arctan(np.tan((0.5 - p[0]) * np.pi).mean()) / np.pi
    assert_allclose(scan.cauchy(p), [usual, 2e-200, 0, np.nan], 1e-12)


@pytest.mark.parametrize("test", ["calibrated", "paper"])
def test_the_scan_follows_its_formula_and_leaves_out_poor_blocks(test):
    table = naive.draw(3980, chromosomes=2)
    spoilt = pl.int_range(pl.len()).is_between(420, 423)
    table = table.with_columns(y=pl.when(spoilt).then(1 - pl.col("y")).otherwise("y"))
    result = qhat.local(table, "y", "r*", sizes=200, scan=True, test=test, **WINDOWS)
    fits = result.status == "ok"
    assert (result.status[2], fits.sum(), result.significant[2]) == ("poor_fit", 19, False)
    assert result.threshold == 0.05 / (19 * 2)
    for b in range(20):
        peers = fits & (result.chrom == result.chrom[b]) if test == "paper" else fits
        others = result.q[peers & (np.arange(20) != b)]
        if test == "paper":
            scale, df = (result.se[b] + result.q[peers].std(0, ddof=1)) / 2, result.variants[b] - 1
        else:
            scale = np.sqrt(1 + 1 / len(others)) * np.maximum(others.std(0, ddof=1), result.se[b])
            df = len(others) - 1
        t = (result.q[b] - others.mean(0)) / scale
        assert_allclose(result.t[b], t, 1e-8)
        assert_allclose(result.p[b], [naive.two_sided(x, df) for x in t], 1e-7)
    ignoring = qhat.local(table, "y", "r*", sizes=200, scan=True, ignore_fit=True, **WINDOWS)
    assert ignoring.threshold == 0.05 / (20 * 2)


def test_loci_join_neighbours_that_lean_the_same_way():
    table = shifted(shifted(naive.draw(40_000), 1990, 2388, 0.1), 2388, 2587, -0.1)
    result = qhat.local(table, "y", "r*", sizes=200, scan=True, **WINDOWS)
    x = table["pos"]
    assert result.loci().select("start", "end", "blocks", "raised", "lowered").rows() == [
        (x[1990], x[2388], 2, "r1", "r0"),
        (x[2388], x[2587], 1, "r0", "r1"),
    ]


def test_the_scan_finds_the_papers_shift_and_rarely_more():
    found, false = [], []
    for seed in range(30):
        simulation = qhat.simulate_frequencies(markers=60_000, block_sd=0.003, seed=seed)
        result = qhat.local(simulation.table, "observed", "AFR,EUR,IAM", sizes=500, scan=True)
        inside = (result.start <= simulation.region[1]) & (result.end >= simulation.region[0])
        found.append(result.significant[inside].any())
        false.append(result.significant[~inside].any())
    assert np.mean(found) > 0.8
    assert np.mean(false) <= 0.1


def test_regions_are_estimated_and_tested_against_the_rest(tmp_path):
    table = shifted(naive.draw(6000, chromosomes=2), 1000, 1600, 0.05)
    x = table["pos"]
    bed = tmp_path / "regions.bed"
    bed.write_text(
        f"track x\nchr2\t{x[4000]}\t{x[4500]}\nchr1 {x[1000] - 1} {x[1599]} hit\n9\t0\t5\n"
    )
    result = qhat.local(table, "y", "r*", sizes=200, regions=bed, scan=True, **WINDOWS)
    assert result.variants.tolist() == [600, 500, 0]
    assert result.status.tolist() == ["ok", "ok", "too_few_markers"]
    assert result.significant.tolist() == [True, False, False]
    assert_allclose(result.q[0], naive.fit(*naive.arrays(table[1000:1600]), 200), 0, 1e-10)
    blocks = qhat.local(table, "y", "r*", sizes=200, **WINDOWS)
    apart = (blocks.chrom == "2") | (blocks.end < x[1000]) | (blocks.start > x[1599])
    assert_allclose(result.baseline[0], blocks.q[apart & (blocks.status == "ok")].mean(axis=0))


def linked(seed):
    """Each variant eight times over, so that errors for unlinked ones are 2.8 times too small."""
    table = naive.draw(6000, seed=seed)[np.arange(48_000) // 8]
    return table.with_columns(pos=pl.int_range(1, 48_001))


def test_errors_allow_for_linkage():
    results = [qhat.local(linked(seed), "y", "r*", sizes=200) for seed in range(10)]
    z = np.concatenate([(result.q - [0.6, 0.3, 0.1]) / result.se for result in results])
    assert_allclose(z.std(axis=0), 1, 0.15)
    closed = qhat.local(linked(0), "y", "r*", sizes=200, se="closed")
    assert any("variants are linked" in line for line in closed.provenance["log"])


def test_short_regions_of_linked_variants_are_not_significant_by_chance():
    starts = np.arange(1, 47_000, 2000)
    options = {"sizes": 200, "scan": True, "regions": {"start": starts, "end": starts + 299}}
    p = np.concatenate([qhat.local(linked(seed), "y", "r*", **options).p for seed in range(10)])
    assert 0.02 < np.nanmean(p < 0.05) < 0.08


def test_settings_may_be_numpy_numbers_or_round_floats(tmp_path):
    options = {"algorithm": "windows", "max_size": 3e2, "seed": np.int64(2), "out": tmp_path / "o"}
    assert qhat.local(naive.draw(), "y", "r*", **options).variants[0] == 300


def test_overlapping_windows_are_averaged():
    result = qhat.local(naive.draw(300), "y", "r*", algorithm="windows", max_size=200, overlap=99)
    segments = result.segments()
    assert segments["start"].to_list() == [*result.start, result.end[0] + 1]
    assert_allclose(segments["q_r0"], [result.q[0, 0], result.q[:, 0].mean(), result.q[1, 0]])


def test_a_dropped_group_has_no_share_and_no_test():
    table = naive.draw(2000, (0.6, 0.01, 0.39))
    result = qhat.local(table, "y", "r*", sizes=[200, 20, 200], scan=True, se="closed", **WINDOWS)
    without = qhat.local(table, "y", "r0,r2", sizes=200, scan=True, se="closed", **WINDOWS)
    assert not result.q[:, 1].any()
    assert np.isnan(result.p[:, 1]).all()
    assert_array_equal(result.se[:, [0, 2]], without.se)
    assert result.threshold == without.threshold


def test_a_lone_group_claims_no_precision():
    result = qhat.local(naive.draw(mix=(0.995, 0.005)), "y", "r*")
    assert (result.q[0].tolist(), result.status[0]) == ([1, 0], "ok")
    assert np.isnan(result.se).all()


@pytest.mark.parametrize(
    ("mix", "options", "message"),
    [
        ((0.995, 0.005), {"scan": True}, "nothing to scan"),
        ((0.3, 0.3, 0.4), {}, "--ignore-fit"),
        ((0.5, 0.5), {"scan": True}, "too few blocks"),
        ((0.5, 0.5), {"algorithm": "windows", "max_size": 201}, "--overlap is 200"),
        ((0.5, 0.5), {"min_size": 300, "max_size": 200}, "--min-size is 300"),
        ((0.5, 0.5), {"threshold": 2}, "--threshold"),
        ((0.5, 0.5), {"test": "paper"}, "--sizes"),
        ((0.5, 0.5), {"regions": {"chrom": [5], "start": [1], "end": [9]}}, "no region lies"),
        ((0.5, 0.5), {"regions": {"chrom": [1], "start": [9], "end": [1]}}, "start first"),
    ],
)
def test_refusals(mix, options, message):
    with pytest.raises(qhat.InputError, match=message):
        qhat.local(naive.draw(2000, mix), "y", "r0,r1", **options)
