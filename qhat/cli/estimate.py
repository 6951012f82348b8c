"""`qhat estimate`."""

from typing import Annotated, Literal

from typer import Option

import qhat
from qhat.cli import options
from qhat.cli.screen import reporting


def estimate(
    genotypes: options.Genotypes,
    panel: Annotated[str, Option(metavar="PANEL.h5", help="A panel from `qhat panel`.")],
    out: options.Prefix,
    method: Annotated[
        Literal["corrected", "mle"],
        Option(help="corrected removes the bias of a finite reference; mle keeps it."),
    ] = "corrected",
    solver: Annotated[Literal["newton", "em"], Option(help="How the MLE is found.")] = "newton",
    level: Annotated[
        float, Option(metavar="SHARE", help="The intervals' confidence level.")
    ] = 0.95,
    populations: options.Populations = None,
    keep: Annotated[
        str | None, Option(metavar="FILE", help="Estimate only these people (IID, or FID IID).")
    ] = None,
    match_by: Annotated[
        Literal["auto", "position", "id"],
        Option(help="The key for matching variants; auto takes the one that gives more."),
    ] = "auto",
    keep_ambiguous: Annotated[
        bool, Option("--keep-ambiguous", help="Use A/T and C/G sites, trusting their strand.")
    ] = False,
    all_chromosomes: Annotated[
        bool, Option("--all-chromosomes", help="Use X, Y and MT too, as if diploid.")
    ] = False,
    min_overlap: Annotated[
        float, Option(metavar="SHARE", help="Stop if less of the smaller variant set matches.")
    ] = 0.2,
    members: Annotated[
        Literal["auto", "none", "all"],
        Option(
            help="Whom to leave out of the panel for their own estimate: those who share an ID "
            "with it and whose genotypes agree (auto), nobody, or all who share an ID."
        ),
    ] = "auto",
    min_quality: options.MinQuality = 0.8,
    hard_calls: options.HardCalls = False,
    absent_is_reference: options.AbsentIsReference = False,
    fasta: options.Fasta = None,
    tmp_dir: options.TmpDir = None,
    threads: options.Threads = None,
    memory: options.Memory = None,
    force: options.Force = False,
    quiet: options.Quiet = False,
) -> None:
    """Estimate each person's ancestry, with intervals.

    Writes the table OUT.tsv, the full result OUT.h5, and OUT.log.

    \b
    Example:
      qhat estimate cohort --panel panel.h5 -o out
    """
    with reporting(quiet, "people") as progress:
        qhat.estimate(
            genotypes,
            panel,
            method=method,
            solver=solver,
            level=level,
            populations=options.split_list(populations),
            keep=keep,
            match_by=match_by,
            keep_ambiguous=keep_ambiguous,
            all_chromosomes=all_chromosomes,
            min_overlap=min_overlap,
            members=members,
            reading=qhat.GenotypeOptions(
                min_quality, hard_calls, absent_is_reference, fasta, tmp_dir
            ),
            out=out,
            force=force,
            threads=threads,
            memory=memory,
            progress=progress,
        )
