"""Widening the intervals for linked markers, by how much a person's residuals vary by block.

Linked markers move together, so a block's residuals vary more than independent markers' would.
Differences between neighbouring blocks show that, and cancel the slow signal of ancestry tracts.
The intervals are therefore for the ancestry that this genome has, not that of its pedigree.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl

from qhat.kernels.arrays import Floats, Indices
from qhat.kernels.passes import RUN

# Longer than most linkage in people. At twice this, the ends of tracts widen the errors by a fifth.
BLOCK_LENGTH = 1_000_000
LONGEST_BLOCK = 3_000_000  # markers too sparse to fill this are hardly linked
LEAST_BLOCKS = 30
# A factor is used if it is this far above 1, so that unlinked markers keep their exact errors.
LEAST_EXCESS, LEAST_EXCESS_SDS = 0.2, 3.0


@dataclass(frozen=True, eq=False)
class LinkageBlocks:
    """Blocks of equally many markers. Equal counts make a wrong pilot cancel in differences."""

    order: Indices  # of the markers along the genome
    size: int

    def inflation(self, changes: Floats, num_populations: int) -> Floats:
        """Each person's variance, over what it would be if their markers were independent."""
        num_changes = len(self.order) // self.size - 1
        factor = changes * len(self.order) / (2 * num_changes * self.size)
        by_chance = np.sqrt(3 / (num_changes * (num_populations - 1)))
        return np.where(factor > 1 + max(LEAST_EXCESS, LEAST_EXCESS_SDS * by_chance), factor, 1.0)


def places(panel_variants: pl.DataFrame, input_variants: pl.DataFrame) -> pl.DataFrame:
    """The matched markers' `chrom` and `position`: the panel's, unless it has none."""
    unplaced = panel_variants["position"].null_count() > len(panel_variants) / 2
    return (input_variants if unplaced else panel_variants).select("chrom", "position")


def plan_blocks(markers: pl.DataFrame) -> LinkageBlocks | None:
    """None if the markers are too few or too sparse for blocks, or have no positions."""
    ordered = markers.with_row_index().sort("chrom", "position", "index", nulls_last=True)
    # Gaps, as at centromeres and between captured regions, say nothing about density.
    step = ordered["position"].diff().filter(ordered["chrom"] == ordered["chrom"].shift())
    step = step.drop_nulls().clip(0, BLOCK_LENGTH)
    spacing = step.sum() / max(1, len(step))
    if len(step) < len(markers) / 2 or not 0 < spacing * RUN <= LONGEST_BLOCK:
        return None
    size = RUN * max(1, round(BLOCK_LENGTH / spacing / RUN))
    size = min(size, len(markers) // LEAST_BLOCKS // RUN * RUN)
    return LinkageBlocks(ordered["index"].to_numpy().astype(np.int64), size) if size else None
