"""Simulated cohorts with a known truth, under the model that the estimators assume."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from qhat.io import outputs
from qhat.io.formats.plink import plink_writers
from qhat.io.text import PathLike
from qhat.kernels import packed
from qhat.kernels.arrays import Bytes, Floats, Indices
from qhat.model.errors import InputError
from qhat.model.samples import sample_table
from qhat.model.variants import variant_table

CHROMOSOMES, CHROMOSOME_LENGTH = 22, 120_000_000
CALLS_DRAWN_AT_ONCE = 1 << 20


class DrawnGenotypes:
    """Calls that are drawn whenever they are read, and always come out the same."""

    name = "the simulated genotypes"
    paths: tuple[Path, ...] = ()
    has_ids = True
    bits = packed.CALL_BITS

    def __init__(
        self,
        ids: list[str],
        variants: pl.DataFrame,
        frequencies: Floats,
        q: Floats,
        missing: float,
        seed: int,
    ) -> None:
        self.samples, self.variants = sample_table(ids), variants
        self.num_listed = len(variants)
        self._frequencies, self._q, self._missing, self._seed = frequencies, q, missing, seed

    def read(self, variants: Indices, samples: Indices, out: Bytes) -> None:
        step = max(1, CALLS_DRAWN_AT_ONCE // len(self._q))
        for places in packed.group_rows(variants, step):
            first = int(variants[places[0]]) // step * step
            packed.gather(self._draw(first, step), variants[places] - first, samples, out, places)

    def _draw(self, first: int, count: int) -> Bytes:
        rng = np.random.default_rng([self._seed, first])
        chance = (self._frequencies[first : first + count] @ self._q.T).astype(np.float32)
        draws = rng.random((3, *chance.shape), np.float32)
        dosages = (draws[0] < chance).astype(np.int8) + (draws[1] < chance)
        dosages[draws[2] < self._missing] = -1
        return packed.pack(dosages)


@dataclass(frozen=True, eq=False)
class Simulation:
    """A cohort, a labelled reference, and the truth behind both.

    Attributes:
        cohort, reference: Genotypes for `estimate` and `panel`.
        labels: `sample` and `population` of the reference's people.
        populations: The K names.
        q: (people, K) the cohort's true ancestry.
        frequencies: (markers, K) the true frequencies of allele 1.
    """

    cohort: DrawnGenotypes
    reference: DrawnGenotypes
    labels: pl.DataFrame
    populations: tuple[str, ...]
    q: Floats
    frequencies: Floats


def simulate(
    *,
    samples: int = 1000,
    markers: int = 20_000,
    populations: int = 3,
    references: int = 100,
    fst: float = 0.1,
    admixed: float = 0.5,
    missing: float = 0.01,
    seed: int = 1,
    out: PathLike | None = None,
    force: bool = False,
) -> Simulation:
    """Draw unlinked genotypes from populations that drifted from one ancestor (Balding-Nichols).

    Args:
        samples: People in the cohort.
        markers: Bi-allelic markers, spread evenly over 22 chromosomes.
        populations: K.
        references: Unadmixed reference people in each population.
        fst: Each population's drift from the ancestor.
        admixed: The share of the cohort with mixed ancestry, uniform over the simplex.
        missing: The share of the cohort's calls that is missing.
        seed: One seed gives one dataset.
        out: A prefix for PLINK files of the cohort and of the reference (.ref), with
            .ref.labels.tsv and .truth.tsv.
        force: Replace those files if they exist.
    """
    for name, value, least, most in [
        ("samples", samples, 1, 10**7),
        ("markers", markers, 1, 10**7),
        ("populations", populations, 2, 64),
        ("references", references, 2, 10**5),
        ("fst", fst, 1e-6, 0.9),
        ("admixed", admixed, 0, 1),
        ("missing", missing, 0, 1),
        ("seed", seed, 0, 2**63),
    ]:
        if not least <= value <= most:
            raise InputError(f"--{name} is {value}; it must be from {least:,} to {most:,}")

    rng = np.random.default_rng(seed)
    ancestral = rng.uniform(0.05, 0.95, (markers, 1))
    spread = (1 - fst) / fst
    frequencies = rng.beta(ancestral * spread, (1 - ancestral) * spread, (markers, populations))
    q = np.eye(populations)[rng.integers(populations, size=samples)]
    mixed = rng.random(samples) < admixed
    q[mixed] = rng.dirichlet(np.ones(populations), mixed.sum())

    names, variants = tuple(f"P{k + 1}" for k in range(populations)), _spread_variants(markers)
    own = np.repeat(np.arange(populations), references)
    seeds = rng.integers(2**63, size=2).tolist()
    cohort_ids, reference_ids = _ids("person", samples), _ids("reference", len(own))
    simulation = Simulation(
        DrawnGenotypes(cohort_ids, variants, frequencies, q, missing, seeds[0]),
        DrawnGenotypes(reference_ids, variants, frequencies, np.eye(populations)[own], 0, seeds[1]),
        pl.DataFrame({"sample": reference_ids, "population": [names[k] for k in own]}),
        names,
        q,
        frequencies,
    )
    if out is not None:
        _write(simulation, outputs.output_prefix(out), force)
    return simulation


def _ids(stem: str, count: int) -> list[str]:
    return [f"{stem}{i + 1}" for i in range(count)]


def _spread_variants(count: int) -> pl.DataFrame:
    per_chromosome = -(-count // CHROMOSOMES)
    chromosome, rank = np.divmod(np.arange(count), per_chromosome)
    position = (rank + 1) * (CHROMOSOME_LENGTH // per_chromosome)
    table = pl.DataFrame({"chrom": chromosome + 1, "position": position, "id": _ids("snp", count)})
    return variant_table(table.with_columns(allele1=pl.lit("A"), allele2=pl.lit("G")))


def _write(simulation: Simulation, prefix: Path, force: bool) -> None:
    shares = pl.DataFrame(simulation.q, [f"q_{x}" for x in simulation.populations], orient="row")
    truth = simulation.cohort.samples.hstack(shares)
    writers: dict[Path, outputs.Writer] = {
        **plink_writers(simulation.cohort, prefix),
        **plink_writers(simulation.reference, Path(f"{prefix}.ref")),
        Path(f"{prefix}.ref.labels.tsv"): partial(outputs.write_table, simulation.labels),
        Path(f"{prefix}.truth.tsv"): partial(outputs.write_table, truth),
    }
    outputs.check_outputs(writers, force=force)
    outputs.write_outputs(writers, force=force)
