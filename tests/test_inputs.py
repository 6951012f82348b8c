"""Tables and PLINK files as people save them, and inputs held in memory."""

from pathlib import Path

import cases
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

import qhat

CALLS = np.random.default_rng(0).integers(-1, 3, (7, 60))
IDS = ["a1", "a2", "007", "b1", "Zoë", "b3", "c"]
CLEAN = (
    "FID\tIID\tpopulation\nF\ta1\tA\nF\ta2\tA\nF\t007\tA\nF\tb1\tB\nF\tZoë\tB\nF\tb3\tB\nF\tc\tNA\n"
)
EXPECTED = np.array(
    [
        [np.where(calls < 0, 0, x).sum(0) for x in (calls, 2 - calls)]
        for calls in (CALLS[:3], CALLS[3:6])
    ]
).transpose(2, 0, 1)


@pytest.fixture
def build(tmp_path):
    cases.write_plink(tmp_path / "x", CALLS, ids=IDS)

    def call(text, **settings):
        (tmp_path / "labels").write_bytes(text.encode() if isinstance(text, str) else text)
        return qhat.panel(tmp_path / "x", tmp_path / "labels", **settings)

    return call


SPELLINGS = {
    "clean": CLEAN,
    "commas": CLEAN.replace("\t", ", "),
    "semicolons": CLEAN.replace("\t", ";") + ";;\n",
    "aligned": CLEAN.replace("\t", "   "),
    "mixed blanks": CLEAN.replace("F\t", " F "),
    "quoted": "".join(
        ",".join(f'"{c}"' for c in line.split()) + "\n" for line in CLEAN.splitlines()
    ),
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n\t\t\n"),
    "title": "Each sample and its population\n\n" + CLEAN,
    "header case": CLEAN.replace("FID\tIID\tpopulation", "#fid\tSample ID\tPopulation "),
    "label case": CLEAN.replace("a2\tA", "a2\ta"),
    "spreadsheet IDs": CLEAN.replace("007", "7").replace("a1", "A1"),
    "other families": CLEAN.replace("F\t", "0\t"),
    "trimmed empty label": CLEAN.replace("c\tNA", "c"),
    "repeats and strangers": CLEAN + CLEAN + "F\tnobody\tC\nG\ta1\tB\n",
}


@pytest.mark.parametrize("text", SPELLINGS.values(), ids=SPELLINGS)
def test_label_tables_give_the_clean_panel(build, text):
    panel = build(text)
    assert panel.populations == ("A", "B")
    assert panel.members["sample"].to_list() == IDS[:6]
    assert_array_equal(panel.counts, EXPECTED)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.split("\n", 1)[1], "no header row"),
        ("", "no header row"),
        (CLEAN.replace("population", "group"), "no column 'population'.*group.*--label-column"),
        (CLEAN + "F\ta1\tB\n", "line 9: 'a1' is labelled both A and B"),
        (CLEAN.replace("\t", " ").replace("b1 B", "b1 Han Chinese"), "line 5: 4 fields"),
        (CLEAN.replace("F\tb1\tB", "F,b1,B"), "line 5: 1 fields"),
        (CLEAN.replace("b1", '"b1'), "line 5"),
        (CLEAN.replace("FID", "population"), "two columns are named"),
        (CLEAN.replace("NA", "C"), "'C' has one person"),
        (CLEAN.replace("\tB", "\tA"), "needs 2 to"),
        (CLEAN.encode("latin-1"), "not UTF-8 text, near .*Zo"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
    ],
)
def test_ambiguous_label_tables_name_the_cause(build, text, message):
    with pytest.raises(qhat.InputError, match=message):
        build(text)


def test_populations_come_in_the_order_asked_for_and_na_can_be_one(build):
    panel = build(CLEAN.replace("c\tNA", "c\t").replace("\tB", "\tNA"), populations=["NA", "a"])
    assert panel.populations == ("NA", "A")
    assert_array_equal(panel.counts, EXPECTED[:, ::-1])


LABELS = ["A", "A", "A", "B", "B", "B", None]


@pytest.mark.parametrize(
    "labels",
    [
        LABELS,
        dict(zip(IDS[::-1], LABELS[::-1], strict=True)),
        pl.DataFrame({"sample": IDS, "population": LABELS}).reverse(),
        pd.DataFrame({"IID": IDS, "population": LABELS})[::-1],
        pd.DataFrame({"population": LABELS}, index=IDS)[::-1],
        pd.Series(LABELS, index=IDS)[::-1],
        pd.Series(LABELS, index=pd.MultiIndex.from_product([["F"], IDS]))[::-1],
        pd.Series(LABELS),
        pl.Series(LABELS),
    ],
)
def test_labels_in_memory(labels):
    assert_array_equal(qhat.panel(qhat.Genotypes(CALLS, samples=IDS), labels).counts, EXPECTED)


def test_arrays_frames_and_files_agree(build, tmp_path):
    panel, names = build(CLEAN, anonymous=True), cases.variants_of(60)["id"].to_list()
    expected, gaps = qhat.estimate(tmp_path / "x.bed", panel), np.where(CALLS < 0, np.nan, CALLS)
    frame = pd.DataFrame(gaps, index=IDS, columns=names).iloc[:, ::-1]
    polars = pl.DataFrame(gaps, names, orient="row", nan_to_null=True).with_columns(
        IID=pl.Series(IDS)
    )
    for given in (CALLS, gaps, np.ma.masked_less(CALLS, 0), np.where(CALLS < 0, -9, CALLS)):
        cases.assert_identical(qhat.estimate(given, panel), expected)
    for given in (frame, frame.astype("Int8"), polars):
        result = qhat.estimate(given, panel)
        cases.assert_identical(result, expected)
        assert result.samples["sample"].to_list() == IDS


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (CALLS + 1, "hold 3 in row"),
        (CALLS / 2, "hold 0.5 in row"),
        (CALLS.T, "7 variants against the panel's 60"),
        (CALLS[0], r"\(people, variants\) array"),
        (pl.DataFrame({"rs1": ["AG"]}), "column 'rs1'"),
    ],
)
def test_bad_arrays(build, given, message):
    with pytest.raises(qhat.InputError, match=message):
        qhat.estimate(given, build(CLEAN))


@pytest.mark.parametrize(
    "text",
    [
        "b1\na2\n",
        "F b1\r\n\r\nF\ta2",
        "F,a2\nF,b1\nF,x",
        "#FID\tIID\nF\tb1\nF\ta2\n",
        "My people\nage;sample\n3;a2\n4;b1\n",
    ],
)
def test_keep_lists(build, tmp_path, text):
    (tmp_path / "keep").write_text(text)
    panel = build(CLEAN, anonymous=True)
    result = qhat.estimate(tmp_path / "x", panel, keep=tmp_path / "keep")
    cases.assert_identical(result, qhat.estimate(tmp_path / "x", panel), [1, 3])
    cases.assert_identical(result, qhat.estimate(tmp_path / "x", panel, keep=["b1", "a2"]))


@pytest.mark.parametrize(
    "respell",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: " " + text.replace("\t", " \t  ").replace("\n", "  \n  "),
        lambda text: "\n" + text.replace("\n", "\n\n").rstrip(),
        lambda text: text.replace("\t0\t", "\t").replace("\t1000\t", "\t1e+03\t"),
    ],
)
def test_bim_and_fam_spellings(build, tmp_path, respell):
    clean = build(CLEAN)
    for path in (tmp_path / "x.bim", tmp_path / "x.fam"):
        path.write_bytes(respell(path.read_text(encoding="utf-8")).encode())
    panel = build(CLEAN)
    assert panel.variants.equals(clean.variants.with_columns(panel.variants["cm"]))
    assert_array_equal(panel.counts, EXPECTED)


@pytest.mark.parametrize("padding", ["missing", "ones", "noise"])
def test_unused_bits_are_not_decoded(study, padding):
    expected, raw = qhat.estimate("sim", "panel.h5"), Path("sim.bed").read_bytes()
    rows = np.frombuffer(raw[3:], np.uint8).reshape(600, -1).copy()
    noise = np.random.default_rng(0).integers(256, size=600, dtype=np.uint8)
    rows[:, -1] |= {"missing": 0x55, "ones": 0xFF, "noise": noise}[padding] & 0xFC
    Path("sim.bed").write_bytes(raw[:3] + rows.tobytes())
    cases.assert_identical(qhat.estimate("sim", "panel.h5"), expected)


def test_an_integer_index_holds_ids():
    ids = range(1001, 1008)
    labels = pd.Series(LABELS, index=ids).sort_values(ascending=False)
    frame = pd.DataFrame(CALLS, index=ids, columns=[f"rs{m}" for m in range(60)])
    assert_array_equal(qhat.panel(frame, labels).counts, EXPECTED)
    with pytest.raises(qhat.InputError, match="names nobody"):
        qhat.panel(qhat.Genotypes(CALLS, samples=IDS), labels)


def test_a_row_of_another_family_is_another_person():
    people = pl.DataFrame({"FID": [*"xxxyyyy"], "IID": [*"1234567"]})
    frame = pl.DataFrame(CALLS, orient="row").hstack(people)
    labels = people.with_columns(FID=pl.Series([*"xxxyyyx"]), population=pl.Series([*"AAABBBA"]))
    assert_array_equal(qhat.panel(frame, labels).counts, EXPECTED)


def test_names_given_to_the_api_are_used_or_refused():
    frequencies = pd.DataFrame({"north": [0.5, 0.1], "south": [0.2, 0.3]})
    for sizes in (
        {"south": 20, "north": 10},
        pd.Series({"south": 20, "north": 10}),
        pd.Series([10, 20]),
    ):
        panel = qhat.Panel.from_frequencies(frequencies, sizes=sizes)
        assert (panel.populations, panel.copies.round().tolist()) == (
            ("north", "south"),
            [[20, 40]] * 2,
        )
    with pytest.raises(qhat.InputError, match="column 'a1' but not 'allele1'"):
        qhat.Genotypes([[1]], variants={"id": ["rs1"], "A1": ["A"], "A2": ["G"]})
    with pytest.raises(qhat.InputError, match="from_frame"):
        qhat.Genotypes(frequencies)


def test_numpy_values_serve_as_settings(tmp_path):
    panel = qhat.panel(CALLS, [0, 0, 0, 1, 1, 1, 2], populations=np.array([0, 1]))
    assert_array_equal(panel.counts, EXPECTED)
    qhat.estimate(CALLS, panel, threads=np.int64(2), level=np.float32(0.5), out=tmp_path / "out")
    assert qhat.load(tmp_path / "out.h5").level == 0.5
