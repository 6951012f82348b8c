"""`qhat simulate`."""

from typing import Annotated, Any, Literal

from typer import Option

import qhat
from qhat.cli import options
from qhat.cli.screen import reporting

GENOTYPES_ONLY = ("populations", "admixed", "missing")
FREQUENCIES_ONLY = ("mix", "shift", "region_size", "block_sd")


def _option(metavar: str, text: str, default: str, *flags: str) -> Any:
    return Option(*flags, metavar=metavar, help=f"{text}  [default: {default}]")


def simulate(
    out: options.Prefix,
    design: Annotated[
        Literal["genotypes", "three-way", "two-way", "fine"],
        Option(help="Genotypes, or the frequencies of one of the Summix2 paper's designs."),
    ] = "genotypes",
    samples: Annotated[
        int | None, _option("N", "People in the cohort.", "1000; designs 10000")
    ] = None,
    markers: Annotated[
        int | None, _option("N", "Unlinked markers.", "20000, or the design's")
    ] = None,
    references: Annotated[
        int | None, _option("N", "Reference people per source.", "100, or the design's")
    ] = None,
    fst: Annotated[
        float | None, _option("F", "Each source's drift from the ancestor.", "0.1; fine 0.009")
    ] = None,
    populations: Annotated[
        int | None, _option("K", "Genotypes: sources.", "3", "-k", "--populations")
    ] = None,
    admixed: Annotated[
        float | None, _option("SHARE", "Genotypes: people of mixed ancestry.", "0.5")
    ] = None,
    missing: Annotated[float | None, _option("SHARE", "Genotypes: missing calls.", "0.01")] = None,
    mix: Annotated[str | None, _option("SHARES", "Designs: the true mix.", "the design's")] = None,
    shift: Annotated[
        float | None, _option("SHARE", "Designs: the region's shift.", "0.03; two-way 0.02")
    ] = None,
    region_size: Annotated[
        int | None, _option("BP", "Designs: the region's size.", "400000")
    ] = None,
    block_sd: Annotated[
        float | None, _option("SD", "Designs: variation between blocks.", "0")
    ] = None,
    seed: options.Seed = 1,
    force: options.Force = False,
    quiet: options.Quiet = False,
) -> None:
    """Simulate genotypes or allele frequencies with known ancestry.

    Genotypes are the PLINK files OUT and OUT.ref, with OUT.ref.labels.tsv. A design's
    frequencies are OUT.tsv. Both come with OUT.truth.tsv.

    \b
    Examples:
      qhat simulate --samples 2000 --markers 50000 -k 4 -o sim
      qhat simulate --design three-way -o sim
    """
    given = {name: value for name, value in locals().items() if value is not None}
    del given["design"], given["quiet"]
    foreign = FREQUENCIES_ONLY if design == "genotypes" else GENOTYPES_ONLY
    if unused := [name.replace("_", "-") for name in foreign if name in given]:
        raise qhat.InputError(f"--{unused[0]} does not apply to --design {design}; drop it")
    with reporting(quiet):
        if design == "genotypes":
            qhat.simulate(**given)
        else:
            qhat.simulate_frequencies(design, **given)
