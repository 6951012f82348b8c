"""Genotypes written as text, and read back, without the code under test."""

from pathlib import Path

import numpy as np

from qhat.io.genotypes import open_genotypes
from qhat.io.request import Request
from qhat.io.source import read_calls


def letters(dosages, variants, gap="NN", between=""):
    """(people, markers) genotypes such as AG."""
    pairs = variants.select("allele1", "allele2").rows()
    choices = [[between.join(x) for x in (b + b, a + b, a + a)] + [gap] for a, b in pairs]
    return [[texts[d] for texts, d in zip(choices, row, strict=True)] for row in dosages.tolist()]


def download(calls, variants, vendor="23andMe"):
    """The text of one person's raw data."""
    if vendor == "23andMe":
        header, cells = (
            "# rsid\tchromosome\tposition\tgenotype",
            letters(calls[None], variants, "--"),
        )
    else:
        header = "rsid\tchromosome\tposition\tallele1\tallele2"
        cells = letters(calls[None], variants, "0\t0", "\t")
    sites = variants.select("id", "chrom", "position").rows()
    rows = [f"{i}\t{c}\t{p}\t{call}" for (i, c, p), call in zip(sites, cells[0], strict=True)]
    return "\n".join([f"# Made by {vendor}, on build 37", "#", header, *rows, ""])


def table(dosages, variants, labels=None, ids=None):
    ids = ids or [f"S{i}" for i in range(len(dosages))]
    lead = [ids, labels] if labels else [ids]
    header = [*["sample", "population"][: len(lead)], *variants["id"]]
    rows = [[*start, *row] for *start, row in zip(*lead, letters(dosages, variants), strict=True)]
    return "".join(",".join(row) + "\n" for row in [header, *rows])


def raw(dosages, variants, ids=None):
    ids = ids or [f"S{i}" for i in range(len(dosages))]
    names = [f"{i}_{a}" for i, a in variants.select("id", "allele1").rows()]
    rows = [
        f"F {person} 0 0 0 -9 " + " ".join("NA" if d < 0 else f"{d:g}" for d in row)
        for person, row in zip(ids, dosages.tolist(), strict=True)
    ]
    return "\n".join(["FID IID PAT MAT SEX PHENOTYPE " + " ".join(names), *rows, ""])


def grid(dosages, variants, labels):
    lines = [
        [len(dosages), len(variants), len(set(labels)), *variants["id"], ""],
        ["", "", "Chr:", *variants["chrom"], ""],
        ["", "", "Position GRCh37", *variants["position"], ""],
        *([i + 1, labels[i], f"S{i}", *row, 1] for i, row in enumerate(letters(dosages, variants))),
    ]
    return "".join(",".join(map(str, line)) + "\n" for line in lines)


def save(name, content):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return Path(name)


def genotypes_in(given):
    """Each person's genotypes by variant ID, as sorted letters, without the missing."""
    source = open_genotypes(given, Request())
    rows = read_calls(source, np.arange(len(source.variants)), np.arange(len(source.samples)))
    found = {}
    for i, person in enumerate(source.samples["sample"]):
        codes = rows[:, i // 4] >> 2 * (i % 4) & 3
        found[person] = {
            name: "".join(sorted(x or "?" for x in [(a, a), (), (a, b), (b, b)][code]))
            for (name, a, b), code in zip(
                source.variants.select("id", "allele1", "allele2").rows(), codes, strict=True
            )
            if code != 1
        }
    return found


def frq_strat(counts, variants):
    lines = [" CHR SNP CLST A1 A2 MAF MAC NCHROBS"]
    for (chrom, name, a, b), row in zip(
        variants["chrom", "id", "allele1", "allele2"].rows(), counts.tolist(), strict=True
    ):
        for k, (first, second) in enumerate(row):
            share = first / max(1, first + second)
            lines.append(
                f"{chrom:>4} {name:>8} P{k} {a} {b} {share:8.4g} {first:4} {first + second:4}"
            )
    return "\n".join([*lines, ""])


def afreq(counts, variants):
    lines = ["#CHROM\tID\tREF\tALT\tALT_FREQS\tOBS_CT"]
    for site, (first, second) in zip(
        variants["chrom", "id", "allele2", "allele1"].rows(), counts.tolist(), strict=True
    ):
        share = f"{first / (first + second):.6g}" if first + second else "nan"
        lines.append("\t".join([*site, share, str(first + second)]))
    return "\n".join([*lines, ""])
