"""The compiler settings that every kernel shares.

Kernels allocate nothing and count no references: their callers pass in the arrays to work
in. There is no fastmath, so a sum is the same wherever it is compiled or inlined.
"""

import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar, cast

from numba import njit

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_SOURCE_STAMP = zlib.crc32(
    b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
)


@contextmanager
def _ignoring_write_errors() -> Iterator[None]:
    with suppress(OSError):
        yield


def kernel(function: Function) -> Function:
    """Compile a function that Python calls, and cache it on disk."""
    # Numba watches only the function's own file, and would keep stale copies of its callees.
    function.__qualname__ += f"_{_SOURCE_STAMP:08x}"
    try:
        compiled = njit(cache=True, **_OPTIONS)(function)
    except RuntimeError:  # no writable cache folder: compile on every run
        return cast(Function, njit(**_OPTIONS)(function))
    # Nor is a full disk a reason to stop.
    compiled._cache.save_overload = _ignoring_write_errors()(compiled._cache.save_overload)
    return cast(Function, compiled)


def helper(function: Function) -> Function:
    """Compile a function that only other kernels call."""
    return cast(Function, njit(no_cpython_wrapper=True, **_OPTIONS)(function))


def inlined(function: Function) -> Function:
    """Compile a helper into its callers, so that its values stay in registers."""
    return cast(Function, njit(no_cpython_wrapper=True, forceinline=True, **_OPTIONS)(function))
