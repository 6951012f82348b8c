"""Recognising a file that lists only the sites where its people differ from the reference.

Leaving out the other sites would pull everyone away from the reference genome's ancestry.
"""

from dataclasses import astuple, dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from qhat.io.request import Sites
from qhat.io.source import GenotypeSource
from qhat.model.errors import InputError

ENOUGH_ROWS = 20
ENOUGH_CALLS = 1 << 22
FEW_PEOPLE = 20  # in larger groups nearly every common variant is seen, and so listed
RARE, USUAL = 0.02, 0.25  # shares of homozygous REF calls; an array has 30 to 70%

WITHOUT_PANEL = (
    "give the original directly to `qhat estimate` or to `qhat convert --panel`, which can fill in "
    "the panel's sites"
)


@dataclass
class Census:
    """Counts over rows of autosomal calls."""

    rows: int = 0
    called: int = 0
    homozygous_ref: int = 0
    invariant_rows: int = 0  # nobody has the ALT
    singleton_rows: int = 0

    def add(self, values: NDArray[Any]) -> None:
        called, carriers = (values >= 0).sum(axis=1), (values >= 0.5).sum(axis=1)
        self.rows += int(np.count_nonzero(called))
        self.called += int(called.sum())
        self.homozygous_ref += int(called.sum() - carriers.sum())
        self.invariant_rows += int(np.count_nonzero((carriers == 0) & (called > 0)))
        self.singleton_rows += int(np.count_nonzero(carriers == 1))

    def __add__(self, other: "Census") -> "Census":
        return Census(*(a + b for a, b in zip(astuple(self), astuple(other), strict=True)))

    def refuse_variants_only(
        self, source: GenotypeSource, sites: Sites | None, remedy: str | None = None
    ) -> None:
        is_few = self.lacks_invariant_sites(len(source.samples))
        if self.lacks_reference_calls or (is_few and sites and sites.any_absent(source.variants)):
            raise InputError(
                f"{source.name}: a variants-only file: it lacks the sites with only reference "
                f"calls, which would bias the result; {remedy or _remedy(sites)}"
            )

    @property
    def has_enough(self) -> bool:
        return self.called >= ENOUGH_CALLS

    def is_plainly_full(self, num_people: int) -> bool:
        """Whether sites seem to be listed whoever carries them."""
        is_usual = self.homozygous_ref > USUAL * self.called
        return is_usual and not self.lacks_invariant_sites(num_people)

    @property
    def lacks_reference_calls(self) -> bool:
        """As one person's variants do, or several such files merged."""
        return self.rows >= ENOUGH_ROWS and self.homozygous_ref <= RARE * self.called

    def lacks_invariant_sites(self, num_people: int) -> bool:
        """As a family that was called together does.

        A full list with many sites that have one carrier would also have some that have none.
        """
        return (
            num_people <= FEW_PEOPLE
            and self.singleton_rows >= 2 * ENOUGH_ROWS
            and self.invariant_rows <= RARE * self.singleton_rows
        )


def census_of(source: object) -> Census:
    """A reader's counts, kept for a later check: of several files together, or against a panel."""
    return getattr(source, "census", Census())


def _remedy(sites: Sites | None) -> str:
    if sites is None:
        return WITHOUT_PANEL
    if not sites.positions():
        return (
            "the panel has no positions at which to fill them in, even from a gVCF, so make one "
            "that has, or call genotypes at its sites"
        )
    return (
        "if it lists every variant of whole genomes, add --absent-is-reference; otherwise give a "
        "gVCF, or call genotypes at the panel's sites"
    )
