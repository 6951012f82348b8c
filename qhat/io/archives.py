"""Text files that are read whole, and may be gzipped or alone in a zip archive."""

import gzip
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedIOBase
from pathlib import Path, PurePosixPath
from typing import IO

from qhat.io.frequencies.lines import check_end_mark
from qhat.io.text import reading
from qhat.model.errors import InputError

GZIP, ZIP = b"\x1f\x8b", b"PK\x03\x04"
# Genotypes shrink about tenfold, so only a file made to exhaust memory comes near the ratio.
MAX_RATIO, ALWAYS_ALLOWED, NEVER_ALLOWED = 100, 16 << 20, 1 << 30
# zipfile reports a password as RuntimeError, and a wrong offset or name as ValueError.
DAMAGE = (OSError, EOFError, RuntimeError, ValueError)


def packing(path: Path) -> bytes | None:
    """GZIP, ZIP or neither."""
    with reading(path), path.open("rb") as file:
        start = file.read(len(ZIP))
    return next((magic for magic in (GZIP, ZIP) if start.startswith(magic)), None)


def read_start(path: Path, size: int) -> bytes:
    with _unpacking(path) as file:
        return file.read(size)


def read_whole(path: Path) -> str:
    """The text, with every line end as a newline."""
    limit = -1
    if packing(path):
        check_end_mark(path)
        limit = min(max(ALWAYS_ALLOWED, MAX_RATIO * path.stat().st_size), NEVER_ALLOWED)
    with _unpacking(path) as file:
        content = file.read(limit)
        too_long = file.read(1)  # at the end, this also verifies the checksum
    if too_long:
        raise InputError(
            f"{path}: expands past {limit >> 20:,} MiB, the limit for an archive of its size; "
            "if you trust it, unpack it first"
        )
    with reading(path):
        return content.decode("utf-8-sig").replace("\r\n", "\n").replace("\r", "\n")


@contextmanager
def _unpacking(path: Path) -> Iterator[IO[bytes] | BufferedIOBase]:
    kind = packing(path)
    with reading(path), path.open("rb") as raw:
        if kind is None:
            yield raw
            return
        try:
            with (
                gzip.open(raw) if kind == GZIP else _only_member(zipfile.ZipFile(raw), path) as file
            ):
                yield file
        except InputError:
            raise
        except (*DAMAGE, zipfile.BadZipFile, zlib.error) as error:
            raise InputError(
                f"{path}: a cut or damaged {'gzip' if kind == GZIP else 'zip'} file ({error}); "
                "copy it again"
            ) from None


def _only_member(archive: zipfile.ZipFile, path: Path) -> IO[bytes]:
    def is_data(member: zipfile.ZipInfo) -> bool:
        name = PurePosixPath(member.filename).name.lower()
        return not (member.filename.endswith("/") or name.startswith((".", "readme")))

    members = list(filter(is_data, archive.infolist()))
    if len(members) != 1:
        is_workbook = "xl/workbook.xml" in archive.namelist()
        raise InputError(
            f"{path}: an Excel workbook; save the sheet as CSV"
            if is_workbook
            else f"{path}: holds {len(members):,} files, not one; unpack it, and name the files"
        )
    if members[0].flag_bits & 1:
        raise InputError(f"{path}: needs a password; unpack it first")
    # zipfile expands the other methods without a bound on one step.
    if members[0].compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise InputError(f"{path}: is not packed with zip's usual method; unpack it first")
    return archive.open(members[0])
