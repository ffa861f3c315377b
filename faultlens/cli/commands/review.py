"""`faultlens review`."""

import re
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from faultlens.cli.console import deliver, progress_line, report_errors, say, warn
from faultlens.cli.exit_statuses import EXIT_CLEAN, EXIT_ERROR, EXIT_FOUND
from faultlens.cli.findings import FORMATS, render_findings
from faultlens.cli.models import FOR_WRITING_CODE, model_options, show_prompts
from faultlens.cli.options import output_option, paths_argument

if TYPE_CHECKING:
    from faultlens.api.review import Review
    from faultlens.llm.options import Model


@click.command("review")
@paths_argument
@click.option("--since", metavar="REV", help="Look only at code that changed since this revision.")
@click.option("--reviewers", metavar="NAMES", help="Ask only these, with commas.")
@click.option("--window", type=int, default=50, show_default=True, metavar="LINES", help="The size of one piece.")
@click.option("--no-documentation", is_flag=True, help="Do not show the reviewers what `document` has found.")
@click.option(
    "--also-model", multiple=True, metavar="BACKEND:NAME[=CAPABILITY]", help="A further model to choose from."
)
@click.option("--accept", multiple=True, metavar="ID", help="Say that a finding was real, and review nothing.")
@click.option("--dismiss", multiple=True, metavar="ID", help="Say that it was not, which also hides it.")
@click.option("--history", metavar="FILE", help="Keep the panel's memory there, and not in your state folder.")
@click.option("--format", "form", type=FORMATS, default="full", show_default=True, help="The form of the report.")
@output_option()
@click.option("--trace", metavar="FILE", help="Record every prompt and reply, as JSON Lines.")
@model_options(without=(*FOR_WRITING_CODE, "debug_mode"))
def command(paths: tuple[str, ...], model: "Model | None", form: str, output: Path | None, **options: Any) -> int:
    """Have a panel of model reviewers look for bugs that no test and no rule shows."""
    from faultlens.api.review import review_outcome
    from faultlens.reviews.panel import review_paths

    if options["accept"] or options["dismiss"]:
        given = {name: options[name] for name in ("accept", "dismiss", "history")}
        warn(review_outcome(paths[0] if paths else ".", **given))
        say("The panel has taken note.")
        return EXIT_CLEAN
    with progress_line() as progress:
        result = review_paths(
            [Path(path) for path in paths or ["."]],
            [model, *(_further(model, one) for one in options["also_model"])] if model else [],
            reviewers=(options["reviewers"] or "").replace(",", " ").split(),
            documentation=not options["no_documentation"],
            show=progress,
            announce=say,
            **{name: options[name] for name in ("since", "window", "history", "trace")},
        )
    warn(result.warnings)
    if model and model.dry_run:
        return show_prompts(replace(result.usage[0], unsent=tuple(one for used in result.usage for one in used.unsent)))
    deliver(render_findings(result, form, output, extra=_about(result)), output, form)
    _sum_up(result)
    if result.errors or 0 < result.windows == result.unreviewed:
        return EXIT_ERROR
    return EXIT_FOUND if result.findings else EXIT_CLEAN


def _further(first: "Model", spelling: str) -> "Model":
    """It shares the first one's options, and its server if it has the same backend."""
    rated = re.fullmatch(r"(.+)=(\d{1,6}(?:\.\d+)?)", spelling)
    name, capability = (rated[1], float(rated[2])) if rated else (spelling, 1.0)
    is_alike = str(first.backend).partition(":")[0] == name.partition(":")[0]
    return replace(first, backend=name, capability=capability, base_url=first.base_url if is_alike else None)


def _about(result: "Review") -> dict[str, object]:
    counts = {"windows": result.windows, "unreviewed": result.unreviewed, "unread": list(map(vars, result.unread))}
    return {**counts, "weights": dict(result.weights), "usage": [vars(one) for one in result.usage]}


def _sum_up(result: "Review") -> None:
    from faultlens.reports.diagnoses import usage_line

    report_errors(result.errors)
    views = [one.review for one in result.findings if one.review]
    agreed = sum(view.consensus for view in views)
    summary = (
        f"Findings: {agreed} by consensus, {len(views) - agreed} by a lone reviewer and "
        f"{len(result.findings) - len(views)} by rules alone. Windows reviewed: {result.windows - result.unreviewed}."
    )
    if views:
        summary += " The panel's are opinions; answer them with --accept ID or --dismiss ID."
    say(summary)
    for usage in result.usage:
        say(usage_line(usage))
