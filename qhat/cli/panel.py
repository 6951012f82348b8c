"""`qhat panel`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import qhat
from qhat.cli import frequency_options, options
from qhat.cli.screen import reporting


def panel(
    reference: Annotated[
        str, Argument(help="PLINK files (the .bed, or their prefix), or a table of frequencies.")
    ],
    out: Annotated[str, Option("-o", "--out", metavar="PANEL.h5", help="The file to write.")],
    labels: Annotated[
        str | None, Option(metavar="FILE", help="For genotypes: a table of IID and population.")
    ] = None,
    label_column: Annotated[
        str, Option(metavar="NAME", help="The column that holds the labels.")
    ] = "population",
    populations: options.Populations = None,
    anonymous: Annotated[
        bool, Option("--anonymous", help="Store no IDs. Members are then not recognised.")
    ] = False,
    sizes: frequency_options.Sizes = None,
    exact: Annotated[
        bool, Option("--exact", help="Instead of --sizes: the frequencies have no noise.")
    ] = False,
    columns: frequency_options.Columns = None,
    trust_frequencies: frequency_options.Trust = False,
    threads: options.Threads = None,
    memory: options.Memory = None,
    force: options.Force = False,
    quiet: options.Quiet = False,
) -> None:
    """Make a panel from labelled genotypes, or from allele frequencies.

    \b
    Examples:
      qhat panel hapmap3 --labels labels.tsv --populations YRI,CEU,CHB -o panel.h5
      qhat panel af.tsv --populations afr,eur,iam --sizes 504,404,43 -o panel.h5
    """
    if labels is None:
        if Path(reference).suffix in (".bed", ".bim", ".fam") or Path(f"{reference}.bed").exists():
            raise qhat.InputError(f"{reference}: genotypes need --labels, each person's population")
        with reporting(quiet):
            qhat.frequency_panel(
                reference,
                populations,
                sizes=sizes,
                exact=exact,
                columns=frequency_options.column_roles(columns),
                trust_frequencies=trust_frequencies,
                out=out,
                force=force,
            )
        return
    if sizes or exact or columns:
        raise qhat.InputError("--sizes, --exact and --columns are for frequencies; drop --labels")
    with reporting(quiet, "variants") as progress:
        qhat.panel(
            reference,
            labels,
            populations=options.split_list(populations),
            label_column=label_column,
            anonymous=anonymous,
            out=out,
            force=force,
            threads=threads,
            memory=memory,
            progress=progress,
        )
