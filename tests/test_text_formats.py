"""Downloads, grids and tables give the results of the same genotypes in a .bed."""

import gzip
import io
import zipfile

import numpy as np
import polars as pl
import pytest
import texts
from cases import assert_identical, draw, panel_of, variants_of, write_plink
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from texts import genotypes_in, save

import qhat

CASE, VARIANTS = draw(people=6, markers=120), variants_of(120)
PANEL = panel_of(CASE.counts, VARIANTS)
EXPECTED = qhat.estimate(qhat.Genotypes(CASE.dosages, variants=VARIANTS), PANEL)
LABELS = ["North", "South"] * 3
DOWNLOAD = texts.download(CASE.dosages[0], VARIANTS)
TABLE = texts.table(CASE.dosages, VARIANTS, LABELS)
GRID = texts.grid(CASE.dosages, VARIANTS, LABELS)
RAW = texts.raw(CASE.dosages, VARIANTS)

pytestmark = pytest.mark.usefixtures("cli")  # for its working folder


def zipped(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


SAVED = {
    "plain": lambda text: text,
    "gzip": lambda text: gzip.compress(text.encode()),
    "zip": lambda text: zipped({"a/raw.txt": text, "__MACOSX/._raw.txt": "", "README": "Hello"}),
    "windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "old mac": lambda text: text.replace("\n", "\r"),
    "title and gaps": lambda text: "Results for rs1, by sample\n\n" + text.replace("\n", "\n\n"),
    "lower case": str.lower,
    "no last newline": str.rstrip,
    "semicolons": lambda text: text.translate(str.maketrans("\t, ", ";;;")),
    "tabs": lambda text: text.translate(str.maketrans(", ", "\t\t")).replace("Position\t", "Pos"),
}
TEXTS = {
    "23andMe": DOWNLOAD,
    "AncestryDNA": texts.download(CASE.dosages[0], VARIANTS, "AncestryDNA"),
    "table": TABLE,
    "grid": GRID.replace("Position GRCh37", "Position"),
    "raw": RAW,
}


@pytest.mark.parametrize("how", SAVED)
@pytest.mark.parametrize("kind", TEXTS)
def test_every_format_however_it_was_saved(kind, how):
    result = qhat.estimate(save("ann.txt", SAVED[how](TEXTS[kind])), PANEL)
    is_download = kind in ("23andMe", "AncestryDNA")
    assert_identical(result, EXPECTED, slice(1 if is_download else None))
    assert result.samples["sample"][0].upper() == ("ANN" if is_download else "S0")


@pytest.mark.parametrize("name", ["J.Doe.txt", "J.Doe.TXT.zip", "J.Doe.gz", "J.Doe"])
def test_a_person_is_named_after_the_file(name):
    assert list(genotypes_in(save(name, DOWNLOAD))) == ["J.Doe"]


def test_a_download_that_went_through_a_spreadsheet():
    rows = [line.split("\t") for line in DOWNLOAD.splitlines()[3:]]
    text = "Notes;Genotype;Position;Chromosome;rsID\n" + "".join(
        f";{call};{int(position):,};{chrom}.0;{name}\n" for name, chrom, position, call in rows
    )
    assert_identical(qhat.estimate(save("p", text), PANEL, match_by="position"), EXPECTED, slice(1))


def test_columns_in_any_order():
    text = "".join(",".join(line.split(",")[::-1]) + "\n" for line in TABLE.splitlines())
    assert_identical(qhat.estimate(save("t", text), PANEL), EXPECTED)


def test_a_label_table_with_columns_named_like_snps():
    write_plink("ref", CASE.dosages)
    rows = "".join(f"S{i},{name},yes,no\n" for i, name in enumerate(LABELS))
    labels = save("labels.csv", "IID,population,wave_A,wave_C\n" + rows)
    assert qhat.panel("ref", labels).populations == ("North", "South")


def test_haploid_calls_indels_and_second_probes():
    rows = ["rs1 1 10 AG", "i7 1 10 --", "i8 1 20 CC", "rs2 1 30 DI", "rs3 2 5 A", "rs4 X 9 T"]
    text = "\n".join(row.replace(" ", "\t") for row in rows)
    assert genotypes_in(save("p", text))["p"] == {"rs1": "AG", "i8": "CC", "rs2": "DI", "rs4": "TT"}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "id,rs1,rs2\nx,A/G,c|t\ny,G G,--\n",
            {"x": {"rs1": "AG", "rs2": "CT"}, "y": {"rs1": "GG"}},
        ),
        ('"rs1" "rs2"\n"x" "AG" "AN"\n', {"x": {"rs1": "AG"}}),
        (",rs1,rs2\nx,AG,\n#7,0,TT\n", {"x": {"rs1": "AG"}, "#7": {"rs2": "TT"}}),
        ("IID,age,m1,m2,m3\nx,1,AA,CT,GG\n", {"x": {"m1": "AA", "m2": "CT", "m3": "GG"}}),
        ("IID,pop,rs1\nx,AA,CT\n", {"x": {"rs1": "CT"}}),
        ("IID rs1_A(/G) rs1_HET rs2_0\nx 0 0 NA\n", {"x": {"rs1": "GG"}}),
        ("id,rs1\nx,AG\ny,AG\nz,AC\n", {"x": {"rs1": "AG"}, "y": {"rs1": "AG"}, "z": {}}),
    ],
)
def test_forms_of_tables(text, expected):
    assert genotypes_in(save("t.csv", text)) == expected


def test_a_third_allele_costs_only_its_carriers():
    cells = texts.letters(CASE.dosages, VARIANTS)[0]
    others = "".join(f"T{i},North,CC,{','.join(cells[1:])}\n" for i in range(9))
    result = qhat.estimate(save("t.csv", TABLE + others), PANEL, keep=[f"S{i}" for i in range(6)])
    assert_identical(result, EXPECTED)


def test_dosages_in_a_table_stay_dosages():
    dosages = np.where(CASE.dosages == 1, 0.6, CASE.dosages)
    path = save("t.raw", texts.raw(dosages, VARIANTS))
    assert np.abs(qhat.estimate(path, PANEL).q - EXPECTED.q).max() > 0.01
    assert_identical(
        qhat.estimate(path, PANEL, reading=qhat.GenotypeOptions(hard_calls=True)), EXPECTED
    )


@given(st.integers(0, 10_000), st.integers(1, 9), st.integers(2, 12))
def test_letters_come_back_as_written(tmp_path_factory, seed, people, markers):
    dosages, variants = draw(people, markers, missing=0.3, seed=seed).dosages, variants_of(markers)
    path = save(tmp_path_factory.mktemp("letters") / "t.csv", texts.table(dosages, variants))
    assert list(genotypes_in(path).values()) == [
        {name: "".join(sorted(x)) for name, x in zip(variants["id"], row, strict=True) if x != "NN"}
        for row in texts.letters(dosages, variants)
    ]


@pytest.mark.parametrize("text", [TABLE, GRID], ids=["table", "grid"])
@pytest.mark.parametrize("labels", [(), ("--labels", "ref.csv"), ("--labels", "copy.csv")])
def test_a_panel_from_a_files_own_labels(cli, text, labels):
    save("copy.csv", text)
    assert cli("panel", save("ref.csv", text), *labels, "-o", "p.h5").status == 0
    ours = qhat.load("p.h5")
    write_plink("ref", CASE.dosages)
    theirs = qhat.panel("ref", "ref.csv")
    assert ours.populations == theirs.populations == ("North", "South")
    same = (ours.variants["allele1"] == VARIANTS["allele1"]).to_numpy()[:, None, None]
    assert_array_equal(ours.counts, np.where(same, theirs.counts, theirs.counts[..., ::-1]))
    assert_array_equal(theirs.counts[:, 0, 0], CASE.dosages[::2].clip(0).sum(axis=0))


def test_profiles_to_classify_are_no_references():
    panel = qhat.panel(save("g.csv", GRID[:-2] + "0\n"))
    assert panel.members["sample"].sort().to_list() == ["S0", "S1", "S2", "S3", "S4"]


def test_another_column_of_labels(refused):
    path = save("t.csv", TABLE.replace("population", "region"))
    assert "region with --label-column" in refused("panel", path, "-o", "p.h5")
    assert qhat.panel(path, label_column="Region").populations == ("North", "South")


def cut_download():
    rows = (f"rs{i}\t{1 + i // 20_000}\t{i + 1}\tAG\n" for i in range(60_000))
    return "".join(rows)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (lambda: DOWNLOAD[:-2], "line 123: the genotype"),
        (lambda: DOWNLOAD[:-6], "line 123: not the fields"),
        (lambda: DOWNLOAD.replace("\t1037\t", "\t1o37\t"), "line 5: '1o37' is no position"),
        (lambda: DOWNLOAD + "rs0\t1\t5\tAX\n", "'AX' is no genotype"),
        (cut_download, "end on chromosome 3"),
        (lambda: gzip.compress(DOWNLOAD.encode())[:-4], "cut or damaged gzip"),
        (lambda: zipped({"a": DOWNLOAD})[:-30], "cut or damaged zip"),
        (lambda: zipped({"a": DOWNLOAD, "b": DOWNLOAD}), "holds 2 files"),
        (lambda: zipped({"xl/workbook.xml": "", "b": ""}), "save the sheet as CSV"),
        (lambda: zipped({"a": DOWNLOAD + "\n" * (17 << 20)}), "expands past 16 MiB"),
        (lambda: gzip.compress(TABLE.encode() + b"\n" * (17 << 20)), "expands past 16 MiB"),
        (lambda: TABLE[:-2], "line 7: rs120 is"),
        (lambda: TABLE[:-20], "line 7: 116 fields"),
        (lambda: GRID[: GRID.index("6,South")], "counts 6 people, but 5"),
        (lambda: "id,rs1,rs2\nx,0,1\n", "nothing says which allele"),
        (lambda: "id,rs1_A,rs2_C\nx,0,3\n", "not a number of copies"),
        (lambda: "id,snp_1,snp_2\nx,0,1\n", "it reads PLINK"),
        (lambda: "a,b,rs1,rs2,rs3\nx,y,AA,AG,GG\n", "no column names the people"),
        (lambda: TABLE.replace("S1", "Sé").encode("latin-1"), "not UTF-8 text, near"),
        (lambda: "Dear reader", "23andMe and AncestryDNA"),
    ],
)
def test_refusals(refused, content, message):
    qhat.save(PANEL, "p.h5")
    assert message in refused("estimate", save("x", content()), "--panel", "p.h5", "-o", "out")


def test_a_panel_needs_both_alleles():
    with pytest.raises(qhat.InputError, match="include-alt"):
        qhat.panel(save("t.raw", RAW), LABELS)


def test_forenseq_from_the_command_line(data, cli):
    folder = data / "forenseq"
    assert cli("panel", folder / "reference.csv", "-o", "p.h5").status == 0
    command = ("estimate", folder / "sgdp.csv", "--panel", "p.h5", "--keep-ambiguous")
    assert (
        cli(*command, "-o", "out").status
        == cli(*command, "--method", "mle", "-o", "mle").status
        == 0
    )
    expected, out, mle = (
        pl.read_csv(path, separator="\t", infer_schema_length=None)
        for path in (folder / "expected.tsv", "out.tsv", "mle.tsv")
    )
    assert out["sample"].equals(expected["sample"])
    for field in ("q", "raw", "se", "lo", "hi"):
        columns = pl.col(f"^{field}_.*$")
        assert_allclose(out.select(columns), expected.select(columns), atol=1e-5)
    assert_allclose(out["fit_z"], expected["fit_z"], atol=1e-5)
    assert_allclose(mle.select("^q_.*$"), expected.select("^mle_.*$"), atol=1e-5)
