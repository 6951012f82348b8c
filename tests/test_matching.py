import cases
import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import qhat

M = 400
CASE, VARIANTS = cases.draw(3, M), cases.variants_of(M)
PANEL = cases.panel_of(CASE.counts, VARIANTS)
COMPLEMENT = dict(zip("ACGT", "TGCA", strict=True))
ROW = pl.int_range(pl.len())


def run(variants, dosages=CASE.dosages, panel=PANEL, **settings):
    return qhat.estimate(qhat.Genotypes(dosages, variants=variants), panel, **settings)


def log(result):
    return "\n".join(result.provenance["log"])


def where(rows, variants=VARIANTS, **values):
    """The variants with some values replaced in the first `rows` rows."""
    return variants.with_columns(
        pl.when(rows > ROW).then(pl.lit(value)).otherwise(name).alias(name)
        for name, value in values.items()
    )


def assert_dropped(result, rows, message):
    cases.assert_identical(result, run(VARIANTS[rows:], CASE.dosages[:, rows:]))
    assert f" {rows} {message}" in log(result)


@given(st.integers(0, 2**32), st.sampled_from(["id", "position"]))
def test_swaps_flips_order_case_and_prefixes_change_nothing(seed, intact):
    rng = np.random.default_rng(seed)
    (swap, flip), order = rng.random((2, M)) < 0.4, rng.permutation(M)
    alleles = VARIANTS["allele1", "allele2"].to_numpy()
    alleles[swap] = alleles[swap, ::-1]
    alleles[flip] = np.vectorize(COMPLEMENT.get)(alleles[flip])
    variants = VARIANTS.with_columns(
        allele1=pl.Series(alleles[:, 0].tolist()).str.to_lowercase(),
        allele2=pl.Series(alleles[:, 1].tolist()),
        chrom="chr" + pl.col("chrom").str.zfill(2),
        id=pl.col("id").str.to_uppercase() if intact == "id" else pl.lit("."),
        position=pl.col("position") + (intact == "id"),
    )
    dosages = np.where(swap & (CASE.dosages >= 0), 2 - CASE.dosages, CASE.dosages)
    result = run(variants[order], dosages[:, order])
    cases.assert_identical(result, run(VARIANTS))
    assert f"Matched by {'ID' if intact == 'id' else intact}: {M}" in log(result)
    assert f" {(swap & ~flip).sum()} used, with the alleles swapped" in log(result)
    assert f" {(flip & ~swap).sum()} used, with the strand flipped\n" in log(result)


def test_ambiguous_sites_are_dropped_unless_asked_for():
    variants = where(10, where(20, allele1="A", allele2="T"), allele1="G", allele2="C")
    panel = cases.panel_of(CASE.counts, variants)
    assert_dropped(run(variants, panel=panel), 20, "dropped: ambiguous")
    cases.assert_identical(run(variants, panel=panel, keep_ambiguous=True), run(VARIANTS))
    flipped = variants.with_columns(pl.col("allele1", "allele2").replace(COMPLEMENT))
    assert "probably misread" in log(run(flipped, panel=panel, keep_ambiguous=True))


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [("X", "23"), ("24", "chrY"), ("26", "chrM"), ("25", "PAR1"), ("MT", "NC_012920.1")],
)
def test_human_sex_chromosomes_are_dropped(ours, theirs):
    panel, variants = cases.panel_of(CASE.counts, where(30, chrom=ours)), where(30, chrom=theirs)
    assert_dropped(run(variants, panel=panel, match_by="position"), 30, "dropped: on X, Y or MT")
    cases.assert_identical(run(variants, panel=panel, all_chromosomes=True), run(VARIANTS))


@pytest.mark.parametrize(
    "genome",
    [
        {"chrom": ROW % 29 + 1},
        {"chrom": ROW % 26 + 1, "position": 1 + ROW * 690_000},
        {
            "chrom": pl.when(ROW % 2 == 0).then(1).otherwise(ROW % 25 + 1),
            "position": 1 + ROW * 150_000,
        },
        {"chrom": pl.format("scaffold_{}", ROW)},
    ],
    ids=["cattle", "sheep", "zebrafish", "scaffolds"],
)
def test_other_species_keep_their_autosomes(genome):
    variants = VARIANTS.with_columns(**genome, id=pl.lit("."))
    cases.assert_identical(
        run(variants, panel=cases.panel_of(CASE.counts, variants)), run(VARIANTS)
    )


def test_duplicates_on_either_side_are_dropped():
    twice = np.r_[:M, :12]
    assert_dropped(run(VARIANTS[twice], CASE.dosages[:, twice]), 12, "dropped: duplicates")
    result = run(VARIANTS, panel=cases.panel_of(CASE.counts[twice], VARIANTS[twice]))
    cases.assert_identical(result, run(VARIANTS[12:], CASE.dosages[:, 12:]))


@pytest.mark.parametrize("other", ["AT", "0"])
def test_a_split_site_matches_the_record_with_the_panels_alleles(other):
    variants = pl.concat([where(12, allele1=other)[:12], VARIANTS])
    dosages = np.hstack([np.zeros((3, 12), np.int8), CASE.dosages])
    cases.assert_identical(run(variants, dosages), run(VARIANTS))


def test_other_alleles_and_unusable_panel_sites_are_dropped():
    assert_dropped(run(where(9, allele1="AT")), 9, "dropped: the alleles differ")
    one_allele = cases.panel_of(CASE.counts, where(9, allele1="0"))
    assert_dropped(run(VARIANTS, panel=one_allele), 9, "dropped: an allele is unknown")
    counts = CASE.counts.copy()
    counts[:9, 1] = 0
    uncalled = cases.panel_of(counts, VARIANTS)
    assert_dropped(run(VARIANTS, panel=uncalled), 9, "dropped: a reference population has no calls")


def test_a_placeholder_id_does_not_make_the_join_quadratic():
    variants = cases.variants_of(60_000).with_columns(id=pl.lit("NA"))
    case = cases.draw(1, 60_000)
    with pytest.raises(qhat.InputError, match="--match-by position"):
        run(variants, case.dosages, cases.panel_of(case.counts, variants), match_by="id")


MOVED, RENAMED = {"position": pl.col("position") + 1}, {"id": "v" + pl.col("id")}


@pytest.mark.parametrize(
    ("changes", "settings", "cause"),
    [
        (MOVED, {"match_by": "position"}, "genome builds differ: use --match-by id"),
        (RENAMED, {"match_by": "id"}, "IDs differ: use --match-by position"),
        (MOVED | RENAMED, {}, "neither IDs nor positions agree.*rs1 at 1:1000.*vrs1 at 1:1001"),
        (RENAMED | {"position": pl.col("position") + (ROW >= 20)}, {}, "20 usable variants"),
        ({"allele1": pl.lit("1"), "allele2": pl.lit("2")}, {}, "coded differently"),
        (MOVED | {"id": pl.col("id").shift(1)}, {}, "not the same variants"),
        ({"chrom": pl.lit("X")}, {}, "400 were dropped: on X"),
    ],
)
def test_a_poor_overlap_stops_and_names_the_cause(changes, settings, cause):
    with pytest.raises(qhat.InputError, match=cause):
        run(VARIANTS.with_columns(**changes), **settings)


def test_a_small_set_inside_a_large_one_is_a_good_overlap():
    assert (run(VARIANTS[:30], CASE.dosages[:, :30]).markers > 20).all()
    few = cases.panel_of(CASE.counts[:30], VARIANTS[:30])
    assert (run(VARIANTS, panel=few).markers > 20).all()
    mostly_other = VARIANTS.with_columns(**RENAMED, position=pl.col("position") + (ROW >= 30))
    cases.assert_identical(run(mostly_other, min_overlap=0.05), run(VARIANTS, panel=few))


def test_a_code_for_unplaced_markers_does_not_make_x_an_autosome():
    variants = where(30, where(31, chrom="99"), chrom="23")
    result = run(variants, panel=cases.panel_of(CASE.counts, variants))
    assert_dropped(result, 30, "dropped: on X, Y or MT")


def test_a_file_of_all_sites_on_another_build_does_not_match_by_position():
    bases = np.random.default_rng(0).choice([*"ACGT"], M).tolist()
    elsewhere = VARIANTS.with_columns(id=pl.lit("."), allele1=pl.lit("."), allele2=pl.Series(bases))
    with pytest.raises(qhat.InputError, match=r"single allele.*different genome builds"):
        run(elsewhere, np.zeros((3, M)))
    moved = VARIANTS[:300].with_columns(position=pl.col("position") + 1)
    both = np.hstack([np.zeros((3, M)), CASE.dosages[:, :300]])
    result = run(pl.concat([elsewhere, moved]), both)
    cases.assert_identical(result, run(VARIANTS[:300], CASE.dosages[:, :300]))
