"""A format's library finding a .bim's positions in a file and reading them, with no checks."""

import os
import sys
from pathlib import Path

import numpy as np

# The other libraries decode a site's names and alleles unasked. The array stores can skip them.
CALLS_ONLY = "CALLS_ONLY" in os.environ


def vcf(path: Path, positions: set[int]) -> int:
    from cyvcf2 import VCF

    if "dosages" in path.name:
        return sum(r.format("DS") is not None for r in VCF(path) if r.POS in positions)
    return sum(r.gt_types.copy() is not None for r in VCF(path) if r.POS in positions)


def pgen(path: Path, positions: set[int]) -> int:
    import pgenlib

    pvar = pgenlib.PvarReader(bytes(path.with_suffix(".pvar")))
    rows = [i for i in range(pvar.get_variant_ct()) if pvar.get_variant_pos(i) in positions]
    reader = pgenlib.PgenReader(bytes(path), pvar=pvar)
    calls = np.empty((len(rows), reader.get_raw_sample_ct()), np.int8)
    reader.read_list(np.array(rows, np.uint32), calls)
    return len(calls)


def bgen(path: Path, positions: set[int]) -> int:
    from bgen import BgenReader

    variants = BgenReader(path, delay_parsing=True)
    return sum(v.alt_dosage is not None for v in variants if v.pos in positions)


def vcz(path: Path, positions: set[int]) -> int:
    import zarr

    group = zarr.open_group(path, mode="r")
    rows = np.flatnonzero(np.isin(group["variant_position"][:], list(positions)))
    names = ("variant_contig", "variant_id", "variant_allele", "call_genotype")
    return min(len(group[name].oindex[rows]) for name in names[-1 if CALLS_ONLY else 0 :])


def allel(path: Path, positions: set[int]) -> int:
    import h5py

    with h5py.File(path) as file:
        wanted, calls = np.isin(file["variants/POS"][:], list(positions)), file["calldata/GT"]
        step = calls.chunks[0]
        parts = (slice(i, i + step) for i in range(0, len(wanted), step))
        for name in () if CALLS_ONLY else ("CHROM", "ID", "REF", "ALT"):
            file["variants"][name][wanted]
        return sum(len(calls[part][wanted[part]]) for part in parts)


def indexed(path: Path, places: list[tuple[str, int]]) -> int:
    if path.suffix == ".bgen":
        from bgen import BgenReader

        fetch = BgenReader(path, delay_parsing=True).fetch
        return sum(v.alt_dosage is not None for c, p in places for v in fetch(c, p, p))
    from cyvcf2 import VCF

    reader = VCF(path)
    return sum(r.gt_types.copy() is not None for c, p in places for r in reader(f"{c}:{p}-{p}"))


if __name__ == "__main__":
    path, bim = map(Path, sys.argv[1:])
    places = [(row[0], int(row[3])) for row in map(str.split, bim.read_text().splitlines())]
    reader = {".pgen": pgen, ".bgen": bgen, ".vcz": vcz, ".h5": allel}.get(path.suffix, vcf)
    if "indexed" in path.name:
        assert indexed(path, places) == len(places)
    else:
        assert reader(path, {position for _, position in places}) == len(places)
