"""Checks of the settings that the frequency commands share."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypedDict

import numpy as np

from qhat.engine.pairing import MatchBy
from qhat.kernels.arrays import Floats
from qhat.model.errors import InputError

Estimator = Literal["corrected", "plain"]
PerGroup = str | float | Sequence[float] | Floats | Mapping[str, float]

MAX_REFERENCES = 256
MAX_PEOPLE = 1e9


class Reading(TypedDict, total=False):
    """How a table is read.

    Attributes:
        columns: The columns for `chrom`, `position`, `id`, `allele1` (which the frequencies
            count) and `allele2`, where their names are not the usual ones.
        trust_frequencies: Accept frequencies that look folded or inverted.
        match_by, keep_ambiguous, all_chromosomes, min_overlap: With a panel, as in `estimate`.
    """

    columns: Mapping[str, str] | None
    trust_frequencies: bool
    match_by: MatchBy
    keep_ambiguous: bool
    all_chromosomes: bool
    min_overlap: float


def check_range(option: str, value: float, least: float, most: float) -> None:
    if not least <= value <= most:
        raise InputError(f"{option} is {value:g}; it must be from {least:,g} to {most:,g}")


def name_list(given: str | Sequence[str]) -> list[str]:
    items = given.split(",") if isinstance(given, str) else map(str, given)
    return [item.strip() for item in items if item.strip()]


def lists_numbers(text: str) -> bool:
    """Whether an option holds shares, and not a column's name."""
    return bool(re.search(r"[=,]|^[\d.\s]*$", text))


def parse_per_group(given: Any, option: str) -> list[float] | dict[str, float]:
    """Numbers in the groups' order, or by name: "1,2", "a=1,b=2", a sequence or a mapping."""
    if isinstance(given, str):
        given = name_list(given)
        if any("=" in item for item in given):
            pairs = [item.rpartition("=")[::2] for item in given]
            if len(dict(pairs)) < len(pairs) or not all(name for name, _ in pairs):
                raise InputError(f"{option} must give each group once, as NAME=VALUE")
            given = dict(pairs)
    try:
        if hasattr(given, "items"):
            return {str(name).strip(): float(value) for name, value in given.items()}
        return [float(value) for value in np.atleast_1d(given).tolist()]
    except (TypeError, ValueError):
        raise InputError(f"{option} must list numbers, as 1,2 or as NAME=1,NAME=2") from None


def find_group(name: str, groups: Sequence[str]) -> int | None:
    """The group so named, or the only one with `name` as a word, as `afr` in `ref_AF_afr`."""
    if name in groups:
        return groups.index(name)
    word = re.escape(name)
    for pattern in (f"^(AF_)?{word}$", rf"(^|[\W_]){word}($|[\W_])"):
        matches = [k for k, group in enumerate(groups) if re.search(pattern, group, re.I)]
        if len(matches) == 1:
            return matches[0]
    return None


def per_group(given: PerGroup, groups: Sequence[str], option: str, absent: float) -> Floats:
    """One number for each group. A group that is not named gets `absent`."""
    numbers, listed = parse_per_group(given, option), ", ".join(groups)
    if isinstance(numbers, list):
        if len(numbers) != len(groups):
            raise InputError(
                f"{option} has {len(numbers)} values for the {len(groups)} of {listed}"
            )
        return np.array(numbers)
    values, seen = np.full(len(groups), absent), set()
    for name, number in numbers.items():
        k = find_group(name, groups)
        if k is None or k in seen:
            raise InputError(f"{option} names {name!r}; name each of these once at most: {listed}")
        values[k] = number
        seen.add(k)
    return values


def read_sizes(given: PerGroup, groups: Sequence[str]) -> Floats:
    """Each group's diploid people. One number serves for all."""
    numbers = parse_per_group(given, "--sizes")
    if isinstance(numbers, list) and len(numbers) == 1:
        given = numbers * len(groups)
    sizes = per_group(given, groups, "--sizes", np.nan)
    for group, size in zip(groups, sizes, strict=True):
        if not 1 <= size <= MAX_PEOPLE:
            raise InputError(f"--sizes needs the number of people in {group}, at least 1")
    return sizes


def read_mix(given: PerGroup, groups: Sequence[str], option: str) -> Floats:
    """Shares, rescaled to a sum of 1."""
    shares = per_group(given, groups, option, 0.0)
    if not (((shares >= 0) & (shares <= 1)).all() and shares.any()):
        raise InputError(f"{option} must give shares from 0 to 1, not percents, and not all 0")
    return shares / float(shares.sum())
