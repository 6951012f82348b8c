"""One temporary file that holds what many inputs would otherwise keep open or in memory."""

import mmap
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from qhat.model.errors import OutputError


@dataclass(frozen=True)
class Shelved:
    """A one-dimensional array on a shelf."""

    file: IO[bytes]
    offset: int
    length: int
    dtype: np.dtype[Any]

    def take(self, places: NDArray[np.int64] | None = None) -> NDArray[Any]:
        """A copy of the values at `places`, or of all. Threads may call this at once."""
        if not self.length:
            return np.empty(0, self.dtype)
        skip = self.offset % mmap.ALLOCATIONGRANULARITY
        size = skip + self.length * self.dtype.itemsize
        pages = mmap.mmap(
            self.file.fileno(), size, access=mmap.ACCESS_READ, offset=self.offset - skip
        )
        values = np.frombuffer(pages, self.dtype, offset=skip)
        return values.copy() if places is None else values[places]


class Shelf:
    def __init__(self, folder: Path | None) -> None:
        self._folder = folder
        with self._writing():
            self.file = tempfile.TemporaryFile(dir=folder, buffering=0)  # noqa: SIM115
        weakref.finalize(self, self.file.close)

    def put(self, values: NDArray[Any]) -> Shelved:
        shelved = Shelved(self.file, self.file.tell(), values.size, values.dtype)
        rest = memoryview(values.tobytes())
        with self._writing():
            while rest:
                rest = rest[self.file.write(rest) :]
        return shelved

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise OutputError(
                f"{self._folder or tempfile.gettempdir()}: cannot hold the inputs' genotypes "
                f"({error.strerror}); make room, or name another folder with --tmp-dir"
            ) from None
