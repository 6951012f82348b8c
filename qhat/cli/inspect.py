"""`qhat inspect`."""

from typing import Annotated

from typer import Argument

import qhat


def inspect(file: Annotated[str, Argument(help="A panel, a store, or a result's .h5.")]) -> None:
    """Describe one of qhat's files, and check it for damage.

    \b
    Example:
      qhat inspect panel.h5
    """
    print(qhat.inspect(file))
