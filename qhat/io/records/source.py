"""Running a format's reader, and spooling what it finds."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from qhat.io.records.isolation import isolated
from qhat.io.records.stream import Job, Stream
from qhat.io.records.targets import Targets
from qhat.io.request import Request
from qhat.io.text import reading

if TYPE_CHECKING:
    from qhat.io.source import GenotypeSource


def read_records(
    path: Path, request: Request, reader: Callable[[Path, Job], Stream]
) -> "GenotypeSource":
    # The reader's process imports this module too, and has no use for Numba.
    from qhat.io.records.spooling import spool_records
    from qhat.kernels import packed

    with reading(path):
        path.stat()
    job = Job(Targets(request.sites), request.hard_calls, request.tmp_dir, request.threads)
    with isolated(path, reader, job) as items:
        packed.pack(np.zeros((1, 1), np.int8))  # Numba loads while the other process starts
        return spool_records(path, items, request)
