"""VCF and BCF: calls of every shape, dosages, reference blocks and indexes."""

import gzip
import os
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from format_files import by_allele, copies, read, sites_of, write_format, write_index, write_vcf

import qhat
from qhat.io.records.quality import QualityFields
from qhat.model.errors import InputError

BOTH = pytest.mark.parametrize("suffix", [".vcf", ".bcf"])
CASES = {
    "1 1 . A G . . . GT 0/0 1|0 1/1 ./.": {"GA": [0, 1, 2, -1]},
    "1 1 . A G . PASS . GT 0/. ./1 0/1 0/0": {"GA": [-1, -1, 1, 0]},
    "1 1 . A G . . . GT 1 0/1/1 0/1 0/0": {"GA": [-1, -1, 1, 0]},
    "X 1 . A G . . . GT 1 0 0/1 .": {"GA": [2, 0, 1, -1]},
    "MT 1 . A G . . . GT 1 0 1 .": {"GA": [2, 0, 2, -1]},
    "1 1 . a g,t . . . GT 0/2 1/2 2/2 1/1": {"GA": [-1, -1, -1, 2], "TA": [1, -1, 2, -1]},
    "1 1 . AT GT,A . . . GT 0/1 0/2 1/2 0/0": {"GA": [1, 0, 1, 0], "AAT": [0, 1, 1, 0]},
    "1 1 . A G,* . . . GT 0/1 0/2 1/2 0/0": {"GA": [1, -1, -1, 0]},
    "1 1 . A G,<NON_REF> . . . GT 0/1 0/2 1/1 0/0": {"GA": [1, -1, 2, 0]},
    "1 1 . A . . . . GT 0/0 0/0 ./. 0/0": {"A": [0, 0, -1, 0]},
    "1 1 . A G . . . GT:DP 0/0:0 0/0:9 0/0:. 0/1:4": {"GA": [-1, 0, 0, 1]},
    "1 1 . A G . . . GT:DS 0/0:0.25 1/1 ./.:1.5 ./.:.": {"GA": [0.25, 2, 1.5, -1]},
    "1 1 . A G . . . DS 0.25 2 . 0": {"GA": [0.25, 2, -1, 0]},
    "X 1 . A G . . . GT:DS 1:0.9 0:0.1 0/1:1.1 0/0:0": {"GA": [1.8, 0.2, 1.1, 0]},
    "1 1 . A G . . . GT:HDS 0|1:0.1,0.8 0|0:0,0 1|1:. 0|0:0,0.2": {"GA": [0.9, 0, 2, 0.2]},
    "1 1 . A G . . . GT:GP 0/1:0.1,0.7,0.2 1/1:40,9,0 ./.:0,0,0 0/0": {"GA": [1.1, 2, -1, 0]},
    "1 1 . A G,T . . . DS 0.9,0.1 0,2 0,0 1,1": {"GA": [0.9, -1, 0, -1], "TA": [-1, 2, 0, -1]},
    "1 1 . A G,T . . . GP 0,0.5,0.5,0,0,0 0,0,0,1,0,0": {"GA": [1.5, -1], "TA": [-1, 1]},
}


@BOTH
@pytest.mark.parametrize("record", CASES)
def test_calls_and_dosages(tmp_path, suffix, record):
    found = by_allele(read(write_vcf(tmp_path / f"x{suffix}", [record])))
    found = {(alt or "") + ref: values for (_, alt, ref), values in found.items()}
    assert found == {key: pytest.approx(values, abs=0.004) for key, values in CASES[record].items()}


@pytest.mark.parametrize(
    ("record", "cause"),
    [
        ("1 1 . A G . . . GT 0 1", "haploid"),
        ("1 1 . A G . . . GT 0/0/1/1 0/0/0/0", "polyploid"),
        ("1 1 . A G . . . GT 0/1 0/3", "1:1: .*ALT does not list"),
        ("1 1 . A G . . . DS 0.5 3.5", "dosage 3.5"),
        ("1 1 . A G . . . DP 5 3", "no genotypes"),
        ("1 1 . A G . LowQual . GT 0/1 0/0", "FILTER"),
        ("1 one . A G . . . GT 0/1 0/0", "line 13"),
        ("1 1 . A G . . . GT 0/1 0/x", "line 13"),
    ],
)
def test_refusals(tmp_path, record, cause):
    with pytest.raises(InputError, match=cause):
        read(write_vcf(tmp_path / "x.vcf", [record]))


def test_filters_hard_calls_and_notes(tmp_path):
    records = [
        "1 1 rs9;rs1 A G . GENOTYPED . GT:DS 0/1:0.7 0/0:0",
        "1 1 . A T . LowQual . GT 0/0 1/1",
        "1 3 . A G . . . GT 0/. 1/1",
    ]
    notes, sites = [], sites_of([("2", 8, "rs1", "G", "A"), ("1", 3, None, "G", "A")])
    path = write_vcf(tmp_path / "x.vcf", records)
    source = read(path, sites=sites, hard_calls=True, note=notes.append)
    assert by_allele(source) == {(1, "G", "A"): [1, 0], (3, "G", "A"): [-1, 2]}
    assert source.variants["id"][0] == "rs1"
    assert "1 variants were left out" in notes[0]
    assert "1 haploid, polyploid or half-called" in notes[1]


def test_text_as_people_save_it(tmp_path):
    records = ["1 1 . A G . . . GT:DS 0/1:0.5 0/0:0.0", "1 2 . A G . . . GT:DS 0/0:0.0 1/1:2.0"]
    text = write_vcf(tmp_path / "x.vcf", records, samples=["twin", "twin"]).read_bytes()
    undeclared = b"".join(line for line in text.splitlines(True) if b"=<" not in line)
    expected = by_allele(read(tmp_path / "x.vcf"))
    for content in (
        b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n"),
        text + b"\n",
        text[:-1],
        undeclared,
        gzip.compress(text),
    ):
        for name in ("y.vcf", "y.vcf.gz"):
            (tmp_path / name).write_bytes(content)
            assert by_allele(read(tmp_path / name)) == expected
    for lost in range(2, len(records[1])):
        (tmp_path / "y.vcf").write_bytes(text[:-lost])
        with pytest.raises(InputError, match="line 14"):
            read(tmp_path / "y.vcf")


def declared(key, description="", kind="Float"):
    number = 0 if kind == "Flag" else "."
    return f'##INFO=<ID={key},Number={number},Type={kind},Description="{description}">'


@BOTH
def test_imputation_quality(tmp_path, suffix):
    records = [
        "1 1 . A G,T . . IMP;DR2=0.5,0.25 GT 0/1",
        "1 2 . A G . . DR2=0 GT 0/0",
        "1 3 . A G . . IMP GT 0/0",
    ]
    meta = [declared("DR2"), declared("IMP", kind="Flag")]
    source = read(write_vcf(tmp_path / f"x{suffix}", records, meta))
    assert source.variants["quality"].to_list() == [0.5, 0.25, None, None]


@pytest.mark.parametrize("suffix", [".vcf", ".vcf.gz", ".pgen"])
def test_undeclared_imputation_quality(tmp_path, suffix):
    sites = ["1 1 . A G . . AF=0.1;R2=0.5", "1 2 . A G . . TYPED;R2=0.25", "1 3 . A G . . R2=1"]
    path = tmp_path / f"x{suffix}"
    if suffix == ".pgen":
        write_format(path, [("1", 1, ".", "AG")] * 3, np.zeros((3, 1, 2), int))
        lines = ["#CHROM POS ID REF ALT QUAL FILTER INFO", *sites, ""]
        path.with_suffix(".pvar").write_text("\n".join(lines).replace(" ", "\t"))
    else:
        write_vcf(path, [f"{site} GT 0/1" for site in sites])
    assert read(path).variants["quality"].to_list() == [0.5, None, 1]


@pytest.mark.parametrize(
    ("line", "is_quality"),
    [
        (declared("R2", "Estimated Imputation Accuracy (R-square)"), True),
        (declared("INFO", "IMPUTE2 info score"), True),
        (declared("R2", "Estimated R squared"), True),
        (declared("R2", "Estimated r2"), True),
        (declared("R2", "LD with the lead SNP, from dosages"), False),
        (declared("R2", "Share of reads that are second in their pair"), False),
        (declared("R2", kind="Integer"), False),
        (declared("ER2", "Empirical R-square"), False),
    ],
)
def test_unrelated_fields_are_no_quality(line, is_quality):
    assert (QualityFields.from_header([line]) is not None) == is_quality


@pytest.fixture
def genome(tmp_path):
    """One person at 200 sites, with the FASTA, a REF-ordered panel and one ordered by chance."""
    rng = np.random.default_rng(1)
    bases = "".join(rng.choice(list("ACGT"), 4100))
    lines = [bases[i : i + 60].lower() for i in range(0, len(bases), 60)]
    text = ">chr2\nAC\n>chr1 human\n" + "\n".join(lines)
    (tmp_path / "g.fa.gz").write_bytes(gzip.compress(text.encode()))
    other = dict(zip("ACGT", "GTAC", strict=True))
    rows = [("1", p, f"rs{p}", other[bases[p - 1]], bases[p - 1]) for p in range(20, 4020, 20)]
    calls = rng.choice([0, 0, 1, 2], len(rows)).tolist()
    variants, blocks, start = [], [], 1
    for (_, p, _, alt, ref), call in zip(rows, calls, strict=True):
        if call:
            variants.append(f"chr1 {p} . {ref} {alt} . . . GT {call - 1}/1")
            blocks.append(
                f"chr1 {start} . {bases[start - 1]} <NON_REF> . . END={p - 1} GT:GQ 0/0:9"
            )
            blocks.append(variants[-1].replace(" . . . GT", ",<NON_REF> . . . GT"))
            start = p + 1
    blocks.append(f"chr1 {start} . {bases[start - 1]} <*> . . END=4100 GT 0/0")
    return SimpleNamespace(
        bases=bases,
        fasta=tmp_path / "g.fa.gz",
        rows=rows,
        ordered=sites_of(rows),
        mixed=sites_of([(*r[:3], r[4], r[3]) if i % 4 else r for i, r in enumerate(rows)]),
        shifted=sites_of([(r[0], r[1] + 1 + i % 9, *r[2:]) for i, r in enumerate(rows)]),
        variants=variants,
        blocks=blocks,
        truth={(r[1], r[3], r[4]): [call] for r, call in zip(rows, calls, strict=True)},
    )


@BOTH
@pytest.mark.parametrize("kind", ["blocks", "variants"])
def test_reference_calls_need_a_proven_allele_and_build(tmp_path, genome, suffix, kind):
    path = write_vcf(tmp_path / f"x{suffix}", getattr(genome, kind))
    options = {"absent_is_reference": kind == "variants"}
    assert by_allele(read(path, sites=genome.ordered, **options)) == genome.truth
    assert by_allele(read(path, sites=genome.mixed, fasta=genome.fasta, **options)) == genome.truth
    with pytest.raises(InputError, match=r"which allele is the reference.*--fasta"):
        read(path, sites=genome.mixed, **options)
    for fasta in (None, genome.fasta):
        with pytest.raises(InputError, match="genome build"):
            read(path, sites=genome.shifted, fasta=fasta, **options)
    (tmp_path / "other.fa").write_text(">1\n" + genome.bases[::-1])
    with pytest.raises(InputError, match="differs from the REF"):
        read(path, sites=genome.ordered, fasta=tmp_path / "other.fa", **options)
    with pytest.raises(InputError, match="directly to `qhat estimate`"):
        read(path, **options)


def test_a_file_of_all_sites_is_not_placed_on_another_build(tmp_path, genome):
    listed = {int(line.split()[1]): line for line in genome.variants}
    records = [
        listed.get(p, f"chr1 {p} . {base} . . . . GT 0/0") for p, base in enumerate(genome.bases, 1)
    ]
    path = write_vcf(tmp_path / "x.vcf", records)
    assert by_allele(read(path, sites=genome.mixed)) == genome.truth
    with pytest.raises(InputError, match="genome build"):
        read(path, sites=genome.shifted)
    named = [line.replace(" . ", f" rs{line.split()[1]} ", 1) for line in records]
    source = read(write_vcf(path, named), sites=genome.shifted)
    assert copies(source).tolist() == list(genome.truth.values())


def test_sites_that_are_not_known_to_be_reference(tmp_path, genome):
    a, b, c, d, e = [key[0] for key, call in genome.truth.items() if call == [0]][:5]
    base = " " + genome.bases
    records = [
        f"chr1 {a - 1} . {base[a - 1 : a + 2]} {base[a - 1]} . . . GT 0/1",
        f"chr1 {b} . {base[b]} N . LowQual . GT 0/1",
        f"chr1 {c - 1} . {base[c - 1]} <NON_REF> . . END={c + 1} GT:GQ 0/0:0",
        f"chr1 {d - 1} . {base[d - 1]} <*> . . . GT:LEN ./.:3",
        f"chr1 {e - 1} . {base[e - 1]} <DEL> . . END={e + 1} GT 1/1",
    ]
    records = sorted(records + genome.variants, key=lambda line: int(line.split()[1]))
    sites = sites_of([*genome.rows, ("2", 1, "elsewhere", "G", "A")])
    found = by_allele(
        read(write_vcf(tmp_path / "x.vcf", records), sites=sites, absent_is_reference=True)
    )
    called = {key: value for key, value in found.items() if key[1] and value != [-1]}
    assert called == {k: v for k, v in genome.truth.items() if k[0] not in (a, b, c, d, e)}


@pytest.mark.parametrize("others", ["", " 0/0 0/0", " ./. ./."], ids=["one", "family", "merged"])
def test_variants_only_files_are_refused_unless_vouched_for(tmp_path, genome, others):
    path = write_vcf(tmp_path / "x.vcf", [line + others for line in genome.variants])
    with pytest.raises(InputError, match=r"variants-only.*--absent-is-reference"):
        read(path, sites=genome.ordered)
    found = by_allele(read(path, sites=genome.ordered, absent_is_reference=True))
    assert found == {key: call + [0] * len(others.split()) for key, call in genome.truth.items()}


@pytest.mark.parametrize("others", ["", " 0/0 0/0"], ids=["one", "family"])
def test_small_variants_only_files_are_judged_together(tmp_path, genome, others):
    paths = [
        write_vcf(tmp_path / f"{i}.vcf", [line + others for line in genome.variants[i::6]])
        for i in range(6)
    ]
    with pytest.raises(InputError, match=r"5 more: a variants-only.*--absent-is-reference"):
        read(paths, sites=genome.ordered)


@pytest.mark.parametrize("others", ["", " 0/0 0/0"], ids=["one", "family"])
@pytest.mark.parametrize("chrom", ["1", None])
@pytest.mark.parametrize("absent", [False, True])
def test_a_panel_without_positions_cannot_be_filled_in(tmp_path, genome, others, chrom, absent):
    named = [line.replace(" . ", f" rs{line.split()[1]} ", 1) + others for line in genome.variants]
    sites = sites_of([(chrom, None, *row[2:]) for row in genome.rows])
    with pytest.raises(InputError, match=r"variants-only.*no positions"):
        read(write_vcf(tmp_path / "x.vcf", named), sites=sites, absent_is_reference=absent)


@pytest.mark.parametrize("kind", ["blocks", "variants"])
def test_a_file_per_chromosome_needs_no_gaps_of_its_own(tmp_path, genome, kind):
    """Chromosome 2's only panel site is a variant, and chromosome 3 has none."""
    records = getattr(genome, kind)
    paths = [
        write_vcf(tmp_path / f"{name}.vcf", [line.replace("chr1", name) for line in records])
        for name in "123"
    ]
    carried = next(row for row in genome.rows if genome.truth[row[1], *row[3:]] != [0])
    sites = sites_of([*genome.rows, ("2", carried[1], None, *carried[3:])])
    source = read(paths, sites=sites, absent_is_reference=kind == "variants")
    assert (by_allele(source), len(source.variants)) == (genome.truth, len(genome.rows) + 1)


def test_reference_calls_in_one_file_count_for_all(tmp_path, genome):
    absent = [row for row in genome.rows if genome.truth[row[1], *row[3:]] == [0]]
    parts = [genome.variants[i::8] for i in range(8)]
    parts.append([f"chr1 {p} . {ref} . . . . GT 0/0" for _, p, _, _, ref in absent])
    paths = [write_vcf(tmp_path / f"{i}.vcf", part) for i, part in enumerate(parts)]
    assert by_allele(read(paths, sites=genome.ordered)) == genome.truth


def test_a_store_of_a_familys_variants_is_judged_as_its_vcf(tmp_path, genome):
    path = write_vcf(tmp_path / "x.vcf", [line + " 0/0 0/0" for line in genome.variants])
    store = qhat.convert(path, tmp_path / "x.h5").paths[0]
    with pytest.raises(InputError, match=r"x.h5: a variants-only.*convert --panel"):
        read(store, sites=genome.ordered)
    listed = sites_of([row for row in genome.rows if genome.truth[row[1], *row[3:]] != [0]])
    assert by_allele(read(store, sites=listed)) == by_allele(read(path, sites=listed))
    with pytest.raises(InputError, match="add --panel"):
        qhat.convert(path, store, reading=qhat.GenotypeOptions(absent_is_reference=True))


def test_absent_sites_on_a_chromosome_without_a_panel_variant(tmp_path, genome):
    sites = sites_of([*genome.rows, *((name, 5, None, "C", "T") for name in "234")])
    for more, filled in ((["2"], ["2"]), (["2", "3"], ["2", "3", "4"])):
        records = genome.variants + [f"{name} 900 . A G . . . GT 0/1" for name in more]
        source = read(write_vcf(tmp_path / "x.vcf", records), sites=sites, absent_is_reference=True)
        assert source.variants.filter(position=5)["chrom"].to_list() == filled


@pytest.mark.parametrize("suffix", [".vcf.gz", ".bcf"])
def test_an_index_is_used_only_where_it_is_safe(tmp_path, suffix):
    rng = np.random.default_rng(0)
    calls = rng.choice(["0/0", "0/1", "1/1"], (12_000, 40))
    records = [
        f"chr1 {1000 * i + 1} rs{i} A G . . . GT {' '.join(row)}" for i, row in enumerate(calls)
    ]
    path = write_vcf(tmp_path / f"x{suffix}", records)
    rows = [("1", 1000 * i + 1, f"rs{i}", "G", "A") for i in (300, 301, 11_900)]
    sites, moved = sites_of(rows), sites_of([(c, p + 7, *rest) for c, p, *rest in rows])
    expected = by_allele(read(path, sites=sites))
    write_index(path)
    assert by_allele(read(path, sites=moved)) == expected

    whole, index = path.read_bytes(), Path(f"{path}.csi")
    path.write_bytes(whole[: len(whole) // 2] + bytes(50) + whole[len(whole) // 2 + 50 :])
    index.touch()
    source = read(path, sites=sites)  # only a look-up can pass over the damage
    assert (by_allele(source), source.num_listed) == (expected, 12_000)
    os.utime(index, (0, 0))
    with pytest.raises(InputError, match="damaged"):
        read(path, sites=sites)
    path.write_bytes(whole)
    index.write_bytes(b"not an index")
    assert by_allele(read(path, sites=sites)) == expected


def test_convert_says_that_a_vcf_has_no_samples(tmp_path, refused):
    write_vcf(tmp_path / "x.vcf", ["1 1 rs1 A G . PASS . GT"])
    assert "has no samples" in refused("convert", "x.vcf", "-o", "x.h5")


def test_a_format_column_without_samples_is_a_sites_vcf(tmp_path, cli):
    meta = [declared("AF_afr"), declared("AF_nfe")]
    write_vcf(tmp_path / "x.vcf", ["1 1 rs1 A G . PASS AF_afr=0.1;AF_nfe=0.7 GT"], meta)
    assert cli("convert", "x.vcf", "-o", "x.h5").status == 0
    assert "AF_afr" in cli("panel", "x.vcf", "-o", "p.h5").err


def test_the_specifications_valid_files(data):
    paths, refusals = sorted((data / "vcf-spec-valid").rglob("*.vcf")), []
    for path in paths:
        try:
            source = read(path)
        except InputError as error:
            refusals.append(str(error).removeprefix(f"{path}: ").split(";")[0][:16])
        else:
            assert copies(source).shape == (len(source.variants), len(source.samples))
    assert len(paths) == 76
    lacks = {cause: refusals.count(cause) for cause in refusals}
    assert lacks == {"has no samples": 28, "has no variants,": 3, "has no genotypes": 1}
