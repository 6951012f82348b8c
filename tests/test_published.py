"""Real genotypes, against other programs' results."""

import csv
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import qhat

CONTINENTS = ["YRI", "CEU", "CHB"]


def table(path):
    return pl.read_csv(path, separator="\t", infer_schema_length=None)


@pytest.fixture(scope="module")
def forenseq(data):
    folder = data / "forenseq"
    by_r = table(folder / "r_frequencies.tsv")

    def read(name, first_row, first_call):
        rows = list(csv.reader((folder / name).read_text().splitlines()))[first_row:]
        calls = [zip(row[first_call:], by_r["counted_allele"], strict=False) for row in rows]
        return rows, np.array([[-1 if c == "NN" else c.count(a) for c, a in row] for row in calls])

    people, reference = read("reference.csv", 5, 3)
    names = by_r.columns[2:]
    groups = sorted({row[1] for row in people})
    labels = [names[groups.index(row[1])] for row in people]
    sizes = [labels.count(name) for name in names]
    return SimpleNamespace(
        folder=folder,
        calls=read("sgdp.csv", 1, 4)[1],
        panel=qhat.panel(reference, labels, populations=names),
        r_panel=qhat.Panel.from_frequencies(by_r[names], sizes=sizes, populations=names),
    )


def test_forenseq_expected_results(forenseq):
    expected, names = table(forenseq.folder / "expected.tsv"), forenseq.panel.populations
    result = qhat.estimate(forenseq.calls, forenseq.panel)
    for field in ("pilot", "raw", "q", "se", "lo", "hi"):
        assert_allclose(
            getattr(result, field), expected[[f"{field}_{x}" for x in names]], atol=1e-5
        )
    assert_allclose(result.fit_z, expected["fit_z"], atol=1e-5)
    for solver in ("newton", "em"):
        mle = qhat.estimate(forenseq.calls, forenseq.panel, method="mle", solver=solver)
        assert_allclose(mle.q, expected[[f"mle_{x}" for x in names]], atol=1e-5)
        assert_allclose(mle.loglik, expected["loglik"], rtol=1e-6)


def test_the_papers_r_code(forenseq):
    by_r, names = table(forenseq.folder / "r_qhat.tsv"), np.array(forenseq.r_panel.populations)
    covariances = table(forenseq.folder / "r_cov.tsv").filter(scope="support")
    q = by_r[names.tolist()].to_numpy()
    found = qhat.estimate(forenseq.calls, forenseq.r_panel, method="mle").q
    assert_allclose(found, q, atol=1e-5)
    assert ((found == 0) == (q < 1e-8)).all()

    mixed = np.flatnonzero((q > 1e-8).sum(1) > 1)
    assert len(mixed) > 100
    for person in mixed.tolist():
        support = names[q[person] > 1e-8].tolist()
        result = qhat.estimate(
            forenseq.calls[[person]], forenseq.r_panel, method="mle", populations=support
        )
        for part, ours in (("M", result.cov_markers), ("N", result.cov_reference)):
            rows = covariances.filter(
                pl.col("row").is_in(support), sample=by_r["sample"][person], part=part
            )
            theirs = rows[support].to_numpy()
            assert_allclose(ours[0], theirs, atol=1e-4 * theirs.max())


@pytest.mark.parametrize("settings", [{}, {"method": "mle"}, {"method": "mle", "solver": "em"}])
def test_admixtures_q_from_its_p(data, settings):
    lines = (data / "kidd55/kidd55.vcf").read_text().splitlines()
    calls = np.array(
        [[c.count("0") for c in line.split("\t")[9:]] for line in lines if line[0] != "#"]
    )
    panel = qhat.Panel.from_frequencies(np.loadtxt(data / "kidd55/admixture.3.P"), exact=True)
    result = qhat.estimate(calls.T, panel, **settings)
    # ADMIXTURE holds its values above 1e-5.
    assert_allclose(result.q, np.loadtxt(data / "kidd55/admixture.3.Q"), atol=3e-5)
    assert "not_converged" not in result.status


def own_ancestry(result, labels):
    known = result.samples.with_row_index().join(labels, left_on="sample", right_on="IID")
    known = known.filter(pl.col("population").is_in(CONTINENTS))
    rows = known["index"].to_numpy()
    return result.q[rows, [CONTINENTS.index(x) for x in known["population"]]], result.left_out[
        rows
    ] != ""


@pytest.mark.parametrize("cohort", ["hapmap3", "1kg_phase1"])
def test_twenty_references_are_enough_for_strangers_and_members(data, cohort):
    folder = data / "hapmap3-1kg"
    labels = table(folder / "hapmap3.labels.tsv").group_by("population").head(20)
    panel = qhat.panel(folder / "hapmap3", labels, populations=CONTINENTS)
    truth = table(folder / f"{cohort}.labels.tsv")
    own, member = own_ancestry(qhat.estimate(folder / cohort, panel), truth)
    assert member.sum() == panel.members["sample"].is_in(truth["IID"].to_list()).sum()
    assert own[~member].mean() >= 0.98
    assert abs(own[member].mean() - own[~member].mean()) < 0.015
    mle, _ = own_ancestry(qhat.estimate(folder / cohort, panel, method="mle"), truth)
    assert 0.76 < mle[~member].mean() < 0.81
    # A member has 19 references, not 20, which adds to the MLE's bias.
    assert 0 < mle[~member].mean() - mle[member].mean() < 0.03


def test_the_main_job_across_genome_builds(data, cli, refused):
    folder = data / "hapmap3-1kg"
    labels = ("--labels", folder / "hapmap3.labels.tsv", "--populations", "YRI,CEU,CHB")
    assert cli("panel", folder / "hapmap3", *labels, "-o", "panel.h5").status == 0
    command = ("estimate", folder / "1kg_phase1", "--panel", "panel.h5", "-o")
    log = cli(*command, "out").err
    assert "Matched by ID: 13,064" in log
    assert "1,015 dropped: ambiguous" in log
    rows = table("out.tsv").join(
        table(folder / "1kg_phase1.labels.tsv"), left_on="sample", right_on="IID"
    )
    assert rows.filter(population="GBR")["q_CEU"].mean() > 0.97
    assert 0.7 < rows.filter(population="ASW")["q_YRI"].mean() < 0.85
    assert "genome builds differ" in refused(*command, "other", "--match-by", "position")
