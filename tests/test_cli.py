import os
import pty
import re
import resource
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import polars as pl
import pytest
from numpy.testing import assert_allclose

import qhat

ESTIMATE = ("estimate", "sim", "--panel", "panel.h5", "-o", "out")
PANEL = ("panel", "sim.ref", "--labels", "sim.ref.labels.tsv", "-o", "new.h5")
PROGRAM = (sys.executable, "-m", "qhat")


def edit(name, change):
    Path(name).write_bytes(change(Path(name).read_bytes()))


def without_lines(count):
    return lambda text: b"".join(text.splitlines(keepends=True)[count:])


def test_simulate_panel_estimate_inspect(cli):
    assert cli("simulate", "-o", "sim", "--samples", 50, "--markers", 8000, "-k", 4).status == 0
    assert cli(*PANEL, "--quiet").err == ""
    outcome = cli("estimate", "sim.bed", "--panel", "new.h5", "-o", "out.tsv", "--level", 0.9)
    assert (outcome.status, outcome.out) == (0, "")
    truth, found = (pl.read_csv(name, separator="\t") for name in ("sim.truth.tsv", "out.tsv"))
    assert_allclose(found[truth.columns[2:]], truth[:, 2:], atol=0.1)
    assert "P4 (100 people)" in cli("inspect", "new.h5").out
    assert "corrected, 90% intervals" in cli("inspect", "out.h5").out


def test_demo_prints_estimates_beside_the_truth(cli, tmp_path):
    text = cli("demo").out
    error, covered = re.search(r"error is ([\d.]+), and ([\d.]+)%", text).groups()
    assert float(error) < 0.02
    assert 93 < float(covered) < 99
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("sim.bed", lambda b: b[:-100], "sim.bed: 6,503 bytes.*truncated"),
        ("sim.bed", lambda b: b[:-11], "truncated"),
        ("sim.bed", lambda b: b"", "does not start as a PLINK .bed"),
        ("sim.bed", lambda b: b[:2] + b"\0" + b[3:], "sample-major"),
        ("sim.fam", without_lines(9), "holds 41 to 44 people: is sim.fam its own"),
        ("sim.fam", lambda b: b + b"0 x 0 0 0 -9\n", "sim.fam: lists 42 people.*fewer"),
        ("sim.fam", lambda b: b"", "sim.fam: the file is empty"),
        ("sim.fam", lambda b: b.replace(b"person7\t", b"person 7\t"), "sim.fam, line 7"),
        ("sim.bim", without_lines(1), "sim.bim belong to another"),
        ("sim.bim", lambda b: b"chr id cm pos a1 a2\n" + b, "sim.bim, line 1: the position"),
        ("sim.bim", lambda b: b.replace(b"\t", b","), "sim.bim, line 1"),
        ("sim.bim", lambda b: b.replace(b"snp", b"x").replace(b"\tA", b"1\tA"), "overlap"),
        ("panel.h5", lambda b: b[: len(b) // 2], "panel.h5: damaged"),
        ("panel.h5", lambda b: b[:9000] + bytes(500) + b[9500:], "panel.h5: damaged"),
        ("panel.h5", lambda b: b"text", "panel.h5: damaged, or not a qhat panel"),
    ],
)
def test_bad_files(study, refused, name, change, message):
    edit(name, change)
    assert re.search(message, refused(*ESTIMATE))


@pytest.mark.parametrize("missing", [0, 0.15, 0.4, 0.9])
def test_a_fam_that_lost_a_line_within_the_last_byte(study, cli, refused, missing):
    cli(
        "simulate",
        "-o",
        "sim",
        "--samples",
        24,
        "--markers",
        600,
        "--missing",
        missing,
        "--fst",
        0.3,
        "--force",
    )
    edit("sim.fam", without_lines(1))
    assert "lists 23 people, but sim.bed holds calls for more" in refused(*ESTIMATE)


def test_kernels_run_where_their_cache_cannot_be_written(tmp_path):
    script = (
        "import numpy as np; from qhat.kernels import packed;"
        "packed.take_samples(np.ones((1, 1), 'u1'), np.arange(2))"
    )
    subprocess.run(
        [sys.executable, "-B", "-c", script],
        env=os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100)),
        check=True,
    )
    assert not list(tmp_path.rglob("*.nbc"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((*PANEL, "--populations", "P1,P9"), "no population 'P9'; choose from P1, P2, P3"),
        ((*PANEL, "--populations", "P1,p1"), "twice"),
        ((*PANEL, "--populations", "P1", "--populations=P2,P3"), "given twice"),
        ((*PANEL, "--populations", "P1"), "needs 2 to"),
        (("panel", "sim", *PANEL[2:]), "names nobody.*'reference1'.*'person1'"),
        ((*PANEL[:-1], "panel.h5"), "panel.h5: already exists"),
        ((*PANEL[:-1], "sim.ref.bim", "--force"), "is an input"),
        ((*ESTIMATE[:-1], "panel", "--force"), "panel.h5: is an input"),
        ((*ESTIMATE[:-1], "nowhere/out"), "does not exist"),
        ((*ESTIMATE[:-1], "./"), "a folder"),
        (("estimate", "absent", *ESTIMATE[2:]), "absent: no such file"),
        (("estimate", "sim.truth.tsv", *ESTIMATE[2:]), "not a format"),
        ((*ESTIMATE, "--level", "95"), "--level is 95"),
        ((*ESTIMATE, "--solver", "em"), "--method mle"),
        ((*ESTIMATE, "--threads", "0"), "--threads"),
        ((*ESTIMATE, "--memory", "2"), "with its unit"),
        ((*ESTIMATE, "--memory", "1kB"), "give 1MB or more"),
        ((*ESTIMATE, "--keep", "sim.ref.fam"), "names nobody"),
        (("inspect", "."), "cannot be read"),
        (("simulate", "-o", "sim"), "already exists"),
        (("simulate", "-o", "x", "--fst", "0"), "--fst"),
    ],
)
def test_bad_requests(study, refused, arguments, message):
    assert re.search(message, refused(*arguments))


def test_outputs_are_replaced_only_by_force(study, cli, refused):
    Path("out.log").write_text("mine")
    Path("out.log").chmod(0o600)
    assert "out.log: already exists" in refused(*ESTIMATE)
    assert cli(*ESTIMATE, "--force").status == 0
    assert "Matched" in Path("out.log").read_text()
    assert Path("out.log").stat().st_mode & 0o777 == 0o600
    assert "where a panel file is needed" in refused(
        "estimate", "sim", "--panel", "out.h5", "-o", "x"
    )


@pytest.mark.parametrize(
    ("arguments", "room"), [(ESTIMATE, 100), (ESTIMATE, 12_000), (PANEL, 100), (PANEL, 20_000)]
)
def test_a_full_disk_keeps_the_old_outputs(study, cli, tmp_path, arguments, room):
    assert cli(*arguments).status == 0
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    outcome = subprocess.run(
        [*PROGRAM, *arguments, "--force", "--quiet"],
        env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"},  # Python would keep cut .pyc files
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)),
        capture_output=True,
        text=True,
    )
    assert outcome.returncode == 2
    assert re.fullmatch(r"qhat: error: \w+\.\w+: cannot be written \(.*\n", outcome.stderr)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_terminal_shows_a_bar_with_the_time_left(study):
    screen, terminal = pty.openpty()
    shown, environment = b"", os.environ | {"TERM": "xterm"}
    with subprocess.Popen([*PROGRAM, *ESTIMATE], stderr=terminal, env=environment):
        os.close(terminal)
        with suppress(OSError):  # how Linux ends a terminal's output
            while text := os.read(screen, 4096):
                shown += text
    os.close(screen)
    assert re.search(rb"41/41.* people, .*0:00:00.* left", shown)


def test_progress_reaches_the_total(study):
    calls = []
    qhat.estimate("sim", "panel.h5", threads=2, progress=lambda *call: calls.append(call))
    assert calls == sorted(calls)
    assert (calls[0], calls[-1]) == ((0, 41), (41, 41))


def test_help_loads_no_numerical_library():
    script = (
        "import sys; from qhat.cli.main import run; assert run(['estimate', '--help']) == 0;"
        "assert not {'numpy', 'numba', 'polars', 'h5py'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)
