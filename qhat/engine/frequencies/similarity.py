"""Fst between references, and the similarity map of those that are in a mix."""

import colorsys
from collections.abc import Sequence
from typing import Any, Literal, Unpack

import numpy as np
import polars as pl

from qhat.engine.frequencies import settings
from qhat.engine.frequencies.dataset import Dataset, Loader
from qhat.engine.frequencies.loading import Request
from qhat.engine.journal import Journal
from qhat.engine.resources import plan_resources
from qhat.kernels.arrays import Floats, Indices
from qhat.kernels.squares import THRESHOLD_DECIMALS
from qhat.model.errors import InputError

Fst = Literal["hudson", "weir-hill"]

LEAST_NODE = 0.005
NODE_SCALE = 90
THINNEST, THICKEST = 1.0, 10.0
GOLDEN_TURN = 0.381966  # hues this far apart stay distinct, however many there are


def fst(
    table: Any,
    reference: Any,
    sizes: settings.PerGroup | None = None,
    **reading: Unpack[settings.Reading],
) -> pl.DataFrame:
    """Fst between each pair of a table's columns: `from`, `to`, `hudson` and `weir_hill`.

    Args:
        table, reference, sizes, reading: As in `summix`.
    """
    request = Request(table, None, reference, None, reading, needs_observed=False)
    dataset = request.load(sizes, plan_resources(None, None), Journal("fst"))
    return pairwise_fst(dataset, np.arange(len(dataset.populations)))


def pairwise_fst(dataset: Dataset, groups: Indices) -> pl.DataFrame:
    """Ratios of sums over the variants that both groups have."""
    if dataset.sizes is None:
        raise InputError("Fst needs the number of people in each reference; add --sizes")

    def sum_piece(load: Loader) -> Floats:
        piece = load()
        frequency, copies = (
            np.ascontiguousarray(x.T[groups]) for x in (piece.reference, piece.copies)
        )
        sums = np.zeros((len(first), 4))
        for pair, (i, j) in enumerate(zip(first, second, strict=True)):
            sums[pair] = np.nansum(_terms(frequency[i], frequency[j], copies[i], copies[j]), axis=1)
        return sums

    first, second = np.triu_indices(len(groups), 1)
    sums = np.sum(list(dataset.each(sum_piece, dataset.loaders)), axis=0)
    names = pl.Series(dataset.populations)
    with np.errstate(invalid="ignore"):
        values = {"hudson": sums[:, 0] / sums[:, 1], "weir_hill": sums[:, 2] / sums[:, 3]}
    return pl.DataFrame({"from": names[groups[first]], "to": names[groups[second]]} | values)


def _terms(p: Floats, q: Floats, a: Floats, b: Floats) -> list[Floats]:
    """Each variant's numerator and denominator: Hudson's, then Weir and Hill's."""
    square, spread_p, spread_q, h = (p - q) ** 2, p * (1 - p), q * (1 - q), a * b / (a + b)
    between, within = h * square, (a * spread_p + b * spread_q) / (a + b - 2)
    return [
        square - spread_p / (a - 1) - spread_q / (b - 1),
        square + spread_p + spread_q,
        between - within,
        between + (2 * h - 1) * within,
    ]


def similarity_map(
    dataset: Dataset, q: Floats, method: Fst, colours: Sequence[str] | None
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The nodes and the edges for each observed group. Similar groups get wide edges."""
    names = dataset.populations
    colours = colours or [_colour(k) for k in range(len(names))]
    shown = q.round(THRESHOLD_DECIMALS) >= LEAST_NODE
    nodes = pl.DataFrame(
        [
            (dataset.observed[m], names[k], q[m, k], f"{names[k]} {q[m, k]:.0%}", colours[k])
            for m, k in np.argwhere(shown).tolist()
        ],
        {"observed": str, "id": str, "q": float, "label": str, "colour": str},
        orient="row",
    ).with_columns(size=NODE_SCALE * pl.col("q"))

    pairs = pairwise_fst(dataset, np.flatnonzero(shown.any(axis=0)))
    weight = pl.col("weight")
    distance = ((weight - weight.min()) / (weight.max() - weight.min())).fill_nan(0.5)
    edges = [
        pairs.filter(pl.all_horizontal(pl.col("from", "to").is_in(np.array(names)[row].tolist())))
        .select(pl.lit(observed).alias("observed"), pl.all(), weight=method.replace("-", "_"))
        .with_columns(width=THICKEST - (THICKEST - THINNEST) * distance)
        for observed, row in zip(dataset.observed, shown, strict=True)
    ]
    return nodes, pl.concat(edges).fill_nan(None)


def _colour(index: int) -> str:
    channels = colorsys.hls_to_rgb(index * GOLDEN_TURN % 1, 0.5, 0.6)
    return "#" + "".join(f"{round(255 * channel):02x}" for channel in channels)
