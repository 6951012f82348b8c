"""Aligned frequencies in the genome's order, held in memory or read a piece at a time."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np

from qhat.engine.frequencies.genome_order import chromosome_key
from qhat.engine.resources import Resources
from qhat.io.frequencies.source import FrequencySource
from qhat.kernels.arrays import Flags, Floats, Indices
from qhat.kernels.squares import Frequencies

EXACT_COPIES = 1e18  # so many that sampling noise vanishes in float64
MAX_STREAMS = 8  # threads that hold a piece each; more would only add memory

Item = TypeVar("Item")
Answer = TypeVar("Answer")


class Piece(NamedTuple):
    """Neighbouring variants of one chromosome. NaN marks a gap."""

    rows: Indices  # in the input
    position: Indices
    reference: Floats  # (variants, K)
    observed: Floats  # (variants, M)
    copies: Floats  # (variants, K), or (1, K) if they do not vary

    def take(self, chosen: slice | Flags | Indices) -> "Piece":
        copies = self.copies[chosen] if len(self.copies) > 1 else self.copies
        values = self.reference[chosen], self.observed[chosen]
        return Piece(self.rows[chosen], self.position[chosen], *values, copies)

    def referenced(self) -> "Piece":
        """The variants that every reference has."""
        gaps = np.isnan(self.reference)
        return self.take(np.flatnonzero(~gaps.any(axis=1))) if gaps.any() else self

    def with_observed(self, m: int) -> "Piece":
        """The variants that the observed group `m` has."""
        gaps = np.isnan(self.observed[:, m])
        return self.take(~gaps) if gaps.any() else self

    def frequencies(self, m: int) -> Frequencies:
        """What the kernels take: the observed group `m`, where it has a value."""
        alone = self._replace(observed=self.observed[:, m : m + 1]).with_observed(0)
        arrays = (alone.reference, alone.observed[:, 0], alone.copies)
        return Frequencies(*map(np.ascontiguousarray, arrays))


def join(pieces: Sequence[Piece]) -> Piece:
    if len(pieces) == 1:
        return pieces[0]
    *arrays, copies = zip(*pieces, strict=True)
    joined = Piece._make([*map(np.concatenate, arrays), copies[0]])
    if all(len(each) == 1 and (each == copies[0]).all() for each in copies):
        return joined
    full = [np.broadcast_to(piece.copies, piece.reference.shape) for piece in pieces]
    return joined._replace(copies=np.concatenate(full))


Loader = Callable[[], Piece]


@dataclass(frozen=True)
class Dataset:
    """K references and M observed groups, whose frequencies count the same allele."""

    source: FrequencySource
    paths: tuple[Path, ...]
    roles: dict[str, str]  # the source's columns for chrom, position and so on
    used_columns: list[str]  # its columns of frequencies
    populations: tuple[str, ...]
    observed: tuple[str, ...]
    sizes: Floats | None  # (K,) people, if known
    observed_sizes: Floats  # (M,) people, or NaN
    pieces: list[tuple[str, Loader]]  # with their chromosomes; a store's come in its own order
    max_rows: int
    resources: Resources

    @cached_property
    def chromosomes(self) -> dict[str, list[Loader]]:
        grouped: dict[str, list[Loader]] = {}
        for name, loader in self.pieces:
            grouped.setdefault(name, []).append(loader)
        return {name: grouped[name] for name in sorted(grouped, key=chromosome_key)}

    @property
    def loaders(self) -> list[Loader]:
        return [loader for loaders in self.chromosomes.values() for loader in loaders]

    def each(self, work: Callable[[Item], Answer], items: Iterable[Item]) -> Iterable[Answer]:
        """The answers in the items' order, so that sums do not depend on the threads."""
        pool = ThreadPoolExecutor(min(self.resources.threads, MAX_STREAMS))
        try:
            yield from pool.map(work, items)
        finally:
            pool.shutdown(cancel_futures=True)
