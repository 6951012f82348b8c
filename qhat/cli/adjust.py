"""`qhat adjust`."""

from typing import Annotated, Literal

from typer import Option

import qhat
from qhat.cli import frequency_options as shared
from qhat.cli import options
from qhat.cli.screen import reporting


def adjust(
    table: shared.Tables,
    out: options.Prefix,
    observed: shared.Observed = None,
    reference: shared.Reference = None,
    panel: shared.Panel = None,
    sizes: shared.Sizes = None,
    estimator: shared.Estimator = "corrected",
    keep_small: shared.KeepSmall = False,
    target: Annotated[
        str | None,
        Option(metavar="SHARES", help="The mix to reach, or a column whose mix is estimated."),
    ] = None,
    mix: Annotated[
        str | None, Option(metavar="SHARES", help="The observed mix.  [default: estimated]")
    ] = None,
    local: Annotated[
        str | None,
        Option(metavar="LOCAL.h5", help="Adjust each block of this result from its own mix."),
    ] = None,
    observed_size: Annotated[
        float | None, Option(metavar="N", help="People in the observed group.")
    ] = None,
    method: Annotated[
        Literal["average", "leave_one_out"],
        Option(help="Leave out each group in turn, or the last, which needs no reference."),
    ] = "average",
    compare: Annotated[
        str | None, Option(metavar="COLUMN", help="The target's own frequencies, for Lin's CCC.")
    ] = None,
    filter: Annotated[
        Literal["default", "symmetric", "none"],
        Option(help="default clips, and removes rows well below 0; symmetric also above 1."),
    ] = "default",
    cutoff: Annotated[
        float, Option(metavar="AF", help="How far outside [0, 1] the filter removes a row.")
    ] = 0.005,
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
    """Move a group's allele frequencies to another mix of ancestries.

    Writes the kept rows with adjusted_af to OUT.tsv, and OUT.summary.tsv, OUT.h5 and OUT.log.

    \b
    Example:
      qhat adjust af.tsv --observed cohort --reference afr,eur --target afr=1 -o out
    """
    keywords = shared.as_keywords(locals())
    with reporting(quiet):
        qhat.adjust(**keywords)
