"""Several files as one dataset."""

import os
import resource

import numpy as np
import polars as pl
import pytest
import texts
from cases import assert_identical, draw, panel_of, variants_of, write_plink
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from texts import genotypes_in, save

import qhat
from qhat.io import several
from qhat.io.request import Request

CASE, VARIANTS = draw(people=9, markers=150), variants_of(150)
PANEL = panel_of(CASE.counts, VARIANTS)
IDS = np.array([f"S{i}" for i in range(9)])
EXPECTED = qhat.estimate(qhat.Genotypes(CASE.dosages, variants=VARIANTS), PANEL)
COMPLEMENT = dict(zip("ACGT", "TGCA", strict=True))

pytestmark = pytest.mark.usefixtures("cli")  # for its working folder


@pytest.fixture(params=["kept open", "copied"])
def _either_way(request, monkeypatch):
    monkeypatch.setattr(several, "VALUES_AT_ONCE", 256 * 40)
    if request.param == "copied":
        monkeypatch.setattr(several, "MAX_KEPT_OPEN", 1)


def bed(name, people=slice(None), markers=slice(None)):
    write_plink(name, CASE.dosages[people][:, markers], VARIANTS[markers], IDS[people])
    return name


@pytest.mark.usefixtures("_either_way")
def test_a_file_per_chromosome_in_any_order_and_format():
    order = np.random.default_rng(1).permutation(9)
    last = texts.table(CASE.dosages[order, 100:], VARIANTS[100:], ids=IDS[order].tolist())
    files = [bed("b", markers=slice(40, 100)), save("c", last), bed("a", order[::-1], slice(40))]
    assert_identical(qhat.estimate(files, PANEL), EXPECTED)
    assert_identical(qhat.estimate(files, PANEL, keep=["S2", "S7"]), EXPECTED, [2, 7])


@pytest.mark.usefixtures("_either_way")
@pytest.mark.parametrize("people", [2, 9])
def test_a_person_has_the_same_result_alone_and_with_others(people):
    vendors = ["23andMe", "AncestryDNA"]
    files = [
        save(f"S{i}.txt", texts.download(CASE.dosages[i], VARIANTS, vendors[i % 2]))
        for i in range(people)
    ]
    assert_identical(qhat.estimate(files, PANEL), EXPECTED, slice(people))


@settings(max_examples=15)
@given(st.integers(0, 10_000))
def test_files_that_differ_in_sites_alleles_strand_and_build(tmp_path_factory, seed):
    rng, folder = np.random.default_rng(seed), tmp_path_factory.mktemp("mixed")
    truth, files = np.full_like(CASE.dosages, -1), []
    for people in np.split(np.arange(9), np.sort(rng.choice(np.arange(1, 9), 3, replace=False))):
        markers = rng.permutation(150)[: rng.integers(100, 151)]
        calls, variants = CASE.dosages[np.ix_(people, markers)], VARIANTS[markers]
        truth[np.ix_(people, markers)] = calls
        swap, flip = (pl.Series(rng.random(len(markers)) < 0.3) for _ in range(2))
        calls = np.where(swap.to_numpy() & (calls >= 0), 2 - calls, calls)
        variants = variants.with_columns(
            pl.col("position") + rng.choice([0, 0, 37]),
            allele1=pl.when(swap).then("allele2").otherwise("allele1"),
            allele2=pl.when(swap).then("allele1").otherwise("allele2"),
        ).with_columns(
            pl.when(flip).then(pl.col(x).replace(COMPLEMENT)).otherwise(x)
            for x in ("allele1", "allele2")
        )
        path, ids = folder / f"S{people[0]}", IDS[people].tolist()
        if len(people) == 1:
            save(path, texts.download(calls[0], variants))
        elif kind := rng.choice([None, texts.table, texts.raw]):
            save(path, kind(calls, variants, ids=ids))
        else:
            write_plink(path, calls, variants, ids)
        files.append(path)
    result = qhat.estimate(files, PANEL)
    expected = qhat.estimate(qhat.Genotypes(truth, variants=VARIANTS), PANEL)
    assert_array_equal(result.markers, expected.markers)
    assert_allclose(result.q, expected.q, atol=1e-4)


def test_two_rsids_at_one_position_stay_apart():
    files = [
        save(f"S{i}", texts.download(CASE.dosages[i], VARIANTS) + "rs999\t1\t1000\tAG\n")
        for i in range(3)
    ]
    assert_identical(qhat.estimate(files, PANEL), EXPECTED, slice(3))


def test_positions_that_meet_by_chance_are_refused():
    moved = VARIANTS.with_columns(pl.col("position") + 22 * 37, id=pl.lit("."))
    write_plink("moved", CASE.dosages[4:], moved.with_columns(allele2=pl.lit("T")), IDS[4:])
    with pytest.raises(qhat.InputError, match=r"moved\.bed: has other alleles than a\.bed"):
        qhat.estimate([bed("a", slice(4)), "moved"], PANEL)


@pytest.mark.usefixtures("_either_way")
def test_a_chromosome_that_the_panel_lacks():
    write_plink("y", CASE.dosages[:, :2], variants_of(152)[150:], IDS)
    assert_identical(qhat.estimate(["y", bed("a")], PANEL), EXPECTED)


def test_alleles_are_reconciled_without_a_panel():
    files = [
        save("a", "id,rs1,rs2,rs3,rs4\nx,AA,AG,AG,NN\n"),
        save("b", "id,rs1,rs2,rs3,rs4,rs5\ny,GG,CC,AC,NN,TT\n"),
        save("c", "id,rs1,rs2,rs3,rs3\nz,NN,TC,AA,AA\n"),
    ]
    assert genotypes_in(files) == {
        "x": {"rs1": "AA", "rs2": "AG", "rs3": "AG"},
        "y": {"rs1": "GG", "rs2": "GG", "rs3": "AC", "rs5": "TT"},
        "z": {"rs2": "AG"},
    }


@pytest.mark.usefixtures("_either_way")
def test_calls_and_dosages_mix():
    dosages = np.where(CASE.dosages == 1, 0.6, CASE.dosages)
    soft = save("soft", texts.raw(dosages[5:], VARIANTS, IDS[5:].tolist()))
    together = qhat.estimate([bed("hard", slice(5)), soft], PANEL)
    assert_allclose(together.q[:5], EXPECTED.q[:5], atol=1e-5)
    assert_allclose(together.q[5:], qhat.estimate(soft, PANEL).q, atol=1e-5)
    dosages[:, :70] = CASE.dosages[:, :70]
    files = [bed("a", markers=slice(70)), save("b", texts.raw(dosages[:, 70:], VARIANTS[70:]))]
    whole = qhat.estimate(save("whole", texts.raw(dosages, VARIANTS)), PANEL)
    assert_identical(qhat.estimate(files, PANEL), whole)


def test_a_site_has_the_worst_quality_that_any_file_gives():
    def open_file(path, request):
        variants = VARIANTS[:3].with_columns(quality=pl.Series(qualities[path.name]))
        source = qhat.Genotypes(CASE.dosages[:1, :3], variants=variants, samples=[path.name])
        source.paths = (path,)
        return source

    qualities = {"a": [0.9, 0.5, None], "b": [0.7, 0.6, None]}
    source = several.read_several([save(name, "") for name in qualities], Request(), open_file)
    assert source.variants["quality"].to_list() == [0.7, 0.5, None]


def test_a_panel_from_batches(cli):
    labels = ["A", "B", "C"] * 3
    for name, some in (("a.csv", slice(4)), ("b.csv", slice(4, 9))):
        save(name, texts.table(CASE.dosages[some], VARIANTS, labels[some], IDS[some].tolist()))
    assert cli("panel", "a.csv", "b.csv", "-o", "p.h5").status == 0
    whole = qhat.panel(bed("all"), labels)
    assert_array_equal(np.sort(qhat.load("p.h5").counts), np.sort(whole.counts))


def test_more_files_than_handles():
    files = [save(f"p{i}", texts.download(CASE.dosages[i % 9], VARIANTS)) for i in range(90)]
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    with files[0].open() as file:
        lowest_free = os.dup(file.fileno())
        os.close(lowest_free)
    resource.setrlimit(resource.RLIMIT_NOFILE, (lowest_free + 40, limits[1]))
    try:
        result = qhat.estimate(files, PANEL)
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    assert_identical(result, EXPECTED, np.arange(90) % 9)


FIRST, SECOND, ALL = slice(75), slice(75, None), slice(None)


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        (
            [(ALL, FIRST), (slice(8), SECOND)],
            "f1.bed: lacks 1 of the people of f0.bed, such as 'S8'",
        ),
        (
            [(slice(8), FIRST), (ALL, SECOND)],
            "f0.bed: lacks 1 of the people of f1.bed, such as 'S8'",
        ),
        ([(ALL, ALL), (ALL, SECOND)], "f1.bed: has the same people as f0.bed"),
        ([(slice(3), ALL), (slice(3, 6), ALL), (slice(5, 9), ALL)], "f2.bed: 'S5' is in f1.bed"),
        ([(slice(4), FIRST), (slice(4, 9), SECOND)], "f1.bed: shares no variant with f0.bed"),
    ],
)
def test_refusals(refused, parts, message):
    qhat.save(PANEL, "p.h5")
    files = [bed(f"f{i}", *part) for i, part in enumerate(parts)]
    assert message in refused("estimate", *files, "--panel", "p.h5", "-o", "out")
    assert "given twice" in refused("estimate", "f0", "f0.bim", "--panel", "p.h5", "-o", "out")
