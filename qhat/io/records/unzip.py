"""Opening a file that may be compressed."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, cast

from xopen import xopen

from qhat.io.records.isolation import damaged

BUFFER_BYTES = 1 << 18


@contextmanager
def open_bytes(path: Path) -> Iterator[io.BufferedReader]:
    # Given a name, xopen would believe its suffix rather than the content.
    with (
        path.open("rb") as named,
        open(named.fileno(), "rb", closefd=False) as nameless,
        xopen(nameless, "rb", threads=0) as file,
    ):
        try:
            yield io.BufferedReader(cast(Any, file), BUFFER_BYTES)
        except EOFError as error:
            raise damaged(path, error) from None
