import gzip
import struct
import zlib

import naive_frequencies as naive
import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import qhat
from qhat.io.frequencies import source
from qhat.io.frequencies.lines import BGZF_END

TABLE = naive.draw(1200, chromosomes=3)
TEXT = TABLE.write_csv(separator="\t")
HEADER, *LINES = TEXT.splitlines()
PANEL = qhat.frequency_panel(TABLE, "r*", sizes=200)


def estimate(given, **options):
    return qhat.summix(given, "y", "r0,r1,r2", sizes=200, **options)


def assert_same(result, expected=None, tolerance=0):
    expected = expected or estimate(TABLE)
    assert (result.variants, result.filtered) == (expected.variants, expected.filtered)
    assert_allclose(result.q, expected.q, 0, tolerance)
    assert_allclose(result.se, expected.se, 0, tolerance)


def with_line(number, text):
    return "\n".join([HEADER, *LINES[: number - 2], text, *LINES[number - 1 :]])


def bgzip(text):
    packed = zlib.compress(text.encode(), wbits=-15)
    size, ending = struct.pack("<H", len(packed) + 25), gzip.compress(text.encode())[-8:]
    return BGZF_END[:16] + size + packed + ending


SAVED = {
    "csv": TEXT.replace("\t", ","),
    "quoted csv": TABLE.write_csv(quote_style="always"),
    "semicolons and decimal commas": TEXT.replace("\t", ";").replace(".", ","),
    "aligned with spaces": "  " + TEXT.replace("\t", "   "),
    "spaces after commas": TEXT.replace("\t", ", "),
    "windows": "\ufeff" + TEXT.replace("\n", "\r\n"),
    "old mac": TEXT.replace("\n", "\r"),
    "upper case": TEXT.upper(),
    "title and comments": "Frequencies of y, by pos\n\n# note\n" + TEXT + "# the end\n",
    "hash header": "#" + TEXT,
    "blank rows": TEXT.replace("\n", "\n\n\t\t\t\n", 7),
    "spaces under numbers": TABLE.select("pos", pl.exclude("pos")).write_csv() + "  \n",
    "grouped positions": TABLE.with_columns(
        pos=pl.Series([f"{x + 10**6:,}" for x in TABLE["pos"]])
    ).write_csv(),
    "quoted tsv": TABLE.write_csv(separator="\t", quote_style="always"),
    "stray quotes": TEXT.replace("rs500\t", '"rs500\t').replace("rs600\t", '"rs600\t'),
    "trailing separators": TEXT.replace("\n", "\t\t\n"),
    "repeated header": "\n".join([HEADER, *LINES[:500], HEADER, *LINES[500:]]),
    "row names of R": "\n".join([HEADER, *(f'"{i}"\t{line}' for i, line in enumerate(LINES))]),
    "chr prefixes, reversed": "\n".join([HEADER, *(f"chr{line}" for line in LINES[::-1])]),
}


@pytest.mark.parametrize("form", SAVED)
def test_tables_as_people_save_them(form, tmp_path):
    (tmp_path / "t.txt").write_text(SAVED[form], newline="")
    assert_same(estimate(tmp_path / "t.txt"))
    assert_same(estimate(qhat.convert(tmp_path / "t.txt", tmp_path / "t.h5")))


def test_every_format_gives_the_same(tmp_path):
    (tmp_path / "t[1].tsv.gz").write_bytes(gzip.compress(TEXT.encode()))
    (tmp_path / "t.bgz").write_bytes(bgzip(TEXT[:9000]) + bgzip(TEXT[9000:]) + BGZF_END)
    TABLE.write_csv(tmp_path / "t.csv.zst", compression="zstd")
    TABLE.write_parquet(tmp_path / "t.parquet")
    qhat.convert(tmp_path / "t.bgz", tmp_path / "t.h5")
    for path in tmp_path.iterdir():
        assert_same(estimate(path))
    TABLE[700:].write_parquet(tmp_path / "a")
    TABLE[:700].select(TABLE.columns[::-1]).write_csv(tmp_path / "b")
    assert_same(estimate([tmp_path / "a", tmp_path / "b"]))
    with pytest.raises(qhat.InputError, match="twice"):
        estimate([tmp_path / "a", tmp_path / "a"])


def test_a_store_sorts_what_is_out_of_order(tmp_path, monkeypatch):
    monkeypatch.setattr(source, "VALUES_PER_BATCH", 1)
    monkeypatch.setattr(source, "LEAST_ROWS", 500)
    store = qhat.convert(TABLE.sample(fraction=1, shuffle=True, seed=1), tmp_path / "t.h5")
    assert_same(estimate(store), tolerance=1e-12)
    rows = qhat.adjust(store, "y", "r*", target="r0=1", filter="none").to_frame()
    assert rows.drop("adjusted_af").equals(TABLE)


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("separator", "\t,;|")
def test_an_empty_last_field_is_no_lost_field(separator, line_end, tmp_path):
    notes = pl.Series(["two\n\nbreaks" if separator != "\t" else "x", *[None] * 1199])
    text = TABLE.with_columns(note=notes).write_csv(separator=separator) + "\n# the end\n"
    (tmp_path / "t").write_text(text, newline=line_end)
    assert_same(estimate(tmp_path / "t"))


@pytest.mark.parametrize("gap", ["", "NA", "#NA", ".", "nan", " NULL "])
def test_gaps_are_dropped_and_counted(gap, tmp_path):
    (tmp_path / "t").write_text(with_line(9, f"1\t5\trs\tA\tG\t0.5\t{gap}\t0.5\t0.5"))
    result = estimate(tmp_path / "t")
    assert (result.variants[0], result.filtered[0]) == (1199, 1)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (with_line(700, "2\t5\trs\tA\tG\t0.5\t0.5\t0.5\t7"), r"line 700: y is 7, outside \[0, 1\]"),
        (with_line(700, "2\t5\trs\tA\tG\t-9\t0.5\t0.5\t0.1"), "line 700: r0 is -9"),
        (with_line(700, "2\t5\trs\tA\tG\tinf\t0.5\t0.5\t0.1"), "line 700: r0 is inf"),
        (with_line(700, "2\t5\trs\tA\tG\t0.5\tlow\t0.5\t0.1"), "line 700: r1 is 'low'"),
        (with_line(700, "2\t5\trs\tA\tG\t0.5\t5%\t0.5\t0.1"), "line 700: r1 is 5%, a percent"),
        (with_line(700, "2\t5.5\trs\tA\tG\t0.5\t0.5\t0.5\t0.1"), "line 700: the position"),
        (with_line(700, "2\t5\trs\tA\tG\t0\t0.5\t0.5\t0.5\t0.1"), "line 700: not the 9 fields"),
        (with_line(700, "2 5 rs A G 0.5 0.5 0.1").replace("\t", " "), "line 700: not the 9 fields"),
        (with_line(700, "2\t5\trs\tA\tG\t0.5\t0.5\t0.1"), "line 700: not the 9 fields"),
        (with_line(9, '2,5,"a,b",A,G,0.5,0.5,0.1').replace("\t", ","), "line 9: not the 9 fields"),
        (TEXT[:-20], "line 1201: not the 9 fields"),
        (TEXT.replace("r2", "r1", 1), "two columns are named 'r1'"),
        (TEXT.replace("r2", "other", 1), "no column 'r2'; choose from chrom, pos"),
        ("\n".join(LINES), "no header"),
        (HEADER, "no rows"),
        ("", "empty"),
    ],
    ids=lambda value: value if len(value) < 50 else "",
)
def test_bad_tables_are_refused_by_place(text, message, tmp_path):
    (tmp_path / "t").write_text(text)
    with pytest.raises(qhat.InputError, match=message):
        estimate(tmp_path / "t")


@pytest.fixture(scope="module")
def packed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("packed")
    (folder / "gz").write_bytes(gzip.compress(TEXT.encode()))
    (folder / "bgz").write_bytes(bgzip(TEXT) + BGZF_END)
    TABLE.write_csv(folder / "zst", compression="zstd", check_extension=False)
    TABLE.write_parquet(folder / "parquet")
    qhat.convert(TABLE, folder / "h5")
    return folder


@given(st.sampled_from(["gz", "bgz", "zst", "parquet", "h5"]), st.floats(0, 0.9999))
def test_a_cut_file_is_an_error(packed, name, share):
    whole = (packed / name).read_bytes()
    (packed / "cut").write_bytes(whole[: int(share * len(whole))])
    with pytest.raises(qhat.InputError):
        estimate(packed / "cut")


@given(st.sampled_from(["gz", "bgz", "h5"]), st.floats(0, 0.9999))
def test_a_changed_byte_never_changes_the_result(packed, name, share):
    damaged = bytearray((packed / name).read_bytes())
    damaged[int(share * len(damaged))] ^= 0x10
    (packed / "damaged").write_bytes(damaged)
    try:
        result = estimate(packed / "damaged")
    except qhat.InputError:
        return
    assert_same(result)


def test_bgzip_cut_between_blocks(tmp_path):
    (tmp_path / "t.bgz").write_bytes(bgzip("\n".join([HEADER, *LINES[:600], ""])))
    with pytest.raises(qhat.InputError, match="end mark"):
        estimate(tmp_path / "t.bgz")


def folded(column):
    return pl.min_horizontal(pl.col(column), 1 - pl.col(column)).alias(column)


@pytest.mark.parametrize("n", [150, 1200])
@pytest.mark.parametrize(
    ("change", "message"),
    [
        (folded("y"), "y looks folded"),
        (folded("r1"), "r1 looks folded"),
        (list(map(folded, ["r0", "r1", "r2"])), "all look folded"),
        (list(map(folded, ["r0", "r1", "r2", "y"])), "all look folded"),
        ((1 - pl.col("y")).alias("y"), "y looks inverted"),
        ((1 - pl.col("r0")).alias("r0"), "r0 looks inverted"),
        ((1 - pl.col("r2")).alias("r2"), "r2 looks inverted"),
        (pl.col("y") * 100, "looks like percents"),
    ],
)
def test_misread_frequencies_are_refused_by_name(change, message, n):
    with pytest.raises(qhat.InputError, match=message):
        estimate(TABLE[:n].with_columns(change))


@pytest.mark.parametrize("name", ["ancestryData_v1.tsv", "gnomad2_chr20.tsv.gz"])
def test_folding_is_told_from_counting_the_minor_allele_on_real_tables(data, name):
    """These count the European minor allele, so folding changes few rows of similar groups."""
    table = pl.read_csv(data / "summix" / name, separator="\t", infer_schema_length=None)
    for observed in table.select("^gnomad_AF_(afr|amr|oth|eas)$").columns:
        with pytest.raises(qhat.InputError, match=f"{observed} looks folded"):
            qhat.summix(table.with_columns(folded(observed)), observed, "ref_*")
        frequencies, major = pl.col("^.*AF.*$"), table[observed] > 0.5
        minor = table.with_columns((frequencies - major).abs())
        expected = qhat.summix(table, observed, "ref_*").q
        assert_allclose(qhat.summix(minor, observed, "ref_*").q, expected, 0, 1e-12)


def test_a_reference_with_a_small_share_is_not_folded_or_inverted_unnoticed(data):
    table = pl.read_csv(data / "summix" / "ancestryData.tsv", separator="\t")
    with pytest.raises(qhat.InputError, match="reference_AF_eur looks folded"):
        qhat.summix(
            table.with_columns(folded("reference_AF_eur")), "gnomad_AF_afr", "ref*afr,ref*eur"
        )
    table = pl.read_csv(data / "summix" / "gnomad2_chr20.tsv.gz", separator="\t")
    inverted = table.with_columns(ref_AF_afr_1000G=1 - pl.col("ref_AF_afr_1000G"))
    for rows in (inverted[:1000], inverted[::50]):
        with pytest.raises(qhat.InputError, match="ref_AF_afr_1000G looks inverted"):
            qhat.summix(rows, "gnomad_AF_amr", "ref_*")
    # Unfolding the Europeans would stand in for the missing Africans, but not well.
    minor = table.with_columns((pl.col("^.*AF.*$") - (table["ref_AF_eur_1000G"] > 0.5)).abs())
    assert qhat.summix(minor, "gnomad_AF_afr", "ref*eur*,ref*eas*").status[0] == "poor_fit"


def test_an_inversion_that_the_fit_cannot_confirm_is_a_warning():
    table = naive.draw(300, (0.6, 0.4, 0.0)).with_columns(r2=1 - pl.col("r2"))
    assert any("r2 runs against" in line for line in estimate(table).provenance["log"])


def test_honest_tables_that_resemble_them_are_accepted():
    r, y = naive.arrays(TABLE)
    major = y > 0.5
    minor = qhat.summix(
        observed=np.where(major, 1 - y, y), reference=np.where(major[:, None], 1 - r, r)
    )
    assert_allclose(minor.q[0], naive.fit(r, y), 0, 1e-12)
    rng = np.random.default_rng(1)
    markers = np.abs(
        rng.integers(2, size=(2000, 1)) - [0.05, 0.95] + rng.normal(0, 0.01, (2000, 2))
    )
    opposed = qhat.summix(observed=markers @ [0.9, 0.1], reference=markers)
    assert_allclose(opposed.q[0], [0.9, 0.1])
    assert estimate(TABLE.with_columns(folded("y")), trust_frequencies=True).status[0] == "poor_fit"


def test_chromosomes_without_a_recognised_column_are_not_shuffled_together():
    table = TABLE.with_columns(pl.col("pos") - pl.col("pos").min().over("chrom")).rename(
        {"chrom": "LG"}
    )
    with pytest.raises(qhat.InputError, match="--columns chrom=NAME"):
        qhat.local(table, "y", "r*")
    assert_same(estimate(table), tolerance=1e-12)
    assert_same(estimate(table, columns={"chrom": "lg"}))


def gwas(seed=1):
    """The observed group in GWAS-SSF, with alleles swapped and strands flipped at random."""
    swap, flip = np.random.default_rng(seed).random((2, len(TABLE))) < 0.5
    alleles = np.array([["G", "A"], ["C", "T"]])
    return pl.DataFrame(
        {
            "chromosome": TABLE["chrom"],
            "base_pair_location": TABLE["pos"],
            "effect_allele": alleles[flip * 1, swap * 1],
            "other_allele": alleles[flip * 1, 1 - swap],
            "beta": "-1.5e-05",
            "effect_allele_frequency": np.where(swap, 1 - TABLE["y"], TABLE["y"]),
            "p_value": "1e-400",
        }
    )


def test_gwas_ssf_is_matched_to_a_panel_and_adjusted_for_its_own_allele(tmp_path):
    table = gwas().with_columns(pl.col("base_pair_location") - 1)
    table.write_csv(tmp_path / "g.tsv", separator="\t", null_value="#NA")
    (tmp_path / "g.tsv-meta.yaml").write_text("coordinate_system: 0-based\n")
    assert_same(qhat.summix(tmp_path / "g.tsv", panel=PANEL), tolerance=1e-7)
    qhat.adjust(tmp_path / "g.tsv", panel=PANEL, target="r0=1", filter="none", out=tmp_path / "out")
    written = pl.read_csv(tmp_path / "out.tsv", separator="\t", infer_schema=False)
    assert written.drop("effect_allele_frequency", "adjusted_af").equals(
        table.drop("effect_allele_frequency").cast(pl.String)
    )
    direct = qhat.adjust(TABLE, "y", "r*", sizes=200, target="r0=1", filter="none").adjusted_af
    same_allele = table["effect_allele"].is_in(["G", "C"])
    assert_allclose(
        written["adjusted_af"].cast(float), np.where(same_allele, direct, 1 - direct), 0, 1e-6
    )


def test_frequencies_raised_to_a_floor_are_gaps(tmp_path):
    floored = gwas().with_columns(pl.col("effect_allele_frequency").clip(0.02003, 1 - 0.02003))
    floored.write_csv(tmp_path / "g.tsv", separator="\t")
    (tmp_path / "g.tsv-meta.yaml").write_text("minor_allele_freq_lower_limit: 0.02003\n")
    rare = (~TABLE["y"].is_between(0.02003, 1 - 0.02003)).sum()
    assert qhat.summix(tmp_path / "g.tsv", panel=PANEL).filtered[0] == rare > 0


def test_a_panel_finds_its_few_variants_in_a_large_input(monkeypatch):
    monkeypatch.setattr(source, "VALUES_PER_BATCH", 1)
    monkeypatch.setattr(source, "LEAST_ROWS", 500)
    others = naive.draw(5000, seed=1).with_columns(chrom=pl.lit("7"), id=None)
    assert_same(
        qhat.summix(pl.concat([others, TABLE], how="vertical_relaxed"), "y", panel=PANEL),
        tolerance=1e-7,
    )
    with pytest.raises(qhat.InputError, match="overlap"):
        qhat.summix(others, "y", panel=PANEL)


def test_local_takes_positions_from_the_panel_if_the_table_has_only_ids():
    result = qhat.local(TABLE.drop("chrom", "pos"), "y", "R*", panel=PANEL, max_size=200)
    assert_array_equal(result.end, qhat.local(TABLE, "y", "r*", max_size=200).end)


def test_a_folded_or_inverted_input_is_refused_with_a_panel_too():
    with pytest.raises(qhat.InputError, match="looks folded"):
        qhat.summix(gwas().with_columns(folded("effect_allele_frequency")), panel=PANEL)
    mislabelled = TABLE.rename({"ref": "a1", "alt": "a2"})
    with pytest.raises(qhat.InputError, match="looks inverted"):
        qhat.summix(mislabelled, "y", panel=PANEL)
    columns = {"allele1": "a2", "allele2": "a1"}
    assert_same(qhat.summix(mislabelled, "y", panel=PANEL, columns=columns), tolerance=1e-7)


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (TABLE, {}, "--sizes or"),
        (TABLE, {"sizes": 200, "exact": True}, "--sizes or"),
        (TABLE, {"sizes": "r0=5,r1=5"}, "people in r2"),
        (TABLE.drop("ref"), {"exact": True}, "both alleles"),
        (TABLE.with_columns(folded("r1")), {"exact": True}, "r1 looks folded"),
        (TABLE.with_columns(r1=1 - pl.col("r1")), {"exact": True}, "r1 looks inverted"),
    ],
)
def test_panels_that_cannot_be_made(table, options, message):
    with pytest.raises(qhat.InputError, match=message):
        qhat.frequency_panel(table, "r*", **options)


def sites_vcf():
    """TABLE, and one record that breaks each rule for sites."""
    groups = ["r0", "r1", "r2", "y"]
    lines = ["##fileformat=VCFv4.2"]
    lines += [f"##INFO=<ID={kind}_{x},Number=A>" for x in [*groups, "raw"] for kind in ("AF", "AN")]
    lines += ["#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO"]

    def add(chrom, position, values, alt="G", verdict="PASS", called=20_000):
        fields = zip(groups, values, [400, 400, 400, called], strict=True)
        info = ";".join(f"non_AF_{x}=1;AF_{x}_XX=1;AN_{x}={n};AF_{x}={p}" for x, p, n in fields)
        lines.append(f"chr{chrom}\t{position}\t.\tA\t{alt}\t.\t{verdict}\t{info}")

    for chrom, position, _, _, _, *values in TABLE.rows():
        add(chrom, position, values)
    wild = [0.1, 0.1, 0.1, 0.9]
    add(3, 10**7, wild, verdict="AC0;RF")
    add(3, 10**7 + 1, wild, alt="AT")
    add(3, 10**7 + 2, [f"{p},0.1" for p in wild], alt="C,G")
    add(3, 10**7 + 3, [0.01, 0.0, 0.995, 0.9])
    add(3, 10**7 + 4, wild, called=9999)
    add("X", 1, wild)
    return "\n".join(lines) + "\n"


def test_a_sites_vcf_keeps_common_passing_autosomal_snps_and_knows_its_sizes(tmp_path):
    (tmp_path / "s.vcf").write_text(sites_vcf())
    common = TABLE.filter(pl.any_horizontal(pl.col(r"^r\d$").is_between(0.01, 0.99, "none")))
    expected = estimate(common)
    store = qhat.convert(tmp_path / "s.vcf", tmp_path / "s.h5", frequencies="r0,r1,r2,y")
    panel = qhat.frequency_panel(tmp_path / "s.vcf", "r0,r1,r2")
    for source_, options in [(tmp_path / "s.vcf", {}), (store, {}), (store, {"panel": panel})]:
        result = qhat.summix(source_, "y", "r0,r1,r2", **options)
        assert (result.estimator, result.variants[0], result.filtered[0]) == (
            "corrected",
            len(common),
            1,
        )
        assert_allclose(result.q, expected.q, 0, 1e-7)
    adjusted = qhat.adjust(store, "y", "r0,r1,r2", target="r0=1")
    given_sizes = qhat.adjust(common, "y", "r*", target="r0=1", sizes=200, observed_size=10_000)
    assert adjusted.effective_size == pytest.approx(given_sizes.effective_size)
    with pytest.raises(qhat.InputError, match="no column 'raw'"):
        qhat.summix(tmp_path / "s.vcf", "raw", "r0,r1")


@pytest.mark.parametrize(
    ("name", "group"),
    [
        ("exomes.v2.1.grch37", "oth"),
        ("genomes.v3.1.grch38", "ami"),
        ("exomes.v4.0.grch38", "remaining"),
    ],
)
def test_gnomad_releases(data, tmp_path, name, group):
    path = data / "gnomad-sites" / f"gnomad.{name}.vcf.bgz"
    store = qhat.convert(path, tmp_path / "s.h5")
    assert {"AF_afr", "AF_nfe", f"AF_{group}"} <= set(store.usual)
    assert not [x for x in store.usual if x.endswith(("raw", "max", "male", "XX", "nwe"))]
    with gzip.open(path, "rt") as file:
        records = [line.rstrip().split("\t") for line in file if not line.startswith("#")]
    info = [dict(field.partition("=")[::2] for field in row[7].split(";")) for row in records]
    fields = ["AF_afr", "AN_afr", f"AF_{group}"]
    expected = [[float(row.get(field, "nan")) for field in fields] for row in info]
    assert_array_equal(pl.concat(store.batches(fields, fields))[fields].to_numpy(), expected)
