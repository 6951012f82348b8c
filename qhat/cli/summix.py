"""`qhat summix`."""

from typing import Annotated, Literal

from typer import Option

import qhat
from qhat.cli import frequency_options as shared
from qhat.cli import options
from qhat.cli.screen import reporting


def summix(
    table: shared.Tables,
    out: options.Prefix,
    observed: Annotated[
        str | None,
        Option(metavar="A,B,...", help="The observed columns.  [default: effect_allele_frequency]"),
    ] = None,
    reference: shared.Reference = None,
    panel: shared.Panel = None,
    sizes: shared.Sizes = None,
    estimator: shared.Estimator = "corrected",
    keep_small: shared.KeepSmall = False,
    level: Annotated[
        float, Option(metavar="SHARE", help="The intervals' confidence level.")
    ] = 0.95,
    odds_ratio: Annotated[
        str | None,
        Option(metavar="COLUMN", help="Similarity to cases; the one reference is the controls."),
    ] = None,
    resample: Annotated[
        int, Option(metavar="N", help="Also refit on N random draws of variants, such as 100.")
    ] = 0,
    resample_size: Annotated[int, Option(metavar="N", help="Variants in each draw.")] = 100_000,
    seed: options.Seed = 1,
    fst_map: Annotated[
        bool, Option("--map", help="Also write the Fst similarity map's nodes and edges.")
    ] = False,
    fst: Annotated[
        Literal["hudson", "weir-hill"], Option(help="Which Fst weighs the edges.")
    ] = "hudson",
    colours: Annotated[
        str | None, Option(metavar="A,B,...", help="The map's colour for each reference.")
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
    """Estimate the ancestry of groups from their allele frequencies.

    Writes the table OUT.tsv, the full result OUT.h5, and OUT.log.

    \b
    Examples:
      qhat summix af.tsv --observed cohort --reference afr,eur,iam --sizes 504,404,43 -o out
      qhat summix gnomad.sites.vcf.bgz --observed afr,amr --panel panel.h5 -o out
    """
    keywords = shared.as_keywords(locals())
    with reporting(quiet):
        qhat.summix(**keywords)
