"""The examples in the docs run as they are written."""

import re
import shlex
from pathlib import Path

ROOT = Path(__file__).parents[1]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)


def test_examples(cli, capsys):
    lines = "".join(blocks("README.md", "sh")).splitlines()
    commands = [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("qhat ")]
    assert commands
    for command in commands:
        assert cli(*command).status == 0
    for code in blocks("README.md", "python") + blocks("docs/api.md", "python"):
        exec(code, {})
        assert capsys.readouterr().out
