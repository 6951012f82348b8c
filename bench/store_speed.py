"""Time `qhat estimate` from the HDF5 store against the .bed, and dosages against hard calls.

python bench/store_speed.py [PEOPLExMARKERSxK or a prefix] [--work FOLDER]
"""

import argparse
import statistics
import tempfile
from pathlib import Path

import numpy as np
from compare import cohort_files
from timing import describe_machine, program, time_process

import qhat
from qhat.io.request import Request
from qhat.io.source import GenotypeSource, read_calls
from qhat.io.spool import Spool
from qhat.kernels import packed


def blurred(source: GenotypeSource) -> Spool:
    """The same people with dosages: three calls in ten move by up to 0.1."""
    spool, rng = Spool("dosages", (), source.samples, Request()), np.random.default_rng(0)
    people = np.arange(len(source.samples))
    for rows in np.array_split(np.arange(len(source.variants)), len(source.variants) // 512 + 1):
        steps = packed.widen(read_calls(source, rows, people))
        noise = np.maximum(rng.integers(-28, 13, steps.shape, np.int8), 0).astype(np.uint8)
        steps = np.where(steps == 254, steps - noise, np.where(steps == 255, steps, steps + noise))
        spool.add_rows(source.variants[rows], steps, packed.DOSAGE_BITS)
    return spool.finish()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("case", nargs="?", default="20480x102400x5")
    parser.add_argument("--work", type=Path, help="keep the files in this folder, and reuse them")
    options = parser.parse_args()
    print(describe_machine("h5py", "isal"))
    with tempfile.TemporaryDirectory() as temporary:
        work = options.work or Path(temporary)
        prefix = cohort_files(options.case, work)
        names = ("panel", "calls", "dosages")
        panel, calls, dosages = (work / f"{prefix.name}.{name}.h5" for name in names)
        if not dosages.exists():
            qhat.panel(f"{prefix}.ref", f"{prefix}.ref.labels.tsv", out=panel, force=True)
            qhat.convert(blurred(qhat.convert(prefix, calls, force=True)), dosages)
        inputs = (Path(f"{prefix}.bed"), calls, dosages)
        rest = ["--panel", panel, "--threads", 2, "--force", "-o", work / "out"]
        rounds = [
            [time_process(program("qhat"), "estimate", path, *rest).seconds for path in inputs]
            for _ in range(4)
        ]
        seconds = [statistics.median(runs) for runs in zip(*rounds[1:], strict=True)]
        for path, time in zip(inputs, seconds, strict=True):
            size, ratio = path.stat().st_size / 1e6, time / seconds[0]
            print(f"{path.name}: {size:,.0f} MB, {time:.2f} s, {ratio:.2f} times the .bed")


if __name__ == "__main__":
    main()
