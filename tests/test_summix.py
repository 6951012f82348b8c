import naive_frequencies as naive
import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import qhat

seeds = st.integers(0, 2**32)
mixes = st.sampled_from([(0.7, 0.3), (0.6, 0.3, 0.1), (0.5, 0.5, 0.0), (0.4, 0.3, 0.295, 0.005)])


@given(seeds, mixes, st.sampled_from([61, 302, 1000, 1203]), st.sampled_from([None, 200]))
def test_matches_the_naive_fit(seed, mix, n, people):
    table = naive.draw(n, mix, seed=seed, chromosomes=3)
    r, y = naive.arrays(table)
    result = qhat.summix(table, "y", "r*", sizes=people, keep_small=True)
    q, (centre, se) = naive.fit(r, y, people), naive.jackknife(r, y, people)
    assert_allclose(result.q[0], q, 0, 1e-10)
    assert_allclose(result.gof, naive.goodness(r, y), 1e-9)
    assert_allclose(result.loss, ((y - r @ q) ** 2).sum(), 1e-9)
    assert_allclose(result.se[0], se, 1e-7)
    assert_allclose(result.lo[0], np.minimum(centre - 1.959964 * se, q).clip(0, 1), 0, 1e-7)
    assert_allclose(result.hi[0], np.maximum(centre + 1.959964 * se, q).clip(0, 1), 0, 1e-7)


@given(seeds)
def test_the_order_of_rows_and_the_counted_allele_do_not_matter(seed):
    table = naive.draw(1200, seed=seed, chromosomes=12)
    flips = np.random.default_rng(seed).random(1200) < 0.5
    changed = table.with_columns(
        pl.Series(name, np.where(flips, 1 - table[name], table[name])) for name in table.columns[5:]
    ).sample(fraction=1, shuffle=True, seed=seed)
    one, other = (qhat.summix(frame, "y", "r*", sizes=200) for frame in (table, changed))
    assert_allclose(other.q, one.q, 0, 1e-12)
    assert_allclose(other.se, one.se, 1e-8)


def test_each_observed_column_has_its_own_gaps():
    row = pl.int_range(pl.len())
    table = naive.draw(1500, chromosomes=2).with_columns(
        pl.when(row % 50 > 0).then("r1"), y2=pl.when(row % 3 > 0).then("y"), y3=None
    )
    result = qhat.summix(table, "y,y2,y3", "r*", sizes=200, memory=1, threads=2)
    assert result.filtered.tolist() == [30, 520, 1500]
    assert result.status.tolist() == ["ok", "ok", "too_few_markers"]
    assert np.isnan(result.q[2]).all()
    for m, name in enumerate(["y", "y2"]):
        alone = qhat.summix(table.drop_nulls(["r1", name]), name, "r*", sizes=200, threads=1)
        assert_array_equal(result.q[m], alone.q[0])
        assert_array_equal(result.se[m], alone.se[0])


def test_small_groups_are_dropped_but_the_intervals_still_hold_the_truth():
    mix = (0.7, 0.293, 0.007)
    table = naive.draw(20_000, mix, people=2000)
    r, y = naive.arrays(table)
    result = qhat.summix(table, "y", "r*", sizes=2000)
    assert_allclose(result.q[0], [*naive.fit(r[:, :2], y, 2000), 0], 0, 1e-12)
    assert_allclose(result.se[0, :2], naive.jackknife(r[:, :2], y, 2000)[1], 1e-7)
    assert (np.abs(result.q[0] - mix) > 4 * result.se[0]).all()
    assert ((result.lo[0] <= mix) & (mix <= result.hi[0])).all()


def test_an_interval_without_width_is_explained():
    table = naive.draw(5000, (0.6, 0.4, 0.0))
    beyond = table.with_columns((pl.col("y") + 0.01 * (pl.col("r0") - pl.col("r2"))).clip(0, 1))
    for frame, pinned in [(table, False), (beyond, True)]:
        result = qhat.summix(frame, "y", "r*", sizes=200)
        explained = any("less than none of r2" in line for line in result.provenance["log"])
        assert (result.hi[0, 2] == 0, explained) == (pinned, pinned)


def test_intervals_cover_with_fifty_people_in_one_reference():
    mix, sizes, covered = [0.1, 0.5, 0.4], [500, 500, 50], {"corrected": [], "plain": []}
    for seed in range(600):
        table = qhat.simulate_frequencies(
            markers=4000, references=sizes, mix=mix, shift=0, seed=seed
        ).table
        for estimator, record in covered.items():
            result = qhat.summix(table, "observed", "AFR,EUR,IAM", sizes=sizes, estimator=estimator)
            record.append((result.lo[0] <= mix) & (mix <= result.hi[0]))
    assert (np.mean(covered["corrected"], axis=0) >= 0.92).all()
    assert np.mean(covered["plain"], axis=0)[2] < 0.2


def test_two_hundred_references():
    mix = np.r_[0.4, 0.3, 0.2, 0.1, np.zeros(196)]
    result = qhat.summix(naive.draw(5000, mix), "y", "r*", sizes=200)
    assert result.status[0] == "ok"
    assert_allclose(result.q[0], mix, 0, 0.01)


@pytest.mark.parametrize("sizes", [None, 200])
@pytest.mark.parametrize("copy", [pl.col("r0"), (pl.col("r0") + pl.col("r1")) / 2])
def test_references_that_cannot_be_told_apart(copy, sizes):
    result = qhat.summix(naive.draw(2000).with_columns(r3=copy), "y", "r*", sizes=sizes)
    assert result.status[0] == "unresolved"
    assert (result.lo[0].tolist(), result.hi[0].tolist()) == ([0] * 4, [1] * 4)
    assert result.q[0, 2] == pytest.approx(0.1, abs=0.01)


def test_a_missing_reference_is_a_poor_fit_and_few_variants_give_no_interval():
    assert qhat.summix(naive.draw(), "y", "r1,r2").status[0] == "poor_fit"
    few = qhat.summix(naive.draw(12), "y", "r*")
    assert few.status[0] == "too_few_markers"
    assert np.isnan(few.se).all()


def test_resampling_spreads_as_the_standard_error_says():
    table = naive.draw(8000, chromosomes=4)
    result = qhat.summix(table, "y", "r*", sizes=200, resample=300, resample_size=2000)
    assert_allclose(result.resampled[0, :, :3].std(axis=0), 2 * result.se[0], rtol=0.25)
    row = result.resampling_intervals().row(0, named=True)
    assert row["lo_r0"] < result.q[0, 0] < row["hi_r0"]
    assert row["gof_lo"] < result.gof[0] < row["gof_hi"]


def test_similarity_to_cases():
    rng = np.random.default_rng(1)
    control, odds = rng.uniform(0.05, 0.95, 138), np.exp(rng.normal(0, 0.2, 138))
    case = 1 / (1 + (1 - control) / (control * odds))
    table = {"control": control, "OR": odds, "cohort": 0.995 * control + 0.005 * case}
    result = qhat.summix(table, "cohort", "control", odds_ratio="OR")
    assert result.populations == ("control", "case")
    assert_allclose(result.q[0], [0.995, 0.005], 0, 1e-12)
    with pytest.raises(qhat.InputError, match=r"exp\(beta\)"):
        qhat.summix(table | {"OR": np.log(odds)}, "cohort", "control", odds_ratio="OR")


def test_hudson_fst_uses_the_variants_that_both_groups_have():
    table = naive.draw().with_columns(pl.when(pl.int_range(pl.len()) > 99).then("r2"))
    pairs = qhat.fst(table, "r*", [200, 100, 50])
    for row, (a, b, rows) in [(0, (400, 200, table)), (1, (400, 100, table[100:]))]:
        p, q = rows["r0"].to_numpy(), rows[pairs["to"][row]].to_numpy()
        top = (p - q) ** 2 - p * (1 - p) / (a - 1) - q * (1 - q) / (b - 1)
        assert pairs["hudson"][row] == pytest.approx(top.sum() / (p * (1 - q) + q * (1 - p)).sum())


def test_the_map_has_positive_widths_that_fall_as_fst_rises():
    table = naive.draw(3000, (0.5, 0.3, 0.2, 0.0)).with_columns(
        y2=(pl.col("r0") + pl.col("r3")) / 2
    )
    result = qhat.summix(
        table, "y*", "r*", sizes=200, fst_map=True, fst="weir-hill", colours="a,b,c,d"
    )
    assert result.nodes["id"].to_list() == ["r0", "r1", "r2", "r0", "r3"]
    assert result.nodes.row(4)[3:] == ("r3 50%", "d", pytest.approx(45, abs=0.5))
    three, two = result.edges.sort("observed", "weight").partition_by("observed")
    assert three["weight"].to_list() == three["weir_hill"].to_list()
    assert three["width"][0] > three["width"][1] > three["width"][2] > 0
    assert two["width"].item() > 0


def test_arrays_and_pandas_frames_give_the_same():
    import pandas as pd

    table = naive.draw()
    r, y = naive.arrays(table)
    expected = qhat.summix(table, "y", "r*").q
    assert_array_equal(qhat.summix(observed=y, reference=r).q, expected)
    frame = pd.DataFrame(table.to_dict(as_series=False))
    assert_array_equal(qhat.summix(frame, "y", ["r0", "r1", "r2"]).q, expected)
    named = qhat.summix(observed=frame["y"], reference=frame[["r0", "r1", "r2"]])
    assert named.populations == ("r0", "r1", "r2")
