from dataclasses import fields
from pathlib import Path

import h5py
import naive_frequencies as naive
import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import qhat

COLUMNS = ("--observed", "y", "--reference", "r0,r1,r2", "--sizes", "200")


@pytest.fixture
def table(tmp_path):
    frame = naive.draw(3000, chromosomes=2)
    frame.write_csv(tmp_path / "t.tsv", separator="\t")
    return frame


def read(path):
    return pl.read_csv(path, separator="\t", null_values="NA")


def each(*stems):
    return [f"{stem}_r{k}" for stem in stems for k in range(3)]


def test_summix_writes_its_tables_and_removes_stale_ones(cli, table):
    assert cli("summix", "t.tsv", *COLUMNS, "--map", "--resample", 20, "-o", "out").status == 0
    written = read("out.tsv")
    assert written.columns == [
        "observed",
        "variants",
        "filtered",
        "gof",
        "status",
        *each("q", "se", "lo", "hi"),
    ]
    assert_allclose(written[each("q")].row(0), naive.fit(*naive.arrays(table), 200), 0, 1e-10)
    assert [len(read(f"out.{name}.tsv")) for name in ("nodes", "edges", "resampled")] == [3, 3, 1]
    assert cli("summix", "t.tsv", *COLUMNS, "-o", "out", "--force", "--quiet").err == ""
    assert sorted(path.name for path in Path().glob("out*")) == ["out.h5", "out.log", "out.tsv"]


def test_from_a_design_to_its_locus_and_a_replication(cli):
    options = ("--observed", "observed", "--panel", "p.h5", "--scan")
    for command in [
        ("simulate", "--design", "three-way", "--markers", 60_000, "-o", "sim"),
        ("panel", "sim.tsv", "--sizes", "AFR=500,EUR=500,IAM=500", "-o", "p.h5"),
        ("convert", "sim.tsv", "-o", "store.h5"),
        ("local", "store.h5", *options, "-o", "scan"),
        ("local", "sim.tsv", *options, "--regions", "scan.loci.tsv", "-o", "again"),
        ("adjust", "store.h5", *options[:4], "--local", "scan.h5", "-o", "flat"),
        ("local", "flat.tsv", "--observed", "adjusted_af", *options[2:], "-o", "none"),
    ]:
        outcome = cli(*command)
        assert outcome.status == 0, outcome.err
    locus, truth = read("scan.loci.tsv").row(0, named=True), read("sim.truth.tsv")
    assert (locus["raised"], locus["lowered"]) == ("IAM", "EUR")
    assert locus["start"] < truth["start"].mean() + 200_000 < locus["end"]
    assert read("again.tsv")["significant"].to_list() == [True]
    assert read("none.loci.tsv").is_empty()
    assert "60,000 on 1 chromosomes" in cli("inspect", "store.h5").out


def test_local_and_adjust_keep_the_column_contract(cli, table):
    cli("local", "t.tsv", *COLUMNS, "--max-size", 200, "--scan", "-o", "local")
    assert read("local.tsv").columns == [
        "chrom",
        "start",
        "end",
        "variants",
        "gof",
        *each("q", "se", "t", "p"),
        "p_cauchy",
        "significant",
        "status",
    ]
    cli("adjust", "t.tsv", *COLUMNS, "--target", "0.5,0.4,0.1", "-o", "adjusted")
    assert read("adjusted.tsv").columns == [*table.columns, "adjusted_af"]


@pytest.mark.parametrize(
    ("command", "options"),
    [
        (qhat.summix, {"fst_map": True, "resample": 3}),
        (qhat.local, {"max_size": 200, "scan": True}),
        (qhat.local, {"algorithm": "windows"}),
        (qhat.adjust, {"target": "r0", "observed_size": 50}),
    ],
)
def test_results_load_as_they_were_saved(command, options, table, tmp_path):
    names = ["r0", "é/x", "=r2"]
    renamed = table.rename(dict(zip(["r0", "r1", "r2"], names, strict=True)))
    result = command(renamed, "y", names, sizes=200, out=tmp_path / "out", **options)
    loaded = qhat.load(tmp_path / "out.h5")
    for name in {field.name for field in fields(result)} - {"batches"}:
        ours, theirs = getattr(result, name), getattr(loaded, name)
        if isinstance(ours, pl.DataFrame):
            assert theirs.equals(ours), name
        else:
            assert type(theirs) is type(ours), name
            assert_array_equal(theirs, ours, name)
    assert "é/x" in qhat.inspect(tmp_path / "out.h5")
    with h5py.File(tmp_path / "out.h5", "r+") as file:
        file.attrs["format_version"] = 2
    with pytest.raises(qhat.InputError, match="upgrade qhat"):
        qhat.load(tmp_path / "out.h5")


def test_files_of_format_version_1_still_open():
    """They were made from `naive.draw(90, (0.7, 0.3))`, with 200 people in each reference."""
    store, mixture, blocks, adjusted = (
        qhat.load(Path(__file__).parent / "stored" / f"{kind}-v1.h5")
        for kind in ("frequencies", "mixture", "local", "adjusted")
    )
    again = qhat.summix(store, "y", "r*", sizes=200, fst_map=True)
    assert_allclose([mixture.q[0], again.q[0]], [[0.685989, 0.314011]] * 2, 0, 1e-6)
    assert_allclose(mixture.se, again.se)
    assert_allclose(mixture.edges["hudson"], again.edges["hudson"])
    assert (blocks.variants.tolist(), blocks.loci().height) == ([30, 30, 30, 3], 0)
    assert_allclose(
        adjusted.adjusted_af, qhat.adjust(store, "y", "r*", sizes=200, target="r0").adjusted_af
    )


def test_adjust_carries_text_as_text_and_numbers_as_numbers(table, tmp_path):
    extras = {"=name": pl.lit("=1+1"), "beta": pl.lit("-1e-05"), "list": pl.lit([1])}
    qhat.adjust(table.with_columns(**extras), "y", "r*", target="r0=1", out=tmp_path / "out")
    header, row, *_ = (tmp_path / "out.tsv").read_text().splitlines()
    assert header.endswith("\ty\t'=name\tbeta\tadjusted_af")
    assert row.split("\t")[-3:-1] == ["'=1+1", "-1e-05"]


def test_plain_h5py_reads_a_store(table, tmp_path):
    qhat.convert(table, tmp_path / "s.h5")
    with h5py.File(tmp_path / "s.h5") as file:
        names = file["matrix_columns"].asstr()[:].tolist()
        assert_array_equal(file["matrix"][names.index("y")], table["y"])
        assert file["part_chrom"].asstr()[:].tolist() == ["1", "2"]
        assert file["part_bounds"][:].tolist() == [0, 1500, 3000]
        ids = file[f"text/1/{table.columns.index('id')}"][:].tobytes().decode().split("\0")
    assert ids[:-1] == table["id"][1500:].to_list()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("summix", "t.tsv", *COLUMNS, "-o", "t", "--force"), "is an input"),
        (("summix", "none.tsv", *COLUMNS, "-o", "o"), "no such file"),
        (("summix", ".", *COLUMNS, "-o", "o"), "cannot be read"),
        (("summix", "t.tsv", "--observed", "y", "-o", "o"), "--reference"),
        (("summix", "t.tsv", "--reference", "r*", "-o", "o"), "--observed"),
        (("summix", "t.tsv", *COLUMNS[:2], "--reference", "r0", "-o", "o"), "2 to 256"),
        (("summix", "t.tsv", *COLUMNS[:2], "--reference", "r0,y", "-o", "o"), "both observed"),
        (("summix", "t.tsv", *COLUMNS[:4], "--sizes", "5,5", "-o", "o"), "2 values"),
        (("summix", "t.tsv", *COLUMNS[:4], "--sizes", "0", "-o", "o"), "at least 1"),
        (("summix", "t.tsv", *COLUMNS[:4], "--map", "-o", "o"), "--sizes"),
        (("summix", "t.tsv", *COLUMNS, "--level", "95", "-o", "o"), "--level"),
        (("summix", "t.tsv", *COLUMNS, "--columns", "x", "-o", "o"), "--columns"),
        (
            ("local", "t.tsv", "--observed", "y,r2", "--reference", "r0,r1", "-o", "o"),
            "one observed",
        ),
        (("local", "t.tsv", *COLUMNS, "--regions", "t.tsv", "-o", "o"), "no header"),
        (("adjust", "t.tsv", *COLUMNS, "--local", "t.tsv", "-o", "o"), "not a qhat"),
        (("convert", "t.tsv", "-o", "t.tsv", "--force"), "is an input"),
        (("panel", "t.tsv", "--exact", "-o", "p.h5"), "--populations"),
        (("panel", "x.bed", "-o", "p.h5"), "--labels"),
        (("simulate", "--design", "fine", "-k", "3", "-o", "o"), "does not apply"),
    ],
)
def test_refusals(refused, table, arguments, message):
    assert message in refused(*arguments)


@pytest.mark.parametrize("design", ["three-way", "two-way", "fine"])
def test_designs_hold_their_truth(design):
    simulation = qhat.simulate_frequencies(design, markers=8000, samples=10**7, references=10**7)
    table, names = simulation.table, list(simulation.populations)
    assert_allclose(table[names].to_numpy(), simulation.frequencies, 0, 1e-3)
    assert_allclose(table["observed"], (simulation.q * simulation.frequencies).sum(axis=1), 0, 1e-3)
    inside = table["position"].is_between(*simulation.region or (0, 0)).to_numpy()
    assert_allclose(simulation.q[~inside] - simulation.mix, 0, 0, 1e-15)
    if design == "fine":
        assert qhat.fst(table, "G1,G2", 10**7)["hudson"].item() == pytest.approx(0.009, rel=0.1)
    else:
        shift = np.abs(simulation.q[inside] - simulation.mix).max(axis=1)
        assert_allclose(shift, 0.03 if design == "three-way" else 0.02)
