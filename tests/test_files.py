"""The files that qhat writes: their contents, and what happens when they are damaged."""

from dataclasses import fields
from pathlib import Path

import cases
import h5py
import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import qhat

STORED = Path(__file__).parent / "stored"


def assert_same(left, right):
    for field in fields(left):
        ours, theirs = getattr(left, field.name), getattr(right, field.name)
        if isinstance(ours, pl.DataFrame):
            assert ours.equals(theirs), field.name
        elif isinstance(ours, np.ndarray):
            assert_array_equal(ours, theirs, field.name)
        else:
            assert ours == theirs, field.name


@pytest.mark.parametrize("method", ["corrected", "mle"])
def test_results_round_trip_and_keep_the_contract(study, method):
    result = qhat.estimate("sim", "panel.h5", method=method, out="out")
    assert_same(qhat.load("out.h5"), result)
    table = pl.read_csv("out.tsv", separator="\t")
    by_population = [f"{x}_P{k}" for x in ("q", "se", "lo", "hi", "raw") for k in (1, 2, 3)]
    tail = by_population if method == "corrected" else [*by_population[:12], "loglik"]
    assert table.columns == ["family", "sample", "markers", "status", "fit_z", *tail]
    assert_allclose(table[by_population[:3]], result.q, rtol=1e-9)
    cells = Path("out.tsv").read_text().split()[table.width :]
    assert max(len(cell.split("e")[0].replace(".", "").lstrip("-0")) for cell in cells) == 10
    with h5py.File("out.h5") as file:
        assert (file["q"].shape, file["cov"].shape) == ((41, 3), (41, 3, 3))
        assert ("cov_markers" in file, "cov_reference" in file) == (method == "mle",) * 2
        assert file["sample"].asstr()[0] == "person1"
    assert "Matched by position" in Path("out.log").read_text()


def test_panels_round_trip(study):
    variants = {"id": ["α", None, "c"], "allele1": ["A" * 500, "0", "c"]}
    frequencies = [[0.1, 1], [np.nan, 0], [0.99999, 0.5]]
    for panel in (
        qhat.panel("sim.ref", "sim.ref.labels.tsv"),
        qhat.Panel.from_frequencies(frequencies, exact=True, variants=variants),
        qhat.Panel.from_frequencies(frequencies, sizes=9, populations=["São Tomé", "b"]),
    ):
        qhat.save(panel, "copy.h5", force=True)
        assert_same(qhat.load("copy.h5"), panel)
        assert panel.populations[0] in qhat.inspect("copy.h5")


def test_files_of_format_version_1_still_open():
    panel, result = qhat.load(STORED / "panel-v1.h5"), qhat.load(STORED / "ancestry-v1.h5")
    assert panel.populations == result.populations == ("A", "B")
    assert panel.variants.row(1) == ("2", 1037, "rs2", 0.0, "A", "C")
    assert panel.members.row(3) == ("0", "d", "B")
    assert_array_equal(panel.counts[:, :, 0], [[4, 1], [0, 2], [3, 0]])
    assert_allclose(result.raw, qhat.estimate([[2, 0, 1]], panel).raw, atol=1e-6)
    assert result.provenance["command"] == "estimate"


def test_a_panel_holds_no_genotypes_and_an_anonymous_one_no_ids(study):
    """Moving calls between the people of a population changes nothing in the file."""
    calls = np.random.default_rng(0).integers(0, 3, (8, 50))
    shuffled = np.vstack(
        [np.random.default_rng(1).permuted(x, axis=0) for x in (calls[:4], calls[4:])]
    )
    one, other = (
        qhat.panel(qhat.Genotypes(x, samples="abcdefgh"), [*"AAAABBBB"]) for x in (calls, shuffled)
    )
    other.provenance.update(one.provenance)
    qhat.save(one, "one.h5")
    qhat.save(other, "other.h5")
    assert Path("one.h5").read_bytes() == Path("other.h5").read_bytes()

    qhat.panel("sim.ref", "sim.ref.labels.tsv", anonymous=True, out="anonymous.h5")
    assert b"reference1" in Path("panel.h5").read_bytes()
    assert b"reference1" not in Path("anonymous.h5").read_bytes()


def test_no_damaged_panel_is_ever_read_as_another(study):
    original, whole, rng = (
        qhat.load("panel.h5"),
        Path("panel.h5").read_bytes(),
        np.random.default_rng(0),
    )
    caught = 0
    for place in [*rng.integers(len(whole), size=200), *rng.integers(3000, size=200)]:
        damaged = bytearray(whole)
        damaged[place] ^= 1 << rng.integers(8)
        Path("damaged.h5").write_bytes(damaged)
        try:
            assert_same(qhat.load("damaged.h5"), original)
        except qhat.InputError:
            caught += 1
    assert caught > 200


def test_a_newer_format_is_refused_by_name(study):
    with h5py.File("panel.h5", "r+") as file:
        file.attrs["format_version"] = 99
    with pytest.raises(qhat.InputError, match=r"version 99.*upgrade qhat"):
        qhat.load("panel.h5")


def test_ids_stay_text_in_a_spreadsheet(tmp_path):
    ids, case = ["=1+1", "@x", "-2+3", "+a", "-9", 'a"b'], cases.draw(6)
    case.dosages[0] = -1
    qhat.estimate(qhat.Genotypes(case.dosages, samples=ids), case.panel, out=tmp_path / "out")
    table = pl.read_csv(tmp_path / "out.tsv", separator="\t")
    assert table["sample"].to_list() == ["'=1+1", "'@x", "'-2+3", "'+a", "-9", 'a"b']
    assert table["q_K1"][0] == "NA"
    assert qhat.load(tmp_path / "out.h5").samples["sample"].to_list() == ids
