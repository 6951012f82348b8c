"""Opening the user's files, with errors that name them."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from qhat.model.errors import InputError

PathLike = str | os.PathLike[str]


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn a failure to read `path` into an InputError."""
    try:
        yield
    except FileNotFoundError:
        raise InputError(f"{path}: no such file; check the path") from None
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror or error})") from None
    except UnicodeDecodeError as error:
        near = error.object[max(0, error.start - 12) : error.start + 12]
        raise InputError(f"{path}: not UTF-8 text, near {near!r}; save it as UTF-8") from None


def read_text(path: Path) -> str:
    with reading(path):
        return path.read_text(encoding="utf-8-sig")


def read_pieces(path: Path, size: int) -> Iterator[str]:
    """A long text in pieces of whole lines, each of about `size` characters."""
    with reading(path), path.open(encoding="utf-8-sig") as file:
        while piece := file.read(size):
            yield piece + file.readline(size)
