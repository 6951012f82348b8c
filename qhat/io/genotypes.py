"""Recognising what the user gave as genotypes.

Each format is a module of `qhat.io.formats` with one function, `read(path, request)`, which
returns a GenotypeSource. A module, and the library behind it, is imported only when needed.
"""

import os
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

from qhat.io.memory import Genotypes
from qhat.io.recognise import genotype_format
from qhat.io.request import Request
from qhat.io.source import GenotypeSource
from qhat.model.frames import is_frame


def as_paths(given: Any) -> list[Path]:
    """The paths, if `given` is one or a sequence of them."""
    items = given if isinstance(given, Sequence) and not isinstance(given, str) else [given]
    return [Path(x) for x in items] if all(isinstance(x, str | os.PathLike) for x in items) else []


def open_genotypes(given: Any, request: Request) -> GenotypeSource:
    """A reader for paths, a data frame or an array. A reader is returned as it is."""
    paths = as_paths(given)
    if len(paths) > 1:
        from qhat.io.several import read_several

        return read_several(paths, request, open_file)
    if paths:
        return open_file(paths[0], request)
    if is_frame(given):
        return Genotypes.from_frame(given)
    return given if isinstance(given, GenotypeSource) else Genotypes(given)


def open_file(path: Path, request: Request) -> GenotypeSource:
    name, path = genotype_format(path)
    source: GenotypeSource = import_module(f"qhat.io.formats.{name}").read(path, request)
    return source
