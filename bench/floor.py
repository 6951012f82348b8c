"""The start-up floor: the imports that any run needs, and one trivial cached kernel."""

import h5py  # noqa: F401
import numba
import polars  # noqa: F401


@numba.njit(cache=True)
def successor(number: int) -> int:
    return number + 1


successor(1)
