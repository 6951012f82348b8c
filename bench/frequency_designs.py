"""Reruns the simulation designs of the Summix2 paper, and checks the scan's error rate.

    python bench/frequency_designs.py local      # accuracy, precision, power and false alarms
    python bench/frequency_designs.py null       # family-wise error where nothing is selected
    python bench/frequency_designs.py fine       # 4 of 50 similar groups
    python bench/frequency_designs.py coverage   # intervals, with 50 people in one reference

True frequencies are drawn by drift. `--real TABLE AFR,EUR,IAM` draws rows of real ones instead.
"""

import argparse
import logging
from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

import qhat

WINDOWS = {"algorithm": "windows", "max_size": 1500}
NULL_MARKERS = 79 * 1499 + 1  # 79 windows that share only their ends
NULL_SETTINGS = {
    "three-way": {},
    "two-way": {"design": "two-way"},
    "100 per reference": {"references": 100},
    "1,000 observed": {"samples": 1000},
    "mix varies by block": {"block_sd": 0.005},
}
FINE_MIXES = {"equal": [0.25] * 4, "unequal": [0.1, 0.2, 0.3, 0.4], "thirds": [1 / 3] * 3 + [0]}

Row = dict[str, Any]


def replicates(
    count: int, real: np.ndarray | None, design: str = "three-way", **settings: Any
) -> Iterator[qhat.FrequencySimulation]:
    """New samples around one set of true frequencies."""
    truth = qhat.simulate_frequencies(design, seed=0, **settings).frequencies
    if real is not None:
        truth = np.random.default_rng(0).choice(real[:, : truth.shape[1]], len(truth))
    for seed in range(1, count + 1):
        yield qhat.simulate_frequencies(design, frequencies=truth, seed=seed, **settings)


def scan(simulation: qhat.FrequencySimulation, people: int, **settings: Any) -> qhat.LocalAncestry:
    names = simulation.populations
    return qhat.local(simulation.table, "observed", names, sizes=people, scan=True, **settings)


def accuracy_and_precision(errors: list[np.ndarray]) -> Row:
    """One minus the largest mean error and SD over replicates, among all groups and blocks."""
    return {
        "accuracy": 1 - np.abs(np.mean(errors, axis=0)).max(),
        "precision": 1 - np.std(errors, axis=0, ddof=1).max(),
    }


def block_errors(simulation: qhat.FrequencySimulation, result: qhat.LocalAncestry) -> np.ndarray:
    position = simulation.table["position"].to_numpy()
    bounds = zip(
        position.searchsorted(result.start), position.searchsorted(result.end), strict=True
    )
    return result.q - [simulation.q[first : last + 1].mean(axis=0) for first, last in bounds]


def local_designs(count: int, real: np.ndarray | None) -> Iterator[Row]:
    for design in ("three-way", "two-way"):
        outcomes: dict[str, list[Any]] = {"windows": [], "fastcatch": []}
        for simulation in replicates(count, real, design):
            start, end = simulation.region
            for algorithm, settings in (("windows", WINDOWS), ("fastcatch", {})):
                result = scan(simulation, 500, **settings)
                inside = (result.start <= end) & (result.end >= start)
                hits = result.significant[inside].any(), result.significant[~inside].any()
                outcomes[algorithm].append((block_errors(simulation, result), *hits))
        for algorithm, rows in outcomes.items():
            errors, found, false = zip(*rows, strict=True)
            rates = {"power": np.mean(found), "false alarms": np.mean(false)}
            yield {"design": design, "blocks": algorithm} | accuracy_and_precision(errors) | rates


def null_designs(count: int, real: np.ndarray | None) -> Iterator[Row]:
    for name, settings in NULL_SETTINGS.items():
        alarms: dict[str, list[bool]] = {"calibrated": [], "paper": []}
        for simulation in replicates(count, real, markers=NULL_MARKERS, shift=0, **settings):
            for test, record in alarms.items():
                people = settings.get("references", 500)
                estimator = "plain" if test == "paper" else "corrected"
                result = scan(
                    simulation, people, test=test, estimator=estimator, overlap=0, **WINDOWS
                )
                record.append(result.significant.any())
        yield {"setting": name} | {test: np.mean(record) for test, record in alarms.items()}


def fine_designs(count: int, real: np.ndarray | None) -> Iterator[Row]:
    for fst, (name, shares) in zip((0.009, 0.007, 0.005), FINE_MIXES.items(), strict=True):
        errors: dict[str, list[np.ndarray]] = {"corrected": [], "plain": []}
        for simulation in replicates(count, None, "fine", fst=fst, mix=shares + [0] * 46):
            for estimator, record in errors.items():
                result = qhat.summix(
                    simulation.table, "observed", "G*", sizes=100, estimator=estimator
                )
                record.append(result.q[0] - simulation.mix)
        for estimator, record in errors.items():
            yield {"mix": name, "fst": fst, "estimator": estimator} | accuracy_and_precision(record)


def coverage_designs(count: int, real: np.ndarray | None) -> Iterator[Row]:
    sizes = [500, 500, 50]
    for mix in ([0.1, 0.5, 0.4], [0.8, 0.195, 0.005]):
        covered: dict[str, list[np.ndarray]] = {"corrected": [], "plain": []}
        settings = {"markers": 20_000, "references": sizes, "mix": mix, "shift": 0}
        for simulation in replicates(count, real, **settings):
            for estimator, record in covered.items():
                table, names = simulation.table, simulation.populations
                result = qhat.summix(table, "observed", names, sizes=sizes, estimator=estimator)
                record.append((result.lo[0] <= mix) & (mix <= result.hi[0]))
        for estimator, record in covered.items():
            rates = dict(zip(names, np.mean(record, axis=0), strict=True))
            yield {"mix": str(mix), "estimator": estimator} | rates


STUDIES = {
    "local": (local_designs, 100),
    "null": (null_designs, 300),
    "fine": (fine_designs, 100),
    "coverage": (coverage_designs, 1000),
}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("study", choices=STUDIES)
    parser.add_argument("--replicates", type=int)
    parser.add_argument("--real", nargs=2, metavar=("TABLE", "COLUMNS"))
    arguments = parser.parse_args()
    logging.disable()
    real = None
    if arguments.real:
        path, columns = arguments.real
        real = pl.read_csv(path, separator="\t").select(columns.split(",")).to_numpy()
    study, count = STUDIES[arguments.study]
    with pl.Config(tbl_formatting="MARKDOWN", tbl_rows=-1, float_precision=4):
        print(pl.DataFrame(study(arguments.replicates or count, real)))


if __name__ == "__main__":
    main()
