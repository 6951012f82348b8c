"""Packed rows of equal length in a file."""

import mmap
from dataclasses import dataclass
from typing import IO

import numpy as np

from qhat.kernels import packed
from qhat.kernels.arrays import Bytes, Indices
from qhat.model.errors import InputError

MAPPED_BYTES = 16 << 20  # at a time: mapped pages count as resident memory


@dataclass(frozen=True)
class RowFile:
    file: IO[bytes]
    name: str  # for messages
    offset: int  # of the first row
    row_bytes: int
    bits: int

    def gather(self, rows: Indices, samples: Indices, out: Bytes, out_rows: Indices) -> None:
        """As `packed.gather`, walking through the file once."""
        for places in packed.group_rows(rows, max(1, MAPPED_BYTES // self.row_bytes)):
            near = rows[places]
            mapped = self._map(int(near[0]), int(near[-1]) + 1)
            packed.gather(mapped, near - near[0], samples, out, out_rows[places], self.bits)

    def _map(self, first: int, stop: int) -> Bytes:
        start = self.offset + first * self.row_bytes
        skip = start % mmap.ALLOCATIONGRANULARITY
        size = skip + (stop - first) * self.row_bytes
        try:
            pages = mmap.mmap(
                self.file.fileno(), size, access=mmap.ACCESS_READ, offset=start - skip
            )
        except ValueError:
            raise InputError(f"{self.name}: the file shrank while it was being read") from None
        return np.frombuffer(pages, np.uint8, offset=skip).reshape(-1, self.row_bytes)
