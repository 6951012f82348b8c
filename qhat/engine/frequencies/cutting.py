"""Cutting a chromosome into blocks, a piece at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

import numpy as np

from qhat.engine.frequencies.dataset import Loader, Piece, join
from qhat.engine.frequencies.genome_order import LONGEST_CHROMOSOME
from qhat.engine.frequencies.least_squares import RANK_TOLERANCE
from qhat.engine.frequencies.settings import check_range
from qhat.engine.resources import check_choice
from qhat.kernels import simplex, squares
from qhat.kernels.arrays import Indices
from qhat.model.errors import InputError

Algorithm = Literal["fastcatch", "windows"]
Unit = Literal["variants", "bp"]

ADVISED_SIZE = {"variants": 1500, "bp": 400_000}  # by the paper
LARGEST_SIZE = {"variants": 2000, "bp": 500_000}  # our default for fast catch-up


@dataclass(frozen=True)
class Blocks:
    """Rows of a piece from each start up to its stop, and the positions that name them."""

    starts: Indices
    stops: Indices
    ends: Indices  # (blocks, 2)


class Cutter(Protocol):
    def cut(self, piece: Piece, opening: bool, final: bool) -> tuple[Blocks, int]:
        """The blocks that later variants cannot change, and the first row still needed.

        `opening` and `final` say that the piece starts or ends its chromosome.
        """
        ...


@dataclass(frozen=True)
class Rule:
    """Windows or fast catch-up, with the settings of the R package under shorter names."""

    algorithm: Algorithm
    unit: Unit
    min_size: int
    max_size: int
    overlap: int
    max_gap: int
    threshold: float

    def cut(self, piece: Piece, opening: bool, final: bool) -> tuple[Blocks, int]:
        if self.algorithm == "fastcatch":
            bounds = self._catch_up(piece, opening)
        else:
            bounds = self._by_bp(piece.position) if self.unit == "bp" else self._by_count(piece)
        # Only the last block has met the piece's end.
        done = bounds if final else bounds[:-1]
        return Blocks(done[:, 0].copy(), done[:, 1] + 1, piece.position[done]), int(bounds[-1, 0])

    def _by_count(self, piece: Piece) -> Indices:
        last, step = len(piece.rows) - 1, self.max_size - 1 - self.overlap
        starts = np.arange(0, max(last - self.overlap, 1), step)
        return np.column_stack([starts, np.minimum(starts + self.max_size - 1, last)])

    def _by_bp(self, position: Indices) -> Indices:
        bounds, start, last = [], 0, len(position) - 1
        while (end := int(position.searchsorted(position[start] + self.max_size))) < last:
            bounds.append((start, end))
            start = int(position.searchsorted(position[end] - self.overlap))
        return np.array([*bounds, (start, last)])

    def _catch_up(self, piece: Piece, opening: bool) -> Indices:
        n, k = piece.reference.shape
        sizes = self.min_size, self.max_size, self.max_gap
        rule = squares.CatchUp(self.unit == "bp", *sizes, float(self.threshold))
        bounds, work = np.empty((n, 2), np.int64), simplex.allocate_workspace(k, RANK_TOLERANCE)
        count = squares.catch_up(
            piece.frequencies(0), piece.position, rule, opening, bounds, np.zeros((k + 3, k)), work
        )
        return bounds[:count]


def make_rule(
    algorithm: Algorithm,
    unit: Unit,
    min_size: int | None,
    max_size: int | None,
    overlap: int,
    max_gap: int,
    threshold: float,
) -> Rule:
    check_choice("algorithm", algorithm, Algorithm)
    check_choice("unit", unit, Unit)
    if algorithm == "windows":
        if min_size is not None and max_size is None:
            raise InputError("windows have one size; set it with --max-size, not --min-size")
        min_size = max_size = ADVISED_SIZE[unit] if max_size is None else max_size
    if min_size is None:
        min_size = ADVISED_SIZE[unit] if max_size is None else 0
    if max_size is None:
        max_size = max(min_size, LARGEST_SIZE[unit])
    check_range("--max-size", max_size, 2, LONGEST_CHROMOSOME)
    check_range("--min-size", min_size, 0, max_size)
    check_range("--max-gap", max_gap, 0, LONGEST_CHROMOSOME)
    check_range("--threshold", threshold, 0, 1)
    most = max_size - (2 if unit == "variants" else 1) if algorithm == "windows" else 1e12
    check_range("--overlap", overlap, 0, most)
    return Rule(
        algorithm, unit, int(min_size), int(max_size), int(overlap), int(max_gap), threshold
    )


class Regions:
    """The given intervals of one chromosome. Each is handed out once."""

    def __init__(self, ends: Indices) -> None:
        self.waiting = ends

    def cut(self, piece: Piece, opening: bool, final: bool) -> tuple[Blocks, int]:
        position = piece.position
        passed = final | (self.waiting[:, 1] < position[-1])
        ends, self.waiting = self.waiting[passed], self.waiting[~passed]
        starts, stops = (
            position.searchsorted(ends[:, 0]),
            position.searchsorted(ends[:, 1], "right"),
        )
        needed = self.waiting[:, 0].min(initial=position[-1])
        return Blocks(starts, stops, ends), min(
            int(position.searchsorted(needed)), len(position) - 1
        )


def walk(loaders: Sequence[Loader], cutter: Cutter) -> Iterator[tuple[Piece, Blocks]]:
    """A chromosome's blocks, with the variants that they index."""
    held: list[Piece] = []
    carried, opening = 0, True
    for i, load in enumerate(loaders):
        if len((piece := load()).rows):
            held.append(piece)
        final = i == len(loaders) - 1
        # Waiting until the rows have doubled keeps a very long block linear in time.
        if held and (final or sum(len(piece.rows) for piece in held) >= 2 * carried):
            piece = join(held)
            blocks, resume = cutter.cut(piece, opening, final)
            yield piece, blocks
            held, carried = [piece.take(slice(resume, None))], len(piece.rows) - resume
            opening &= resume == 0
