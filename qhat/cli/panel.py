"""`qhat panel`."""

from typing import Annotated

from typer import Argument, Option

import qhat
from qhat.cli import options
from qhat.cli.screen import reporting


def panel(
    reference: Annotated[str, Argument(help="PLINK files: the .bed, or their prefix.")],
    labels: Annotated[
        str, Option(metavar="FILE", help="A table with the columns IID and population.")
    ],
    out: Annotated[str, Option("-o", "--out", metavar="PANEL.h5", help="The file to write.")],
    label_column: Annotated[
        str, Option(metavar="NAME", help="The column that holds the labels.")
    ] = "population",
    populations: options.Populations = None,
    anonymous: Annotated[
        bool, Option("--anonymous", help="Store no IDs. Members are then not recognised.")
    ] = False,
    threads: options.Threads = None,
    memory: options.Memory = None,
    force: options.Force = False,
    quiet: options.Quiet = False,
) -> None:
    """Count a labelled reference's alleles into a panel.

    \b
    Example:
      qhat panel hapmap3 --labels labels.tsv --populations YRI,CEU,CHB -o panel.h5
    """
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
