"""The wanted records of a text VCF.

htslib parses every genotype of a line before it tells the position. So the lines are chosen
here, and only those are handed to it, a portion at a time.
"""

import os
import re
import tempfile
from collections.abc import Iterator
from itertools import chain
from operator import itemgetter
from pathlib import Path
from typing import Any, BinaryIO

from qhat.io.records.isolation import complaints, damaged
from qhat.io.records.quality import GENOTYPED_FLAGS, IMPUTED_FLAG
from qhat.io.records.stream import Job
from qhat.model.errors import InputError, OutputError

PORTION_BYTES = 1 << 22
FIXED_FIELDS = 9
FAR = 1 << 62
END = re.compile(rb"(?:^|;)END=(\d+)")
# htslib reads undeclared fields as text. Of two declarations it takes the first.
DECLARATIONS = [
    f'##{kind}=<ID={name},Number={number},Type={type_},Description="">\n'.encode()
    for kind, names, number, type_ in (
        ("INFO", ["END"], "1", "Integer"),
        ("INFO", [*GENOTYPED_FLAGS, IMPUTED_FLAG], "0", "Flag"),
        ("FORMAT", ["DP", "MIN_DP", "GQ", "LEN"], "1", "Float"),
        ("FORMAT", ["DS", "HDS", "GP"], ".", "Float"),
    )
    for name in names
]


class TextVcf:
    def __init__(self, path: Path, file: BinaryIO, job: Job, is_compressed: bool) -> None:
        self.path, self.file, self.job, self.is_compressed = path, file, job, is_compressed
        self.meta: list[bytes] = []
        self.header_lines = 1
        for line in file:
            line = line.removeprefix(b"\xef\xbb\xbf")
            if not line.startswith(b"##") and line.strip():
                break
            self.meta += [line] if line.strip() else []
            self.header_lines += 1
        if not line.startswith(b"#CHROM\t"):
            raise InputError(
                f"{path}: the header does not end in a tab-separated #CHROM line; is it cut?"
            )
        self.columns = line.rstrip() + b"\n"
        self.num_tabs = self.columns.count(b"\t")
        self.samples = self.columns.decode().rstrip("\n").split("\t")[FIXED_FIELDS:]
        # htslib refuses two people of one name, and has no need of the names.
        numbers = (b"%d" % i for i in range(len(self.samples)))
        titles = b"\t".join(chain(self.columns.rstrip().split(b"\t")[:FIXED_FIELDS], numbers))
        used = (line for line in self.meta[1:] if line.startswith((b"##INFO", b"##F")))
        self._header = b"".join([self.meta[0], *used, *DECLARATIONS])
        self._titles = titles + b"\n"

    def records(self) -> Iterator[tuple[bool, Any]]:
        """Each chosen record, after whether it is wanted."""
        portion, size = [], 0
        for wanted, (_, number, line) in self.job.targets.among(self._lines(), itemgetter(0)):
            self._check_width(number, line)
            portion.append((wanted, number, line))
            size += len(line)
            if size > PORTION_BYTES + 8 * len(self._header):
                yield from self._parse(portion)
                portion, size = [], 0
        yield from self._parse(portion)

    def _lines(self) -> Iterator[tuple[tuple[str, int, int, str], int, bytes]]:
        number, line, last, chromosome = self.header_lines, b"\n", b"", ""
        has_checksum, above = self.is_compressed, b""
        for number, following in enumerate(self.file, self.header_lines + 1):
            above, line = line, following
            try:
                name, digits, label, ref, alt, rest = line.split(b"\t", 5)
                position, text = int(digits), label.decode()
                if name != last:
                    last, chromosome = name, name.decode()
            except ValueError:
                if line.isspace():
                    continue
                raise self._damaged(number, "not a record's CHROM, POS, ID, REF and ALT") from None
            if not has_checksum:
                self._check_width(number, line)
            end = position + len(ref) - 1
            if alt[:1] in b"<.":
                end = max(end, _stated_end(rest))
            yield (chromosome, position, end, text), number, line
        if not line.endswith(b"\n") and not self._looks_whole(line, above):
            raise InputError(
                f"{self.path}, line {number}: the file stops within this line, so it is probably "
                "cut; copy it again, or if the line is whole, add its line end"
            )

    def _looks_whole(self, line: bytes, above: bytes) -> bool:
        """Whether a last line without a line end has as much in its last field as it should."""
        fields, model = line.split(b"\t"), above.rstrip().rpartition(b"\t")[2] or b"0/0"
        return (
            len(fields) == self.num_tabs + 1
            and fields[-1].count(b":") == fields[FIXED_FIELDS - 1].count(b":")
            and len(fields[-1]) >= len(model)
        )

    def _check_width(self, number: int, line: bytes) -> None:
        if (
            line.count(b"\t") != self.num_tabs
            and (tabs := line.rstrip().count(b"\t")) != self.num_tabs
        ):
            raise self._damaged(
                number, f"{tabs + 1} fields, but the header has {self.num_tabs + 1}"
            )

    def _parse(self, portion: list[tuple[bool, int, bytes]]) -> Iterator[tuple[bool, Any]]:
        from cyvcf2 import VCF

        lines = [line for *_, line in portion]
        names = dict.fromkeys(line[: line.index(b"\t")] for line in lines)
        contigs = [b"##contig=<ID=%s>\n" % name for name in names]
        try:
            with tempfile.TemporaryFile(dir=self.job.tmp_dir) as file:
                file.writelines([self._header, *contigs, self._titles, *lines])
                file.seek(0)
                descriptor = os.dup(file.fileno())
        except OSError as error:
            raise OutputError(
                f"{self.job.tmp_dir or tempfile.gettempdir()}: cannot hold records of {self.path} "
                f"({error.strerror}); make room, or name another folder with --tmp-dir"
            ) from None
        reader = VCF(descriptor)
        complaints()  # about declarations, which do not bear on the calls
        for wanted, number, _ in portion:
            try:
                record = next(reader)
            except Exception as error:
                raise self._damaged(number, complaints() or error) from None
            # cyvcf2 lets a faulty record through if it also uses an undeclared name.
            if cause := complaints():
                raise self._damaged(number, cause)
            yield wanted, record
        reader.close()

    def _damaged(self, number: int, cause: object) -> InputError:
        return damaged(f"{self.path}, line {number}", cause)


def _stated_end(rest: bytes) -> int:
    """From the fields after ALT. A block with a length for each person is left to htslib."""
    fields = rest.split(b"\t", 4)
    if len(fields) < 5:
        return 0
    if end := END.search(fields[2]):
        return int(end[1])
    return FAR if b":LEN" in fields[3] else 0
