"""Options that several commands share."""

from typing import Annotated

from typer import Argument, Option

Prefix = Annotated[str, Option("-o", "--out", metavar="OUT", help="Prefix of the output files.")]
Force = Annotated[bool, Option("--force", help="Replace outputs that exist.")]
Quiet = Annotated[bool, Option("--quiet", help="Print only errors.")]
Threads = Annotated[int | None, Option(metavar="N", help="Threads.  [default: all CPUs]")]
Memory = Annotated[
    str | None, Option(metavar="SIZE", help="Most memory for genotypes, such as 2GB.")
]
Populations = Annotated[
    str | None,
    Option(metavar="A,B,...", help="The populations to use, in this order.  [default: all]"),
]
LabelColumn = Annotated[str, Option(metavar="NAME", help="The column that holds the labels.")]
Genotypes = Annotated[
    list[str],
    Argument(help="PLINK, VCF, BCF, BGEN, ...: one file, or one per chromosome or person."),
]
MinQuality = Annotated[
    float, Option(metavar="R2", help="Drop sites whose imputation quality is below this.")
]
HardCalls = Annotated[bool, Option("--hard-calls", help="Use calls even where there are dosages.")]
AbsentIsReference = Annotated[
    bool, Option("--absent-is-reference", help="Sites that a VCF omits are homozygous reference.")
]
Fasta = Annotated[
    str | None, Option(metavar="FILE", help="The genome, for the allele at sites without a record.")
]
TmpDir = Annotated[
    str | None, Option(metavar="FOLDER", help="For temporary genotypes.  [default: TMPDIR]")
]
Seed = Annotated[int, Option(metavar="N", help="Seed of the random numbers.")]


def split_list(text: str | None) -> list[str] | None:
    """The items of a comma-separated option."""
    return None if text is None else [item.strip() for item in text.split(",") if item.strip()]
