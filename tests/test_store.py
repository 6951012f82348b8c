"""The HDF5 genotype store."""

import tempfile
from pathlib import Path

import cases
import h5py
import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import qhat
from qhat.io.formats import plink, store


@given(st.integers(1, 150), st.integers(1, 60), st.booleans(), st.integers(0, 2**32))
def test_any_rows_and_people_read_back(people, markers, dosages, seed):
    rng = np.random.default_rng(seed)
    values = (
        rng.integers(-1, 255, (people, markers)) / 127
        if dosages
        else rng.integers(-1, 3, (people, markers))
    )
    quality = pl.Series([None, 0.0, 0.9] * markers)[:markers].cast(pl.Float64)
    source = cases.spooled(values, cases.variants_of(markers).with_columns(quality=quality))
    with pytest.MonkeyPatch.context() as patch, tempfile.TemporaryDirectory() as folder:
        for name, size in {"CHUNK_PEOPLE": 20, "CHUNK_BYTES": 100, "PART_ROWS": 25}.items():
            patch.setattr(store, name, size)
        stored = qhat.convert(source, Path(folder, "x.h5"), memory=int(rng.integers(4, 5000)))
        rows, some = rng.integers(markers, size=markers), rng.integers(people, size=people // 2 + 1)
        assert_array_equal(cases.values_of(stored, rows, some), cases.values_of(source, rows, some))
        assert_array_equal(cases.values_of(stored), cases.values_of(source))
    assert stored.variants.equals(source.variants)
    assert stored.samples.equals(source.samples)
    assert not stored.has_ids


def test_a_store_serves_every_command(study, cli):
    for name in ("sim", "sim.ref"):
        assert cli("convert", name, "-o", f"{name}.h5").status == 0
    assert cli("panel", "sim.ref.h5", "--labels", "sim.ref.labels.tsv", "-o", "new.h5").status == 0
    cases.assert_identical(qhat.estimate("sim.h5", "new.h5"), qhat.estimate("sim", "panel.h5"))
    assert "600 on 22 chromosomes" in cli("inspect", "sim.h5").out


def test_plain_h5py_reads_it_as_documented(study):
    qhat.convert("sim", "sim.h5")
    with h5py.File("sim.h5") as file:
        codes = file["genotypes"][:][:, :, None] >> np.arange(0, 8, 2) & 3
        ids = file["samples/sample"][:].tobytes().decode().split("\0")[:-1]
    calls = np.array([2, -1, 1, 0])[codes.reshape(600, -1)[:, : len(ids)]]
    assert_array_equal(calls.T, cases.values_of(study.cohort))


def test_a_store_is_smaller_than_its_bed(tmp_path):
    qhat.simulate(samples=1100, markers=3000, out=tmp_path / "x")
    qhat.convert(tmp_path / "x", tmp_path / "x.h5")
    assert (tmp_path / "x.h5").stat().st_size < (tmp_path / "x.bed").stat().st_size


def test_long_variant_tables_are_cut_down_to_the_panels_sites(study, monkeypatch):
    whole = qhat.load("panel.h5")
    panel = qhat.Panel(whole.populations, whole.variants[::6], whole.counts[::6].copy())
    expected = qhat.estimate("sim", panel)
    monkeypatch.setattr(plink, "PIECE_CHARACTERS", 500)
    monkeypatch.setattr(store, "PART_ROWS", 20)
    qhat.convert("sim", "all.h5")
    assert len(qhat.convert("sim", "some.h5", panel=panel).variants) == 100
    for name in ("sim", "all.h5", "some.h5"):
        cases.assert_identical(qhat.estimate(name, panel), expected)
    request = cases.Request(sites=qhat.io.request.Sites(panel.variants))
    for source in (plink.read(Path("sim.bed"), request), store.read(Path("all.h5"), request)):
        assert (len(source.variants) < 125, source.num_listed) == (True, 600)


def test_no_damaged_store_is_read_as_another(study, refused):
    expected, rng = cases.values_of(qhat.convert("sim", "x.h5")), np.random.default_rng(0)
    whole, variants, caught = Path("x.h5").read_bytes(), study.cohort.variants, 0
    for place in rng.integers(len(whole), size=120):
        damaged = bytearray(whole)
        damaged[place] ^= 1 << rng.integers(8)
        Path("bad.h5").write_bytes(damaged)
        try:
            stored = qhat.load("bad.h5")
            assert_array_equal(cases.values_of(stored), expected)
            assert stored.variants.equals(variants)
        except qhat.InputError:
            caught += 1
    assert caught > 60
    Path("bad.h5").write_bytes(whole[:-50])
    assert "bad.h5: a damaged or truncated" in refused(
        "estimate", "bad.h5", "--panel", "panel.h5", "-o", "o"
    )
    assert "a qhat panel file" in refused("estimate", "panel.h5", "--panel", "panel.h5", "-o", "o")


def test_a_store_of_format_version_1_still_opens():
    stored = qhat.load(Path(__file__).parent / "stored/genotypes-v1.h5")
    assert_array_equal(cases.values_of(stored), [[2, 64 / 127, -1], [0, 1, 2]])
    assert stored.samples["sample"].to_list() == ["a", "b"]
    assert stored.variants["quality"].to_list() == [None, 0.5, 1.0]
