"""Imputation quality, from the INFO fields in which imputation programs put it."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Self

NAN = float("nan")
CERTAIN_KEYS = ("DR2", "MACH_R2", "IMPINFO", "INFO_SCORE", "AR2")
COMMON_KEYS = ("R2", "RSQ", "INFO")  # names that other programs use for other things
GENOTYPED_FLAGS = ("TYPED", "TYPED_ONLY", "GENOTYPED")
IMPUTED_FLAG = "IMP"  # Beagle and IMPUTE5 mark the imputed sites instead
KEYS = (*CERTAIN_KEYS, *COMMON_KEYS, *GENOTYPED_FLAGS, IMPUTED_FLAG)
KEY_IN_USE = re.compile(rf"[\t ;]({'|'.join(KEYS)})(?=[=;\s])")
RELATED = re.compile(
    r"imput|dosage|mach|info.*(score|measure|metric)|quality|accura|squared?\b|r\W?2|rsq|^\W*\S*$",
    re.IGNORECASE,
)
UNRELATED = re.compile(r"\bLD\b|linkage", re.IGNORECASE)


@dataclass(frozen=True)
class QualityFields:
    keys: tuple[str, ...]
    marks_imputed: bool

    @classmethod
    def described(cls, descriptions: Mapping[str, str], has_dosages: bool) -> Self | None:
        """From the descriptions of a file's fractional fields and flags; None if it has none."""
        keys = [key for key in CERTAIN_KEYS if key in descriptions]
        for key in COMMON_KEYS:
            text = descriptions.get(key)
            if text is None or UNRELATED.search(text):
                continue
            if has_dosages or RELATED.search(text):
                keys.append(key)
        return cls(tuple(keys), IMPUTED_FLAG in descriptions) if keys else None

    @classmethod
    def from_header(cls, lines: Iterable[str], records: bytes = b"") -> Self | None:
        """From the `##` lines of a VCF or a .pvar, and first `records` that may use other keys."""
        descriptions = dict.fromkeys(KEY_IN_USE.findall(records.decode("latin-1")), "")
        has_dosages = False
        for line in lines:
            has_dosages |= bool(re.match(r"##FORMAT=<ID=(DS|HDS|GP),", line))
            if key := re.match(r"##INFO=<ID=(\w+),", line):
                text = re.search(r'Description="([^"]*)', line)
                descriptions[key[1]] = text[1] if text else ""
                if "Type=Integer" in line:
                    del descriptions[key[1]]
        return cls.described(descriptions, has_dosages)

    def of(self, info: Callable[[str], Any], filters: str | None, num_alts: int) -> list[float]:
        """A record's r² for each ALT. A genotyped site has none: its calls were measured."""
        genotyped = any(map(info, GENOTYPED_FLAGS)) or "GENOTYPED" in (filters or "")
        if not genotyped and (info(IMPUTED_FLAG) or not self.marks_imputed):
            for key in self.keys:
                if (value := info(key)) is not None:
                    parts = value.split(",") if isinstance(value, str) else value
                    numbers = list(
                        map(_number, parts if isinstance(parts, list | tuple) else [value])
                    )
                    return (
                        numbers[:num_alts] if len(numbers) >= num_alts else numbers[:1] * num_alts
                    )
        return [NAN] * num_alts


def _number(value: Any) -> float:
    try:
        return float(value)
    except (TypeError, ValueError):
        return NAN
