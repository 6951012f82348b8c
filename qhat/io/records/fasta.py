"""Single bases of a genome, in one pass over its FASTA file."""

from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np

from qhat.io.records.isolation import isolated
from qhat.io.records.unzip import open_bytes
from qhat.io.request import loose_name
from qhat.io.text import reading
from qhat.kernels.arrays import Bytes, Indices
from qhat.model.errors import InputError

PIECE_BYTES = 1 << 22


def read_bases(path: Path, positions: Mapping[str, Indices]) -> dict[str, list[str]]:
    """The bases at each chromosome's sorted positions, and N beyond the end of a sequence."""
    with isolated(path, _look_up, positions) as items:
        (bases,) = items
    if absent := sorted(positions.keys() - bases.keys()):
        raise InputError(f"{path}: has no chromosome {absent[0]}; give --fasta the whole genome")
    return {name: list(map(chr, found.tobytes().upper())) for name, found in bases.items()}


def _look_up(path: Path, positions: Mapping[str, Indices]) -> Iterator[dict[str, Bytes]]:
    bases: dict[str, Bytes] = {}
    for name, offset, piece in _pieces(path):
        if name in positions:
            wanted = positions[name] - 1
            found = bases.setdefault(name, np.full(len(wanted), ord("N"), np.uint8))
            inside = slice(*np.searchsorted(wanted, [offset, offset + len(piece)]))
            found[inside] = np.frombuffer(piece, np.uint8)[wanted[inside] - offset]
    yield bases


def _pieces(path: Path) -> Iterator[tuple[str, int, bytes]]:
    """Stretches of bases, each with its sequence's loose name and the number of bases before."""
    name, offset = "", 0
    with reading(path), open_bytes(path) as file:
        while text := file.read(PIECE_BYTES) + file.readline():
            for i, part in enumerate(text.split(b">")):
                if i:
                    title, _, part = part.partition(b"\n")
                    name, offset = loose_name((title.split() or [b""])[0].decode("latin-1")), 0
                piece = part.replace(b"\n", b"").replace(b"\r", b"")
                yield name, offset, piece
                offset += len(piece)
