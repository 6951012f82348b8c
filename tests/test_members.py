"""People who are in the panel, and strangers who only share an ID with one."""

from types import SimpleNamespace

import cases
import naive
import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import qhat

N, M = 30, 4000
OWN = np.repeat(np.arange(3), N)
SERIAL, DISTINCT = [f"{i + 1}" for i in range(3 * N)], [f"NA{18500 + i}" for i in range(3 * N)]


@pytest.fixture(scope="module")
def world():
    p, rng = cases.draw(1, M, 3).p, np.random.default_rng(1)
    members, strangers = rng.binomial(2, p.T[OWN], (2, 3 * N, M))
    errors = rng.random(members.shape) < 0.01
    retyped = np.where(errors, (members + 1) % 2, members)
    return SimpleNamespace(members=members, strangers=strangers, retyped=retyped)


def estimate(world, ids, calls, call_ids=None, anonymous=False, **settings):
    panel = qhat.panel(qhat.Genotypes(world.members, samples=ids), OWN, anonymous=anonymous)
    genotypes = qhat.Genotypes(calls, samples=ids if call_ids is None else call_ids)
    return qhat.estimate(genotypes, panel, **settings)


@pytest.mark.parametrize("method", ["corrected", "mle"])
def test_a_member_gets_what_a_panel_without_them_gives(world, method):
    result = estimate(world, DISTINCT, world.members, method=method)
    for person in (0, 47, 89):
        others = np.arange(3 * N) != person
        without = qhat.panel(world.members[others], OWN[others])
        expected = qhat.estimate(world.members[[person]], without, method=method)
        for name in ("q", "se", "fit_z"):
            assert_allclose(getattr(result, name)[person], getattr(expected, name)[0], atol=1e-5)


@pytest.mark.parametrize("ids", [SERIAL, DISTINCT])
def test_members_typed_again_are_recognised_and_impossible_calls_skipped(world, ids):
    result = estimate(world, ids, world.retyped)
    assert result.left_out.tolist() == OWN.astype(str).tolist()
    x, counts = naive.leave_out(
        naive.copies(world.retyped[0]), qhat.panel(world.members, OWN).counts, 0
    )
    assert result.markers[0] == len(x) < M
    assert_allclose(result.raw[0], naive.corrected(x, counts).raw, atol=1e-4)


@pytest.mark.parametrize("shift", [0, 7, N])
def test_serial_numbers_that_coincide_leave_nobody_out(world, shift):
    strangers = np.roll(world.strangers, shift, axis=0)
    result = estimate(world, SERIAL, strangers)
    cases.assert_identical(result, estimate(world, SERIAL, strangers, members="none"))
    assert "suggest other people" in "".join(result.provenance["log"])
    assert (estimate(world, SERIAL, strangers, members="all").left_out != "").all()


def test_one_stranger_far_from_the_label_is_told_from_the_members(world):
    calls = world.members.copy()
    calls[0] = world.strangers[-1]
    assert (estimate(world, DISTINCT, calls).left_out == "").tolist() == [True] + [False] * 89
    assert estimate(world, DISTINCT, calls[:1], DISTINCT[:1]).left_out[0] == ""


def test_a_mislabelled_member_is_still_a_member(world):
    moved = SimpleNamespace(members=np.vstack([world.strangers[-1], world.members[1:]]))
    assert estimate(moved, DISTINCT, moved.members[:1], DISTINCT[:1]).left_out[0] == "0"


def test_an_anonymous_panel_recognises_nobody(world):
    result = estimate(world, DISTINCT, world.members, anonymous=True)
    assert (result.left_out == "").all()
    assert result.raw[np.arange(3 * N), OWN].mean() > 1.05


def test_row_numbers_are_not_ids(world):
    assert qhat.panel(world.members, OWN).members.is_empty()
    panel = qhat.panel(qhat.Genotypes(world.members, samples=range(3 * N)), OWN)
    assert (qhat.estimate(world.strangers, panel, members="all").left_out == "").all()


def test_families_decide_only_between_members_of_one_id(world):
    frame = pl.DataFrame(world.members, [f"rs{m}" for m in range(M)], orient="row")
    ids = ["same"] * (2 * N) + DISTINCT[2 * N :]
    frame = frame.with_columns(IID=pl.Series(ids), FID=pl.int_range(pl.len()))
    panel = qhat.panel(frame, OWN)
    moved = frame.with_columns(FID=pl.when(pl.col("IID") == "same").then("FID").otherwise(0))
    assert qhat.estimate(moved, panel).left_out.tolist() == OWN.astype(str).tolist()


@pytest.mark.parametrize("ids", [SERIAL, DISTINCT])
def test_a_lone_stranger_from_a_close_population_is_not_left_out(ids):
    """Leaving them out would hand their whole ancestry to the neighbouring population."""
    p, rng = cases.draw(1, 20_000, 3, fst=0.01).p, np.random.default_rng(1)
    members, strangers = rng.binomial(2, p.T[OWN], (2, 3 * N, 20_000))
    panel = qhat.panel(qhat.Genotypes(members, samples=ids), OWN)
    for person in range(0, 3 * N, 10):
        alone = qhat.estimate(qhat.Genotypes(strangers[[person]], samples=[ids[person]]), panel)
        cases.assert_identical(alone, qhat.estimate(strangers[[person]], panel))
    assert (qhat.estimate(members, panel).status == "poor_fit").all()  # members without IDs


def test_a_match_that_barely_stands_is_unresolved(world, monkeypatch):
    evidence = np.r_[-5.0, np.full(3 * N - 1, 5.0)]
    monkeypatch.setattr("qhat.engine.members._weigh", lambda *_: evidence)
    result = estimate(world, DISTINCT, world.members)
    assert np.flatnonzero(result.status == "unresolved").tolist() == [0]
