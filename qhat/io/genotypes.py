"""Recognising what the user gave as genotypes."""

import os
from typing import Any

from qhat.io.memory import Genotypes
from qhat.io.plink import PlinkFiles
from qhat.io.source import GenotypeSource
from qhat.model.frames import is_frame


def open_genotypes(given: Any) -> GenotypeSource:
    """A reader for a path, a data frame or an array. A reader is returned as it is."""
    if isinstance(given, str | os.PathLike):
        return PlinkFiles(given)
    if is_frame(given):
        return Genotypes.from_frame(given)
    return given if isinstance(given, GenotypeSource) else Genotypes(given)
