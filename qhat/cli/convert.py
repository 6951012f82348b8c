"""`qhat convert`."""

from typing import Annotated

from typer import Argument, Option

import qhat
from qhat.cli import frequency_options, options
from qhat.cli.screen import reporting


def convert(
    inputs: Annotated[
        list[str], Argument(help="Genotypes or allele frequencies. Several form one dataset.")
    ],
    out: Annotated[str, Option("-o", "--out", metavar="STORE.h5", help="The file to write.")],
    panel: Annotated[
        str | None, Option(metavar="PANEL.h5", help="Keep only the genotypes at its variants.")
    ] = None,
    hard_calls: options.HardCalls = False,
    absent_is_reference: options.AbsentIsReference = False,
    fasta: options.Fasta = None,
    tmp_dir: options.TmpDir = None,
    frequencies: Annotated[
        str | None,
        Option(metavar="A,B,...", help="Keep only these columns of frequencies."),
    ] = None,
    columns: frequency_options.Columns = None,
    threads: options.Threads = None,
    memory: options.Memory = None,
    force: options.Force = False,
    quiet: options.Quiet = False,
) -> None:
    """Write genotypes or allele frequencies to an HDF5 store, which reads quickly.

    \b
    Examples:
      qhat convert cohort.chr*.vcf.gz --panel panel.h5 -o cohort.h5
      qhat convert gnomad.chr*.vcf.bgz -o gnomad.h5
    """
    reading = qhat.GenotypeOptions(
        hard_calls=hard_calls, absent_is_reference=absent_is_reference, fasta=fasta, tmp_dir=tmp_dir
    )
    with reporting(quiet, "variants") as progress:
        qhat.convert(
            inputs,
            out,
            panel=panel,
            reading=reading,
            frequencies=frequencies,
            columns=frequency_options.column_roles(columns),
            force=force,
            threads=threads,
            memory=memory,
            progress=progress,
        )
