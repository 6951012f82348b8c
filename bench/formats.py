"""Time `qhat estimate` on each library-backed format, of which the panel needs 1%.

    python bench/formats.py FOLDER [--variants N] [--people N] [--formats pgen,bcf]

The yardstick is the format's library reading the same sites by itself, in a process of its own,
plus `qhat estimate` on a .bed of those sites. The files are written to FOLDER once.
"""

import argparse
import json
import sys
from pathlib import Path

from format_cohort import FORMATS, write_format, write_panel
from timing import describe_machine, program, time_process

BARE = Path(__file__).with_name("format_bare.py")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--variants", type=int, default=5_000_000)
    parser.add_argument("--people", type=int, default=100)
    parser.add_argument("--formats", default=",".join(FORMATS))
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--repeats", type=int, default=3, help="0 only writes the files")
    args = parser.parse_args()
    folder = args.folder / f"{args.variants}x{args.people}"
    write_panel(folder, args.variants, args.people)
    options = ["--panel", folder / "panel.h5", "-o", folder / "out", "--force"]

    def estimate(path: Path) -> list[object]:
        return [program("qhat"), "estimate", path, *options, "--threads", args.threads]

    print(json.dumps(describe_machine("cyvcf2", "pgenlib", "bgen", "zarr", "h5py")))
    print("format\tqhat_s\tbare_s\tbed_s\tratio\tqhat_MB\tbed_MB")
    for name in args.formats.split(","):
        path = write_format(folder, name, args.variants, args.people)
        bare = [sys.executable, BARE, path, folder / "sites.bim"]
        commands = [estimate(path), bare, estimate(folder / "sites.bed")]
        if runs := [[time_process(*c) for c in commands] for _ in range(args.repeats)]:
            ours, library, bed = (min(t, key=lambda x: x.seconds) for t in zip(*runs, strict=True))
            seconds = [ours.seconds, library.seconds, bed.seconds]
            figures = [f"{x:.2f}" for x in (*seconds, seconds[0] / sum(seconds[1:]))]
            print(name, *figures, ours.peak_bytes >> 20, bed.peak_bytes >> 20, sep="\t", flush=True)


if __name__ == "__main__":
    main()
