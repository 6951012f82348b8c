"""Genotypes that the caller holds in an array or a data frame."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from qhat.io.people import people_frame
from qhat.io.tables import FAMILY_NAMES, SAMPLE_NAMES, find_column
from qhat.kernels import packed
from qhat.kernels.arrays import Bytes, Indices
from qhat.model.errors import InputError
from qhat.model.frames import is_frame
from qhat.model.samples import sample_table
from qhat.model.variants import unnamed_variants, variant_table

CALLS_PACKED_AT_ONCE = 1 << 22


class Genotypes:
    """Hard calls in memory.

    Args:
        dosages: (people, variants) copies of allele 1: 0, 1 or 2. Negative, NaN and masked
            values are missing.
        variants: A data frame or mapping with `id`, or `chrom` and `position`, and with
            `allele1` and `allele2`. Without the alleles, the dosages must count the panel's
            allele 1. Without `variants`, the columns must also be in the panel's order.
        samples: The people's IDs. The default is their row numbers.
    """

    name = "the genotypes"
    paths: tuple[Path, ...] = ()
    bits = packed.CALL_BITS

    def __init__(
        self, dosages: ArrayLike, *, variants: Any = None, samples: Iterable[object] | None = None
    ) -> None:
        if is_frame(dosages) and variants is None:
            raise InputError("give a data frame to Genotypes.from_frame, or add its `variants`")
        values: Any = np.ma.asanyarray(dosages)
        if values.ndim != 2 or not values.size or values.dtype.kind not in "iuf":
            raise InputError(
                "genotypes must be a path, a data frame, or a (people, variants) array of numbers"
            )
        num_samples, num_variants = values.shape
        self.num_listed = num_variants
        self.has_ids = samples is not None
        self.samples = sample_table(range(num_samples) if samples is None else samples)
        self.variants = (
            unnamed_variants(num_variants) if variants is None else variant_table(variants)
        )
        if (len(self.samples), len(self.variants)) != values.shape:
            raise InputError(
                f"the dosages have shape {values.shape}, but there are {len(self.samples)} people "
                f"and {len(self.variants)} variants; rows must be people"
            )
        step = max(1, CALLS_PACKED_AT_ONCE // num_samples)
        self._rows = np.empty((num_variants, packed.row_bytes(num_samples)), np.uint8)
        for first in range(0, num_variants, step):
            calls = _hard_calls(values[:, first : first + step], first)
            self._rows[first : first + step] = packed.pack(calls.T)

    @classmethod
    def from_frame(cls, table: Any) -> Self:
        """Genotypes from a data frame with a row per person and a column per variant ID.

        People are named by a column `sample`, `IID` or `id`, or by a pandas index.
        """
        frame = people_frame(table)
        sample, family = (
            find_column(frame.columns, names) for names in (SAMPLE_NAMES, FAMILY_NAMES)
        )
        calls = frame.drop(name for name in (sample, family) if name)
        for name, kind in calls.schema.items():
            if not kind.is_numeric() and calls[name].null_count() < len(calls):
                raise InputError(
                    f"column {name!r} of the genotypes holds {kind}; apart from `sample`, each "
                    "column must hold the copies of a variant's allele 1"
                )
        genotypes = cls(
            calls.cast(pl.Float32).to_numpy(),
            variants={"id": calls.columns},
            samples=frame[sample] if sample else None,
        )
        if family:
            genotypes.samples = genotypes.samples.with_columns(family=frame[family].cast(pl.String))
        return genotypes

    def read(self, variants: Indices, samples: Indices, out: Bytes) -> None:
        packed.gather(self._rows, variants, samples, out, np.arange(len(variants)))


def _hard_calls(values: Any, first_column: int) -> NDArray[np.int8]:
    data = np.asarray(values)
    called = (data >= 0) & ~np.ma.getmaskarray(values)
    wrong = called & (data != 0) & (data != 1) & (data != 2)
    if wrong.any():
        row, column = np.argwhere(wrong)[0]
        raise InputError(
            f"the genotypes hold {data[row, column]} in row {row}, column {first_column + column}; "
            "calls must be 0, 1 or 2, or negative or NaN where missing"
        )
    calls = np.full(data.shape, -1, np.int8)
    np.copyto(calls, data, casting="unsafe", where=called)
    return calls
