"""Timing whole processes, and saying on which machine."""

import os
import platform
import subprocess
import sys
import sysconfig
import tempfile
import time
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

from llvmlite import binding

FLOOR = [sys.executable, str(Path(__file__).with_name("floor.py"))]


@dataclass(frozen=True)
class Timing:
    seconds: float
    peak_bytes: int


def program(name: str) -> str:
    """A command that is installed beside this Python."""
    path = Path(sysconfig.get_path("scripts"), name)
    if not path.exists():
        sys.exit(f"{name} is not installed; run: pip install '.[bench]'")
    return str(path)


def time_process(*command: object, **environment: str) -> Timing:
    """Wall time and peak resident memory of one run."""
    # Without bytecode, imports take twice as long.
    variables = {k: v for k, v in os.environ.items() if k != "PYTHONDONTWRITEBYTECODE"}
    with tempfile.TemporaryFile() as output:
        start = time.perf_counter()
        process = subprocess.Popen(
            list(map(str, command)), stdout=output, stderr=output, env=variables | environment
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            output.seek(0)
            sys.exit(f"{command} failed:\n{output.read().decode()}")
    return Timing(seconds, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024))


def describe_machine(*packages: str) -> dict[str, object]:
    features = binding.get_host_cpu_features()
    return {
        "cpu": binding.get_host_cpu_name(),
        "vectors": next((name for name in ("avx512f", "avx2", "neon") if features.get(name)), "?"),
        "cores": os.cpu_count(),
        "memory_gb": round(os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 1e9),
        "system": f"{platform.system()} {platform.machine()}",
        "python": platform.python_version(),
        **{name: metadata.version(name) for name in ("qhat", "numba", "polars", *packages)},
    }
