"""Time whole runs of `qhat estimate` beside fastmixture2's projection, and print the ratios.

    python bench/compare.py                      # the standard cases
    python bench/compare.py 4096x50000x4         # people x markers x K
    python bench/compare.py path/to/prefix       # files laid out as `qhat simulate` writes them

Only ratios from one run mean anything. Run nothing else meanwhile.
"""

import argparse
import json
import re
import statistics
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from timing import FLOOR, describe_machine, program, time_process

import qhat
from qhat.io.formats.plink import PlinkFiles
from qhat.io.source import read_calls
from qhat.kernels import packed

STANDARD = ["20480x102400x3", "20480x102400x5", "8192x102400x12", "4096x102400x26"]
SMALL = {"samples": 1092, "markers": 14_000, "references": 100}


def cohort_files(case: str, work: Path) -> Path:
    """The prefix of a case's files, which are simulated unless they exist."""
    if not (shape := re.fullmatch(r"(\d+)x(\d+)x(\d+)", case)):
        return Path(case)
    samples, markers, k = map(int, shape.groups())
    if not (work / f"{case}.bed").exists():
        qhat.simulate(
            samples=samples, markers=markers, populations=k, references=200, out=work / case
        )
    return work / case


def write_panels(prefix: Path, work: Path, populations: list[str]) -> None:
    """Our panel, the peer's smoothed frequencies, and a panel of exactly those frequencies."""
    labels, out = f"{prefix}.ref.labels.tsv", work / "panel.h5"
    panel = qhat.panel(f"{prefix}.ref", labels, populations=populations, out=out, force=True)
    smoothed = np.round((panel.counts[..., 0].astype(float) + 0.5) / (panel.copies + 1), 6)
    np.savetxt(work / "peer.P", smoothed, fmt="%.6f")
    exact = qhat.Panel.from_frequencies(smoothed, exact=True, variants=panel.variants)
    qhat.save(exact, work / "exact.h5", force=True)


def loglik_gain(prefix: Path, p: np.ndarray, ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    """For the first people, in float64: the gap is below the rounding of either program's own."""
    people = np.arange(min(256, len(ours)))
    rows = read_calls(PlinkFiles(Path(f"{prefix}.bed")), np.arange(len(p)), people)
    steps = packed.widen(rows)[:, people]
    called, x = steps != 255, steps / 127

    def loglik(q: np.ndarray) -> np.ndarray:
        c = p @ (q[people] / q[people].sum(axis=1, keepdims=True)).T
        return (called * (x * np.log(c) + (2 - x) * np.log1p(-c))).sum(axis=0)

    return loglik(ours) - loglik(theirs)


def compare(case: str, work: Path, threads: int, repeats: int) -> dict[str, object]:
    prefix = cohort_files(case, work)
    truth = pl.read_csv(f"{prefix}.truth.tsv", separator="\t").select("^q_.*$")
    k = truth.width
    write_panels(prefix, work, [name.removeprefix("q_") for name in truth.columns])

    ours = [program("qhat"), "estimate", prefix, "--threads", threads, "--force", "--panel"]
    default = [*ours, work / "panel.h5", "-o", work / "default"]
    mle = [*ours, work / "exact.h5", "--method", "mle", "-o", work / "mle"]
    peer = [program("fastmixture2"), "--bfile", prefix, "--K", k, "--threads", threads]
    peer += ["--projection", work / "peer.P", "--out", work / "peer"]

    time_process(*default)  # warms the file cache and the compiled kernels
    own_runs, mle_runs, peer_runs = [time_process(*default)], [], []
    for _ in range(repeats):
        mle_runs.append(time_process(*mle))
        peer_runs.append(time_process(*peer))
        own_runs += [time_process(*default), time_process(*default)]
    own, by_mle, theirs = (
        statistics.median(run.seconds for run in runs) for runs in (own_runs, mle_runs, peer_runs)
    )

    def error(q: np.ndarray) -> float:
        return round(float(np.sqrt(((q - truth.to_numpy()) ** 2).mean())), 5)

    peer_q = np.loadtxt(work / f"peer.K{k}.s42.Q")
    gain = loglik_gain(prefix, np.loadtxt(work / "peer.P"), qhat.load(work / "mle.h5").q, peer_q)
    return {
        "case": Path(case).name,
        "qhat_s": round(own, 2),
        "peer_s": round(theirs, 1),
        "ratio": round(theirs / own, 1),
        "mle_ratio": round(theirs / by_mle, 1),
        "qhat_mb": max(run.peak_bytes for run in own_runs) // 10**6,
        "peer_mb": max(run.peak_bytes for run in peer_runs) // 10**6,
        "qhat_rmse": error(qhat.load(work / "default.h5").q),
        "peer_rmse": error(peer_q),
        "loglik_gain": float(f"{gain.mean():.2g}"),
        "least_gain": float(f"{gain.min():.1g}"),
    }


def start_up(work: Path, threads: int) -> dict[str, float]:
    """A small job against the floor, and a first run that has to compile."""
    prefix, panel = work / "small", work / "small-panel.h5"
    qhat.simulate(**SMALL, out=prefix, force=True)
    shared = ["--threads", threads, "--force", "-o"]
    build = [program("qhat"), "panel", f"{prefix}.ref", "--labels", f"{prefix}.ref.labels.tsv"]
    solve = [program("qhat"), "estimate", prefix, "--panel", panel]
    commands = (FLOOR, [*build, *shared, panel], [*solve, *shared, work / "small-out"])
    rounds = [[time_process(*command).seconds for command in commands] for _ in range(8)]
    floor, building, solving = np.median(rounds[1:], axis=0).tolist()
    with tempfile.TemporaryDirectory() as empty:
        first = time_process(program("qhat"), "demo", NUMBA_CACHE_DIR=empty).seconds
    return {
        "floor_s": round(floor, 2),
        "panel_over_floor": round(building / floor, 2),
        "estimate_over_floor": round(solving / floor, 2),
        "first_demo_s": round(first, 1),
    }


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("cases", nargs="*", default=STANDARD)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--repeats", type=int, default=1, help="runs of the peer for each case")
    parser.add_argument("--work", type=Path, help="keep the cohorts in this folder, and reuse them")
    parser.add_argument("--json", type=Path, help="also record the machine and the figures here")
    options = parser.parse_args()

    machine = describe_machine("fastmixture2") | {"threads": options.threads}
    print(", ".join(f"{name} {value}" for name, value in machine.items()))
    with tempfile.TemporaryDirectory() as temporary:
        work = options.work or Path(temporary)
        work.mkdir(exist_ok=True)
        rows = [compare(case, work, options.threads, options.repeats) for case in options.cases]
        small = start_up(work, options.threads)
    with pl.Config(
        tbl_cols=-1,
        tbl_width_chars=200,
        tbl_hide_column_data_types=True,
        tbl_hide_dataframe_shape=True,
    ):
        print(pl.DataFrame(rows), pl.DataFrame([small]), sep="\n")
    if options.json:
        options.json.write_text(json.dumps({"machine": machine, "cases": rows, "start_up": small}))


if __name__ == "__main__":
    main()
