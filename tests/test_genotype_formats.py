"""What every library-backed format must do alike, and what is special to each but VCF."""

import os
import shutil
import signal
from pathlib import Path

import h5py
import numpy as np
import pgenlib
import pytest
import zarr
from bgen import BgenReader, BgenWriter
from format_files import by_allele, copies, read, sites_of, write_format
from hypothesis import given
from hypothesis import strategies as st
from polars import DataFrame
from xopen import xopen

import qhat
from qhat.io.records import targets
from qhat.io.records.bgen_index import indexed_places
from qhat.io.records.isolation import isolated
from qhat.model.errors import InputError

SUFFIXES = [".vcf", ".vcf.gz", ".bcf", ".pgen", ".bgen", ".vcz2", ".vcz3", ".h5"]


def cohort(count=400, people=30, seed=0):
    """Every fifth variant has three alleles."""
    rng = np.random.default_rng(seed)
    variants = [
        (f"chr{1 + 2 * i // count}", 100 + 10 * i, f"rs{i}", ["A", "G", "C"][: 2 + (i % 5 == 0)])
        for i in range(count)
    ]
    alleles = np.array([rng.integers(len(bases), size=(people, 2)) for *_, bases in variants])
    alleles[rng.random((count, people)) < 0.05] = -1
    return variants, alleles


def naive(variants, alleles):
    return {
        (position, bases[alt], bases[0]): [
            pair.count(alt) if set(pair) <= {0, alt} else -1 for pair in row
        ]
        for (_, position, _, bases), row in zip(variants, alleles.tolist(), strict=True)
        for alt in range(1, len(bases))
    }


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_reads_all_or_only_the_panels_sites(tmp_path, suffix):
    variants, alleles = cohort()
    path = write_format(tmp_path / f"x{suffix}", variants, alleles)
    whole = read(path)
    assert by_allele(whole) == naive(variants, alleles)
    assert whole.samples["sample"].to_list() == [f"S{i}" for i in range(30)]
    assert (whole.bits, whole.has_ids) == (2, True)

    placed = [(chrom[3:], position, None, "G", "A") for chrom, position, *_ in variants[7::31]]
    named = [("9", 5, name.upper(), "G", "A") for _, _, name, _ in variants[10::45]]
    part = read(path, sites=sites_of(placed + named))
    rows = sorted({*range(7, 400, 31), *range(10, 400, 45)})
    found = by_allele(part)
    assert found.pop((100, "G", "A"))  # the first record
    assert found == naive([variants[i] for i in rows], alleles[rows])
    assert part.num_listed == 400
    same_build = read(path, sites=sites_of(placed))
    assert same_build.variants["id"].unique(maintain_order=True).to_list()[1:] == [
        name for _, _, name, _ in variants[7::31]
    ]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_split_records_equal_joined_ones_also_when_found_by_id(tmp_path, suffix):
    variants, alleles = cohort(260)
    split, rows = [], []
    for (chrom, position, name, bases), row in zip(variants, alleles, strict=True):
        for alt in reversed(range(1, len(bases))):
            split.append((chrom, position, name if alt == 1 else ".", [bases[0], bases[alt]]))
            rows.append(np.where(row < 0, -1, row == alt))
    path = write_format(tmp_path / f"x{suffix}", split, np.array(rows))
    other_build = sites_of([("1", 7, name, "G", "A") for _, _, name, _ in variants])
    assert by_allele(read(path, sites=other_build)) == naive(variants, alleles)


def test_a_site_split_between_batches(tmp_path):
    count = (1 << 14) + 1
    variants = [("1", 1 + min(i, count - 2), ".", ["A", "GC"[i % 2]]) for i in range(count)]
    alleles = np.zeros((count, 2, 2), int)
    alleles[-2:] = [[[0, 1], [0, 0]], [[0, 0], [1, 1]]]
    source = read(write_format(tmp_path / "x.vcf", variants, alleles))
    assert copies(source)[-2:].tolist() == [[1, -1], [-1, 2]]


@given(
    st.lists(st.tuples(st.sampled_from("12"), st.integers(0, 12), st.integers(0, 3)), min_size=1),
    st.sets(st.integers(1, 12), min_size=1),
    st.integers(1, 5),
)
def test_streams_and_tables_choose_the_same_records(records, positions, step):
    records = [("3", 1, 0)] * 200 + records
    sites = sites_of([("chr1", p, f"v{p}", "A", "C") for p in positions])
    rows = [
        (c, p, p + span, f"x;V{i - 200}" if i % 2 else f"v{i - 200}")
        for i, (c, p, span) in enumerate(records)
    ]
    hit = [
        i - 200 in positions or (c == "1" and any(p <= site <= end for site in positions))
        for i, (c, p, end, _) in enumerate(rows)
    ]
    for order in (range(1, len(rows)), range(len(rows) - 1, 0, -1)):
        for i in order:
            if rows[i][:2] == rows[i - 1][:2] and rows[i][1]:
                hit[i] = hit[i - 1] = hit[i] or hit[i - 1]
    streamed = targets.Targets(sites).among(range(len(rows)), rows.__getitem__)
    assert [i for wanted, i in streamed if wanted] == np.flatnonzero(hit).tolist()
    table = DataFrame(rows, ["chrom", "position", "end", "id"], orient="row")
    chosen = targets.Targets(sites).within([table[:200], *table[200:].iter_slices(step)])
    assert chosen.filter("wanted")["index"].to_list() == np.flatnonzero(hit).tolist()


def test_hapmap_formats_agree_with_the_bed(data):
    folder = data / "hapmap3-1kg"
    panel = qhat.panel(
        folder / "1kg_phase1", folder / "1kg_phase1.labels.tsv", populations=["CEU", "YRI", "CHB"]
    )
    expected = qhat.estimate(folder / "hapmap3", panel, members="none")
    order = expected.samples["sample"].to_list()
    for suffix in ("vcf.gz", "bcf", "pgen", "bgen"):
        result = qhat.estimate(folder / f"formats/asw_mex.{suffix}", panel, members="none")
        rows = [order.index(name) for name in result.samples["sample"]]
        assert len(rows) == 97
        np.testing.assert_array_equal(result.q, expected.q[rows])
        np.testing.assert_array_equal(result.se, expected.se[rows])


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_cut_file_is_refused_even_beyond_the_panels_sites(tmp_path, suffix, capfd):
    path = write_format(tmp_path / f"x{suffix}", *cohort())
    victim = path
    if path.is_dir():
        victim = min(p for p in (path / "call_genotype").rglob("*0") if p.is_file())
    whole = victim.read_bytes()
    for size in (len(whole) * 3 // 5, len(whole) - 2, len(whole) - 28):  # 28: bgzip's end mark
        victim.write_bytes(whole[:size])
        with pytest.raises(InputError, match=path.name):
            read(path, sites=sites_of([("1", 110, "rs1", "G", "A")]))
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("suffix", [".vcf", ".vcf.gz", ".bcf", ".bgen"])
def test_overwritten_bytes_are_refused(tmp_path, suffix):
    path = write_format(tmp_path / f"x{suffix}", *cohort(2000))
    damaged = bytearray(path.read_bytes())
    damaged[len(damaged) * 3 // 4 : len(damaged) * 3 // 4 + 60] = bytes(60)
    path.write_bytes(damaged)
    with pytest.raises(InputError, match="damaged"):
        read(path)


def test_a_crash_of_the_library_is_an_input_error():
    with pytest.raises(InputError, match=r"x\.bcf: cut or damaged"):  # noqa: SIM117
        with isolated(Path("x.bcf"), _crash) as items:
            list(items)


def _crash(path):
    os.kill(os.getpid(), signal.SIGSEGV)
    yield


def test_pgen_dosages_quality_and_compressed_pvar(tmp_path):
    dosages = np.array([[0.25, 1.5, -9], [0, 1, 2], [0, 0, 1], [0, 0, 0]], np.float32)
    with pgenlib.PgenWriter(bytes(tmp_path / "x.pgen"), 3, 4, dosage_present=True) as writer:
        writer.append_dosages_batch(dosages)
    with xopen(tmp_path / "x.pvar.zst", "w", threads=0) as pvar:
        pvar.write('##INFO=<ID=R2,Number=1,Type=Float,Description="Imputation accuracy">\n')
        pvar.write("#CHROM\tPOS\tID\tREF\tALT\tFILTER\tINFO\n")
        for i, rest in enumerate(["PASS\tER2=1;R2=0.5", ".\tR2=0.1;TYPED", ".\t.", "q10\t."]):
            pvar.write(f"1\t{i + 1}\t.\tA\tG\t{rest}\n")
    (tmp_path / "x.psam").write_text("#FID IID SEX\nf a 1\nf b 2\ng c NA\n")
    source = read(tmp_path / "x")
    np.testing.assert_allclose(copies(source), np.maximum(dosages[:3], -1), atol=0.004)
    assert source.variants["quality"].to_list() == [0.5, None, None]
    assert source.samples.rows() == [("f", "a"), ("f", "b"), ("g", "c")]
    assert copies(read(tmp_path / "x", hard_calls=True))[:2].tolist() == [[-1] * 3, [0, 1, 2]]
    os.truncate(tmp_path / "x.pvar.zst", 60)
    with pytest.raises(InputError, match=r"x\.pvar\.zst: cut"):
        read(tmp_path / "x")


def test_pgen_with_headerless_tables_and_with_wrong_ones(tmp_path):
    variants, alleles = cohort(5)
    path = write_format(tmp_path / "x.pgen", variants[1:], alleles[1:])
    lines = [f"1  {name} 0 {position} G A\r\n" for _, position, name, _ in variants[1:]]
    people = [f"F S{i} 0 0 0 -9\n" for i in range(30)]
    for pvar, psam in ((lines[1:], people), (lines, people[1:]), (lines, people)):
        path.with_suffix(".pvar").write_text("".join(pvar))
        path.with_suffix(".psam").write_text("".join(psam))
        if (pvar, psam) != (lines, people):
            with pytest.raises(InputError, match="not the file for"):
                read(path)
    assert by_allele(read(path)) == naive(variants[1:], alleles[1:])


def test_bgen_phase_ploidy_and_names(tmp_path):
    path, nan = tmp_path / "x.bgen", np.nan
    with BgenWriter(path, 2) as writer:
        phased = np.array([[0.8, 0.2, 0, 1], [1, 0, 0.6, 0.4]])
        writer.add_variant("v", "rs1", "01", 1, ["A", "G"], phased, phased=True)
        mixed, ploidy = np.array([[0.2, 0.8, nan], [0, 0.6, 0.4]]), np.array([1, 2], np.uint8)
        writer.add_variant("rs2", ".", "01", 2, ["A", "G"], mixed, ploidy=ploidy)
        writer.add_variant("v", "rs3", "X", 3, ["A", "G"], mixed, ploidy=ploidy)
    source = read(path)
    np.testing.assert_allclose(copies(source), [[1.2, 0.4], [-1, 1.4], [1.6, 1.4]], atol=0.006)
    assert source.variants["id"].to_list() == ["rs1", "rs2", "rs3"]
    assert not source.has_ids
    assert copies(read(path, hard_calls=True)).tolist() == [[1, 0], [-1, 1], [2, 1]]
    path.with_suffix(".sample").write_text("ID_1 ID_2 missing\n0 0 0\nf a 0\ng b 0\n")
    named = read(path)
    assert (named.samples.rows(), named.has_ids) == ([("f", "a"), ("g", "b")], True)


def test_bgen_index_finds_ids_and_is_checked(tmp_path):
    variants, alleles = cohort()
    path = write_format(tmp_path / "x.bgen", variants, alleles)
    sites = sites_of([("7", 1, "RS301", "G", "A"), ("1", 120, None, "G", "A")])
    search = (path, targets.Targets(sites), 400, BgenReader(path).header.offset + 4)
    assert indexed_places(*search) == [("chr1", 100), ("chr1", 120), ("chr2", 3110)]
    expected = by_allele(read(path, sites=sites))
    other = write_format(tmp_path / "y.bgen", *cohort(seed=1))
    for content in (Path(f"{other}.bgi").read_bytes(), b"not an index"):
        Path(f"{path}.bgi").write_bytes(content)
        assert indexed_places(*search) is None
        assert by_allele(read(path, sites=sites)) == expected


@pytest.mark.parametrize(("people", "cause"), [("S1\nS0\n", "another order"), ("S0\n", "lists 1")])
def test_bgen_with_the_wrong_sample_file(tmp_path, people, cause):
    path = write_format(tmp_path / "x.bgen", *cohort(5, 2))
    path.with_suffix(".sample").write_text("ID\n0\n" + people)
    with pytest.raises(InputError, match=cause):
        read(path)


@pytest.mark.parametrize("name", ["call_genotype", "variant_position", "variant_contig"])
def test_vcz_with_a_lost_chunk(tmp_path, name):
    path = write_format(tmp_path / "x.vcz3", *cohort())
    chunk = path / name / "c/1"
    shutil.rmtree(chunk) if chunk.is_dir() else chunk.unlink()
    assert not zarr.open_array(path / name)[200:].any()  # what Zarr would have given
    with pytest.raises(InputError, match=f"{name}/c/1.* is missing"):
        read(path)


def test_vcz_without_zarr(tmp_path, monkeypatch):
    (tmp_path / "zarr.json").write_text("{}")
    monkeypatch.setattr("qhat.io.formats.vcz.find_spec", lambda name: None)
    with pytest.raises(InputError, match=r"pip install 'qhat\[zarr\]'"):
        read(tmp_path)


def test_array_stores_with_dosages_quality_and_filters(tmp_path):
    variants, alleles = cohort(4, 2)
    variants, alleles = variants[1:], np.ones_like(alleles[1:])
    dosages = np.array([[0.5, np.nan], [1, 1], [0, 1.25]], np.float32)
    r2, failed = np.array([0.5, 1, np.nan], np.float32), np.array([False, True, False])
    group = zarr.open_group(write_format(tmp_path / "x.vcz2", variants, alleles))
    group["call_DS"], group["variant_DR2"] = dosages, r2
    group["variant_filter"] = np.column_stack([~failed, failed])
    group.create_array("filter_id", shape=(2,), dtype=str)[:] = np.array(["PASS", "q10"])
    with h5py.File(write_format(tmp_path / "x.h5", variants, alleles), "a") as file:
        file["calldata/DS"], file["variants/DR2"], file["variants/FILTER_q10"] = dosages, r2, failed
        del file["samples"]
    for name in ("x.vcz2", "x.h5"):
        source = read(tmp_path / name)
        np.testing.assert_allclose(copies(source), [[0.5, 2], [0, 1.25]], atol=0.004)
        assert source.variants["quality"].to_list() == [0.5, None]
        assert source.has_ids == (name == "x.vcz2")
        assert (copies(read(tmp_path / name, hard_calls=True)) == 2).all()


def test_other_hdf5_files_are_refused(tmp_path):
    with h5py.File(tmp_path / "x.h5", "w") as file:
        file["numbers"] = [1]
    with pytest.raises(InputError, match="no variants/CHROM"):
        read(tmp_path / "x.h5")
