"""Results and panels in other programs' formats."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from cases import draw, panel_of, variants_of
from numpy.testing import assert_allclose, assert_array_equal

import qhat

CASE, VARIANTS = draw(people=7), variants_of(300)
CASE.dosages[2] = -1
CASE.counts[5, 1] = 0
PANEL = replace(panel_of(CASE.counts, VARIANTS), populations=("East Asian", "=B", "East_Asian"))
IDS = [f"S{i}" for i in range(7)]
RESULT = qhat.estimate(qhat.Genotypes(CASE.dosages, variants=VARIANTS, samples=IDS), PANEL)


@pytest.fixture
def export(cli):
    qhat.save(RESULT, "out")
    qhat.save(PANEL, "panel.h5")

    def call(file, format, *flags):
        assert cli("export", file, "--format", format, "-o", "x", *flags).status == 0

    return call


def lines(name):
    return Path(name).read_text().splitlines()


def test_q_has_a_row_for_everyone(export):
    export("out.h5", "admixture")
    assert lines("x.3.Q")[2] == "NaN NaN NaN"
    assert_allclose(np.loadtxt("x.3.Q"), RESULT.q, atol=5e-7)
    assert_allclose(np.loadtxt("x.3.Q_se"), RESULT.se, atol=5e-7)
    assert lines("x.3.Q.rows") == [f"0\t{name}" for name in IDS]
    assert lines("x.3.Q.columns") == ["East Asian", "'=B", "East_Asian"]


def test_p_counts_the_second_allele_and_reads_back(export):
    export("panel.h5", "admixture")
    expected = np.delete(PANEL.frequencies, 5, axis=0)
    assert_allclose(np.loadtxt("x.3.P"), 1 - expected, atol=1.1e-5)
    back = qhat.frequency_panel("x.3.P", variants="x.3.P.bim", counted_allele="a2", exact=True)
    assert back.variants.equals(PANEL.variants.filter(pl.col("id") != "rs6"))
    assert_allclose(back.frequencies, expected, atol=1.1e-5)


def test_pongs_files_agree_row_by_row(export):
    Path("labels.csv").write_text("id,population\nS6,Far West\nS2,Gone\nS0,far west\nS3,Near\n")
    export("out.h5", "pong", "--labels", "labels.csv")
    assert lines("x.pong.filemap") == ["qhat_K3\t3\tx.pong.Q"]
    assert_allclose(np.loadtxt("x.pong.Q"), np.delete(RESULT.q, 2, axis=0), atol=5e-7)
    assert lines("x.pong.ind2pop") == [
        "Far_West",
        "unlabelled",
        "Near",
        "unlabelled",
        "unlabelled",
        "Far_West",
    ]
    assert lines("x.pong.poporder") == ["Far_West", "Near", "unlabelled"]
    export("out.h5", "pong", "--force")
    largest = np.loadtxt("x.pong.Q").argmax(axis=1).tolist()
    assert len(set(zip(largest, lines("x.pong.ind2pop"), strict=True))) == len(
        lines("x.pong.poporder")
    )


def test_covariates_are_not_collinear(export):
    export("out.h5", "covar", "--drop", "=b")
    table = pl.read_csv("x.covar", separator="\t", null_values="NA")
    assert table.columns == ["FID", "IID", "q_East_Asian", "q_East_Asian_"]
    assert table["IID"].to_list() == IDS
    assert_allclose(table[:, 2:].to_numpy(), RESULT.q[:, [0, 2]], atol=1e-9)
    export("out.h5", "covar", "--force")
    values = pl.read_csv("x.covar", separator="\t", null_values="NA").drop_nulls()[:, 2:]
    assert np.linalg.matrix_rank(values.with_columns(intercept=1).to_numpy(), tol=1e-6) == 3


def test_a_share_that_nobody_has_is_no_covariate(tmp_path):
    share = np.linspace(0, 0.6, 7)
    result = replace(RESULT, q=np.column_stack([share, 0 * share, 1 - share]))
    (path,) = qhat.export(result, "covar", tmp_path / "c.covar")
    assert lines(path)[0] == "FID\tIID\tq_East_Asian"


def test_parquet(export):
    export("out.h5", "parquet")
    assert pl.read_parquet("x.parquet").equals(RESULT.to_frame())
    export("panel.h5", "parquet", "--force")
    assert_array_equal(pl.read_parquet("x.parquet").select("^AF_.*$"), PANEL.frequencies)


def test_refusals(export, refused):
    export("out.h5", "admixture")
    Path("x.3.Q").unlink()
    qhat.save(replace(RESULT, samples=RESULT.samples.with_columns(sample=pl.lit("A B"))), "spaced")
    for arguments, message in [
        (("out.h5", "--format", "admixture"), "x.3.Q_se: already exists"),
        (("panel.h5", "--format", "covar"), "give a result"),
        (("out.h5", "--format", "covar", "--drop", "C"), "no population 'C'"),
        (("out.h5", "--format", "parquet", "--drop", "C"), "--drop for"),
        (("spaced.h5", "--format", "covar"), "'A B'"),
    ]:
        assert message in refused("export", *arguments, "-o", "x")
