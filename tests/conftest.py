import os
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import settings

import qhat
from qhat.cli.main import run

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")

SHARED = Path(os.environ.get("QHAT_SHARED", Path(__file__).parents[2] / "shared"))


@pytest.fixture(scope="session")
def data():
    """The folder of public datasets, which is kept beside the checkout."""
    if not (SHARED / "data").is_dir():
        reason = f"the public datasets are not in {SHARED / 'data'}; set QHAT_SHARED"
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
    return SHARED / "data"


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Runs a command line in this process, inside `tmp_path`."""
    monkeypatch.chdir(tmp_path)

    def call(*arguments):
        status = run([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        return SimpleNamespace(status=status, out=out, err=err)

    return call


@pytest.fixture
def refused(cli, tmp_path):
    """Checks that a command gives status 2 and one message, and leaves every file as it was."""

    def files():
        return {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}

    def call(*arguments):
        before = files()
        outcome = cli(*arguments)
        errors = [line for line in outcome.err.splitlines() if line.startswith("qhat: error: ")]
        assert (outcome.status, len(errors)) == (2, 1), outcome.err
        assert files() == before
        return errors[0]

    return call


@pytest.fixture
def study(cli, tmp_path):
    """The files `sim` and `sim.ref`, their labels and `panel.h5`, in `tmp_path`."""
    truth = qhat.simulate(samples=41, markers=600, references=15, out=tmp_path / "sim")
    qhat.panel("sim.ref", "sim.ref.labels.tsv", out="panel.h5")
    return truth
