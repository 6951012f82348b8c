"""A cohort's way through memory: blocks of people are read, and solved in batches on threads."""

from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from qhat.engine.estimators import Columns
from qhat.engine.pairing import Matching
from qhat.engine.resources import BLOCKS_IN_MEMORY, Progress, Resources
from qhat.io.source import GenotypeSource
from qhat.kernels import packed
from qhat.kernels.arrays import Bytes, Flags, Indices, Singles
from qhat.kernels.chunk import Batch
from qhat.kernels.lanes import WIDTH
from qhat.model.errors import InputError
from qhat.model.panel import Panel

Solve = Callable[[Batch], Columns]

# A batch shares each chunk's tables, so large ones are quicker; small ones share out evenly.
SMALL_BATCH, LARGE_BATCH = 256, 1024
BATCHES_PER_THREAD = 8
BLOCKS_WANTED = 6
BATCH_WORK = 2e10  # people × markers × K × (K + 20): a fraction of a second


@dataclass(frozen=True)
class MatchedCohort:
    """Genotypes, with the reference's counts at the markers that were matched."""

    source: GenotypeSource
    rows: Indices  # of the source; this and the next three have an entry per marker
    swapped: Flags
    blank: Flags
    counts: Singles
    exact: bool

    @classmethod
    def from_matching(cls, source: GenotypeSource, panel: Panel, matching: Matching) -> Self:
        counts = np.ascontiguousarray(panel.counts[matching.panel_rows], np.float32)
        return cls(
            source, matching.input_rows, matching.swapped, matching.blank, counts, panel.exact
        )

    def take_markers(self, markers: Indices) -> Self:
        fields = ("rows", "swapped", "blank", "counts")
        return replace(self, **{name: getattr(self, name)[markers] for name in fields})

    def read(self, people: Indices, room: Bytes) -> Bytes:
        """Packed calls that count the panel's allele 1, written over `room`.

        Turning the calls, not the panel, makes the bits of a result independent of allele order.
        """
        calls = packed.allocate(len(self.rows), len(people), self.source.bits, room)
        self.source.read(self.rows, people, calls)
        packed.swap_alleles(calls, np.flatnonzero(self.swapped), self.source.bits)
        calls[self.blank] = packed.missing_byte(self.source.bits)
        return calls


def solve_cohort(
    cohort: MatchedCohort,
    people: Indices,
    left_out: Indices,
    solve: Solve,
    resources: Resources,
    progress: Progress | None = None,
) -> Columns:
    """Solve for `people`, each without their own calls in the population `left_out`."""
    columns: Columns = {}
    done = 0
    if progress:
        progress(done, len(people))
    for places, solved in _solve_blocks(cohort, people, left_out, solve, resources):
        for name, values in solved.items():
            if name not in columns:
                columns[name] = np.empty((len(people), *values.shape[1:]), values.dtype)
            columns[name][places] = values
        done += len(places)
        if progress:
            progress(done, len(people))
    return columns


def _solve_blocks(
    cohort: MatchedCohort, people: Indices, left_out: Indices, solve: Solve, resources: Resources
) -> Iterator[tuple[Indices, Columns]]:
    batch_size, block_size = _sizes(cohort, len(people), resources)
    # One block is finishing, one is being solved and one is being read. Fresh pages are slow.
    shape = (len(cohort.rows), min(block_size, len(people)))
    rooms = [packed.allocate(*shape, cohort.source.bits) for _ in range(3)]
    pool = ThreadPoolExecutor(resources.threads)

    def read(first: int) -> list[tuple[Indices, Batch]]:
        block = slice(first, first + block_size)
        calls = cohort.read(people[block], rooms[first // block_size % len(rooms)])
        batches = _split(cohort, calls, left_out[block], batch_size)
        return [(first + places, batch) for places, batch in batches]

    try:
        reading = pool.submit(read, 0)
        solving: list[tuple[Indices, Future[Columns]]] = []
        for first in range(0, len(people), block_size):
            # The next read queues ahead of this block's batches, so no thread waits for it.
            current = reading
            if first + block_size < len(people):
                reading = pool.submit(read, first + block_size)
            earlier = solving
            solving = [(places, pool.submit(solve, batch)) for places, batch in current.result()]
            yield from ((places, future.result()) for places, future in earlier)
        yield from ((places, future.result()) for places, future in solving)
    finally:
        pool.shutdown(cancel_futures=True)


def _split(
    cohort: MatchedCohort, calls: Bytes, left_out: Indices, batch_size: int
) -> Iterator[tuple[Indices, Batch]]:
    """A block's batches. Members of one population share their tables, so they go together."""
    bits, reference = cohort.source.bits, (cohort.counts, cohort.exact)
    for population in np.unique(left_out).tolist():
        places = np.flatnonzero(left_out == population)
        own = calls if len(places) == len(left_out) else packed.take_samples(calls, places, bits)
        words = packed.as_words(own, bits)
        for first in range(0, len(places), batch_size):
            some = places[first : first + batch_size]
            yield (
                some,
                Batch(words, first // WIDTH, len(some), *reference, population),
            )


def _sizes(cohort: MatchedCohort, num_people: int, resources: Resources) -> tuple[int, int]:
    """People per batch and per block. Neither changes any result."""
    num_markers, k, _ = cohort.counts.shape
    tile_bytes = num_markers * packed.row_bytes(WIDTH, cohort.source.bits)
    fitting = resources.block_bytes // tile_bytes * WIDTH
    if not fitting:
        needed = -(-BLOCKS_IN_MEMORY * tile_bytes // 10**6)
        raise InputError(
            f"--memory is too small for {num_markers:,} markers; give {needed}MB or more"
        )
    per_thread = num_people / resources.threads
    wanted = min(per_thread / BATCHES_PER_THREAD, BATCH_WORK / (num_markers * k * (k + 20)))
    wanted = min(max(wanted, SMALL_BATCH), LARGE_BATCH, per_thread, fitting / resources.threads)
    batch_size = -int(-wanted // WIDTH) * WIDTH
    # Several blocks let reading overlap solving, but each is one more walk through the file.
    block_size = min(fitting, max(num_people // BLOCKS_WANTED, batch_size * resources.threads))
    return batch_size, max(1, block_size // batch_size) * batch_size
