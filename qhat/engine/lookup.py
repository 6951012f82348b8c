"""Finding the people of a table among the samples of a dataset."""

import re
from collections import defaultdict

import polars as pl

from qhat.io.people import PeopleTable
from qhat.io.source import GenotypeSource
from qhat.model.errors import InputError


def find_people(table: PeopleTable, source: GenotypeSource) -> pl.DataFrame:
    """The table's rows that name someone, with that sample's `index`.

    The family decides only between people who share an ID. An ID without an exact match may
    differ in what spreadsheets change: letter case, leading zeros and a trailing `.0`.
    """
    ids, families = source.samples["sample"].to_list(), source.samples["family"].to_list()
    exact, loose = defaultdict(list), defaultdict[str, list[int]](list)
    for index, sample in enumerate(ids):
        exact[sample].append(index)
    listed = set(table.rows["sample"].to_list())
    if not listed <= exact.keys():
        for index, sample in enumerate(ids):
            if sample not in listed:
                loose[_loosen(sample)].append(index)

    indices: list[int | None] = []
    for row in table.rows.iter_rows(named=True):
        found = exact.get(row["sample"]) or loose.get(_loosen(row["sample"]), [])
        if row.get("family") and len(found) > 1:
            found = [i for i in found if _loosen(families[i]) == _loosen(row["family"])]
        if len(found) > 1:
            raise InputError(
                f"{table.name}, line {row['line']}: {row['sample']!r} fits {len(found)} people of "
                f"{source.name}; tell them apart with an FID column, or give them their own IDs"
            )
        indices.append(found[0] if found else None)

    rows = table.rows.with_columns(index=pl.Series(indices, dtype=pl.Int64)).drop_nulls("index")
    if rows.is_empty():
        theirs = f"it starts with {table.rows['sample'][0]!r}" if len(table.rows) else "it is empty"
        raise InputError(
            f"{table.name}: names nobody in {source.name} ({theirs}; the genotypes start with "
            f"{ids[0]!r}); its IDs must be the individual IDs of the genotypes"
        )
    return _prefer_same_family(rows, source.samples)


def _prefer_same_family(rows: pl.DataFrame, samples: pl.DataFrame) -> pl.DataFrame:
    """Of several rows with one ID, such as `1` in each family, keep the right family's."""
    if "family" not in rows.columns:
        return rows
    same = rows["family"] == samples["family"].gather(rows["index"])
    rows = rows.with_columns(same=same)
    return rows.filter(pl.col("same") | ~pl.col("same").any().over("index")).drop("same")


def _loosen(name: str) -> str:
    number = re.fullmatch(r"0*(\d+)(?:\.0+)?", name)
    return number[1] if number else name.casefold()
