"""Copies of each ALT allele, from allele numbers, dosages or genotype probabilities."""

from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from qhat.io.records.stream import MISSING, NOT_DIPLOID, count_alts
from qhat.io.request import loose_name
from qhat.kernels.arrays import Flags, Singles
from qhat.model.chromosomes import NOT_AUTOSOMES
from qhat.model.errors import InputError

NO_SLOT = -2  # pads the allele numbers of a person with fewer chromosomes; -1 is an uncalled one
ROUNDING = 0.02  # files print two or three decimals
DOSAGE_FIELDS = ("DS", "HDS", "GP")  # the first that a record has is read


def is_autosomal(records: pl.DataFrame) -> Flags:
    names = records["chrom"].drop_nulls().unique()
    others = [name for name in names if loose_name(name) in NOT_AUTOSOMES]
    return ~records["chrom"].is_in(others).fill_null(False).to_numpy()


def as_pairs(alleles: NDArray[Any]) -> NDArray[Any]:
    """Allele numbers of any ploidy (the last axis) in two slots. Polyploids become half-calls."""
    if alleles.shape[-1] == 1:
        return np.concatenate([alleles, np.full_like(alleles, NO_SLOT)], axis=-1)
    if alleles.shape[-1] == 2:
        return alleles
    pairs = alleles[..., :2].copy()
    pairs[(alleles[..., 2] != NO_SLOT) & (alleles.max(axis=-1) >= 0)] = 0, MISSING
    return pairs


def copies_of_alts(
    path: Path, records: pl.DataFrame, pairs: NDArray[Any], dosages: Singles | None = None
) -> NDArray[Any]:
    """A Batch's values, from (records, samples, 2) allele numbers.

    `dosages` has a row per ALT, and replaces the calls where it is not NaN.
    """
    num_alts = count_alts(records)
    owner = np.repeat(np.arange(len(records)), num_alts)
    alt = (np.arange(len(owner)) - (num_alts.cumsum() - num_alts)[owner] + 1)[:, None]
    rows = owner if len(owner) > len(records) else slice(None)
    first, second = (np.ascontiguousarray(pairs[rows, :, slot]) for slot in range(2))
    # As in PLINK, a haploid call on X, Y or MT is a homozygote.
    if (special := ~is_autosomal(records)[owner]).any():
        haploid = special[:, None] & (second == NO_SLOT) & (first >= 0)
        second = np.where(haploid, first, second)
        dosages = None if dosages is None else np.where(haploid, 2 * dosages, dosages)
    alt = alt.astype(first.dtype)
    calls: NDArray[np.int8] = (first == alt).view(np.int8) + (second == alt).view(np.int8)
    highest, incomplete = np.maximum(first, second), (first | second) < 0
    np.putmask(calls, incomplete | (highest > num_alts[owner, None].astype(first.dtype)), MISSING)
    np.putmask(calls, incomplete & (highest >= 0), NOT_DIPLOID)
    if dosages is None:
        return calls
    values = np.where(np.isnan(dosages) | (calls == NOT_DIPLOID), calls, np.maximum(dosages, 0))
    if special.any():  # some programs write a male's dosage from 0 to 2 already
        values[special] = np.minimum(values[special], 2)
    if (wrong := (values > 2 + ROUNDING) | (dosages < -ROUNDING)).any():
        row, person = np.argwhere(wrong)[0]
        record = records.row(int(owner[row]), named=True)
        raise InputError(
            f"{path}, at {record['chrom']}:{record['position']}: the dosage "
            f"{dosages[row, person]:g} is not from 0 to 2; mend it, or use --hard-calls"
        )
    return values


def dosages_of_probabilities(probabilities: Singles, num_alts: int) -> Singles:
    """(ALTs, samples) dosages from (samples, diploid genotypes in VCF order) probabilities.

    A person's dosages are NaN unless the values add up to 1, which Phred-scaled ones do not.
    """
    high, low = np.tril_indices(num_alts + 1)
    alts = np.arange(1, num_alts + 1)[:, None]
    if probabilities.shape[1] != len(high):
        return np.full((num_alts, len(probabilities)), np.nan, np.float32)
    copies = (high == alts).astype(np.float32) + (low == alts)
    total = probabilities @ np.ones(len(high), np.float32)
    total[~(np.abs(total - 1) <= ROUNDING) | (probabilities[:, 0] < 0)] = np.nan
    dosages: Singles = copies @ probabilities.T / total
    return dosages


def dosages_of_field(name: str, values: Singles, num_alts: int) -> Singles:
    """(ALTs, samples) dosages from a record's (samples, values) DS, HDS or GP; NaN if unusable."""
    if name == "GP":
        return dosages_of_probabilities(values[:, : (num_alts + 1) * (num_alts + 2) // 2], num_alts)
    if name == "DS" and values.shape[1] >= num_alts:
        return values.T[:num_alts]
    if name == "HDS" and num_alts == 1 and values.shape[1] == 2:
        return (values[:, 0] + values[:, 1])[None]
    return np.full((num_alts, len(values)), np.nan, np.float32)


def nearest_calls(dosages: NDArray[Any]) -> NDArray[np.int8]:
    calls: NDArray[np.int8] = np.rint(dosages).astype(np.int8)
    return calls
