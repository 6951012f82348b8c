"""Speed and memory of `summix`, `local` and `adjust`, as ratios from one run.

python bench/frequency_speed.py table      # a million variants, against the start-up floor
python bench/frequency_speed.py store      # up to twenty million, from the HDF5 store
python bench/frequency_speed.py catch-up   # against one SLSQP fit per step; needs SciPy
python bench/frequency_speed.py api        # in one process: many references or groups
"""

import argparse
import json
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import polars as pl
from timing import FLOOR, describe_machine, program, time_process

import qhat

PEOPLE = 500
MIX = np.array([0.1, 0.45, 0.25, 0.15, 0.05])
COLUMNS = ["--observed", "y0", "--reference", "r*", "--sizes", PEOPLE, "--force", "--quiet"]
READ = (
    "import sys, time, polars; start = time.perf_counter(); "
    "polars.read_csv(sys.argv[1], separator='\\t'); "
    "open(sys.argv[2], 'w').write(str(time.perf_counter() - start))"
)


def draw_table(
    variants: int, chromosomes: range = range(1, 23), mix: np.ndarray = MIX, observed: int = 1
) -> pl.DataFrame:
    """Evenly spaced variants, so that no gap spares fast catch-up any of its steps."""
    rng = np.random.default_rng(chromosomes.start)
    ancestral = rng.uniform(0.05, 0.95, (variants, 1))
    p = rng.beta(9 * ancestral, 9 * (1 - ancestral), (variants, len(mix)))
    chromosome, rank = np.divmod(np.arange(variants), -(-variants // len(chromosomes)))
    columns = {"CHROM": chromosomes.start + chromosome, "POS": 250 * (rank + 1)}
    columns |= {f"r{k}": rng.binomial(2 * PEOPLE, x) / (2 * PEOPLE) for k, x in enumerate(p.T)}
    columns |= {f"y{m}": rng.binomial(20_000, p @ mix) / 20_000 for m in range(observed)}
    return (
        pl.DataFrame(columns)
        .insert_column(2, pl.lit("A").alias("REF"))
        .insert_column(3, pl.lit("G").alias("ALT"))
    )


def commands(table: Path) -> dict[str, list[object]]:
    start, out = program("qhat"), table.with_name("out")
    return {
        "summix": [start, "summix", table, *COLUMNS, "-o", out],
        "local --scan": [start, "local", table, *COLUMNS, "--scan", "-o", out],
        "adjust": [start, "adjust", table, *COLUMNS, "--target", "r0=0.3,r1=0.7", "-o", out],
    }


def time_table(folder: Path, variants: int, rounds: int) -> dict[str, object]:
    table, note = folder / "table.tsv", folder / "seconds"
    draw_table(variants).write_csv(table, separator="\t", float_precision=6)
    runs = {"floor": FLOOR, "read": [sys.executable, "-c", READ, table, note], **commands(table)}
    seconds: dict[str, list[float]] = {name: [] for name in runs}
    for _ in range(rounds + 1):  # the first round compiles
        for name, command in runs.items():
            whole = time_process(*command).seconds
            seconds[name].append(float(note.read_text()) if name == "read" else whole)
    medians = {name: statistics.median(values[1:]) for name, values in seconds.items()}
    yardstick = medians["floor"] + medians["read"]
    ratios = {name: medians[name] / yardstick for name in commands(table)}
    return {"seconds": medians, "times floor + read": ratios}


def time_store(folder: Path, variants: int, rounds: int) -> dict[str, object]:
    parts = [folder / f"chr{chromosome}.parquet" for chromosome in range(1, 21)]
    for chromosome, part in enumerate(parts, 1):
        draw_table(variants // len(parts), range(chromosome, chromosome + 1)).write_parquet(part)
    store, results = folder / "store.h5", {}
    for count in (5, 20):
        runs = {
            "convert": [program("qhat"), "convert", *sorted(parts[:count]), "-o", store, "--force"]
        }
        timings = {name: time_process(*run) for name, run in (runs | commands(store)).items()}
        results[f"{variants * count // len(parts):,} variants"] = {
            name: {"seconds": timing.seconds, "peak MB": timing.peak_bytes / 1e6}
            for name, timing in timings.items()
        }
    return results


def best_of(rounds: int, work: Callable[[], object]) -> float:
    seconds = []
    for _ in range(rounds):
        start = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - start)
    return min(seconds)


def catch_up_by_slsqp(reference: np.ndarray, observed: np.ndarray) -> list[int]:
    """Each block's last row, by one fit from scratch per step. R makes two."""
    from scipy.optimize import minimize

    k = reference.shape[1]
    total = {"type": "eq", "fun": lambda q: q.sum() - 1, "jac": lambda q: np.ones(k)}

    def fit(start: int, end: int) -> np.ndarray:
        r, y = reference[start : end + 1], observed[start : end + 1]

        def loss(q: np.ndarray) -> tuple[float, np.ndarray]:
            residual = r @ q - y
            return residual @ residual, 2 * residual @ r

        settings = {"jac": True, "method": "SLSQP", "bounds": [(0, 1)] * k, "constraints": total}
        return minimize(loss, np.full(k, 1 / k), **settings).x

    ends, start, last = [], 0, len(observed) - 1
    while (end := start + 1500) < last:
        before = fit(start, end)
        while end < last and end - start <= 2000:
            after = fit(start, end + 1)
            if np.abs(after - before).max() > 0.02:
                break
            before, end = after, end + 1
        ends.append(end)
        start = end + (end - start <= 2000)
    return ends if ends[-1] == last else [*ends, last]


def time_catch_up(folder: Path, variants: int, rounds: int) -> dict[str, object]:
    table = draw_table(variants, range(1, 2))
    arrays = table.select("^r.*$").to_numpy(), table["y0"].to_numpy()

    def ours() -> qhat.LocalAncestry:
        return qhat.local(table, "y0", "r*", estimator="plain", threads=1)

    if ours().end.tolist() != table["POS"][catch_up_by_slsqp(*arrays)].to_list():
        sys.exit("the two methods cut different blocks")
    seconds = {
        "qhat": best_of(rounds, ours),
        "SLSQP": best_of(1, lambda: catch_up_by_slsqp(*arrays)),
    }
    return {"seconds": seconds, "times as fast": seconds["SLSQP"] / seconds["qhat"]}


def time_api(folder: Path, variants: int, rounds: int) -> dict[str, object]:
    seconds = {}
    for k, m in [(5, 1), (5, 100), (50, 1), (200, 1)]:
        table = draw_table(variants, mix=np.r_[MIX, np.zeros(k - len(MIX))], observed=m)
        seconds[f"summix, K={k}, {m} observed"] = best_of(
            rounds, lambda table=table: qhat.summix(table, "y*", "r*", sizes=PEOPLE)
        )
    return {"seconds": seconds}


BENCHMARKS = {
    "table": (time_table, 1_000_000),
    "store": (time_store, 20_000_000),
    "catch-up": (time_catch_up, 20_000),
    "api": (time_api, 100_000),
}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("benchmark", choices=BENCHMARKS)
    parser.add_argument("--variants", type=int)
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    measure, variants = BENCHMARKS[arguments.benchmark]
    with tempfile.TemporaryDirectory() as folder:
        results = measure(Path(folder), arguments.variants or variants, arguments.rounds)
    rounded = json.loads(json.dumps(results), parse_float=lambda text: float(f"{float(text):.3g}"))
    print(json.dumps({"machine": describe_machine()} | rounded, indent=1))


if __name__ == "__main__":
    main()
