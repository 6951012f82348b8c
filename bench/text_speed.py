"""Time downloads of 600,000 markers against the start-up floor: one person, then many.

Usage: python bench/text_speed.py [PEOPLE]
"""

import statistics
import sys
import tempfile
import zipfile
from pathlib import Path

import numpy as np
import polars as pl
from timing import FLOOR, describe_machine, program, time_process

import qhat

MARKERS, PANEL_STEP, POPULATIONS, REPEATS = 600_000, 6, 5, 3


def write_inputs(folder: Path, people: int) -> list[Path]:
    rng, index = np.random.default_rng(1), np.arange(MARKERS)
    p = rng.beta(2, 4, (MARKERS, 1)) * rng.uniform(0.6, 1, (MARKERS, POPULATIONS))
    variants = pl.DataFrame({"chrom": index * 22 // MARKERS + 1, "position": index * 400 + 1})
    variants = variants.select(pl.format("rs{}", "position").alias("id"), pl.all())
    alleles = variants.with_columns(allele1=pl.lit("A"), allele2=pl.lit("G"))
    panel = qhat.Panel.from_frequencies(p[::PANEL_STEP], sizes=100, variants=alleles[::PANEL_STEP])
    qhat.save(panel, folder / "panel.h5")
    paths = [folder / f"person{i}.txt" for i in range(people)]
    for path in paths:
        calls = pl.Series(["GG", "AG", "AA"]).gather(rng.binomial(2, p.mean(axis=1)))
        rows = variants.with_columns(call=calls).write_csv(separator="\t", include_header=False)
        path.write_text("# rsid\tchromosome\tposition\tgenotype\n" + rows)
    with zipfile.ZipFile(folder / "person.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.write(paths[0], "person.txt")
    return paths


def main(people: int) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        paths = write_inputs(folder, people)
        estimate = [program("qhat"), "estimate", "--panel", folder / "panel.h5", "--force"]
        estimate += ["-o", folder / "out"]
        commands = {
            "floor": FLOOR,
            "one person": [*estimate, paths[0]],
            "one person, zipped": [*estimate, folder / "person.zip"],
        }
        rounds = [{k: time_process(*c) for k, c in commands.items()} for _ in range(REPEATS)]
        timings = {key: [each[key] for each in rounds] for key in commands}
        timings[f"{people} people"] = [time_process(*estimate, *paths)]
    print(describe_machine())
    seconds = {key: statistics.median(t.seconds for t in runs) for key, runs in timings.items()}
    for key, runs in timings.items():
        ratio, peak = seconds[key] / seconds["floor"], runs[-1].peak_bytes / 1e6
        print(f"{key:<20}{seconds[key]:6.2f} s{ratio:6.1f} x floor{peak:6.0f} MB")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 40)
