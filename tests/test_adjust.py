import naive_frequencies as naive
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import qhat

TABLE = naive.draw()
R, Y = naive.arrays(TABLE)
shares = st.lists(st.floats(0.01, 1), min_size=3, max_size=3).map(np.array)


def log(result):
    return "\n".join(result.provenance["log"])


@given(shares, shares)
def test_both_methods_follow_the_paper(mix, target):
    parts = [naive.left_out(R, Y, mix / mix.sum(), target / target.sum(), k) for k in range(3)]
    options = {"mix": mix, "target": target, "filter": "none"}
    assert_allclose(
        qhat.adjust(TABLE, "y", "r*", **options).adjusted_af, np.mean(parts, 0), 0, 1e-12
    )
    for reference in ("r0,r1", "r*"):
        result = qhat.adjust(TABLE, "y", reference, method="leave_one_out", **options)
        assert_allclose(result.adjusted_af, parts[2], 0, 1e-12)


def test_the_left_out_group_can_be_named():
    options = {"method": "leave_one_out", "observed_size": 1000}
    named = qhat.adjust(
        TABLE, "y", "r1", mix="rest=0.7,r1=0.3", target="rest=1", sizes="r1=200,rest=9", **options
    )
    listed = qhat.adjust(TABLE, "y", "r1", mix="0.3,0.7", target="0,1", sizes=200, **options)
    assert named.populations == ("r1", "rest")
    assert_array_equal(named.adjusted_af, listed.adjusted_af)
    assert named.effective_size == listed.effective_size


def test_the_filter_and_its_counts():
    wanted = np.array([-0.01, -0.004, 0.5, 1.004, 1.01])
    table = {"a": [0.9, 0.9, 0.5, 0.1, 0.1], "name": list("vwxyz")}
    table["y"] = (wanted + np.array(table["a"])) / 2
    options = {"mix": [0.5, 0.5], "target": [0, 1], "method": "leave_one_out"}
    result = qhat.adjust(table, "y", "a", **options)
    assert result.to_frame().select("name", "adjusted_af").rows() == [
        ("w", 0),
        ("x", 0.5),
        ("y", 1),
        ("z", 1),
    ]
    assert (result.removed, result.raised_to_zero, result.lowered_to_one) == (1, 1, 2)
    assert qhat.adjust(table, "y", "a", filter="symmetric", **options).rows.tolist() == [1, 2, 3]
    assert qhat.adjust(table, "y", "a", cutoff=0.0005, **options).rows.tolist() == [2, 3, 4]


def test_the_effective_size_is_what_sampling_gives():
    rng, sizes, mix = np.random.default_rng(1), np.array([300, 60]), [0.8, 0.2]
    r = rng.binomial(2 * sizes, 0.5, (40_000, 2)) / (2 * sizes)
    y = rng.binomial(2000, 0.5, 40_000) / 2000
    options = {"mix": mix, "sizes": sizes, "observed_size": 1000}
    result = qhat.adjust(observed=y, reference=r, target=[0.5, 0.5], **options)
    assert result.effective_size == pytest.approx(0.25 / (2 * result.adjusted_af.var()), rel=0.03)
    same = qhat.adjust(observed=y, reference=r, target=mix, **options)
    assert (same.effective_size, same.effective_size_paper) == (pytest.approx(1000), 1252)


@pytest.mark.parametrize(
    ("mix", "target", "people", "warnings"),
    [
        ([0.6, 0.3, 0.1], [0.5, 0.4, 0.1], 1000, []),
        ([0.8, 0.1, 0.1], [0.2, 0.4, 0.4], 10_000, ["under half"]),
        ([0.6, 0.39, 0.01], [0.5, 0.3, 0.2], 1000, ["far from"]),
        ([0.6, 0.39, 0.01], [0.5, 0.3, 0.2], 100_000, ["far from", "far fewer people"]),
    ],
)
def test_warnings(mix, target, people, warnings):
    result = qhat.adjust(TABLE, "y", "r*", mix=mix, target=target, sizes=200, observed_size=people)
    assert [
        w for w in ("under half", "far from", "far fewer people") if w in log(result)
    ] == warnings


def test_a_target_column_gives_the_mix_and_the_concordance():
    v = np.where(np.arange(600) % 10, R @ [0.2, 0.3, 0.5], np.nan)
    result = qhat.adjust(TABLE.with_columns(goal=v), "y", "r*", target="goal", estimator="plain")
    assert_allclose(result.target, [0.2, 0.3, 0.5], 0, 1e-12)
    assert_allclose(result.mix, naive.fit(R, Y), 0, 1e-12)
    rows = result.to_frame().drop_nans("goal").drop_nulls("goal")
    v = rows["goal"].to_numpy()
    for u, ccc in [
        (rows["y"].to_numpy(), result.ccc_before),
        (rows["adjusted_af"].to_numpy(), result.ccc_after),
    ]:
        spread = u.var() + v.var() + (u.mean() - v.mean()) ** 2
        assert ccc == pytest.approx(2 * np.cov(u, v, ddof=0)[0, 1] / spread)
    common = np.minimum(v, 1 - v) > 0.3
    last = result.comparison.row(-1, named=True)
    assert last["variants"] == common.sum()
    assert last["relative_after"] == pytest.approx((np.abs(u - v)[common] / v[common]).mean())


def test_block_by_block_removes_a_local_shift(tmp_path):
    table = naive.draw(900, chromosomes=3)
    r = naive.arrays(table)[0]
    q = np.repeat([[0.6, 0.3, 0.1], [0.5, 0.4, 0.1], [0.6, 0.2, 0.2]], 300, axis=0)
    table = table.with_columns(y=(r * q).sum(axis=1))
    qhat.local(table[:850], "y", "r*", ignore_fit=True, out=tmp_path / "local")
    order = np.random.default_rng(1).permutation(900)
    result = qhat.adjust(table[order], "y", "r2,r0,r1", local=tmp_path / "local.h5", target="r0=1")
    assert result.filtered == 50
    assert_allclose(result.adjusted_af, r[order[order < 850], 0], 0, 1e-12)
    assert result.to_frame()["id"].to_list() == [f"rs{i}" for i in order[order < 850]]


def test_a_blocks_tiny_share_does_not_magnify_its_residuals():
    table = naive.draw(30_000, (0.6, 0.399, 0.001))
    blocks = qhat.local(table, "y", "r*", keep_small=True, max_size=200, estimator="plain")
    assert ((blocks.q[:, 2] > 0) & (blocks.q[:, 2] < 1e-4)).any()
    result = qhat.adjust(table, "y", "r*", local=blocks, target=[0.6, 0.38, 0.02], filter="none")
    assert np.abs(result.adjusted_af - table["y"].to_numpy()).max() < 0.05


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "--target"),
        ({"target": "60,30,10"}, "not percents"),
        ({"target": "0.5,0.5"}, "has 2 values"),
        ({"target": "r9=1"}, "names 'r9'"),
        ({"target": "r0=0.5,r0=0.5"}, "once"),
        ({"target": "nope"}, "no column 'nope'"),
        ({"target": "0,0,1", "mix": "1,0,0", "method": "leave_one_out"}, "cannot reach"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(qhat.InputError, match=message):
        qhat.adjust(TABLE, "y", "r*", **options)
