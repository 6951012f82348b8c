"""A panel from frequencies: a table, a sites VCF, PLINK's reports or a .P."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import polars as pl

from qhat.engine.frequencies import settings
from qhat.engine.frequencies.p_file import Counted, read_with_variants
from qhat.engine.frequencies.selection import Selection, copies_of, reference_of
from qhat.engine.frequencies.survey import check_references
from qhat.engine.journal import Journal
from qhat.engine.reading import GenotypeOptions
from qhat.engine.resources import check_choice, plan_resources
from qhat.engine.stored import save
from qhat.io.frequencies.admixture import is_p_file
from qhat.io.frequencies.columns import find_frequencies, find_roles
from qhat.io.frequencies.plink_reports import is_report, read_reports
from qhat.io.frequencies.recognise import open_frequencies
from qhat.io.genotypes import as_paths
from qhat.io.outputs import check_outputs
from qhat.io.text import PathLike
from qhat.kernels.arrays import Floats
from qhat.model.errors import InputError
from qhat.model.panel import Panel, find_populations

SIZES_OR_EXACT = "give either the references' --sizes or, if they have no noise, --exact"
MAX_UNFILTERED_SITES = 20_000_000  # a few gigabytes; all of gnomAD would take hundreds


class _AnyFrequency(Selection):
    """A panel has no goodness of fit that rare sites would swamp."""

    def keep_common(self, rows: pl.DataFrame) -> pl.DataFrame:
        return rows


@dataclass(frozen=True)
class _Frequencies:
    name: str
    paths: tuple[Path, ...]
    populations: Sequence[str]
    variants: pl.DataFrame
    values: Floats  # (variants, K), of allele 1
    copies: Floats | None = None  # (variants, K), if the input says

    def select(self, wanted: Sequence[str]) -> "_Frequencies":
        chosen = find_populations(wanted or self.populations, self.populations, self.name)
        columns = [self.populations.index(name) for name in chosen]
        copies = None if self.copies is None else self.copies[:, columns]
        return replace(self, populations=chosen, values=self.values[:, columns], copies=copies)


def frequency_panel(
    table: Any,
    populations: str | Sequence[str] | None = None,
    *,
    sizes: settings.PerGroup | None = None,
    exact: bool = False,
    columns: Mapping[str, str] | None = None,
    min_maf: float | None = None,
    variants: Any = None,
    counted_allele: Counted | None = None,
    trust_frequencies: bool = False,
    reading: GenotypeOptions | None = None,
    out: PathLike | None = None,
    force: bool = False,
    threads: int | None = None,
    memory: int | str | None = None,
) -> Panel:
    """Make a panel from reference frequencies.

    Args:
        table: A table, sites VCF or store, as in `summix`, which must name the alleles; a
            .frq.strat; an .afreq for each population; or a .P of ADMIXTURE or fastmixture.
        populations: Those to use. The default is those that `sizes` names, or else all of a
            PLINK report or a .P. For a .P, K new names replace K1, K2, ...
        sizes: The diploid people behind each. Sites VCFs and PLINK's reports know their own.
        exact: Instead of `sizes`: take the frequencies as free of noise.
        columns, trust_frequencies: See `qhat.Reading`.
        min_maf: For a table or sites VCF: keep only the variants whose minor allele is at least
            this frequent in some population.
        variants: For a .P: the .bim, or any genotypes, to which it was fitted.
        counted_allele: For a .P: "a2" as in ADMIXTURE, or "a1" as in fastmixture. The default is
            to tell from the evidence.
        reading, threads, memory: For the genotypes of `variants`, as in `estimate`.
        out: A file to write the panel to.
        force: Replace that file if it exists.
    """
    wanted = [] if populations is None else settings.name_list(populations)
    if not wanted and sizes is not None:
        numbers = settings.parse_per_group(sizes, "--sizes")
        wanted = list(numbers) if isinstance(numbers, dict) else []
    if exact and sizes is not None:
        raise InputError(SIZES_OR_EXACT)
    if min_maf is not None and not 0 <= min_maf <= 0.5:
        raise InputError(f"--min-maf is {min_maf:g}; give a frequency from 0 to 0.5")
    needs_copies = sizes is None and not exact
    paths, outputs = as_paths(table), [] if out is None else [Path(out)]
    check_outputs(outputs, force=force, inputs=paths)  # before reading, which can take long
    noted: dict[str, Any] = {"exact": exact, "trust_frequencies": trust_frequencies}
    stated = None if sizes is None else settings.parse_per_group(sizes, "--sizes")
    journal = Journal("panel", sizes=stated, min_maf=min_maf, **noted)

    has_p = variants is not None or counted_allele or any(map(is_p_file, paths))
    has_report = paths and not has_p and not columns and is_report(paths[0])
    if min_maf is not None and (has_p or has_report):
        raise InputError("--min-maf is for sites VCFs and tables; drop it")
    if has_p:
        if len(paths) != 1 or columns:
            raise InputError(
                "--variants and --counted-allele are for one .P file, without --columns"
            )
        if counted_allele is not None:
            check_choice("counted_allele", counted_allele, Counted)
        if needs_copies and variants is not None:
            raise InputError(f"{paths[0]}: {SIZES_OR_EXACT}")
        resources, reading = plan_resources(threads, memory), reading or GenotypeOptions()
        rows, values, inputs = read_with_variants(
            paths[0], variants, counted_allele, trust_frequencies, reading, resources, journal
        )
        found = _name_columns(_Frequencies(str(paths[0]), inputs, (), rows, values), wanted)
    elif has_report:
        found = _read_reports(paths, journal).select(wanted)
    else:
        found = _read_table(table, wanted, columns, needs_copies, min_maf, journal)
        if not trust_frequencies:
            check_references(found.values, found.populations, found.name)
    if len(found.populations) < 2:
        raise InputError(
            f"{found.name}: a panel needs at least two populations; give a file for each, or name "
            "more with --populations"
        )
    check_outputs(outputs, force=force, inputs=found.paths)
    people = None if sizes is None else settings.read_sizes(sizes, found.populations)
    if needs_copies and found.copies is not None:
        people = found.copies / 2
    journal.note(
        f"Read {found.name}: {len(found.variants):,} variants; {', '.join(found.populations)}"
    )
    panel = Panel.from_frequencies(
        found.values,
        sizes=people,
        exact=exact,
        populations=found.populations,
        variants=found.variants,
    )
    panel = replace(panel, provenance=journal.provenance(found.paths))
    if out is not None:
        save(panel, out, force=force)
    return panel


def _name_columns(found: _Frequencies, wanted: Sequence[str]) -> _Frequencies:
    """`wanted` chooses among K1, K2, ..., or gives them all names."""
    numbered = [f"K{k + 1}" for k in range(found.values.shape[1])]
    if {name.upper() for name in wanted} <= set(numbered):
        return replace(found, populations=numbered).select(wanted)
    if len(wanted) != len(numbered):
        raise InputError(
            f"{found.name}: has {len(numbered)} columns, and {len(wanted)} are named; name them "
            f"all in order, or choose among {', '.join(numbered)}"
        )
    return replace(found, populations=wanted)


def _read_reports(paths: Sequence[Path], journal: Journal) -> _Frequencies:
    if len({path.resolve() for path in paths}) < len(paths):
        raise InputError(f"{paths[0]}: one file is given twice; name each once")
    report = read_reports(paths)
    if report.skipped:
        journal.note(
            f"{report.skipped:>11,} dropped: several ALT alleles, or no ID and no position"
        )
    name = str(paths[0]) + (f" and {len(paths) - 1} more" if paths[1:] else "")
    return _Frequencies(
        name, tuple(paths), report.populations, report.variants, report.frequencies, report.copies
    )


def _read_table(
    table: Any,
    wanted: Sequence[str],
    columns: Mapping[str, str] | None,
    needs_copies: bool,
    min_maf: float | None,
    journal: Journal,
) -> _Frequencies:
    source = open_frequencies(table, wanted)
    reference, roles = find_frequencies(source, wanted), find_roles(source, columns)
    if not 2 <= len(reference) <= settings.MAX_REFERENCES:
        raise InputError(
            f"name 2 to {settings.MAX_REFERENCES} columns of frequencies with --populations; "
            f"{source.name} has {', '.join(source.usual[:40])}"
        )
    if not ("allele2" in roles and ("id" in roles or {"chrom", "position"} <= set(roles))):
        raise InputError(
            f"{source.name}: a panel needs columns for both alleles, and for the ID or the "
            "chromosome and position; add them, or point to them with --columns"
        )
    selection = _AnyFrequency(source, roles, {}, reference)
    if needs_copies and selection.reference_sizes is None:
        raise InputError(SIZES_OR_EXACT)
    groups, batches, num_read, num_kept = range(len(reference)), [], 0, 0
    rule = "a PASS autosomal SNP" if source.is_sites else "a variant"
    is_common = pl.lit(True)
    if min_maf:
        rule += f" with a MAF of {min_maf:g} or more in some population"
        is_common = pl.any_horizontal(
            pl.col(map(reference_of, groups)).is_between(min_maf, 1 - min_maf)
        )
    for batch in source.batches(selection.columns, selection.numbers):
        batches.append(selection.apply(batch).filter(is_common))
        num_read, num_kept = num_read + len(batch), num_kept + len(batches[-1])
        if source.is_sites and min_maf is None and num_kept > MAX_UNFILTERED_SITES:
            raise InputError(
                f"{source.name}: has over {MAX_UNFILTERED_SITES:,} SNPs, which may not fit in "
                "memory; keep the common ones with --min-maf 0.01, or all with --min-maf 0"
            )
    if not num_kept:
        raise InputError(f"{source.name}: " + (f"no record is {rule}" if num_read else "no rows"))
    if num_kept < num_read:
        journal.note(f"{num_read - num_kept:>11,} dropped: not {rule}")
    rows = pl.concat(batches)
    journal.note(f"The frequencies count the allele in column {roles['allele1']}")
    values = rows.select(map(reference_of, groups)).to_numpy()
    copies = rows.select(map(copies_of, groups)).fill_null(0).to_numpy() if needs_copies else None
    return _Frequencies(
        source.name, source.paths, list(reference), rows[list(roles)], values, copies
    )
