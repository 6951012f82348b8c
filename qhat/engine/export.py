"""Handing a result or a panel to another program."""

import os
from pathlib import Path
from types import SimpleNamespace
from typing import Any, Literal, cast

import numpy as np

from qhat.engine.build_panel import NO_LABEL, find_labels
from qhat.engine.journal import Journal
from qhat.engine.lookup import find_people
from qhat.engine.resources import check_choice
from qhat.engine.stored import Stored, load
from qhat.io import exports
from qhat.io.outputs import check_outputs, output_prefix, write_outputs
from qhat.io.people import PeopleTable
from qhat.io.source import GenotypeSource
from qhat.io.text import PathLike
from qhat.kernels.arrays import Flags
from qhat.model.ancestry import Ancestry
from qhat.model.errors import InputError
from qhat.model.panel import Panel, find_populations

Format = Literal["admixture", "pong", "covar", "parquet"]
UNLABELLED = "unlabelled"


def export(
    stored: Stored | PathLike,
    format: Format,
    out: PathLike,
    *,
    labels: Any = None,
    label_column: str = "population",
    drop: str | None = None,
    force: bool = False,
) -> list[Path]:
    """Write a result or a panel in another program's format, and return the files.

    Args:
        stored: A result or a `Panel`, or its .h5 file.
        format: "admixture" (.Q and .Q_se, or a panel's .P), "pong", "covar" (PLINK covariates)
            or "parquet".
        out: A prefix for the files.
        labels, label_column: For pong: the groups to draw, as in `panel`. The default is each
            person's largest ancestry.
        drop: For covar: the population to leave out, since the shares add up to 1. The default
            is the one with the largest mean.
        force: Replace files that exist.
    """
    check_choice("format", format, Format)
    if (labels is not None and format != "pong") or (drop is not None and format != "covar"):
        raise InputError("--labels is for --format pong, and --drop for --format covar")
    name, inputs = "the result", []
    if isinstance(stored, str | os.PathLike):
        name, inputs, stored = os.fspath(stored), [Path(stored)], load(stored)
    prefix, journal = output_prefix(out), Journal("export")

    if format == "parquet" and isinstance(stored, Panel):
        writers = exports.parquet(exports.panel_table(stored), prefix)
    elif format == "parquet" and hasattr(stored, "to_frame"):
        writers = exports.parquet(stored.to_frame(), prefix)
    elif format == "admixture" and isinstance(stored, Panel):
        writers = exports.admixture_p(stored, _called(stored, name, journal), prefix)
    elif not isinstance(stored, Ancestry):
        raise InputError(f"{name}: cannot be written as {format}; give a result of `qhat estimate`")
    else:
        estimated = np.asarray(~np.isnan(stored.q).any(axis=1))
        if absent := int((~estimated).sum()):
            fate = (
                "are left out of every file" if format == "pong" else "have rows of missing values"
            )
            journal.note(f"{absent:,} people without an estimate {fate}")
        if doubtful := int((estimated & (stored.status != "ok")).sum()):
            journal.warn(f"{doubtful:,} people's status is not ok, which these files cannot show")
        if format == "admixture":
            writers = exports.admixture_q(stored, prefix)
        elif not estimated.any():
            raise InputError(f"{name}: nobody has an estimate, so there is nothing to write")
        elif format == "covar":
            writers = exports.covariates(
                stored, _covariates(stored, estimated, drop, journal), prefix
            )
        else:
            groups = np.array(stored.populations, object)[np.nan_to_num(stored.q).argmax(axis=1)]
            if labels is not None:
                people = cast(
                    GenotypeSource, SimpleNamespace(name=name, samples=stored.samples, paths=())
                )
                table = find_labels(labels, label_column, people)
                groups, inputs = np.array(_groups(table, people), object), [*inputs, *table.paths]
            writers = exports.pong(stored, estimated, groups[estimated].tolist(), prefix)
    check_outputs(writers, force=force, inputs=inputs)
    write_outputs(writers, force=force)
    return list(writers)


def _called(panel: Panel, name: str, journal: Journal) -> Flags:
    """ADMIXTURE has no way to write a frequency that is unknown."""
    called = np.asarray((panel.copies > 0).all(axis=1))
    if not called.any():
        raise InputError(f"{name}: no variant has calls in every population; export it as parquet")
    if not called.all():
        journal.warn(
            f"{(~called).sum():,} variants without calls in some population are left out; the "
            ".bim beside the .P lists the others"
        )
    return called


def _covariates(
    result: Ancestry, estimated: Flags, drop: str | None, journal: Journal
) -> list[str]:
    """All populations but one, and none whose share is constant: either would be collinear."""
    q, names = result.q[estimated], result.populations
    varying = [
        x for x, spread in zip(names, np.ptp(q, axis=0), strict=True) if spread or len(q) == 1
    ]
    if len(varying) < 2:
        raise InputError("everyone has the same ancestry, so it is no covariate")
    dropped = max(varying, key=lambda name: q[:, names.index(name)].mean())
    if drop is not None:
        (dropped,) = find_populations([drop], names, "the result")
    if dropped not in varying:
        raise InputError(
            f"everyone has the same share of {dropped}, so the others would stay collinear; "
            f"--drop one of {', '.join(varying)}"
        )
    kept = [name for name in varying if name != dropped]
    journal.note(f"Left out, to avoid collinearity: {', '.join(x for x in names if x not in kept)}")
    return kept


def _groups(table: PeopleTable, people: GenotypeSource) -> list[str]:
    groups, spelling = [UNLABELLED] * len(people.samples), dict[str, str]()
    for index, label in find_people(table, people).select("index", "label").iter_rows():
        if label.casefold() not in NO_LABEL:
            groups[index] = spelling.setdefault(label.casefold(), label)
    return groups
