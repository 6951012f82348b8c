"""Against the R package Summix 2.13. Where it is at fault: its value, and the right one."""

import json

import naive_frequencies as naive
import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import qhat
from qhat.engine.frequencies import scan

PEOPLE = [704, 787, 741, 47, 545]
LOCAL_OPTIONS = {
    "algorithm": "algorithm",
    "type": "unit",
    "minVariants": "min_size",
    "minWindowSize": "min_size",
    "maxVariants": "max_size",
    "maxWindowSize": "max_size",
    "windowOverlap": "overlap",
    "maxStepSize": "max_gap",
    "diffThreshold": "threshold",
    "override_removeSmallAnc": "keep_small",
}


@pytest.fixture(scope="module")
def folder(data):
    return data / "summix"


@pytest.fixture(scope="module")
def cases(folder):
    manifest = json.loads((folder / "manifest.json").read_text())
    return {case["id"]: case for case in manifest["cases"]}


@pytest.fixture(scope="module")
def table(folder):
    return pl.read_csv(folder / "ancestryData.tsv", separator="\t")


def of(cases, function, count):
    chosen = [case for case in cases.values() if case["function"] == function]
    assert len(chosen) == count
    return chosen


def inputs(folder, case):
    given = folder / case["data"]
    if every := case.get("blank_observed_every"):
        kept = (pl.int_range(pl.len()) + 1) % every > 0
        given = pl.read_csv(given, separator="\t")
        given = given.with_columns(pl.when(kept).then(case["params"]["observed"]))
    return given, case["params"]["observed"], case["params"]["reference"]


def golden(folder, case):
    return pl.read_csv(folder / case["expected"]["file"], separator="\t", infer_schema_length=None)


def run_local(folder, case, **more):
    options = {LOCAL_OPTIONS[k]: v for k, v in case["params"].items() if k in LOCAL_OPTIONS}
    return qhat.local(*inputs(folder, case), estimator="plain", **options | more)


def run_adjust(folder, case):
    params = case["params"]
    return qhat.adjust(
        *inputs(folder, case),
        target=params["pi.target"],
        mix=params["pi.observed"],
        method=params["adj_method"],
        sizes=params["N_reference"],
        observed_size=params["N_observed"],
        filter="default" if params.get("filter", True) else "none",
    )


def assert_blocks(result, expected):
    n = len(expected)
    assert_array_equal(result.start[:n], expected["Start_Pos"])
    assert_array_equal(result.end[:n], expected["End_Pos"])
    assert_array_equal(result.variants[:n], expected["nSNPs"] + 1)  # R's count is one short
    assert_allclose(result.gof[:n], expected["goodness.of.fit"], rtol=1e-8)
    for k, name in enumerate(result.populations):
        assert result.dropped[k] == (name not in expected.columns)
        assert_allclose(result.q[:n, k], 0 if result.dropped[k] else expected[name], 0, 1e-6)


def test_summix(folder, cases):
    for case in of(cases, "summix", 15):
        params, expected = case["params"], case["expected"]
        keep_small = params.get("override_removeSmallRef", False)
        result = qhat.summix(*inputs(folder, case), estimator="plain", keep_small=keep_small)
        kept = np.array(result.populations)[~result.dropped[0]]
        assert kept.tolist() == list(expected["proportions"])
        for key, tolerance in [("proportions", 1e-6), ("exact_proportions", 1e-9)]:
            shares = [expected[key].get(name, 0) for name in result.populations]
            assert_allclose(result.q[0], shares, 0, tolerance, err_msg=case["id"])
        fit = result.gof if params.get("goodness.of.fit", True) else result.loss
        assert_allclose(fit, expected["goodness.of.fit"], rtol=1e-8, err_msg=case["id"])
        assert result.filtered[0] == expected["filtered"]


def test_adjust(folder, cases):
    for case in of(cases, "adjAF", 5):
        if case["params"]["adj_method"] == "effective":  # withdrawn from the R package
            continue
        result, expected = run_adjust(folder, case), case["expected"]
        assert_array_equal(result.rows + 1, golden(folder, case)["row"])
        assert_allclose(result.adjusted_af, golden(folder, case)["adjustedAF"], 0, 1e-12)
        assert result.effective_size_paper == expected["effective.sample.size"]
        warned = any("under half the observed size" in line for line in result.provenance["log"])
        assert warned == expected["low_effective_size_warning"]


def test_weir_hill(table, cases):
    (case,) = of(cases, "weir_hill_fst", 1)
    pairs = qhat.fst(table, case["params"]["reference"], case["params"]["N_reference"])
    expected = np.array(case["expected"]["fst"])[np.triu_indices(5, 1)]
    assert_allclose(pairs["weir_hill"], expected, 0, 1e-12)


def test_local(folder, cases):
    for case in of(cases, "summix_local", 8):
        expected, faults = golden(folder, case), case.get("faults", [])
        if "F3" in faults:
            continue
        result = run_local(folder, case)
        assert_blocks(result, expected)
        assert len(result.q) == len(expected) + ("F2" in faults)


@pytest.mark.parametrize("name", ["local_chr12_windows", "local_windows_variants_tail"])
def test_r_loses_the_tail(folder, cases, name):
    last = pl.read_csv(folder / cases[name]["data"], separator="\t")["POS"].max()
    assert golden(folder, cases[name])["End_Pos"].max() < last
    assert run_local(folder, cases[name]).end[-1] == last


def test_r_ignores_the_overlap_of_bp_windows(folder, cases, table):
    case, x = cases["local_windows_bp"], table["POS"].sort().to_numpy()
    expected = golden(folder, case)
    assert_blocks(run_local(folder, case, regions=expected), expected)
    assert_array_equal(expected["Start_Pos"][1:], x[x.searchsorted(expected["End_Pos"][:-1]) - 1])
    right = run_local(folder, case)
    assert_array_equal(right.start[1:], x[x.searchsorted(right.end[:-1] - 1_000_000)])
    assert (right.start[0], right.end[0]) == expected.row(0)[:2]


def test_paper_test_from_rs_shares_and_errors(folder, cases):
    case = cases["local_scan"]
    expected, names = golden(folder, case), case["params"]["reference"]
    q, se, t, p = (
        expected.select(pattern.format(name) for name in names).to_numpy()
        for pattern in ("{}", "simSE.{}", "t.{}.avg", "p.{}")
    )
    own = np.arange(7)[:, None] + [0, 1]
    result = scan.compare("paper", q, se, expected["nSNPs"].to_numpy() + 1, q, own)
    assert_allclose(result["t"], t, 0, 1e-10)
    assert_allclose(result["p"], p, 0, 1e-10)
    assert_allclose(result["p_cauchy"], expected["p_cauchy"], 0, 1e-10)
    assert_allclose(result["sd"][0], list(case["expected"]["sd"].values()), 0, 1e-10)


@pytest.mark.parametrize("form", ["simulated", "closed"])
def test_simulated_errors(folder, cases, form):
    case = cases["local_scan"]
    result = run_local(folder, case, scan=True, test="paper", se=form, sizes=PEOPLE)
    expected = golden(folder, case).select("^simSE.*$").to_numpy()
    clear = result.q > 2 * expected
    assert clear.sum() >= 14
    assert_allclose(result.se[clear], expected[clear], rtol=0.25)


def test_r_pairs_sizes_with_the_wrong_groups_after_dropping(table):
    edges = qhat.summix(
        table, "gnomad_AF_afr", "reference_*", sizes=PEOPLE, fst_map=True, estimator="plain"
    ).edges
    names = ["reference_AF_afr", "reference_AF_iam"]
    right = edges.filter(pl.col("from") == names[0], pl.col("to") == names[1])["weir_hill"].item()
    assert right == pytest.approx(0.162, abs=5e-4)
    assert qhat.fst(table, names, [704, 741])["weir_hill"].item() == pytest.approx(0.201, abs=5e-4)


def test_r_loses_rows_to_gaps_in_unused_columns(table):
    holed = table.with_columns(pl.when(pl.int_range(pl.len()) % 2 == 1).then("REF"))
    in_r = qhat.summix(
        holed.drop_nulls(),
        "gnomad_AF_afr",
        "ref*afr,ref*eur,ref*iam",
        estimator="plain",
        keep_small=True,
    )
    assert in_r.gof[0] == pytest.approx(0.607, abs=5e-4)
    result = qhat.summix(holed, "gnomad_AF_afr", "reference_*", estimator="plain")
    assert (result.variants[0], result.gof[0]) == (1000, pytest.approx(0.4553673))


def test_r_gives_edges_negative_widths(table):
    edges = qhat.summix(
        table, "gnomad_AF_afr", "reference_*", sizes=PEOPLE, fst_map=True, fst="weir-hill"
    ).edges.sort("weight")
    in_r = -5 * (edges["weight"] - edges["weight"].mean()) / edges["weight"].std()
    assert_allclose(in_r, [3.06, 2.71, -5.77], 0, 0.01)
    assert_allclose(edges["width"], [10, 9.64, 1], 0, 0.01)


def test_r_loses_a_target_group_that_the_observed_mix_lacks(table):
    r = table.select("reference_AF_afr", "reference_AF_eur").to_numpy()
    mix, target = np.array([1.0, 0.0]), np.array([0.6, 0.4])
    in_r = np.mean([naive.left_out(r, r @ mix, mix, target, group) for group in (0, 1)], axis=0)
    assert np.abs(in_r - r @ target).max() > 0.17
    result = qhat.adjust(observed=r @ mix, reference=r, mix=mix, target=target)
    assert_allclose(result.adjusted_af, r @ target, 0, 1e-15)


def test_rs_effective_size_is_too_high(folder, cases):
    result = run_adjust(folder, cases["adjaf_readme"])
    assert (result.effective_size_paper, round(result.effective_size)) == (18_336, 2_616)


def test_rs_filter_depends_on_the_counted_allele(table, cases):
    params = cases["adjaf_filtering"]["params"]
    flipped = table.with_columns(
        (1 - pl.col(name)).alias(name) for name in table.columns if "_AF_" in name
    )

    def kept(frame, rule):
        shares = {"mix": params["pi.observed"], "target": params["pi.target"]}
        return qhat.adjust(
            frame, params["observed"], params["reference"], filter=rule, **shares
        ).rows

    assert (len(kept(table, "default")), len(kept(flipped, "default"))) == (704, 997)
    assert_array_equal(kept(table, "symmetric"), kept(flipped, "symmetric"))
