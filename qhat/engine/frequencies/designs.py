"""The simulation designs of the Summix2 paper, with a known truth."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from qhat.engine.frequencies import settings
from qhat.engine.resources import check_choice
from qhat.io import outputs
from qhat.io.text import PathLike
from qhat.kernels.arrays import Floats
from qhat.model.errors import InputError

Design = Literal["three-way", "two-way", "fine"]

SPACING = 250  # mean base pairs between variants: 235,000 span a chromosome like the 19th
REGION_OF_VARIATION = 1500  # variants that share one deviation from the mix
CONTINENTS, GROUPS_PER_CONTINENT = 5, 10
CONTINENTAL_DRIFT = {"AFR": 0.08, "EUR": 0.15, "IAM": 0.25}
MAX_VALUES = 1e9


@dataclass(frozen=True)
class _Defaults:
    populations: tuple[str, ...]
    mix: tuple[float, ...]
    shift: tuple[float, ...]  # in the selected region
    variants: int
    references: int


_FINE_GROUPS = tuple(f"G{k + 1}" for k in range(CONTINENTS * GROUPS_PER_CONTINENT))
_DESIGNS = {
    "three-way": _Defaults(
        ("AFR", "EUR", "IAM"), (0.10, 0.65, 0.25), (0, -0.03, 0.03), 235_000, 500
    ),
    "two-way": _Defaults(("AFR", "EUR"), (0.85, 0.15), (0.02, -0.02), 235_000, 500),
    "fine": _Defaults(_FINE_GROUPS, (0.25,) * 4 + (0.0,) * 46, (0.0,) * 50, 100_000, 100),
}


@dataclass(frozen=True, eq=False)
class FrequencySimulation:
    """A table for `summix` and `local`, and the truth behind it.

    Attributes:
        table: `chrom`, `position`, the alleles, a column per reference, and `observed`.
        populations: The K references' names.
        mix: (K,) the true mix outside the region.
        region: The first and last position of the region whose mix is shifted, or None.
        q: (variants, K) the true mix at each variant.
        frequencies: (variants, K) the true frequencies. Pass them back for another replicate.
    """

    table: pl.DataFrame
    populations: tuple[str, ...]
    mix: Floats
    region: tuple[int, int] | None
    q: Floats
    frequencies: Floats


def simulate_frequencies(
    design: Design = "three-way",
    *,
    markers: int | None = None,
    samples: int = 10_000,
    references: settings.PerGroup | None = None,
    mix: settings.PerGroup | None = None,
    shift: float | None = None,
    region_size: int = 400_000,
    block_sd: float = 0.0,
    fst: float = 0.009,
    frequencies: ArrayLike | None = None,
    seed: int = 1,
    out: PathLike | None = None,
    force: bool = False,
) -> FrequencySimulation:
    """Draw the frequencies of samples at unlinked variants on one chromosome.

    Args:
        design: "three-way" (AFR, EUR, IAM) and "two-way" (AFR, EUR) average a sample per source,
            and have a selected region. "fine" pools people from 4 of 50 similar groups.
        markers: The default is 235,000, or 100,000 for "fine".
        samples: People in the observed group.
        references: People in each reference. The default is 500, or 100 for "fine".
        mix: The true shares. The default is 0.10/0.65/0.25, 0.85/0.15, or four quarters.
        shift: How far IAM (default 0.03), or AFR of two (0.02), rises in the region, at EUR's cost.
        region_size: The region's base pairs. It lies in the middle of the chromosome.
        block_sd: Let the true shares vary this much between runs of 1,500 variants.
        fst: Between the similar groups of "fine".
        frequencies: (markers, K) true frequencies, such as real ones. By default they are drawn
            by drift from one ancestor (Balding-Nichols).
        seed: One seed gives one dataset.
        out: A prefix for the table .tsv, and for .truth.tsv.
        force: Replace those files if they exist.
    """
    check_choice("design", design, Design)
    usual = _DESIGNS[design]
    names, markers = usual.populations, usual.variants if markers is None else markers
    settings.check_range("--markers", markers, 1, MAX_VALUES // (10 * len(names)))
    settings.check_range("--samples", samples, 100, settings.MAX_PEOPLE)
    settings.check_range("--region-size", region_size, 0, 1e9)
    settings.check_range("--block-sd", block_sd, 0, 0.1)
    settings.check_range("--fst", fst, 1e-6, 0.9)
    settings.check_range("--seed", seed, 0, 2**63)
    sizes = settings.read_sizes(usual.references if references is None else references, names)
    shares = settings.read_mix(usual.mix if mix is None else mix, names, "--mix")
    change = np.array(usual.shift) if shift is None else np.sign(usual.shift) * shift
    if not (shares + change >= 0).all():
        raise InputError("--shift takes a share of the region below 0; make it smaller")

    rng = np.random.default_rng(seed)
    p = _drift(rng, markers, design, fst) if frequencies is None else np.asarray(frequencies, float)
    if p.ndim != 2 or p.shape[1] != len(names) or not ((p >= 0) & (p <= 1)).all():
        raise InputError(f"frequencies must be a (markers, {len(names)}) array within [0, 1]")
    # The same in every replicate, so that their blocks can be compared.
    position = np.random.default_rng(0).geometric(1 / SPACING, len(p)).cumsum()
    first = max(1, (int(position[-1]) - region_size) // 2)
    region = (first, first + region_size - 1) if change.any() and region_size else None
    q = shares + np.outer((position >= first) & (position < first + region_size), change)
    if block_sd:
        q = _vary(rng, q, block_sd)

    people = np.floor(shares * samples + 1e-9)
    if design == "fine":
        shares = people / people.sum()
        q = np.broadcast_to(shares, p.shape)
    else:
        people = people.clip(1)  # a source that is absent overall may still be in the region
    observed = sum(q[:, k] * _sample(rng, p[:, k], people[k]) for k in np.flatnonzero(people))
    columns = {name: _sample(rng, p[:, k], sizes[k]) for k, name in enumerate(names)}
    table = pl.DataFrame({"position": position} | columns | {"observed": np.clip(observed, 0, 1)})
    alleles = {"allele1": pl.lit("A"), "allele2": pl.lit("G")}
    table = table.select(pl.lit("1").alias("chrom"), "position", **alleles).hstack(table[:, 1:])
    simulation = FrequencySimulation(table, names, shares, region, q, p)
    if out is not None:
        _write(simulation, sizes, change, outputs.output_prefix(out), force)
    return simulation


def _sample(rng: np.random.Generator, p: Floats, people: float) -> Floats:
    copies = round(2 * people)
    return np.asarray(rng.binomial(copies, p) / copies)


def _drift(rng: np.random.Generator, markers: int, design: Design, fst: float) -> Floats:
    def drifted(p: Floats, drift: ArrayLike) -> Floats:
        spread, p = 1 / np.asarray(drift) - 1, p.clip(1e-9, 1 - 1e-9)
        return np.asarray(rng.beta(p * spread, (1 - p) * spread))

    ancestral = rng.uniform(0.05, 0.95, (markers, 1))
    if design != "fine":
        return drifted(ancestral, [CONTINENTAL_DRIFT[x] for x in _DESIGNS[design].populations])
    continents = drifted(ancestral, [CONTINENTAL_DRIFT["EUR"]] * CONTINENTS)
    return drifted(continents.repeat(GROUPS_PER_CONTINENT, axis=1), fst)


def _vary(rng: np.random.Generator, q: Floats, sd: float) -> Floats:
    k = q.shape[1]
    noise = rng.normal(0, sd * np.sqrt(k / (k - 1)), (-(-len(q) // REGION_OF_VARIATION), k))
    noise -= noise.mean(axis=1, keepdims=True)
    varied = (q + noise.repeat(REGION_OF_VARIATION, axis=0)[: len(q)]).clip(0)
    return np.asarray(varied / varied.sum(axis=1, keepdims=True))


def _write(
    simulation: FrequencySimulation, sizes: Floats, change: Floats, prefix: Path, force: bool
) -> None:
    truth = pl.DataFrame({"population": simulation.populations, "size": sizes, "q": simulation.mix})
    if simulation.region:
        start, end = simulation.region
        truth = truth.with_columns(q_region=simulation.mix + change, start=start, end=end)
    writers: dict[Path, outputs.Writer] = {
        Path(f"{prefix}.tsv"): partial(outputs.write_table, simulation.table),
        Path(f"{prefix}.truth.tsv"): partial(outputs.write_table, truth),
    }
    outputs.check_outputs(writers, force=force)
    outputs.write_outputs(writers, force=force)
