"""`qhat local`."""

from typing import Annotated, Literal

from typer import Option

import qhat
from qhat.cli import frequency_options as shared
from qhat.cli import options
from qhat.cli.screen import reporting


def local(
    table: shared.Tables,
    out: options.Prefix,
    observed: shared.Observed = None,
    reference: shared.Reference = None,
    panel: shared.Panel = None,
    sizes: shared.Sizes = None,
    estimator: shared.Estimator = "corrected",
    keep_small: shared.KeepSmall = False,
    algorithm: Annotated[
        Literal["fastcatch", "windows"],
        Option(help="fastcatch grows a block until its mix changes; windows have one size."),
    ] = "fastcatch",
    unit: Annotated[
        Literal["variants", "bp"],
        Option(case_sensitive=False, help="Of the sizes and the overlap."),
    ] = "variants",
    min_size: Annotated[
        int | None, Option(metavar="N", help="Of a block.  [default: 1500 or 400000 bp]")
    ] = None,
    max_size: Annotated[
        int | None,
        Option(metavar="N", help="Of a block (2000 or 500000 bp), or a window (1500 or 400000)."),
    ] = None,
    overlap: Annotated[int, Option(metavar="N", help="Between neighbouring windows.")] = 200,
    max_gap: Annotated[
        int, Option(metavar="BP", help="A wider gap ends a fastcatch block.")
    ] = 1000,
    threshold: Annotated[
        float, Option(metavar="SHARE", help="So does a larger change from one variant.")
    ] = 0.02,
    ignore_fit: Annotated[
        bool, Option("--ignore-fit", help="Go on despite a poor fit, overall or in a block.")
    ] = False,
    regions: Annotated[
        str | None,
        Option(metavar="FILE", help="Estimate these intervals: chrom, start, end, or a .bed."),
    ] = None,
    scan: Annotated[bool, Option("--scan", help="Test each block against the others.")] = False,
    test: Annotated[
        Literal["calibrated", "paper"],
        Option(help="calibrated holds its error rate; paper is R's Wald test."),
    ] = "calibrated",
    se: Annotated[
        Literal["sandwich", "closed", "simulated"] | None,
        Option(help="The standard errors.  [default: sandwich; closed for --test paper]"),
    ] = None,
    replicates: Annotated[int, Option(metavar="N", help="Behind simulated errors.")] = 1000,
    seed: options.Seed = 1,
    alpha: Annotated[float, Option(metavar="P", help="The scan's family-wise error rate.")] = 0.05,
    tests_per_block: Annotated[
        int | None, Option(metavar="N", help="For Bonferroni's correction.  [default: K-1]")
    ] = None,
    columns: shared.Columns = None,
    trust_frequencies: shared.Trust = False,
    match_by: shared.MatchBy = "auto",
    keep_ambiguous: shared.KeepAmbiguous = False,
    all_chromosomes: shared.AllChromosomes = False,
    min_overlap: shared.MinOverlap = 0.2,
    threads: options.Threads = None,
    memory: shared.Memory = None,
    force: options.Force = False,
    quiet: options.Quiet = False,
) -> None:
    """Estimate a group's ancestry along the genome, and scan for selection.

    Writes the table OUT.tsv, the full result OUT.h5, OUT.log, and with --scan OUT.loci.tsv.

    \b
    Example:
      qhat local af.tsv --observed cohort --reference afr,eur --sizes 504,404 --scan -o out
    """
    keywords = shared.as_keywords(locals())
    with reporting(quiet, "chromosomes") as progress:
        qhat.local(**keywords, progress=progress)
