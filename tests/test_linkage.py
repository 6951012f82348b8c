"""Intervals on linked markers."""

import cases
import naive
import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import qhat
from qhat.kernels import packed
from qhat.kernels.chunk import NOBODY, Batch
from qhat.kernels.sweep import Sweeper


def genome(markers, spacing=10_000):
    index = np.arange(markers)
    chrom, rank = np.divmod(index, -(-markers // 4))
    return cases.variants_of(markers).with_columns(
        chrom=pl.Series(chrom + 1).cast(pl.String), position=pl.Series(1 + rank * spacing)
    )


def run(dosages, counts, variants, **settings):
    panel = cases.panel_of(counts, variants)
    return qhat.estimate(qhat.Genotypes(dosages, variants=variants), panel, **settings)


@pytest.mark.parametrize(("k", "size"), [(2, 32), (7, 96), (3, 288)])
def test_block_changes_match_their_twin(k, size):
    case = cases.draw(35, 1000, k)
    words = packed.take_samples(packed.pack(case.dosages.T), np.arange(35)).view(np.uint32)
    sweeper, point = (
        Sweeper(Batch(words, 0, 35, case.counts, False, NOBODY)),
        0.9 * case.q + 0.1 / k,
    )
    found, basis = (
        sweeper.corrected(np.arange(1000), point, size).changes,
        np.eye(k) - np.eye(k)[-1],
    )
    for person in (0, 34):
        twin = naive.block_changes(
            naive.copies(case.dosages[person]), case.counts, point[person], size
        )
        assert_allclose(found[person], basis @ twin @ basis.T, atol=1e-5 * twin.max())


def test_unlinked_markers_keep_their_errors():
    case = cases.draw(100, 30_000)
    result = run(case.dosages, case.counts, genome(30_000))
    assert (result.linkage == 1).all()
    assert "widened them for 0 people" in "".join(result.provenance["log"])
    cases.assert_identical(result, qhat.estimate(case.dosages, case.panel))


def test_copies_of_a_marker_add_no_certainty_in_any_file_order():
    case, copies = cases.draw(40, 10_000, references=100), np.repeat(np.arange(10_000), 4)
    single = qhat.estimate(case.dosages, case.panel)
    order = np.random.default_rng(0).permutation(40_000)
    rows, variants = copies[order], genome(40_000)[order]
    result = run(case.dosages[:, rows], case.counts[rows], variants)
    assert_allclose(result.se[::2], single.se[::2], rtol=0.15)
    alone = run(case.dosages[[33]][:, rows], case.counts[rows], variants)
    cases.assert_identical(alone, result, [33])


def test_members_are_widened_like_strangers():
    p, rng = cases.draw(1, 5000, fst=0.02).p, np.random.default_rng(1)
    own, variants = np.repeat(np.arange(3), 20), genome(20_000)
    members, strangers = np.repeat(rng.binomial(2, p.T[own], (2, 60, 5000)), 4, axis=2)
    known = qhat.Genotypes(members, variants=variants, samples=[f"NA{i + 900}" for i in range(60)])
    panel = qhat.panel(known, own)
    inside, outside = qhat.estimate(known, panel), qhat.estimate(strangers, panel)
    assert_array_equal(inside.left_out, own.astype(str))
    assert_allclose(inside.linkage.mean(), outside.linkage.mean(), rtol=0.05)
    assert inside.linkage.mean() > 3


def test_realised_ancestry_is_covered_with_linkage_and_tracts():
    """Groups of five markers share a haplotype; tracts of about 12 Mb are 8 generations old."""
    covered, ignoring_linkage = [], []
    for seed in range(12):
        rng, groups = np.random.default_rng(seed), 12_000
        root = rng.uniform(0.1, 0.9, (groups, 1))
        p = rng.beta(19 * root, 19 * (1 - root), (groups, 3))
        tracts = (rng.random((2, 30, groups)) < 1 / 60).cumsum(axis=2)
        source = np.take_along_axis(rng.choice(3, (2, 30, groups), p=[0.6, 0.3, 0.1]), tracts, 2)
        truth = np.eye(3)[source].mean(axis=(0, 2))
        calls = (rng.random(source.shape) < p[np.arange(groups), source]).sum(axis=0)
        first = np.repeat(rng.binomial(100, p), 5, axis=0)
        counts = np.stack([first, 100 - first], 2)
        result = run(np.repeat(calls, 5, axis=1), counts, genome(5 * groups, spacing=40_000))
        covered.append((result.lo <= truth) & (truth <= result.hi))
        ignoring_linkage.append(
            abs(result.raw - truth) < 1.96 * result.se / result.linkage[:, None] ** 0.5
        )
    assert 0.92 < np.mean(covered) < 0.98
    assert np.mean(ignoring_linkage) < 0.7
