"""Finding a BGEN file's variants through its .bgi, which lists both positions and IDs."""

import sqlite3
from contextlib import closing
from pathlib import Path

from qhat.io.records.targets import Targets

MAX_SHARE = 0.1  # of the variants; beyond it, reading the file in order is quicker
CANDIDATES = """
    SELECT chromosome, position FROM Variant
    WHERE +position IN positions OR lower(rsid) IN ids OR file_start_position = ?
        OR rsid IN ('', '.') OR instr(rsid, ';')
    GROUP BY chromosome, position ORDER BY min(file_start_position) LIMIT ?
"""


def indexed_places(
    path: Path, targets: Targets, listed: int, first_offset: int
) -> list[tuple[str, int]] | None:
    """Each (chromosome, position) that may hold a wanted variant, and the first variant's.

    None if there is no index that belongs to this very file, or if it would save nothing.
    """
    index, most = Path(f"{path}.bgi").absolute(), int(MAX_SHARE * listed)
    if targets.sites is None or not index.is_file():
        return None
    with path.open("rb") as file:
        expected = (path.stat().st_size, file.read(1000), listed)
    try:
        with closing(sqlite3.connect(f"{index.as_uri()}?immutable=1", uri=True)) as database:
            query = (
                "SELECT file_size, first_1000_bytes, (SELECT count(*) FROM Variant) FROM Metadata"
            )
            if database.execute(query).fetchone() != expected:
                return None
            positions = targets.sites.variants["position"].drop_nulls()
            database.execute("PRAGMA temp_store = MEMORY")
            for name, kind, values in (
                ("positions", "INTEGER", positions),
                ("ids", "TEXT", targets.ids),
            ):
                database.execute(f"CREATE TEMP TABLE {name} (value {kind} PRIMARY KEY)")
                database.executemany(f"INSERT INTO {name} VALUES (?)", zip(values.unique().sort()))
            places = database.execute(CANDIDATES, (first_offset, most)).fetchall()
    except sqlite3.Error:
        return None
    return places if len(places) < most else None
