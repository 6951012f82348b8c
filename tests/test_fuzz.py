"""Damaged files either read or raise InputError. QHAT_FUZZ sets how many of each are tried."""

import gzip
import os
import random
import re
import zipfile
from pathlib import Path

import numpy as np
import pytest
import texts
from cases import draw, panel_of, variants_of, write_plink
from texts import save

import qhat

ROUNDS = int(os.environ.get("QHAT_FUZZ", 40))
CASE, VARIANTS = draw(people=6, markers=8, k=2), variants_of(8)
PANEL, LABELS = panel_of(CASE.counts, VARIANTS), ["A", "B"] * 3
TOKENS = [
    *'\0\t\n\r ,;|"#-.09AN_/²ı\u2028',
    "",
    "\ufeff",
    "NA",
    "nan",
    "inf",
    "-1",
    "1e999",
    "9" * 30,
]
TOKENS += ["rs1", "rs1_A", "sample", "line", "population", "X", "^.*$", "{0}", "AG"]


def damage(content, rng):
    for _ in range(rng.choice([1, 1, 2, 5])):
        at, kind = rng.randrange(len(content) + 1), rng.randrange(7)
        token = rng.choice(TOKENS).encode()
        if kind < 4:
            middle, rest = [
                (b"", len(content)),
                (token, at),
                (rng.randbytes(1), at + 1),
                (b"", at + 9),
            ][kind]
            content = content[:at] + middle + content[rest:]
        else:
            pieces = re.split(rb"(\n)" if kind == 4 else rb"([\s,])", content)
            pieces[2 * rng.randrange(len(pieces) // 2 + 1)] = rng.choice(
                [token, rng.choice(pieces)]
            )
            content = b"".join(pieces)
    return content


def estimate(*files):
    return lambda: qhat.estimate(files, PANEL)


def from_p():
    return qhat.frequency_panel("x.P", variants="x", counted_allele="a1", exact=True)


TARGETS = {
    "23andme": estimate("23andme"),
    "ancestry": estimate("23andme", "ancestry"),
    "person.gz": estimate("person.gz"),
    "person.zip": estimate("person.zip"),
    "table": lambda: qhat.estimate("table", qhat.panel("table")),
    "grid": lambda: qhat.estimate("grid", qhat.panel("grid")),
    "sheet": estimate("sheet"),
    "raw": estimate("raw", "23andme"),
    "x.bim": estimate("x"),
    "x.fam": estimate("x"),
    "labels": lambda: qhat.panel("x", "labels"),
    "keep": lambda: qhat.estimate("x", PANEL, keep="keep"),
    "x.P": from_p,
    "strat": lambda: qhat.frequency_panel("strat"),
    "a.afreq": lambda: qhat.frequency_panel(["a.afreq", "b.afreq"]),
}


@pytest.fixture
def _files(cli):
    write_plink("x", CASE.dosages)
    person = save("23andme", texts.download(CASE.dosages[0], VARIANTS))
    save("ancestry", texts.download(CASE.dosages[1], VARIANTS, "AncestryDNA"))
    save("person.gz", gzip.compress(person.read_bytes(), mtime=0))
    with zipfile.ZipFile("person.zip", "w") as archive:
        archive.writestr(zipfile.ZipInfo("p"), person.read_bytes(), zipfile.ZIP_DEFLATED)
    table = save("table", texts.table(CASE.dosages, VARIANTS, LABELS)).read_text()
    save("sheet", table.replace("sample,population", "ID-number,Group"))
    save("grid", texts.grid(CASE.dosages, VARIANTS, LABELS))
    save("raw", texts.raw(CASE.dosages, VARIANTS))
    save("labels", "FID,IID,population\n" + "".join(f"F,S{i},{x}\n" for i, x in enumerate(LABELS)))
    save("keep", "F S1\nF S2\n")
    np.savetxt("x.P", CASE.p, "%.6f")
    save("strat", texts.frq_strat(CASE.counts.astype(int), VARIANTS))
    for k, name in enumerate(["a.afreq", "b.afreq"]):
        save(name, texts.afreq(CASE.counts[:, k].astype(int), VARIANTS))


@pytest.mark.usefixtures("_files")
@pytest.mark.parametrize("name", TARGETS)
def test_only_input_errors_come_out(name):
    clean, refusals = Path(name).read_bytes(), 0
    expected = TARGETS[name]()
    for seed in range(ROUNDS):
        save(name, damage(clean, random.Random(seed)))
        try:
            found = TARGETS[name]()
        except qhat.InputError:
            refusals += 1
        else:
            if name.startswith("person"):  # an archive has a checksum
                np.testing.assert_array_equal(found.q, expected.q)
    assert refusals
