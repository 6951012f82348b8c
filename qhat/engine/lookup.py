"""Finding the people of a table among the samples of a dataset."""

import re
from collections import defaultdict

import polars as pl

from qhat.io.people import PeopleTable
from qhat.io.source import GenotypeSource
from qhat.model.errors import InputError
from qhat.model.samples import NO_FAMILY


def find_people(table: PeopleTable, source: GenotypeSource) -> pl.DataFrame:
    """The table's rows that name someone, with that sample's `index`.

    Family IDs differ between releases, so a row's family has to agree only if the genotypes have
    that family too, or if the ID is repeated on either side. An ID without an exact match may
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

    known_families = {_loosen(family) for family in set(families)} - {NO_FAMILY}
    given = pl.col("family") if "family" in table.rows.columns else pl.lit("")
    rows = table.rows.with_columns(family=given)
    rows = rows.with_columns(repeated=pl.col("family").n_unique().over("sample") > 1)

    indices: list[int | None] = []
    for row in rows.iter_rows(named=True):
        found = exact.get(row["sample"]) or loose.get(_loosen(row["sample"]), [])
        family = row["family"] and _loosen(row["family"])
        if family and (len(found) > 1 or row["repeated"] or family in known_families):
            found = [i for i in found if _loosen(families[i]) == family]
        if len(found) > 1:
            raise InputError(
                f"{table.name}, line {row['line']}: {row['sample']!r} fits {len(found)} people of "
                f"{source.name}; tell them apart with an FID column, or give them their own IDs"
            )
        indices.append(found[0] if found else None)

    rows = rows.with_columns(index=pl.Series(indices, dtype=pl.Int64)).drop_nulls("index")
    if rows.is_empty():
        theirs = f"it starts with {table.rows['sample'][0]!r}" if len(table.rows) else "it is empty"
        raise InputError(
            f"{table.name}: names nobody in {source.name} ({theirs}; the genotypes start with "
            f"{ids[0]!r}); its IDs must be the individual IDs of the genotypes"
        )
    return rows


def _loosen(name: str) -> str:
    number = re.fullmatch(r"0*(\d+)(?:\.0+)?", name)
    return number[1] if number else name.casefold()
