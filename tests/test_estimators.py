"""Whole estimates through the API, against the twins."""

import cases
import naive
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import qhat
from qhat.engine import solvers
from qhat.kernels import packed
from qhat.kernels.chunk import NOBODY, Batch
from qhat.kernels.sweep import Sweeper

METHODS = [{}, {"method": "mle"}, {"method": "mle", "solver": "em"}]
studies = st.builds(
    cases.draw,
    people=st.just(2),
    markers=st.integers(150, 1500),
    k=st.integers(2, 6),
    references=st.sampled_from([10, 40, 1000]),
    fst=st.sampled_from([0.05, 0.3]),
    missing=st.sampled_from([0, 0.3]),
    seed=st.integers(0, 2**32),
)


def test_worked_example():
    p = [(0.9, 0.2), (0.1, 0.6), (0.5, 0), (0.75, 0.3)]
    panel, calls = qhat.Panel.from_frequencies(p, sizes=[10, 20]), [[2, 1, 0, 1]]
    mle, corrected = qhat.estimate(calls, panel, method="mle"), qhat.estimate(calls, panel)
    found = [mle.q, mle.cov_markers, mle.cov_reference, corrected.pilot, corrected.raw]
    found += [corrected.se, corrected.q, corrected.fit_z, mle.fit_z]
    expected = [0.555187431, 0.118974315, 0.006746138, 0.542473819, 0.564927544]
    expected += [0.325665673, 0.554621046, 0.784956887, 0.784956887]
    assert_allclose([values.flat[0] for values in found], expected, atol=1e-6)
    assert_array_equal(mle.cov, mle.cov_markers + mle.cov_reference)
    assert corrected.status[0] == "unresolved"


def check_corrected(case):
    result = qhat.estimate(case.dosages, case.panel, level=0.9)
    for person, dosages in enumerate(case.dosages):
        twin = naive.corrected(naive.copies(dosages), case.counts.astype(float))
        for name in ("pilot", "raw", "q", "se"):
            assert_allclose(getattr(result, name)[person], getattr(twin, name), atol=1e-4)
        assert_allclose(result.fit_z[person], twin.fit_z, atol=1e-3)
        lo, hi = np.clip(twin.raw + np.outer([-1.644854, 1.644854], twin.se), 0, 1)
        assert_allclose(result.lo[person], np.minimum(lo, twin.q), atol=2e-4)
        assert_allclose(result.hi[person], np.maximum(hi, twin.q), atol=2e-4)


def check_mle(case, solver):
    result = qhat.estimate(case.dosages, case.panel, method="mle", solver=solver)
    p = naive.frequencies(case.counts)[0]
    assert "not_converged" not in result.status
    for person, dosages in enumerate(case.dosages):
        x = naive.copies(dosages)
        q = naive.mle(x, p)
        assert_allclose(result.q[person], q, atol=1e-5)
        assert_allclose(result.loglik[person], naive.loglik(x, p, q), rtol=1e-6)
        markers, reference = naive.mle_covariances(x, case.counts, q)
        assert_allclose(result.cov_markers[person], markers, atol=1e-3 * markers.max())
        assert_allclose(result.cov_reference[person], reference, atol=1e-3 * reference.max())


@given(studies)
def test_corrected_matches_its_twin(case):
    check_corrected(case)


@given(studies, st.sampled_from(["newton", "em"]))
def test_mle_matches_its_twin(case, solver):
    check_mle(case, solver)


@pytest.mark.parametrize(("k", "markers"), [(13, 5000), (64, 2000)])
def test_many_populations(k, markers):
    case = cases.draw(2, markers, k, references=100, fst=0.2)
    check_corrected(case)
    check_mle(case, "newton")


@pytest.mark.parametrize(("markers", "references"), [(6000, 200), (45_000, 20), (45_000, 3000)])
def test_shortcuts_for_many_markers_stay_within_tolerance(markers, references):
    case = cases.draw(8, markers, 4, references)
    result = qhat.estimate(case.dosages, case.panel)
    every = slice(None, None, -(-markers // 20_000))
    for person, dosages in enumerate(case.dosages):
        twin = naive.corrected(naive.copies(dosages), case.counts.astype(float), fit_markers=every)
        assert (abs(result.raw[person] - twin.raw) < 0.25 * twin.se).all()
        assert (abs(result.q[person] - twin.q) < 0.25 * twin.se).all()
        assert_allclose(result.se[person], twin.se, rtol=0.05)
        assert_allclose(result.fit_z[person], twin.fit_z, atol=0.05)


def test_em_gets_there_before_newton_checks_it():
    case = cases.draw(32, 2000, 4)
    words = packed.take_samples(packed.pack(case.dosages.T), np.arange(32)).view(np.uint32)
    sweeper, markers = Sweeper(Batch(words, 0, 32, case.counts, False, NOBODY)), np.arange(2000)
    q = solvers.accelerated_em(sweeper, markers, np.ones(32, bool), 2 * sweeper.tally(markers)[0])
    assert_allclose(q, qhat.estimate(case.dosages, case.panel, method="mle").q, atol=2e-5)


def test_exact_frequencies_give_the_mle_with_corrected_intervals():
    case = cases.draw(4, 800, 3)
    p = naive.frequencies(case.counts)[0]
    result = qhat.estimate(case.dosages, qhat.Panel.from_frequencies(p[:, 0], exact=True))
    for person, dosages in enumerate(case.dosages):
        x = naive.copies(dosages)
        twin = naive.corrected(x, case.counts.astype(float), exact=True)
        assert_allclose(result.q[person], naive.mle(x, p), atol=1e-5)
        assert_allclose(result.se[person], twin.se, atol=1e-4)
        assert_allclose(result.fit_z[person], twin.fit_z, atol=1e-2)


@pytest.mark.parametrize("solver", ["newton", "em"])
@pytest.mark.parametrize("private_to", [1, 2])
def test_one_private_allele_keeps_its_population_in_the_mle(solver, private_to):
    case = cases.draw(1, 30_000, 3, references=5000, fst=0.3, seed=1)
    first = case.counts[:, 0, 0] / case.counts[:, 0].sum(1)
    case.dosages[0] = np.random.default_rng(0).binomial(2, first)
    case.counts[7] = (0, 100)
    case.counts[7, private_to], case.dosages[0, 7] = (50, 50), 1
    case.panel = cases.panel_of(case.counts)
    check_mle(case, solver)
    assert qhat.estimate(case.dosages, case.panel, method="mle").q[0, private_to] > 0


@pytest.mark.parametrize("settings", METHODS)
def test_alleles_that_no_reference_has_are_counted_and_left_out(settings):
    case = cases.draw(1, 400, 3)
    case.counts[:5], case.dosages[0, :5] = (40, 0), 2
    clean = qhat.estimate(case.dosages, cases.panel_of(case.counts), **settings)
    case.dosages[0, :3] = (0, 1, 1)
    result = qhat.estimate(case.dosages, cases.panel_of(case.counts), **settings)
    assert result.unseen_alleles[0] == clean.unseen_alleles[0] + 4
    assert_allclose(result.q, clean.q, atol=1e-6)
    assert result.fit_z[0] < clean.fit_z[0]


@pytest.mark.parametrize("settings", METHODS)
def test_a_person_without_calls_gets_no_numbers(settings):
    case = cases.draw(3, 300, 3)
    case.dosages[1] = -1
    result = qhat.estimate(case.dosages, case.panel, **settings)
    assert result.status[1] == "too_few_markers"
    assert result.markers[1] == 0
    for values in (result.q, result.se, result.lo, result.hi, result.cov, result.fit_z):
        assert np.isnan(values[1]).all()
        assert np.isfinite(values[[0, 2]]).all()


@pytest.mark.parametrize("settings", METHODS)
@pytest.mark.parametrize("exact", [False, True])
@pytest.mark.parametrize("order", [(0, 0, 1, 2), (1, 0, 2, 0), (1, 2, 0, 0)])
def test_identical_references_are_unresolved_and_the_rest_stand(settings, exact, order):
    case = cases.draw(6, 3000, 3, references=500)
    p, twins = case.panel.frequencies, np.array(order) == 0
    size = {"exact": True} if exact else {"sizes": 500}
    apart = qhat.estimate(case.dosages, qhat.Panel.from_frequencies(p, **size), **settings)
    result = qhat.estimate(
        case.dosages, qhat.Panel.from_frequencies(p[:, order], **size), **settings
    )
    assert (result.status == "unresolved").all()
    assert (result.lo[:, twins] == 0).all()
    assert (result.hi[:, twins] == 1).all()
    assert np.isnan(result.se[:, twins]).all()
    assert_allclose(result.q[:, ~twins], apart.q[:, 1:], atol=0.01)
    assert_allclose(result.se[:, ~twins], apart.se[:, 1:], rtol=0.15)
    assert "cannot tell" in "".join(result.provenance["log"])


@pytest.mark.parametrize("settings", METHODS)
def test_only_identical_references(settings):
    case = cases.draw(2, 300, 2)
    result = qhat.estimate(case.dosages, cases.panel_of(case.counts[:, [0, 0]]), **settings)
    assert (result.status == "unresolved").all()
    assert_array_equal([result.lo, result.hi], [np.zeros((2, 2)), np.ones((2, 2))])


def test_references_that_share_most_of_their_people_are_unresolved():
    """Their noise is not independent, so the correction overshoots, with a small SE."""
    case, rng = cases.draw(6, 20_000, 2), np.random.default_rng(0)
    shared = rng.binomial(38, case.p[:, 0])
    first = np.stack(
        [*(shared + rng.binomial(2, case.p[:, 0], (2, 20_000))), rng.binomial(40, case.p[:, 1])], 1
    )
    result = qhat.estimate(case.dosages, qhat.Panel.from_frequencies(first / 40, sizes=20))
    assert (result.se < 0.25).all()
    assert (result.status == "unresolved").all()
    assert (result.hi - result.lo)[:, :2].min() == 1


@given(st.integers(1, 12), st.integers(2, 8), st.integers(0, 2**32), st.sampled_from(METHODS))
def test_a_handful_of_markers_is_never_ok(markers, k, seed, settings):
    case = cases.draw(8, markers, k, references=3, fst=0.5, missing=0.2, seed=seed)
    result = qhat.estimate(case.dosages, case.panel, **settings)
    assert not {"ok", "not_converged"} & set(result.status)
    solved = ~np.isnan(result.q[:, 0])
    assert_allclose(result.q[solved].sum(1), 1)
    assert ((result.lo >= 0) & (result.lo <= result.q) & (result.q <= result.hi))[solved].all()


@pytest.mark.parametrize("settings", METHODS)
def test_running_out_of_rounds_says_so(settings, monkeypatch):
    monkeypatch.setattr(solvers, "MAX_NEWTON_ROUNDS", 1)
    monkeypatch.setattr(solvers, "MAX_EM_ROUNDS", 1)
    case = cases.draw(4, 300, 3)
    assert (qhat.estimate(case.dosages, case.panel, **settings).status == "not_converged").all()


def test_a_source_outside_the_panel_fits_poorly():
    case, rng = cases.draw(1, 20_000, 4, references=50), np.random.default_rng(0)
    calls = rng.binomial(2, case.p.T[[0, 1, 2, 3, 3]])
    result = qhat.estimate(calls, cases.panel_of(case.counts[:, :3]))
    assert result.status.tolist() == ["ok"] * 3 + ["poor_fit"] * 2


def test_frequencies_that_imply_less_than_one_copy():
    case, rng = cases.draw(40, 5000, 3), np.random.default_rng(1)
    p = case.panel.frequencies
    nudged = np.clip(
        p, *np.sort(rng.uniform([0, 0.985], [0.015, 1], (*p.shape, 2))).transpose(2, 0, 1)
    )
    plain, result = (
        qhat.estimate(case.dosages, qhat.Panel.from_frequencies(x, sizes=20)) for x in (p, nudged)
    )
    assert np.isfinite(result.fit_z).all()
    assert_allclose(result.q, plain.q, atol=0.06)
    assert_allclose(result.se, plain.se, rtol=0.2)
