"""`qhat simulate`."""

from typing import Annotated

from typer import Option

import qhat
from qhat.cli import options
from qhat.cli.screen import reporting


def simulate(
    out: options.Prefix,
    samples: Annotated[int, Option(metavar="N", help="People in the cohort.")] = 1000,
    markers: Annotated[int, Option(metavar="N", help="Unlinked markers.")] = 20_000,
    populations: Annotated[int, Option("-k", "--populations", metavar="K", help="Sources.")] = 3,
    references: Annotated[int, Option(metavar="N", help="Reference people per source.")] = 100,
    fst: Annotated[float, Option(metavar="F", help="Each source's drift from the ancestor.")] = 0.1,
    admixed: Annotated[float, Option(metavar="SHARE", help="People of mixed ancestry.")] = 0.5,
    missing: Annotated[float, Option(metavar="SHARE", help="Missing calls in the cohort.")] = 0.01,
    seed: options.Seed = 1,
    force: options.Force = False,
    quiet: options.Quiet = False,
) -> None:
    """Simulate a cohort and a reference with known ancestry.

    Writes the PLINK files OUT and OUT.ref, with OUT.ref.labels.tsv and OUT.truth.tsv.

    \b
    Example:
      qhat simulate --samples 2000 --markers 50000 -k 4 -o sim
    """
    with reporting(quiet):
        qhat.simulate(
            samples=samples,
            markers=markers,
            populations=populations,
            references=references,
            fst=fst,
            admixed=admixed,
            missing=missing,
            seed=seed,
            out=out,
            force=force,
        )
