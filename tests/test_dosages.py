"""Imputed dosages on the vectorised path."""

import cases
import naive
import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import qhat


def imputed(calls, prior, rng, noise=0.3):
    """Posterior mean dosages from a noisy look at each call: r² is about 0.85."""
    seen = calls + rng.normal(0, noise, calls.shape)
    chances = np.stack([(1 - prior) ** 2, 2 * prior * (1 - prior), prior**2], -1)
    weights = (chances + 1e-12) * np.exp(-((seen[..., None] - np.arange(3)) ** 2) / (2 * noise**2))
    return np.where(calls < 0, np.nan, weights @ np.arange(3) / weights.sum(-1))


def study(people=35, markers=700, seed=0):
    case = cases.draw(people, markers, seed=seed)
    case.variants = cases.variants_of(markers)
    case.panel = cases.panel_of(case.counts, case.variants)
    prior = np.clip(case.q @ case.p.T, 0, 1)
    case.imputed = imputed(case.dosages, prior, np.random.default_rng([1, seed]))
    return case


@given(st.integers(1, 70), st.integers(1, 40), st.integers(0, 2**32))
def test_a_spool_returns_calls_exactly_and_dosages_to_half_a_step(people, markers, seed):
    rng = np.random.default_rng(seed)
    values = rng.uniform(-0.3, 2, (people, markers))
    hard = np.arange(markers) // 7 % 2 == seed % 2
    values[:, hard] = np.floor(1.4 * values[:, hard])
    values[values < 0] = -1
    rows, some = rng.permutation(markers), rng.integers(people, size=people)
    found = cases.values_of(cases.spooled(values, batch=7), rows, some)
    assert_allclose(found, values[np.ix_(some, rows)], atol=0.5 / 127 + 1e-6)
    assert_array_equal(found[:, hard[rows]], values[np.ix_(some, rows)][:, hard[rows]])


def test_dosages_match_the_twin():
    case = study()
    source = cases.spooled(case.imputed)
    corrected, mle = (qhat.estimate(source, case.panel, method=m) for m in ("corrected", "mle"))
    for person in (0, 1, 34):
        x = naive.copies(cases.values_of(source)[person])
        twin, q = (
            naive.corrected(x, case.counts.astype(float)),
            naive.mle(x, naive.frequencies(case.counts)[0]),
        )
        assert corrected.markers[person] == (case.dosages[person] >= 0).sum()
        for name in ("raw", "q", "se", "fit_z"):
            assert_allclose(getattr(corrected, name)[person], getattr(twin, name), atol=1e-4)
        assert_allclose(mle.q[person], q, atol=1e-5)
        assert_allclose(mle.cov[person], sum(naive.mle_covariances(x, case.counts, q)), atol=1e-6)


def test_hard_calls_among_dosages_give_the_same_bits():
    case = study()
    mixed = np.vstack([case.dosages[:20], case.imputed[20:]])
    alone = qhat.estimate(case.dosages[:20], case.panel)
    cases.assert_identical(alone, qhat.estimate(cases.spooled(mixed), case.panel), slice(20))


def test_swapped_alleles_and_small_blocks_change_nothing():
    case = study(people=100)
    steps, swap = np.rint(127 * case.imputed), pl.Series(np.arange(700) % 3 == 0)
    variants = case.variants.with_columns(
        allele1=pl.when(swap).then("allele2").otherwise("allele1"),
        allele2=pl.when(swap).then("allele1").otherwise("allele2"),
    )
    swapped = cases.spooled(np.where(swap, 254 - steps, steps) / 127, variants)
    result = qhat.estimate(swapped, case.panel, memory=4 * 32 * 700)
    cases.assert_identical(result, qhat.estimate(cases.spooled(steps / 127), case.panel))


def test_members_with_dosages_are_left_out_by_their_nearest_calls():
    case = study(people=120, markers=1500)
    ids, labels = [f"NA{1800 + i}" for i in range(60)], case.q[1::2].argmax(1)
    source = cases.spooled(case.imputed[1::2], ids=ids)
    panel, values = qhat.panel(source, labels), cases.values_of(source)
    assert_array_equal(panel.counts, qhat.panel(np.rint(values), labels).counts)
    without = qhat.panel(np.rint(values[1:]), labels[1:])
    expected = naive.corrected(naive.copies(values[0]), without.counts.astype(float))
    assert_allclose(qhat.estimate(source, panel).raw[0], expected.raw, atol=1e-4)


def test_poorly_imputed_sites_are_dropped_and_counted():
    case = study(people=6)
    quality = pl.Series([0.79] * 50 + [np.float32(0.8).item()] * 50 + [None] * 600)
    source = cases.spooled(case.imputed, case.variants.with_columns(quality=quality))
    result = qhat.estimate(source, case.panel)
    good = cases.spooled(case.imputed[:, 50:], case.variants[50:])
    cases.assert_identical(result, qhat.estimate(good, case.panel))
    assert " 50 dropped: poorly imputed" in "\n".join(result.provenance["log"])
    assert len(qhat.panel(source, [*"AAABBB"]).variants) == 650
    everything = qhat.estimate(source, case.panel, reading=qhat.GenotypeOptions(min_quality=0))
    assert (everything.markers > result.markers).all()


def test_intervals_cover_with_imputed_dosages():
    covered = []
    for seed in range(30):
        case = study(people=20, markers=5000, seed=seed)
        result = qhat.estimate(cases.spooled(case.imputed, batch=5000), case.panel)
        covered.append(((result.lo <= case.q) & (case.q <= result.hi))[::2])
    assert np.mean(covered) >= 0.92


def test_a_full_temporary_folder_is_named(monkeypatch):
    monkeypatch.setattr("tempfile.TemporaryFile", lambda dir: open("/dev/full", "wb", 0))  # noqa: PTH123, SIM115
    with pytest.raises(qhat.OutputError, match="--tmp-dir"):
        cases.spooled(np.ones((3, 3)))
