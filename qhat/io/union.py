"""The variants of several files as one table, with their alleles reconciled."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from qhat.io.request import loose_name
from qhat.kernels.arrays import Indices
from qhat.model.errors import InputError
from qhat.model.variants import SCHEMA

COMPLEMENT = {"A": "T", "C": "G", "G": "C", "T": "A"}
ABSENT = -1
MAX_CONFLICTS = 0.2  # of the sites that a file shares with earlier ones
Keys = NDArray[np.uint64]

_first, _second = pl.col("allele1"), pl.col("allele2")
_is_complete = _first.is_not_null() & _second.is_not_null()
_is_rs = pl.col("id").str.contains("^(?i:rs)")
_is_half = _first.is_null() != _second.is_null()


class Union:
    """Files are added one by one; after `finish`, `locate` finds each row in each file.

    A site is a position, or an ID where positions are lacking or on another genome build. It
    gets a row for each pair of alleles. Only the distinct ways in which files write a variant
    are held, so memory does not grow with the number of files.
    """

    def __init__(self) -> None:
        self._seen = pl.DataFrame()
        self._first_name = ""
        self.other_builds: list[str] = []  # files whose positions disagree with earlier ones

    def add(self, variants: pl.DataFrame, name: str) -> Keys:
        """Returns a key for each of the file's rows, to give to `locate`."""
        rows = _keyed(variants)
        # Two rsIDs at one position are two sites, as they are when matching by ID.
        named = rows.filter(
            _is_rs, pl.col("place").is_not_null(), pl.col("name").is_first_distinct()
        )
        shared = named["place"].filter(named["place"].is_duplicated())
        rows = rows.with_columns(
            own=pl.when(_is_rs & pl.col("place").is_in(shared.implode())).then("name")
        )
        if self._seen.is_empty():
            self._first_name, rows = name, rows.with_columns(site=pl.lit(None, pl.UInt64))
        else:
            rows = self._find_sites(rows, name)
        rows = rows.with_columns(site=pl.coalesce("site", "own", "place", "name")).drop("own")
        rows = rows.with_columns(key=pl.struct("site", "place", "name", _first, _second).hash())
        is_new = (
            ~pl.col("key").is_in(self._seen["key"].implode()) if len(self._seen) else pl.lit(True)
        )
        rows = rows.with_columns(is_new=is_new)
        new = rows.filter("is_new", pl.col("site").is_not_null()).unique("key", maintain_order=True)
        new = new.with_columns(pair=pl.when(_is_complete).then(_either_strand()))
        if len(self._seen):
            self._check_alleles(rows, new, name)
        self._seen = pl.concat([self._seen, new]) if len(self._seen) else new
        return rows["key"].to_numpy()

    def _find_sites(self, rows: pl.DataFrame, name: str) -> pl.DataFrame:
        """Adds the `site` that earlier files have for each row, if any."""
        rows = _with_sites(rows, self._seen)
        place, named_place = pl.col("place"), pl.col("named_place")
        # Other names, such as snp1, mean different sites in different files.
        moved = rows.select((place != named_place).filter(_is_rs)).to_series()
        if moved.sum() > moved.count() / 2:
            self.other_builds.append(name)
            rows = rows.with_columns(pl.when(False).then(pl.col("position", "place", "placed")))
        rows = rows.with_columns(
            site=pl.coalesce(
                pl.when(place == named_place).then("named"),
                pl.when(pl.col("own").is_null()).then("placed"),
                pl.when(place.is_null() | named_place.is_null()).then("named"),
            )
        )
        if not rows["site"].count():
            raise InputError(
                f"{name}: shares no variant with {self._first_name}, by position or by ID; do "
                "their genome builds or chromosomes differ? Files of different people must cover "
                "the same sites, and files of different chromosomes the same people"
            )
        return rows.drop("placed", "named", "named_place")

    def _check_alleles(self, rows: pl.DataFrame, new: pl.DataFrame, name: str) -> None:
        """Positions on different genome builds meet by chance, and then mostly disagree."""
        pairs = self._seen.select("site", "pair").drop_nulls()
        agreeing = pl.concat(
            [
                rows.filter(_is_complete, ~pl.col("is_new"))["site"],
                new.join(pairs, on=["site", "pair"], how="semi")["site"],
            ]
        )
        met = new.filter(_is_complete).join(pairs, on="site", how="semi")["site"]
        conflicts = met.filter(~met.is_in(agreeing.implode())).n_unique()
        if conflicts > max(2, MAX_CONFLICTS * (conflicts + len(agreeing))):
            raise InputError(
                f"{name}: has other alleles than {self._first_name} at {conflicts:,} of the "
                f"{conflicts + len(agreeing):,} sites that they share; give files on one genome "
                "build, or with rsIDs, and with the alleles as letters"
            )

    def finish(self, panel: pl.DataFrame | None = None) -> pl.DataFrame:
        """The variants. A `panel` names the other allele where the files have only homozygotes."""
        seen = self._seen
        pairs = [seen.filter(_is_complete).select("site", _first, _second, "pair", "id")]
        halves = seen.filter(_is_half).select("site", letter=pl.coalesce(_first, _second))
        if panel is not None:
            theirs = _with_sites(_keyed(panel), seen).filter(_is_complete)
            theirs = theirs.select(
                _first, _second, pair=_either_strand(), site=pl.coalesce("named", "placed")
            )
            pairs.append(theirs.join(halves, on="site", how="semi", maintain_order="left"))
        rows = pl.concat(pairs, how="diagonal")
        rows = rows.filter(pl.struct("site", "pair").is_first_distinct())

        # With no pair to go by, two kinds of homozygote are one. More cannot be paired.
        letters = halves.unique(maintain_order=True).group_by("site").agg("letter")
        letters = letters.filter(pl.col("letter").list.len() <= 2).select(
            "site",
            allele1=pl.col("letter").list.get(0),
            allele2=pl.col("letter").list.get(1, null_on_oob=True),
        )
        rows = pl.concat([rows, letters.join(rows, on="site", how="anti")], how="diagonal")
        sites = _describe_sites(seen)
        rows = sites.join(rows, on="site", how="left", suffix="_own", maintain_order="left_right")
        has_own = pl.col("id_own").str.contains("^(?i:rs)")
        rows = rows.with_columns(id=pl.when(has_own).then("id_own").otherwise("id"))
        self._links = _link(seen, rows.with_row_index("row"))
        self._num_rows = len(rows)
        return rows.select(list(SCHEMA))

    def locate(self, keys: Keys) -> tuple[Indices, int]:
        """For each row, twice its place in the file plus 1 if its alleles are swapped there.

        It is ABSENT if the file has it never, or more than once. The rows that the file has on
        the other strand are counted too.
        """
        found = pl.DataFrame({"key": keys}).with_row_index("place").join(self._links, on="key")
        rows = found["row"].to_numpy()
        codes = np.full(self._num_rows, ABSENT)
        codes[rows] = 2 * found["place"].to_numpy().astype(np.int64) + found["swapped"].to_numpy()
        codes[np.bincount(rows, minlength=len(codes)) > 1] = ABSENT
        return codes, int(found["flipped"].sum())


def site_keys(variants: pl.DataFrame) -> pl.Series:
    """A number for each variant's position, or for its ID if it has none."""
    return _keyed(variants).select(pl.coalesce("place", "name")).to_series()


def _keyed(variants: pl.DataFrame) -> pl.DataFrame:
    names = {name: loose_name(name) for name in variants["chrom"].drop_nulls().unique()}
    chrom, position, name = pl.col("chrom"), pl.col("position"), pl.col("id")
    return variants.select(
        *SCHEMA,
        place=pl.when(chrom.is_not_null() & position.is_not_null()).then(
            pl.struct(chrom.replace(names), position).hash()
        ),
        name=pl.when(name.is_not_null()).then(name.str.to_lowercase().hash()),
    )


def _with_sites(rows: pl.DataFrame, seen: pl.DataFrame) -> pl.DataFrame:
    """Adds the site that was seen at each row's position, and the one seen under its ID."""
    placed = seen.select("place", placed="site").unique("place", keep="first")
    named = seen.select("name", named="site", named_place="place")
    named = named.sort(pl.col("named_place").is_null(), maintain_order=True).unique(
        "name", keep="first"
    )
    return rows.join(placed, on="place", how="left", maintain_order="left").join(
        named, on="name", how="left", maintain_order="left"
    )


def _describe_sites(seen: pl.DataFrame) -> pl.DataFrame:
    """Each site's position and ID, from the first file that has one. An rsID is preferred."""
    rs = pl.when(_is_rs).then("id")
    sites = seen.with_columns(rs=rs).group_by("site", maintain_order=True)
    sites_first = sites.agg(pl.col("chrom", "position", "id", "cm", "rs").drop_nulls().first())
    return sites_first.with_columns(id=pl.coalesce("rs", "id"))


def _flipped(allele: pl.Expr) -> pl.Expr:
    # An unknown allele stays unknown, and a longer one must come to equal none.
    other = allele.replace_strict(COMPLEMENT, default="?", return_dtype=pl.String)
    return pl.when(allele.is_not_null()).then(other)


def _either_strand() -> pl.Expr:
    """One text for a pair of alleles, in either order and on either strand."""

    def text(one: pl.Expr, two: pl.Expr) -> pl.Expr:
        return pl.min_horizontal(one, two) + "/" + pl.max_horizontal(one, two)

    given, other = text(_first, _second), text(_flipped(_first), _flipped(_second))
    is_snp = ~other.str.contains("?", literal=True)
    return pl.when(is_snp & (other < given)).then(other).otherwise(given)


def _link(seen: pl.DataFrame, rows: pl.DataFrame) -> pl.DataFrame:
    """The rows that each key fills. The other strand is tried only where none fits as it is."""
    ours = rows.select("site", "row", one=_first, two=_second)
    known = seen.filter(_is_complete | _is_half).select("key", "site", _first, _second)

    def agree(first: pl.Expr, second: pl.Expr) -> pl.Expr:
        fits = (first.is_null() | (first == pl.col("one"))) & (
            second.is_null() | (second == pl.col("two"))
        )
        return fits.fill_null(False)

    same, swapped = agree(_first, _second), agree(_second, _first)
    turned = _flipped(_first), _flipped(_second)
    links = known.join(ours, on="site").select(
        "key",
        "row",
        flipped=~(same | swapped),
        fits=same | swapped | agree(*turned) | agree(*turned[::-1]),
        swapped=pl.when(same | swapped).then(~same).otherwise(~agree(*turned)),
    )
    links = links.filter("fits").drop("fits")
    return links.filter(~pl.col("flipped") | pl.col("flipped").all().over("key"))
