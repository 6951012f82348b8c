"""Small simulated inputs, drawn without the code under test."""

from pathlib import Path
from types import SimpleNamespace

import naive
import numpy as np
import polars as pl

import qhat
from qhat.io.request import Request
from qhat.io.source import read_calls
from qhat.io.spool import Spool
from qhat.model.samples import sample_table

FIELDS = ("q", "se", "lo", "hi", "cov", "raw", "fit_z", "markers", "status", "loglik")


def draw(people=5, markers=300, k=3, references=20, fst=0.1, missing=0.05, seed=0):
    """Calls, counts and truth. Rare alleles give frequencies of exactly 0 and 1."""
    rng = np.random.default_rng(seed)
    root = np.exp(rng.uniform(np.log(0.02), np.log(0.5), (markers, 1)))
    root = np.where(rng.random((markers, 1)) < 0.4, 1 - root, root)
    p = rng.beta(root * (1 - fst) / fst, (1 - root) * (1 - fst) / fst, (markers, k))
    q = rng.dirichlet(np.ones(k), people)
    q[1::2] = np.eye(k)[rng.integers(k, size=people // 2)]
    dosages = rng.binomial(2, np.clip(q @ p.T, 0, 1)).astype(np.int8)
    dosages[rng.random(dosages.shape) < missing] = -1
    sizes = 2 * (references - rng.integers(0, 1 + references // 5, (markers, k)))
    first = rng.binomial(sizes, p)
    counts = np.stack([first, sizes - first], 2).astype(np.float32)
    return SimpleNamespace(p=p, q=q, dosages=dosages, counts=counts, panel=panel_of(counts))


def panel_of(counts, variants=None):
    sizes = counts.sum(2, dtype=float)
    with np.errstate(invalid="ignore"):
        p = counts[..., 0] / sizes
    return qhat.Panel.from_frequencies(p, sizes=sizes / 2, variants=variants)


def variants_of(count):
    index = np.arange(count)
    return pl.DataFrame(
        {
            "chrom": (index % 22 + 1).astype(str).tolist(),
            "id": [f"rs{i + 1}" for i in index],
            "cm": 0,
            "position": 1000 + 37 * index,
            "allele1": ["AACT"[i % 4] for i in index],
            "allele2": ["GCTG"[i % 4] for i in index],
        }
    )


def write_plink(prefix, dosages, variants=None, ids=None):
    people, markers = dosages.shape
    codes = np.pad(np.array([3, 2, 0, 1])[dosages.T], ((0, 0), (0, -people % 4)))
    rows = codes.reshape(markers, -1, 4) @ np.array([1, 4, 16, 64])
    Path(f"{prefix}.bed").write_bytes(b"\x6c\x1b\x01" + rows.astype(np.uint8).tobytes())
    variants = variants_of(markers) if variants is None else variants
    variants.write_csv(f"{prefix}.bim", separator="\t", include_header=False)
    ids = [f"S{i}" for i in range(people)] if ids is None else ids
    Path(f"{prefix}.fam").write_text("".join(f"F {i} 0 0 0 -9\n" for i in ids), encoding="utf-8")


def assert_identical(left, right, rows=slice(None)):
    """`left` is bit for bit the `rows` of `right`."""
    for name in FIELDS:
        if getattr(right, name) is not None:
            np.testing.assert_array_equal(getattr(left, name), getattr(right, name)[rows], name)


def spooled(dosages, variants=None, ids=None, batch=100):
    """A source of (people, markers) dosages, NaN or negative where missing."""
    people, markers = dosages.shape
    variants = variants_of(markers) if variants is None else variants
    spool = Spool("spooled", (), sample_table(ids or range(people)), Request(), has_ids=bool(ids))
    for first in range(0, markers, batch):
        spool.add_dosages(variants[first : first + batch], dosages.T[first : first + batch])
    return spool.finish()


def values_of(source, variants=None, people=None):
    """(people, markers) copies of allele 1 as a source gives them, with -1 for missing."""
    variants = np.arange(len(source.variants)) if variants is None else variants
    people = np.arange(len(source.samples)) if people is None else people
    rows = read_calls(source, variants, people)
    if source.bits == 2:
        return naive.unpack(rows, len(people)).T
    return np.where(rows == 255, -1, rows / 127)[:, : len(people)].T
