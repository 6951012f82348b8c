"""`qhat demo`."""

import qhat
from qhat.cli import options


def demo(seed: options.Seed = 1, threads: options.Threads = None) -> None:
    """Run the main job on a simulated cohort, beside the truth.

    The first run compiles the kernels, which takes some seconds. No files are left behind.

    \b
    Example:
      qhat demo
    """
    print(qhat.demo(seed=seed, threads=threads))
