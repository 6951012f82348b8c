"""The ancestry of one group along the genome."""

from dataclasses import dataclass, field
from itertools import groupby
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from qhat.model.ancestry import Floats
from qhat.model.mixture import Counts, spread

ESTIMATED = ("ok", "poor_fit")  # the statuses of blocks whose shares mean something


@dataclass(frozen=True, eq=False, repr=False)
class LocalAncestry:
    """Estimates for W blocks and K references. NaN stands where there is no value.

    Attributes:
        populations: The K names.
        observed: The observed group.
        estimator: "corrected" or "plain": the one that was used.
        algorithm: What made the blocks: "fastcatch", "windows" or "regions".
        overall: (K,) the mix of the whole input.
        dropped: (K,) the groups that were removed for being small there. Their q is 0.
        chrom, start, end: (W,) the blocks, with both ends inside. An unknown chromosome is "".
        variants: (W,) rows used.
        gof: (W,) the goodness of fit.
        status: (W,) "ok", "poor_fit", "unresolved" or "too_few_markers".
        q, se: (W, K) ancestry and its standard error.
        baseline: (W, K) of a scan: the mean of the blocks with which each was compared.
        sd: (W, K) the standard deviation between blocks that its test used.
        t, p: (W, K) test statistics and two-sided p-values.
        p_cauchy: (W,) the p-values combined.
        threshold: The p-value below which a block that fits is significant.
        significant: (W,)
        provenance: How the result was made, with its log.
    """

    populations: tuple[str, ...]
    observed: str
    estimator: str
    algorithm: str
    overall: Floats
    dropped: NDArray[np.bool_]
    chrom: NDArray[np.str_]
    start: Counts
    end: Counts
    variants: Counts
    gof: Floats
    status: NDArray[np.str_]
    q: Floats
    se: Floats
    baseline: Floats | None = None
    sd: Floats | None = None
    t: Floats | None = None
    p: Floats | None = None
    p_cauchy: Floats | None = None
    threshold: float | None = None
    significant: NDArray[np.bool_] | None = None
    provenance: dict[str, Any] = field(default_factory=dict)

    def __repr__(self) -> str:
        return f"<LocalAncestry of {self.observed} in {len(self.q):,} blocks>"

    def to_frame(self) -> pl.DataFrame:
        """The table of OUT.tsv, with nulls for NaN."""
        columns: dict[str, Any] = {"start": self.start, "end": self.end}
        columns |= {"variants": self.variants, "gof": self.gof}
        columns |= spread({"q": self.q, "se": self.se, "t": self.t, "p": self.p}, self.populations)
        if self.significant is not None:
            columns |= {"p_cauchy": self.p_cauchy, "significant": self.significant}
        return _table(self.chrom, columns | {"status": self.status.tolist()})

    def segments(self) -> pl.DataFrame:
        """The table of OUT.segments.tsv: disjoint intervals, with the mean q of their blocks."""
        estimated = np.isin(self.status, ESTIMATED)
        parts = [self._segments_of(np.zeros(0, np.int64))]
        for _, rows in groupby(np.flatnonzero(estimated), key=self.chrom.__getitem__):
            parts.append(self._segments_of(np.fromiter(rows, np.int64)))
        return pl.concat(parts)

    def _segments_of(self, rows: Counts) -> pl.DataFrame:
        edges, index = np.unique([self.start[rows], self.end[rows] + 1], return_inverse=True)
        first, stop = index.reshape(2, -1)
        # Running sums would leave rounding error where a share is exactly 0.
        totals, blocks = np.zeros((len(edges), len(self.populations))), np.zeros(len(edges), int)
        for row, a, b in zip(rows, first, stop, strict=True):
            totals[a:b] += self.q[row]
            blocks[a:b] += 1
        held = np.flatnonzero(blocks)
        columns = {"start": edges[held], "end": edges[held + 1] - 1, "blocks": blocks[held]}
        columns |= spread({"q": totals[held] / blocks[held, None]}, self.populations)
        return _table(self.chrom[rows[:1]].repeat(len(held)), columns)

    def loci(self) -> pl.DataFrame | None:
        """The table of OUT.loci.tsv: runs of significant blocks that lean the same way.

        `p`, `p_cauchy`, `q_X` and `baseline_X` are those of the run's strongest block.
        """
        if self.significant is None:
            return None
        p, t, baseline, p_cauchy = map(np.asarray, (self.p, self.t, self.baseline, self.p_cauchy))
        lean = np.where(p < self.threshold, np.sign(t), 0)
        runs: list[list[int]] = []
        for row in np.flatnonzero(self.significant).tolist():
            follows = runs and runs[-1][-1] == row - 1 and self.chrom[row - 1] == self.chrom[row]
            if follows and self.algorithm != "regions" and (lean[runs[-1]] * lean[row] >= 0).all():
                runs[-1].append(row)
            else:
                runs.append([row])
        least = np.fmin.reduce(p, axis=1)
        peaks = np.array([run[least[run].argmin()] for run in runs], np.int64)

        def leaning(sign: int) -> pl.Series:
            names = np.array(self.populations)
            lists = [",".join(names[(lean[run] == sign).any(axis=0)]) or None for run in runs]
            return pl.Series(lists, dtype=pl.String)

        columns = {
            "start": self.start[[run[0] for run in runs]],
            "end": self.end[[run[-1] for run in runs]],
            "blocks": np.array([len(run) for run in runs], np.int64),
            "raised": leaning(1),
            "lowered": leaning(-1),
            "p": least[peaks],
            "p_cauchy": p_cauchy[peaks],
        }
        columns |= spread({"q": self.q[peaks], "baseline": baseline[peaks]}, self.populations)
        return _table(self.chrom[peaks], columns)


def _table(chrom: NDArray[np.str_], columns: dict[str, Any]) -> pl.DataFrame:
    names = pl.Series([name or None for name in chrom.tolist()], dtype=pl.String)
    return pl.DataFrame({"chrom": names} | columns, nan_to_null=True)
