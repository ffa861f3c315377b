"""A summary and then the patch. `git apply` passes over the summary, as it does over a commit message."""

import click

from faultlens.base.secrets import mask_secrets
from faultlens.base.text import printable
from faultlens.reports.repair.wording import (
    about_the_model,
    cautions,
    effort,
    evidence,
    headline,
    next_step,
    readable_diff,
)
from faultlens.results.repairs import Alternative, FixResult

_MAX_LISTED = 10
_COLOURS = {"+": "green", "-": "red", "@": "cyan"}


def render(result: FixResult) -> bytes:
    summary = "".join(f"{line}\n" for line in _summary(result)).encode()
    return b"\n".join(filter(None, [summary, result.diff()]))


def render_for_a_screen(result: FixResult, to_apply: str = "--apply") -> str:
    """In colour, with secrets masked and nothing that could steer the terminal."""
    first, *others = _summary(result, to_apply)
    patch = [click.style(printable(line), fg=_COLOURS.get(line[:1])) for line in readable_diff(result)]
    parts = ([click.style(first, bold=True), *others], patch)
    return "\n\n".join("\n".join(part) for part in parts if part) + "\n"


def _summary(result: FixResult, to_apply: str = "--apply") -> list[str]:
    """Lines that hold others' text are indented, so that none can be taken for a part of the patch."""
    lines = [headline(result), evidence(result), *([effort(result)] if result.rounds else [])]
    lines += about_the_model(result)
    for change in result.changes:
        lines += ["", f"  {change.path}:{change.line}  {change.title}  [{change.proposer}]"]
        lines += _listed([f"    fixes {name}" for name in change.tests], 3)
        lines += [f"    {caution}" for caution in cautions(change)]
        for one in change.alternatives:
            lines += [f"      {_edit(one)}", *([f"        {one.difference}"] if one.difference else [])]
    sections = {
        "The model's diagnosis:": [f"  {one.path}:{one.line}  {one.text}" for one in result.diagnoses],
        "Withheld; --allow-doubtful offers the first:": [f"  {_edit(one)}" for one in result.withheld],
        "Still failing:": [f"  {name}" for name in result.failing],
        "Suspects:": [
            f"  {one.path}:{one.line}  in {one.name}" + "".join(f": {reason}" for reason in one.reasons[:1])
            for one in result.suspects
        ],
        "Findings that remain:": [f"  {one.path}:{one.line}  {one.rule}: {one.message}" for one in result.findings],
    }
    for title, rows in sections.items():
        lines += ["", title, *_listed(rows, _MAX_LISTED)] if rows else []
    lines += ["", next_step(result, to_apply)] if result.changes else []
    return [printable(mask_secrets(line)) for line in lines]


def _edit(one: Alternative) -> str:
    return f"{one.path}:{one.line}  {one.code or '(removed)'}"


def _listed(rows: list[str], most: int) -> list[str]:
    return rows if len(rows) <= most else [*rows[:most], f"    and {len(rows) - most:,} more"]
