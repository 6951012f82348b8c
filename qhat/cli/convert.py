"""`qhat convert`."""

from typing import Annotated

from typer import Option

import qhat
from qhat.cli import frequency_options as shared
from qhat.cli import options
from qhat.cli.screen import reporting


def convert(
    table: shared.Tables,
    out: Annotated[str, Option("-o", "--out", metavar="STORE.h5", help="The file to write.")],
    frequencies: Annotated[
        str | None,
        Option(metavar="A,B,...", help="Keep only these columns.  [default: all; a VCF's groups]"),
    ] = None,
    columns: shared.Columns = None,
    force: options.Force = False,
    quiet: options.Quiet = False,
) -> None:
    """Write allele frequencies to an HDF5 store, from which other commands stream.

    \b
    Example:
      qhat convert gnomad.chr*.vcf.bgz -o gnomad.h5
    """
    with reporting(quiet):
        roles = shared.column_roles(columns)
        qhat.convert(table, out, frequencies=frequencies, columns=roles, force=force)
