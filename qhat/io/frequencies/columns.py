"""Finding the columns that a user names, and those that say which variant a row is."""

from collections.abc import Iterable, Mapping, Sequence
from fnmatch import fnmatchcase

from qhat.io.frequencies.source import FrequencySource
from qhat.io.tables import find_column
from qhat.model.errors import InputError

CHROM_NAMES = ("chrom", "chr", "chromosome", "contig", "seqnames", "chr_name")
POSITION_NAMES = ("position", "pos", "base_pair_location", "bp", "genpos", "chr_position")
ID_NAMES = ("rsid", "rsids", "id", "snp", "snp_id", "marker", "marker_name", "variant_id")
# The allele that the frequencies count, and the names that its partner may have.
ALLELE_NAMES = {
    "effect_allele": ("other_allele", "non_effect_allele"),
    "ea": ("nea", "oa"),
    "a1": ("a2", "omitted", "a0"),
    "allele1": ("allele2", "allele0"),
    "alt": ("ref",),
}
ROLES = ("chrom", "position", "id", "allele1", "allele2")
KEY_NAMES = (*CHROM_NAMES, *POSITION_NAMES, *ID_NAMES)


def find_roles(source: FrequencySource, given: Mapping[str, str] | None) -> dict[str, str]:
    """The source's column for each of ROLES that it has. `given` overrides the usual names."""
    found = {
        "chrom": find_column(source.columns, CHROM_NAMES),
        "position": find_column(source.columns, POSITION_NAMES),
        "id": find_column(source.columns, ID_NAMES),
    }
    for counted, partners in ALLELE_NAMES.items():
        if column := find_column(source.columns, [counted]):
            found |= {"allele1": column, "allele2": find_column(source.columns, partners)}
            break
    found |= getattr(source, "roles", {})  # a store remembers what its maker said
    given = {role.lower(): name for role, name in (given or {}).items()}
    if unknown := set(given) - set(ROLES):
        raise InputError(f"--columns sets {min(unknown)!r}; choose from {', '.join(ROLES)}")
    if ("allele1" in given) != ("allele2" in given):
        raise InputError("--columns needs both allele1, which the frequencies count, and allele2")
    found |= {role: _find(source, name) or _absent(source, name) for role, name in given.items()}
    return {role: column for role, column in found.items() if column}


def find_frequencies(
    source: FrequencySource, wanted: Sequence[str], taken: Iterable[str] = ()
) -> dict[str, str]:
    """Each wanted group's name in the results, with its column.

    A group `afr` may stand for the column `AF_afr`, and then keeps its short name. `*` matches
    any text, in columns that are not `taken` and do not name the variant.
    """
    found: dict[str, str] = {}
    excluded = {*taken, *find_roles(source, None).values()}
    free = [column for column in source.usual if column not in excluded]
    for name in wanted:
        if column := _find(source, name):
            matches = {column: column}
        elif column := _find(source, f"AF_{name}"):
            matches = {name: column}
        else:
            matches = {column: column for column in matching_names(free, name)}
        for label, column in matches.items():
            if column in found.values():
                raise InputError(f"column {column!r} is asked for twice; name it once")
            found[label] = column
        if not matches:
            _absent(source, name)
    return found


def matching_names(names: Iterable[str], pattern: str) -> list[str]:
    """The names that fit a pattern with `*`, whatever their letter case."""
    if "*" not in pattern:
        return []
    return [name for name in names if fnmatchcase(name.casefold(), pattern.casefold())]


def allele_number_column(column: str) -> str:
    """The field of a sites VCF that counts the alleles behind the frequency `column`."""
    return "_".join("AN" if part == "AF" else part for part in column.split("_"))


def _find(source: FrequencySource, name: str) -> str | None:
    return name if name in source.columns else find_column(source.columns, [name])


def _absent(source: FrequencySource, name: str) -> str:
    listed = ", ".join(source.usual[:40]) + (", ..." if len(source.usual) > 40 else "")
    raise InputError(f"{source.name} has no column {name!r}; choose from {listed}")
