"""`qhat export`."""

from typing import Annotated, Literal

from typer import Argument, Option

import qhat
from qhat.cli import options
from qhat.cli.screen import reporting


def export(
    file: Annotated[str, Argument(help="A result's .h5 file, or a panel.")],
    format: Annotated[
        Literal["admixture", "pong", "covar", "parquet"],
        Option(
            case_sensitive=False,
            help="ADMIXTURE's .Q and .Q_se or .P, pong's files, PLINK covariates, or Parquet.",
        ),
    ],
    out: options.Prefix,
    labels: Annotated[
        str | None, Option(metavar="FILE", help="For pong: a table of IID and the group to draw.")
    ] = None,
    label_column: options.LabelColumn = "population",
    drop: Annotated[
        str | None,
        Option(metavar="NAME", help="For covar: the population to leave out.  [default: largest]"),
    ] = None,
    force: options.Force = False,
    quiet: options.Quiet = False,
) -> None:
    """Write a result or a panel in another program's format.

    \b
    Examples:
      qhat export out.h5 --format admixture -o out
      qhat export out.h5 --format pong --labels labels.tsv -o out
    """
    with reporting(quiet):
        qhat.export(
            file, format, out, labels=labels, label_column=label_column, drop=drop, force=force
        )
