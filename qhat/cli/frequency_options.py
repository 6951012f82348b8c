"""Options that the commands on allele frequencies share."""

from typing import Annotated, Any, Literal

from typer import Argument, Option

from qhat.cli.options import split_list
from qhat.model.errors import InputError

Tables = Annotated[
    list[str],
    Argument(
        metavar="TABLE...",
        help="TSV, CSV, Parquet, GWAS-SSF, a sites VCF or a store. Several form one dataset.",
    ),
]
Observed = Annotated[
    str | None,
    Option(metavar="COLUMN", help="The observed frequencies.  [default: effect_allele_frequency]"),
]
Reference = Annotated[
    str | None,
    Option(metavar="A,B,...", help="The reference columns ('ref_*'), or populations of --panel."),
]
Panel = Annotated[
    str | None, Option(metavar="PANEL.h5", help="Take the references from this panel.")
]
Sizes = Annotated[
    str | None,
    Option(metavar="N,N,...", help="People in each reference, in order or as NAME=N."),
]
Estimator = Annotated[
    Literal["corrected", "plain"],
    Option(help="corrected removes the bias of noisy references; plain gives R's numbers."),
]
KeepSmall = Annotated[bool, Option("--keep-small", help="Keep references with a small share.")]
Columns = Annotated[
    str | None,
    Option(
        metavar="ROLE=NAME,...",
        help="Columns for chrom, position, id, allele1 (counted) and allele2, if not recognised.",
    ),
]
Trust = Annotated[
    bool, Option("--trust-frequencies", help="Accept values that look folded or inverted.")
]
MatchBy = Annotated[
    Literal["auto", "position", "id"], Option(help="The key for matching variants to --panel.")
]
KeepAmbiguous = Annotated[
    bool, Option("--keep-ambiguous", help="With --panel, use A/T and C/G sites too.")
]
AllChromosomes = Annotated[
    bool, Option("--all-chromosomes", help="With --panel, use X, Y and MT too.")
]
MinOverlap = Annotated[
    float, Option(metavar="SHARE", help="With --panel, stop if less of the smaller set matches.")
]
Memory = Annotated[str | None, Option(metavar="SIZE", help="Most memory for sums, such as 2GB.")]


def column_roles(text: str | None) -> dict[str, str] | None:
    items = split_list(text)
    if items is None:
        return None
    if not all("=" in item for item in items):
        raise InputError(f"--columns is {text!r}; write it as chrom=NAME,position=NAME")
    return {role.strip(): name.strip() for role, _, name in (i.partition("=") for i in items)}


def as_keywords(parameters: dict[str, Any]) -> dict[str, Any]:
    """A command's parameters, for the function of the same name and the same parameters."""
    keywords = {name: value for name, value in parameters.items() if name != "quiet"}
    return keywords | {"columns": column_roles(keywords["columns"])}
