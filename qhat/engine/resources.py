"""Threads and memory, and the checks of other simple settings."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, get_args

from qhat.model.errors import InputError

Progress = Callable[[int, int], object]  # called with the work done so far, and the total

MAX_THREADS = 1024
BLOCK_BYTES_PER_THREAD = 64 << 20
BLOCKS_IN_MEMORY = 4  # three in turn, and the copies that set panel members apart
UNITS = {
    "k": 1e3,
    "m": 1e6,
    "g": 1e9,
    "t": 1e12,
    "ki": 2**10,
    "mi": 2**20,
    "gi": 2**30,
    "ti": 2**40,
}


@dataclass(frozen=True)
class Resources:
    threads: int
    block_bytes: int  # of packed calls


def plan_resources(threads: int | None, memory: int | str | None) -> Resources:
    """`memory` is bytes, or a text such as "2GB". It bounds the calls that are held at once."""
    if threads is None:
        affinity = getattr(os, "sched_getaffinity", None)  # Linux only
        threads = len(affinity(0)) if affinity else os.cpu_count() or 1
    if not 1 <= threads <= MAX_THREADS:
        raise InputError(f"--threads is {threads}; it must be from 1 to {MAX_THREADS}")
    if memory is None:
        return Resources(threads, min(threads, 16) * BLOCK_BYTES_PER_THREAD)
    return Resources(threads, _bytes(memory) // BLOCKS_IN_MEMORY)


def _bytes(memory: int | str) -> int:
    if isinstance(memory, int) and memory > 0:
        return memory
    match = re.fullmatch(r"(\d+(?:\.\d+)?) ?([kmgt]i?)b?", str(memory).strip().lower())
    if not match or not float(match[1]):
        raise InputError(f"--memory is {memory!r}; give a size with its unit, such as 2GB or 500MB")
    return int(float(match[1]) * UNITS[match[2]])


def check_choice(name: str, value: str, choices: Any) -> None:
    """Check a setting against its Literal type."""
    if value not in get_args(choices):
        raise InputError(f"{name} is {value!r}; choose from {', '.join(get_args(choices))}")


def check_level(level: float) -> None:
    if not 0 < level < 1:
        raise InputError(f"--level is {level:g}; give a share, such as 0.95")
