"""The pages on allele frequencies run as they are written, and print what they say."""

import shlex
from pathlib import Path

import polars as pl
from test_docs import ROOT, blocks


def run_commands(page, cli):
    lines = "".join(blocks(page, "sh")).replace("\\\n", "").splitlines()
    outcomes = [cli(*shlex.split(line)[1:]) for line in lines]
    assert [outcome.status for outcome in outcomes] == [0] * len(lines)
    return "".join(outcome.err for outcome in outcomes)


def test_the_reference_page(cli, capsys):
    assert "scan.loci.tsv" in run_commands("docs/summix.md", cli)
    (code,) = blocks("docs/summix.md", "python")
    exec(code, {})
    assert "IAM" in capsys.readouterr().out


def test_the_walk_through(cli, data):
    page, table = "docs/gnomad-walkthrough.md", "gnomad2_chr13-17.tsv.gz"
    Path(table).symlink_to(data / "summix" / table)
    log, text = run_commands(page, cli), (ROOT / page).read_text("utf-8")
    quoted = "".join(block for block in text.split("```")[1::2] if block.startswith("\n"))
    assert len(lines := set(quoted.splitlines()) - {""}) == 6
    assert lines <= set(log.splitlines())
    amr = pl.read_csv("mix.tsv", separator="\t").row(1, named=True)
    for group in ("afr", "eas", "eur", "iam", "sas"):
        values = (amr[f"{kind}_ref_AF_{group}_1000G"] for kind in ("q", "lo", "hi"))
        assert "{:.3f} ({:.3f} to {:.3f})".format(*values) in text
