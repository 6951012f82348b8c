"""`qhat panel`."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

import qhat
from qhat.cli import frequency_options, options
from qhat.cli.screen import reporting


def panel(
    reference: Annotated[
        list[str],
        Argument(help="Genotypes, or frequencies: a table, sites VCF, .frq.strat, .afreq or .P."),
    ],
    out: Annotated[str, Option("-o", "--out", metavar="PANEL.h5", help="The file to write.")],
    labels: Annotated[
        str | None, Option(metavar="FILE", help="For genotypes: a table of IID and population.")
    ] = None,
    label_column: options.LabelColumn = "population",
    populations: options.Populations = None,
    anonymous: Annotated[
        bool, Option("--anonymous", help="Store no IDs. Members are then not recognised.")
    ] = False,
    sizes: frequency_options.Sizes = None,
    exact: Annotated[
        bool, Option("--exact", help="Instead of --sizes: the frequencies have no noise.")
    ] = False,
    columns: frequency_options.Columns = None,
    min_maf: Annotated[
        float | None,
        Option(metavar="F", help="For a sites VCF or table: drop SNPs rarer in every population."),
    ] = None,
    variants: Annotated[
        str | None, Option(metavar="FILE", help="For a .P: the .bim, or genotypes, of its run.")
    ] = None,
    counted_allele: Annotated[
        Literal["a1", "a2"] | None,
        Option(
            case_sensitive=False,
            help="For a .P: a2 (ADMIXTURE) or a1 (fastmixture).  [default: from the evidence]",
        ),
    ] = None,
    trust_frequencies: frequency_options.Trust = False,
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
    """Make a panel from labelled genotypes, or from allele frequencies.

    \b
    Examples:
      qhat panel hapmap3 --labels labels.tsv --populations YRI,CEU,CHB -o panel.h5
      qhat panel af.tsv --populations afr,eur,iam --sizes 504,404,43 -o panel.h5
      qhat panel reference.csv -o panel.h5
      qhat panel hapmap3.3.P --variants hapmap3.bim --exact -o panel.h5
    """
    from qhat.io.recognise import genotype_format, holds_genotypes

    reading = qhat.GenotypeOptions(min_quality, hard_calls, absent_is_reference, fasta, tmp_dir)
    for_frequencies = sizes or exact or columns or variants or counted_allele or min_maf
    # A VCF with samples can have frequencies in its INFO too, which --populations then names.
    has_people = holds_genotypes(Path(reference[0]))
    if has_people and (populations or for_frequencies) and labels is None:
        has_people = genotype_format(Path(reference[0]))[0] != "vcf"
    if labels is None and not has_people:
        with reporting(quiet):
            qhat.frequency_panel(
                reference,
                populations,
                sizes=sizes,
                exact=exact,
                columns=frequency_options.column_roles(columns),
                min_maf=min_maf,
                variants=variants,
                counted_allele=counted_allele,
                trust_frequencies=trust_frequencies,
                reading=reading,
                out=out,
                force=force,
                threads=threads,
                memory=memory,
            )
        return
    if for_frequencies:
        raise qhat.InputError(
            "--sizes, --exact, --columns, --min-maf, --variants and --counted-allele are for "
            "frequencies, and --labels is for genotypes; drop those that do not apply"
        )
    with reporting(quiet, "variants") as progress:
        qhat.panel(
            reference,
            labels,
            populations=options.split_list(populations),
            label_column=label_column,
            anonymous=anonymous,
            reading=reading,
            out=out,
            force=force,
            threads=threads,
            memory=memory,
            progress=progress,
        )
