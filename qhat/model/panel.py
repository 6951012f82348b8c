"""A reference panel: allele counts by population."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from qhat.model.errors import InputError
from qhat.model.samples import SCHEMA
from qhat.model.variants import unnamed_variants, variant_table

MEMBER_SCHEMA = {**SCHEMA, "population": pl.String}


@dataclass(frozen=True, eq=False, repr=False)
class Panel:
    """What the reference populations carry at each variant. It holds nobody's genotypes.

    Attributes:
        populations: The K names.
        variants: A row per variant: `chrom`, `position`, `id`, `cm`, `allele1`, `allele2`.
        counts: (variants, K, 2) called copies of allele 1 and of allele 2.
        exact: The counts are frequencies that are declared free of sampling noise.
        members: `family`, `sample` and `population` of the people counted; empty if unknown.
        provenance: How the panel was made.
    """

    populations: tuple[str, ...]
    variants: pl.DataFrame
    counts: NDArray[np.float32]
    exact: bool = False
    members: pl.DataFrame = field(default_factory=lambda: pl.DataFrame(schema=MEMBER_SCHEMA))
    provenance: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        expected = (len(self.variants), len(self.populations), 2)
        if self.counts.shape != expected:
            raise InputError(
                f"the panel's counts have shape {self.counts.shape}, but its variants and "
                f"populations imply {expected}"
            )
        if len(set(self.populations)) < len(self.populations):
            raise InputError(f"the panel names a population twice: {', '.join(self.populations)}")
        if not (self.counts.size and self.counts.min() >= 0 and self.counts.max() < np.inf):
            raise InputError("a panel needs at least one variant, and finite counts of 0 or more")

    def __repr__(self) -> str:
        return f"<Panel of {len(self.variants):,} variants: {', '.join(self.populations)}>"

    @classmethod
    def from_frequencies(
        cls,
        frequencies: ArrayLike,
        *,
        sizes: ArrayLike | Mapping[str, float] | None = None,
        exact: bool = False,
        populations: Sequence[str] | None = None,
        variants: Any = None,
    ) -> Self:
        """A panel from the frequencies of allele 1.

        Args:
            frequencies: (variants, K) numbers in [0, 1]; NaN where a population has no calls.
            sizes: The diploid people behind them: one number, K, (variants, K), or by name.
            exact: Instead of `sizes`: take the frequencies as free of noise.
            populations: The K names. The default is a data frame's own, or K1, K2, ...
            variants: A data frame or mapping with `id`, or `chrom` and `position`, and the
                alleles. Without it, genotypes must come in the panel's order.
        """
        p = np.asarray(frequencies, np.float64)
        if p.ndim != 2 or (p < 0).any() or (p > 1).any():
            raise InputError("frequencies must be a (variants, populations) array within [0, 1]")
        if exact == (sizes is not None):
            raise InputError("give either the references' sizes, or exact=True")
        counts = np.nan_to_num(np.stack([p, 1 - p], axis=2))
        columns = getattr(frequencies, "columns", [f"K{k + 1}" for k in range(p.shape[1])])
        names = tuple(map(str, columns if populations is None else populations))
        if sizes is not None:
            people = np.asarray(_in_order(sizes, names), np.float64)
            if people.shape not in ((), p.shape[1:], p.shape):
                raise InputError(f"sizes must be one number, {p.shape[1]} numbers or {p.shape}")
            counts *= 2 * people[..., None]
        table = unnamed_variants(len(p)) if variants is None else variant_table(variants)
        return cls(names, table, counts.astype(np.float32), exact)

    @property
    def copies(self) -> NDArray[np.float32]:
        """(variants, K) called allele copies."""
        return self.counts[..., 0] + self.counts[..., 1]

    @property
    def frequencies(self) -> NDArray[np.float64]:
        """(variants, K) frequencies of allele 1; NaN where a population has no calls."""
        with np.errstate(invalid="ignore"):
            return self.counts[..., 0].astype(np.float64) / self.copies

    def select(self, populations: Sequence[str]) -> Self:
        """The panel of some of these populations, in the order given."""
        chosen = find_populations(populations, self.populations, "the panel")
        return replace(
            self,
            populations=chosen,
            counts=self.counts[:, [self.populations.index(name) for name in chosen]],
            members=self.members.filter(pl.col("population").is_in(chosen)),
        )


def _in_order(sizes: Any, names: tuple[str, ...]) -> Any:
    """Sizes that carry names, as a mapping or in pandas, in the populations' order."""
    by_name = {str(name): size for name, size in sizes.items()} if hasattr(sizes, "items") else {}
    if not by_name or (
        list(by_name) == list(map(str, range(len(names)))) and names[0] not in by_name
    ):
        return sizes
    chosen = find_populations(names, list(by_name), "sizes")
    return np.transpose([by_name[name] for name in chosen])


def find_populations(wanted: Sequence[str], known: Sequence[str], source: str) -> tuple[str, ...]:
    """The `wanted` names as `known` spells them. Letter case does not matter."""
    spelling = {name.casefold(): name for name in known} | {name: name for name in known}
    found: list[str] = []
    for name in map(str, wanted):
        match = spelling.get(name) or spelling.get(name.casefold())
        if match is None:
            listed = ", ".join(known[:40]) + (", ..." if len(known) > 40 else "")
            raise InputError(f"{source} has no population {name!r}; choose from {listed}")
        if match in found:
            raise InputError(f"population {match!r} is asked for twice; name it once")
        found.append(match)
    return tuple(found)
