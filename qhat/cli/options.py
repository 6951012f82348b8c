"""Options that several commands share."""

from typing import Annotated

from typer import Option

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
Seed = Annotated[int, Option(metavar="N", help="Seed of the random numbers.")]


def split_list(text: str | None) -> list[str] | None:
    """The items of a comma-separated option."""
    return None if text is None else [item.strip() for item in text.split(",") if item.strip()]
