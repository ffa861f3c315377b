"""`faultlens check`."""

import gc
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from faultlens.base.files import read_standard_input
from faultlens.base.text import counted
from faultlens.cli.console import deliver, report_errors, say, warn
from faultlens.cli.exit_statuses import EXIT_CLEAN, EXIT_ERROR, EXIT_FOUND
from faultlens.cli.findings import FORMATS, render_findings
from faultlens.cli.options import FILE, output_option, paths_argument

if TYPE_CHECKING:
    from faultlens.api.check import CheckResult


@click.command("check")
@paths_argument
@click.option("--select", multiple=True, metavar="RULES", help="The rules to run, with commas; also `default`, `all`.")
@click.option("--ignore", multiple=True, metavar="RULES", help="Rules not to run.")
@click.option("--fix", is_flag=True, help="Apply the safe fixes.")
@click.option("--unsafe-fixes", is_flag=True, help="With --fix or --diff: also fixes that may change behaviour.")
@click.option("--diff", is_flag=True, help="Print the fixes as a patch, and write nothing.")
@click.option("--format", "form", type=FORMATS, default="full", show_default=True, help="The form of the report.")
@output_option()
@click.option("--statistics", is_flag=True, help="Count the findings of each rule.")
@click.option("--baseline", type=FILE, help="Hide the findings that this file accepts.")
@click.option("--update-baseline", is_flag=True, help="Accept the current findings into the baseline.")
@click.option(
    "--from", "runs", type=FILE, multiple=True, help="A run that `record` saved, to confirm or refute findings."
)
@click.option("--stdin-filename", metavar="PATH", help="The file that standard input stands for.")
@click.option("--exit-zero", is_flag=True, help="Exit with 0 even if findings remain.")
def command(paths: tuple[str, ...], form: str, output: Path | None, **options: Any) -> int:
    """Lint source files, without running them.

    PATH is a file or a folder, by default the working folder; `-` reads standard input. `faultlens rule` lists the
    rules.
    """
    from faultlens.api.check import check
    from faultlens.project.sources import MAX_SOURCE_BYTES

    if not (options["fix"] or options["diff"]):
        gc.disable()  # nearly all that a check builds lives to the end, so collecting only costs time
    _reject_conflicts(paths, form, options)
    source = read_standard_input(MAX_SOURCE_BYTES) if "-" in paths or options["stdin_filename"] else None
    result = check(
        (paths or ".") if source is None else options["stdin_filename"] or "stdin.py",
        select=options["select"] or None,
        ignore=options["ignore"],
        fix=options["fix"] or options["diff"],
        unsafe_fixes=options["unsafe_fixes"],
        dry_run=options["diff"],
        baseline=options["baseline"],
        update_baseline=options["update_baseline"],
        source=source,
        runs=options["runs"],
    )
    if options["diff"]:
        deliver(result.diff(), output)
    elif options["fix"] and source is not None:
        deliver(next((new for _, new in result._changes.values()), source), None)
        report = _report(result, form, options["statistics"], output, is_plain=True)
        if output:
            deliver(report, output)
        else:
            sys.stderr.write(report)
    else:
        deliver(_report(result, form, options["statistics"], output), output, form)
    warn(result.warnings)
    if options["unsafe_fixes"] and not (options["fix"] or options["diff"]):
        warn(["--unsafe-fixes does nothing without --fix or --diff."])
    report_errors(result.errors)
    say(_summary(result, is_preview=options["diff"]))
    if result.errors:
        return EXIT_ERROR
    remains = result.findings or (options["diff"] and result.fixed)
    return EXIT_FOUND if remains and not options["exit_zero"] else EXIT_CLEAN


def _reject_conflicts(paths: tuple[str, ...], form: str, options: dict[str, Any]) -> None:
    if ("-" in paths or options["stdin_filename"]) and paths not in ((), ("-",)):
        raise click.UsageError("Standard input cannot be checked together with other paths.")
    if options["statistics"] and form in ("sarif", "github"):
        raise click.UsageError(f"--statistics has no form in {form}. Use --format concise or json.")
    if options["diff"] and (options["statistics"] or form not in ("full", "concise")):
        raise click.UsageError("--diff prints only a patch. Leave out --format and --statistics.")


def _report(result: "CheckResult", form: str, statistics: bool, output: Path | None, *, is_plain: bool = False) -> str:
    from faultlens.reports import findings

    if statistics and form != "json":
        return findings.as_statistics(result.findings)
    extra = {"statistics": findings.statistics(result.findings)} if statistics else {}
    return render_findings(result, form, output, extra=extra, is_plain=is_plain)


def _summary(result: "CheckResult", *, is_preview: bool) -> str:
    findings = counted(len(result.findings), "finding") if result.findings else "No findings"
    files = counted(len(result.files), "file") if result.files else "no files"
    if result.fixed:
        verb, changed = "Would fix" if is_preview else "Fixed", counted(len(result._changes), "file")
        parts = [f"{verb} {len(result.fixed)} in {changed}. {findings} left in {files}."]
    else:
        parts = [f"{findings} in {files}."]
    if result.accepted:
        parts.append(f"The baseline accepts {result.accepted}.")
    if result.refuted:
        parts.append(f"The recorded tests refute {result.refuted}.")
    for is_safe, flags in ((True, "--fix"), (False, "--fix --unsafe-fixes")):
        if count := sum(finding.fix is not None and finding.fix.safe == is_safe for finding in result.findings):
            parts.append(f"{count} can be fixed with {flags}.")
    return " ".join(parts)
