"""The main job from start to end, on a small simulated cohort."""

import tempfile
from pathlib import Path

from qhat.engine.build_panel import panel
from qhat.engine.estimate import estimate
from qhat.engine.simulate import simulate

PEOPLE, MARKERS, REFERENCES, SHOWN = 500, 10_000, 25, 8


def demo(*, seed: int = 1, threads: int | None = None) -> str:
    """Simulate PLINK files, estimate ancestry from them, and return it beside the truth."""
    with tempfile.TemporaryDirectory(prefix="qhat-demo-") as folder:
        prefix = Path(folder, "demo")
        truth = simulate(
            samples=PEOPLE, markers=MARKERS, references=REFERENCES, seed=seed, out=prefix
        )
        reference = panel(f"{prefix}.ref", f"{prefix}.ref.labels.tsv", threads=threads)
        result = estimate(prefix, reference, threads=threads)

    heads = "".join(
        f"   {f'{name} true':>7}  {'estimate (95%)':<19}" for name in result.populations
    )
    lines = [
        f"{PEOPLE} simulated people, {MARKERS:,} markers, {REFERENCES} references per population",
        "",
        f"{'sample':<8}{heads}   status",
    ]
    for i in range(SHOWN):
        cells = "".join(
            f"   {true:7.3f}  {q:.3f} ({lo:.3f}-{hi:.3f})"
            for true, q, lo, hi in zip(
                truth.q[i], result.q[i], result.lo[i], result.hi[i], strict=True
            )
        )
        lines.append(f"{result.samples['sample'][i]:<8}{cells}   {result.status[i]}")
    covered = (result.lo <= truth.q) & (truth.q <= result.hi)
    lines += [
        "",
        f"Over all {PEOPLE} people the mean error is {abs(result.q - truth.q).mean():.4f}, "
        f"and {covered.mean():.1%} of the intervals hold the truth.",
    ]
    return "\n".join(lines)
