"""A person's numbers are the same to the bit, whoever and whatever else is in the run."""

import os
import platform
import subprocess
import sys

import cases
import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import qhat


@pytest.fixture(scope="module", params=[700, 24_000])
def cohort(request):
    """Strangers and panel members, interleaved."""
    case = cases.draw(150, request.param, 3, seed=1)
    case.variants = cases.variants_of(request.param)
    case.ids = np.array([f"NA{1800 + i}" for i in range(150)])
    case.genotypes = qhat.Genotypes(case.dosages, variants=case.variants, samples=case.ids)
    labels = {case.ids[i]: f"P{case.q[i].argmax()}" for i in range(1, 150, 2)}
    case.panel = qhat.panel(case.genotypes, labels)
    return case


@pytest.mark.parametrize("settings", [{}, {"method": "mle"}, {"method": "mle", "solver": "em"}])
def test_alone_or_in_a_cohort_on_any_threads_and_blocks(cohort, settings):
    whole = qhat.estimate(cohort.genotypes, cohort.panel, threads=1, **settings)
    assert (whole.left_out != "").sum() == 75
    one_tile = 32 * len(cohort.variants)
    for resources in ({"threads": 2}, {"threads": 3, "memory": one_tile}):
        split = qhat.estimate(cohort.genotypes, cohort.panel, **resources, **settings)
        cases.assert_identical(split, whole)
    for rows in ([0], [37], [149], np.random.default_rng(0).permutation(150)[:45]):
        some = qhat.Genotypes(
            cohort.dosages[rows], variants=cohort.variants, samples=cohort.ids[rows]
        )
        cases.assert_identical(qhat.estimate(some, cohort.panel, **settings), whole, rows)


def test_a_lone_persons_file_with_unknown_alleles_and_another_order(cohort, tmp_path):
    """PLINK writes 0 for each allele that nobody in the file has."""
    calls, first, second = cohort.dosages[4], pl.col("allele1"), pl.col("allele2")
    variants = cohort.variants.with_columns(
        allele1=pl.when(pl.Series(calls == 1)).then(first).otherwise(pl.lit("0")),
        allele2=pl.when(pl.Series(calls == 2))
        .then(first)
        .when(pl.Series(calls >= 0))
        .then(second)
        .otherwise(pl.lit("0")),
    )
    calls = np.where(calls == 2, 0, calls)
    cases.write_plink(tmp_path / "one", calls[None, ::-1], variants.reverse())
    whole = qhat.estimate(cohort.genotypes, cohort.panel)
    cases.assert_identical(qhat.estimate(tmp_path / "one", cohort.panel), whole, [4])


@pytest.mark.skipif(platform.machine() != "x86_64", reason="compiles for an older x86 CPU")
def test_narrower_vectors_and_checked_bounds_give_the_same(study, tmp_path):
    older = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx2,+fma"}
    checked = {"NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    script = (
        "import qhat; qhat.estimate('sim', 'panel.h5', out='a');"
        "qhat.estimate('sim.ref', 'panel.h5', out='b', method='mle', solver='em')"
    )
    subprocess.run([sys.executable, "-c", script], env=os.environ | older | checked, check=True)
    assert_allclose(qhat.load("a.h5").cov, qhat.estimate("sim", "panel.h5").cov, rtol=1e-9)
    native = qhat.estimate("sim.ref", "panel.h5", method="mle", solver="em")
    assert_allclose(qhat.load("b.h5").q, native.q, atol=1e-9)
