"""The report that `check` and `review` share."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import click

from faultlens.cli.console import wants_colour

if TYPE_CHECKING:
    from faultlens.api.check import CheckResult
    from faultlens.api.review import Review

FORMATS = click.Choice(["full", "concise", "json", "sarif", "github"])


def render_findings(
    result: "CheckResult | Review",
    form: str,
    output: Path | None,
    *,
    extra: Mapping[str, object],
    is_plain: bool = False,
) -> str:
    """`extra` are further fields for JSON."""
    from faultlens.reports import findings

    found = result.findings
    if form == "json":
        return findings.as_json(found, {"warnings": result.warnings, "errors": result.errors, **extra})
    if form == "sarif":
        from faultlens.reports.findings_sarif import as_sarif

        return as_sarif(found, result.root, result._rules, warnings=result.warnings, errors=result.errors)
    if form == "github":
        return findings.as_github(found, result.root)
    prefix = "" if result.root == Path.cwd().resolve() else str(result.root)
    render = findings.as_full if form == "full" else findings.as_concise
    return render(found, prefix, colour=wants_colour(output) and not is_plain)
