"""Several files as one dataset: the same people at other variants, or other people."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

import numpy as np
import polars as pl

from qhat.io.people import PeopleTable
from qhat.io.records.census import Census, census_of
from qhat.io.request import Request
from qhat.io.row_file import RowFile
from qhat.io.shelf import Shelf, Shelved
from qhat.io.source import GenotypeSource, read_calls
from qhat.io.union import ABSENT, Union, site_keys
from qhat.kernels import packed
from qhat.kernels.arrays import Bytes, Indices
from qhat.model.errors import InputError
from qhat.model.samples import NO_FAMILY
from qhat.model.variants import QUALITY

MAX_KEPT_OPEN = 32  # enough for a file per chromosome; more are copied to one temporary file
VALUES_AT_ONCE = 1 << 24
MAX_REPEATED_SITES = 0.1  # of a file; SNPs and indels, or neighbouring chunks, share a few
RULE = "give one file per chromosome, each with everyone, or files of different people"


def read_several(
    paths: Sequence[Path], request: Request, open_file: Callable[[Path, Request], GenotypeSource]
) -> GenotypeSource:
    dataset = _Files(f"{paths[0]} and {len(paths) - 1:,} more", request, len(paths))
    parts = (dataset.add(open_file(path, request)) for path in paths)
    first, second = next(parts), next(parts)
    kind = ByVariants if _shared_person(_index(first[0].samples), second[0].samples) else ByPeople
    return kind(dataset, chain([first, second], parts))


@dataclass(frozen=True)
class _Part:
    """One file's genotypes, without its table of variants."""

    name: str
    samples: pl.DataFrame
    bits: int
    fill: Callable[[Indices, Indices, Bytes], None]

    def read(self, variants: Indices, samples: Indices, bits: int) -> Bytes:
        rows = packed.allocate(len(variants), len(samples), self.bits)
        self.fill(variants, samples, rows)
        return rows if bits == self.bits else packed.widen(rows)


class _Files:
    """What is gathered from the files as they are opened, one at a time."""

    def __init__(self, name: str, request: Request, num_files: int) -> None:
        self.name, self.request, self.shelf = name, request, Shelf(request.tmp_dir)
        self._copies = num_files > MAX_KEPT_OPEN
        self._given: set[Path] = set()
        self.paths: list[Path] = []
        self.num_listed: list[int] = []
        self.labels: list[pl.DataFrame] = []
        self.has_ids, self.bits, self.census = True, packed.CALL_BITS, Census()

    def add(self, source: GenotypeSource) -> tuple[_Part, pl.DataFrame]:
        """The file, and those of its variants that the request has a use for."""
        if (main := source.paths[0].resolve()) in self._given:
            raise InputError(f"{source.name}: is given twice; name each file or file set once")
        self._given.add(main)
        self.paths += source.paths
        self.num_listed.append(source.num_listed)
        self.has_ids &= source.has_ids
        self.census += census_of(source)
        self.bits = max(self.bits, source.bits)
        if labels := getattr(source, "labels", None):
            self.labels.append(labels.rows)
        sites, rows = self.request.sites, np.arange(len(source.variants))
        if sites and len(rows):
            rows = rows[sites.wanted(source.variants)]

        def fill(variants: Indices, samples: Indices, out: Bytes) -> None:
            source.read(rows[variants], samples, out)

        reader = self._copy(source, rows) if self._copies else fill
        return _Part(source.name, source.samples, source.bits, reader), source.variants[rows]

    def _copy(
        self, source: GenotypeSource, rows: Indices
    ) -> Callable[[Indices, Indices, Bytes], None]:
        everyone = np.arange(len(source.samples))
        width = packed.row_bytes(len(everyone), source.bits)
        copy = RowFile(self.shelf.file, source.name, self.shelf.file.tell(), width, source.bits)
        for some in _runs(len(rows), len(everyone)):
            self.shelf.put(read_calls(source, rows[some], everyone)[:, :width])
        return lambda variants, samples, out: copy.gather(
            variants, samples, out, np.arange(len(variants))
        )


class _Dataset:
    def __init__(
        self, files: _Files, samples: pl.DataFrame, variants: pl.DataFrame, num_listed: int
    ) -> None:
        self._shelf = files.shelf  # its file closes with it
        self.name, self.paths = files.name, tuple(files.paths)
        self.has_ids, self.bits = files.has_ids, files.bits
        self.samples, self.variants = samples, variants
        self.num_listed = max(num_listed, len(variants))
        self.labels = None
        if files.labels:
            self.labels = PeopleTable(self.name, pl.concat(files.labels, how="diagonal"))


class ByVariants(_Dataset):
    """Files of the same people, such as one per chromosome. The first sets their order."""

    def __init__(self, files: _Files, parts: Iterable[tuple[_Part, pl.DataFrame]]) -> None:
        self._parts: list[_Part] = []
        self._orders: list[Indices | None] = []
        tables = []
        for part, variants in parts:
            first = self._parts[0] if self._parts else part
            self._orders.append(_order_of(first, part))
            self._parts.append(replace(part, samples=first.samples))
            tables.append(variants)
        self._starts = np.cumsum([0, *map(len, tables)])
        super().__init__(
            files, first.samples, pl.concat(tables, how="diagonal"), sum(files.num_listed)
        )
        self._check_sites_differ()
        self.census = files.census  # each file may have had too few sites to tell
        self.census.refuse_variants_only(self, files.request.sites)
        files.request.note(f"{len(tables):,} files hold the same people at different variants")

    def _check_sites_differ(self) -> None:
        sizes = np.diff(self._starts)
        sites = pl.DataFrame(
            {"site": site_keys(self.variants), "file": np.repeat(np.arange(len(sizes)), sizes)}
        )
        repeats = sites.drop_nulls().with_columns(first=pl.col("file").min().over("site"))
        repeats = repeats.filter(pl.col("file") != pl.col("first"))
        counts = np.bincount(repeats["file"].to_numpy(), minlength=len(sizes))
        for file in np.flatnonzero(counts > MAX_REPEATED_SITES * sizes).tolist():
            earlier = self._parts[repeats.filter(file=file)["first"][0]]
            raise InputError(
                f"{self._parts[file].name}: has the same people as {earlier.name} (such as "
                f"{self.samples['sample'][0]!r}), and repeats {counts[file]:,} sites; if they are "
                "other people give them their own IDs, or else leave one file out"
            )

    def read(self, variants: Indices, samples: Indices, out: Bytes) -> None:
        for index, places in _by_part(self._starts, variants):
            order, rows = self._orders[index], variants[places] - self._starts[index]
            people = samples if order is None else order[samples]
            for some in _runs(len(places), len(samples)):
                out[places[some]] = self._parts[index].read(rows[some], people, self.bits)


class ByPeople(_Dataset):
    """Files of different people, at the variants that any of them has."""

    def __init__(self, files: _Files, parts: Iterable[tuple[_Part, pl.DataFrame]]) -> None:
        self._parts: list[_Part] = []
        union, shelf, request = Union(), files.shelf, files.request
        everyone: dict[str, dict[str, str]] = defaultdict(dict)
        shelved = []
        for part, variants in parts:
            if shared := _shared_person(everyone, part.samples):
                raise InputError(
                    f"{part.name}: {shared[0]!r} is in {shared[1]} too, but not everyone is in "
                    f"every file; {RULE}"
                )
            for family, sample in part.samples.iter_rows():
                everyone[sample][family] = part.name
            if variants.is_empty():
                cause = "no overlap with the panel" if request.sites else "has no variants"
                raise InputError(f"{part.name}: {cause}; {RULE}, on the panel's genome build")
            quality = variants.get_column(QUALITY, default=pl.Series(dtype=pl.Float64))
            shelved.append(
                (shelf.put(union.add(variants, part.name)), shelf.put(quality.to_numpy()))
            )
            self._parts.append(part)

        variants = union.finish(request.sites.variants if request.sites else None)
        worst, other_strand = np.full(len(variants), np.nan), []
        self._codes: list[Shelved] = []
        for part, (keys, qualities) in zip(self._parts, shelved, strict=True):
            codes, flips = union.locate(keys.take())
            self._codes.append(shelf.put(codes.astype(np.uint32).view(np.int32)))
            other_strand += [part.name] if flips > 0.01 * keys.length else []
            if qualities.length:
                worst = np.fmin(
                    worst, np.where(codes == ABSENT, np.nan, qualities.take(codes // 2))
                )
        if not np.isnan(worst).all():
            variants = variants.with_columns(pl.Series(QUALITY, worst, nan_to_null=True))
        self._starts = np.cumsum([0, *(len(part.samples) for part in self._parts)])
        samples = pl.concat(part.samples for part in self._parts).rechunk()
        super().__init__(files, samples, variants, max(files.num_listed))
        request.note(f"{len(self._parts):,} files hold different people")
        for names, finding in (
            (union.other_builds, "another genome build, and were joined by rsID"),
            (
                other_strand,
                "the other strand at some sites, so A/T and C/G sites cannot be trusted",
            ),
        ):
            if names:
                request.note(f"Warning: {len(names):,} files, such as {names[0]}, are on {finding}")

    def read(self, variants: Indices, samples: Indices, out: Bytes) -> None:
        groups = list(_by_part(self._starts, samples))
        width = out.shape[1] * 8 // self.bits
        for some in _runs(len(variants), width):
            wanted = variants[some]
            # A byte each, since a file's people need not start at a whole byte of `out`.
            values = np.full(
                (len(wanted), width), packed.missing_byte(packed.DOSAGE_BITS), np.uint8
            )
            for index, places in groups:
                codes = self._codes[index].take(wanted).astype(np.int64)
                rows = np.flatnonzero(codes != ABSENT)
                if len(rows):
                    people, codes = samples[places] - self._starts[index], codes[rows]
                    found = self._parts[index].read(codes >> 1, people, packed.DOSAGE_BITS)
                    packed.swap_alleles(found, np.flatnonzero(codes & 1), packed.DOSAGE_BITS)
                    in_one_run = places[-1] - places[0] == len(places) - 1
                    target = (
                        (rows, slice(places[0], places[-1] + 1))
                        if in_one_run
                        else np.ix_(rows, places)
                    )
                    values[target] = found[:, : len(places)]
            out[some] = values if self.bits == packed.DOSAGE_BITS else packed.round_dosages(values)


def _runs(num_rows: int, num_samples: int) -> Iterator[slice]:
    step = VALUES_AT_ONCE // max(num_samples, 256) + 1
    return (slice(first, first + step) for first in range(0, num_rows, step))


def _by_part(starts: Indices, indices: Indices) -> Iterator[tuple[int, Indices]]:
    """Each part that holds some of `indices`, with their places."""
    parts = np.searchsorted(starts, indices, side="right") - 1
    order = np.argsort(parts, kind="stable")
    for places in np.split(order, np.flatnonzero(np.diff(parts[order])) + 1):
        if len(places):
            yield int(parts[places[0]]), places


def _index(samples: pl.DataFrame) -> dict[str, dict[str, str]]:
    families: dict[str, dict[str, str]] = defaultdict(dict)
    for family, sample in samples.iter_rows():
        families[sample][family] = ""
    return families


def _shared_person(
    known: dict[str, dict[str, str]], samples: pl.DataFrame
) -> tuple[str, str] | None:
    """An ID that `known` has too, and its file. Two family IDs that differ make two people."""
    for family, sample in samples.iter_rows():
        for theirs, file in known.get(sample, {}).items():
            if family == theirs or NO_FAMILY in (family, theirs):
                return sample, file
    return None


def _order_of(first: _Part, part: _Part) -> Indices | None:
    """Where `part` has each person of `first`, or None if in the same place."""
    ours, theirs = first.samples, part.samples
    if ours.equals(theirs):
        return None
    has_families = all((table["family"] != NO_FAMILY).any() for table in (ours, theirs))
    key = ["family", "sample"] if has_families else ["sample"]
    for one, other in ((first, part), (part, first)):
        if len(
            absent := one.samples.join(other.samples, on=key, how="anti", maintain_order="left")
        ):
            raise InputError(
                f"{other.name}: lacks {len(absent):,} of the people of {one.name}, such as "
                f"{absent['sample'][0]!r}; {RULE}"
            )
        if len(twice := one.samples.filter(one.samples.select(key).is_duplicated())):
            raise InputError(
                f"{one.name}: lists {twice['sample'][0]!r} twice, so its people cannot be paired "
                f"with those of {other.name}; give everyone their own ID"
            )
    found = ours.join(theirs.with_row_index(), on=key, maintain_order="left")
    return found["index"].to_numpy().astype(np.int64)
