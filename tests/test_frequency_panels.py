"""Panels from PLINK's reports, sites VCFs and .P files."""

import gzip
import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from cases import assert_identical, draw, panel_of, variants_of, write_plink
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from texts import afreq, frq_strat, save

import qhat
from qhat.engine import estimate

CASE, VARIANTS = draw(people=12, markers=400), variants_of(400)
COUNTS = CASE.counts.astype(int)
COUNTS[3, 1] = 0
P_PANEL = ("panel", "x.3.P", "--variants", "x.bim", "--exact", "-o", "p.h5")

pytestmark = pytest.mark.usefixtures("cli")  # for its working folder


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text,
        lambda text: gzip.compress(text.encode()),
        lambda text: "By cluster\n\n" + re.sub(r"(?m)^,", "", re.sub(" +", ",", text)).lower(),
        lambda text: "\r\n".join(
            [text.splitlines()[0], *sorted(text.splitlines()[1:], key=lambda line: line.split()[2])]
        ),
    ],
)
def test_frq_strat_gives_the_counts(cli, saved):
    assert (
        cli("panel", save("a.frq.strat", saved(frq_strat(COUNTS, VARIANTS))), "-o", "p.h5").status
        == 0
    )
    panel = qhat.load("p.h5")
    assert [name.upper() for name in panel.populations] == ["P0", "P1", "P2"]
    assert_allclose(panel.counts, COUNTS, atol=1e-5)
    assert panel.variants["id", "allele1", "allele2"].equals(VARIANTS["id", "allele1", "allele2"])


def test_afreq_files_are_aligned_by_variant_and_allele(cli):
    swapped = VARIANTS.rename({"allele1": "allele2", "allele2": "allele1"})
    save("ref.YRI.afreq", afreq(COUNTS[:, 0], VARIANTS) + "1\trs0\tA\tC,G\t0,0.1\t40\n")
    save("ref.CEU.afreq", afreq(COUNTS[::-1, 1, ::-1], swapped[::-1]))
    save("ref.CHB.afreq", afreq(COUNTS[1:, 2], VARIANTS[1:]))
    files = ["ref.YRI.afreq", "ref.CEU.afreq", "ref.CHB.afreq"]
    assert "1 dropped: several ALT" in cli("panel", *files, "-o", "p.h5").err
    panel, expected = qhat.load("p.h5"), COUNTS.copy()
    expected[0, 2] = 0
    assert panel.populations == ("YRI", "CEU", "CHB")
    assert_allclose(panel.counts, expected, atol=1e-4)
    chosen = qhat.frequency_panel(files, "chb,yri", sizes="5,7")
    assert_allclose(chosen.copies[9], [10, 14])
    assert_allclose(chosen.frequencies, panel.frequencies[:, [2, 0]], atol=1e-6)


def test_cut_reports_are_refused(refused):
    text = frq_strat(COUNTS, VARIANTS)
    lines = text.splitlines(keepends=True)
    assert "2 of the 3 clusters" in refused("panel", save("a", "".join(lines[:-1])), "-o", "p.h5")
    assert "line 1201" in refused("panel", save("a", text[:-12]), "-o", "p.h5")
    files = [save(f"{k}.afreq", afreq(COUNTS[: 400 - k, k], VARIANTS[: 400 - k])) for k in (0, 1)]
    assert "ends after 399 of the 400" in refused("panel", *files, "-o", "p.h5")
    assert "at least two populations" in refused("panel", files[0], "-o", "p.h5")


def test_gnomad_counts_are_its_ac_and_an(data, cli):
    path = data / "gnomad-sites/gnomad.exomes.v2.1.grch37.vcf.bgz"
    assert cli("panel", path, "--populations", "afr,nfe,eas", "-o", "p.h5").status == 0
    panel, records = qhat.load("p.h5"), {}
    for line in gzip.decompress(path.read_bytes()).decode().splitlines():
        if line[0] != "#":
            fields = line.split("\t")
            records[int(fields[1]), fields[4]] = dict(re.findall(r"(\w+)=([^;]*)", fields[7]))
    for row, key in enumerate(panel.variants["position", "allele1"].rows()):
        for name, ours in (("AC", panel.counts[row, :, 0]), ("AN", panel.copies[row])):
            assert_allclose(
                ours, [int(records[key][f"{name}_{x}"]) for x in panel.populations], 1e-5
            )


@pytest.mark.parametrize(
    "name", ["exomes.v2.1.grch37", "exomes.v4.0.grch38", "genomes.v3.1.grch38"]
)
def test_a_gnomad_panel_keeps_rare_snps(data, name):
    path = data / f"gnomad-sites/gnomad.{name}.vcf.bgz"
    rows = [line.split("\t") for line in gzip.decompress(path.read_bytes()).decode().splitlines()]
    snps = [r for r in rows if r[0][0] != "#" and r[6] == "PASS" and len(r[3] + r[4]) == 2]
    panel = qhat.frequency_panel(path, "afr,nfe,eas")
    assert panel.variants["position", "allele1"].rows() == [(int(r[1]), r[4]) for r in snps]


def test_min_maf_bounds_a_large_sites_vcf(data, cli, refused, monkeypatch):
    path = data / "gnomad-sites/gnomad.exomes.v2.1.grch37.vcf.bgz"
    command = ("panel", path, "--populations", "afr,nfe,eas", "-o", "p.h5", "--force")
    monkeypatch.setattr("qhat.engine.frequencies.panels.MAX_UNFILTERED_SITES", 100)
    assert "--min-maf 0.01" in refused(*command)
    assert "no record is" in refused(*command, "--min-maf", 0.5)
    assert cli(*command, "--min-maf", 0).status == 0
    whole = qhat.load("p.h5")
    rarer = whole.counts.min(axis=2) / whole.copies
    assert cli(*command, "--min-maf", 0.01).status == 0
    assert qhat.load("p.h5").variants.equals(whole.variants.filter((rarer >= 0.01).any(axis=1)))


def write_run(p, case=CASE, genotypes=True):
    write_plink("x", case.dosages)
    if not genotypes:
        Path("x.bed").unlink()
    np.savetxt("x.3.P", p, "%.6f")


@pytest.mark.parametrize("counted", ["a1", "a2"])
def test_the_genotypes_tell_which_allele_a_p_counts(cli, refused, counted):
    write_run(CASE.p if counted == "a1" else 1 - CASE.p)
    other = "a2" if counted == "a1" else "a1"
    assert f"counts {counted.upper()}" in refused(*P_PANEL, "--counted-allele", other)
    for flags in [(), ("--counted-allele", counted.upper(), "--force")]:
        assert cli(*P_PANEL, *flags).status == 0
        assert_allclose(qhat.load("p.h5").frequencies, CASE.p, atol=1e-6)


@settings(max_examples=15)
@given(st.integers(0, 10_000), st.integers(2, 6), st.sampled_from([8, 30, 300]), st.booleans())
def test_the_counted_allele_is_right_or_refused(tmp_path_factory, seed, k, markers, of_second):
    case, path = draw(6, markers, k, fst=0.3, seed=seed), tmp_path_factory.mktemp("p") / "x.P"
    np.savetxt(path, 1 - case.p if of_second else case.p, "%.6f")
    genotypes = qhat.Genotypes(case.dosages, variants=variants_of(markers))
    try:
        found = qhat.frequency_panel(path, variants=genotypes, exact=True).frequencies
    except qhat.InputError:
        assert markers < 300
    else:
        assert_allclose(found, case.p, atol=1e-6)


def test_a_lone_bim_needs_a_telling_name_or_the_flag_and_a_wrong_one_is_caught(cli, refused):
    write_run(1 - CASE.p, genotypes=False)
    write_plink("cohort", CASE.dosages)
    command = ("estimate", "cohort", "--panel", "p.h5", "-o", "out", "--force")
    assert_allclose(
        qhat.frequency_panel("x.3.P", variants="x.bim", exact=True).frequencies, CASE.p, atol=1e-6
    )
    for name in ("x.P", "x.K3.s42.P"):
        Path(name).write_bytes(Path("x.3.P").read_bytes())
    assert "add --counted-allele" in refused("panel", "x.P", *P_PANEL[2:])
    assert "as fastmixture does" in cli("panel", "x.K3.s42.P", *P_PANEL[2:]).err
    assert "the panel looks inverted" in refused(*command)
    assert cli(*P_PANEL, "--force", "--counted-allele", "a1").status == 0
    assert "the panel looks inverted" in refused(*command)
    for flags in [("a1", "--trust-frequencies"), ("a2",)]:
        assert cli(*P_PANEL, "--force", "--counted-allele", *flags).status == 0
        assert cli(*command).status == 0


@pytest.mark.parametrize("of_second", [False, True])
def test_a_lone_bim_whose_first_alleles_are_minor(cli, of_second):
    case = draw(markers=1000)
    p = np.where(case.p.mean(axis=1, keepdims=True) > 0.5, 1 - case.p, case.p)
    write_run(1 - p if of_second else p, case, genotypes=False)
    assert "no genotypes confirm" in cli(*P_PANEL).err
    assert_allclose(qhat.load("p.h5").frequencies, p, atol=1e-6)


def test_naming_and_choosing_a_ps_columns():
    write_run(CASE.p)
    named = qhat.frequency_panel("x.3.P", variants="x", sizes="A=5,B=6,C=7")
    assert named.populations == ("A", "B", "C")
    assert_allclose(named.copies[0], [10, 12, 14])
    chosen = qhat.frequency_panel("x.3.P", "k3,K1", variants="x", exact=True)
    assert_allclose(chosen.frequencies, CASE.p[:, [2, 0]], atol=1e-6)


def test_a_p_that_is_cut_or_foreign(refused):
    write_run(CASE.p)
    text = Path("x.3.P").read_text()
    assert "--variants" in refused("panel", "x.3.P", "--exact", "-o", "p.h5")
    assert "--sizes" in refused(*P_PANEL[:4], "-o", "p.h5")
    for cut, message in [(3, "last number is cut"), (10, "line 400: 2 values"), (27, "399 rows")]:
        save("x.3.P", text[:-cut])
        assert message in refused(*P_PANEL)
    write_run(CASE.p[::-1])
    assert "with neither allele" in refused(*P_PANEL)


def test_the_check_for_inversion_changes_no_number(monkeypatch):
    checked = qhat.estimate(CASE.dosages, panel_of(CASE.counts))
    with pytest.raises(qhat.InputError, match="inverted"):
        qhat.estimate(CASE.dosages[:1], panel_of(CASE.counts[..., ::-1]))
    monkeypatch.setattr(estimate, "check_orientation", lambda *arguments: None)
    assert_identical(checked, qhat.estimate(CASE.dosages, panel_of(CASE.counts)))


@pytest.mark.parametrize(
    ("folder", "p", "variants", "q"),
    [
        (
            "hgdp-europe-admixture",
            "H938_Euro.LDprune.6.P.gz",
            "H938_Euro.LDprune.bim",
            "H938_Euro.LDprune.6.Q",
        ),
        ("kidd55", "admixture.3.P", "kidd55.vcf", "admixture.3.Q"),
    ],
    ids=["hgdp", "kidd55"],
)
def test_admixtures_q_from_the_command_line(data, cli, folder, p, variants, q):
    p, variants, q = (data / folder / name for name in (p, variants, q))
    assert cli("panel", p, "--variants", variants, "--exact", "-o", "p.h5").status == 0
    assert cli("estimate", variants, "--panel", "p.h5", "--keep-ambiguous", "-o", "out").status == 0
    found = pl.read_csv("out.tsv", separator="\t", infer_schema_length=None).select("^q_.*$")
    assert_array_equal(found.columns[:2], ["q_K1", "q_K2"])
    assert_allclose(found, np.loadtxt(q), atol=1e-4, rtol=0)
