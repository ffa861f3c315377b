"""The report for a terminal."""

import re

import click

from faultlens.base.secrets import mask_test_id
from faultlens.base.text import counted, printable
from faultlens.execution.runs import Run
from faultlens.localization.investigation import Investigation
from faultlens.reports.diagnoses import for_a_terminal, usage_line
from faultlens.reports.localization.cause import change_lines, effort
from faultlens.reports.localization.content import (
    RankedFunction,
    Section,
    excerpt,
    headline,
    message_lines,
    notes,
    sections,
    source_lines,
)
from faultlens.reports.localization.origin import origin_lines
from faultlens.results.causes import Cause

_MAX_FAILURES, _MAX_CODE = 3, 120
# With such a message, only the assertion's code tells what was checked.
_SAYS_NOTHING = re.compile(r"AssertionError(?::(?: (?:assert|not|is|True|False|None|true|false|[=!<>]=?|\d))+)?")
_DIFF_COLOURS = {"-": "red", "+": "green"}


def render(found: Investigation) -> str:
    """With colours, which the caller strips where they are not wanted."""
    setting = click.style(printable(f"   ({found.setting})"), dim=True) if found.setting else ""
    blocks = [click.style(headline(found), bold=True) + setting]
    blocks.append("\n".join(map(printable, notes(found))))
    all_sections = sections(found)
    for number, section in enumerate(all_sections, 1):
        heading = [click.style(f"Cause {number}", bold=True, underline=True)] if len(all_sections) > 1 else []
        blocks.append("\n".join(heading + _failures(found, section)))
        blocks += [_cause(found, section.cause)] if section.cause else []
        if section.origin and section.origin.is_conclusive and not section.cause:
            blocks.append("\n".join(map(printable, origin_lines(section.origin))))
        blocks += [_entry(found, entry, position) for position, entry in enumerate(section.entries, 1)]
        blocks += [for_a_terminal(section.diagnosis)] if section.diagnosis else []
    if found.why_no_chances and not found.result.causes and found.result.functions:
        blocks.append(click.style(f"No percentages are given, since {found.why_no_chances}.", dim=True))
    if found.result.usage:
        blocks.append(click.style(printable(usage_line(found.result.usage)), dim=True))
    return "\n\n".join(filter(None, blocks)) + "\n"


def render_failures(run: Run) -> str:
    """All that is known before the search for a cause."""
    rows = [
        f"{click.style('FAILED', fg='red')} {printable(mask_test_id(test.id))} - {printable(test.failure.summary)}"
        for test in run.failing
        if test.failure
    ]
    return "\n".join([click.style(f"{counted(len(rows), 'failure')}. Looking for the cause", bold=True), "", *rows])


def _failures(found: Investigation, section: Section) -> list[str]:
    rows, shown = [], set()
    for test in section.failures[:_MAX_FAILURES]:
        first, *rest = map(printable, message_lines(test))
        rows.append(f"{click.style('FAILED', fg='red')} {printable(mask_test_id(test.id))} - {first}")
        if rest:
            rows += ["       … as above"] if test.message in shown else [f"       {line}" for line in rest]
        if _SAYS_NOTHING.fullmatch(test.message) and (place := found.failed_at.get(test.id)):
            code = "".join(source_lines(found.root, place[0])[place[1] - 1 : place[1]]).strip()[:_MAX_CODE]
            rows.append(printable(f"       at {place[0]}:{place[1]}: {code}"))
        shown.add(test.message)
    hidden = len(section.failures) - _MAX_FAILURES
    return [*rows, f"and {hidden:,} more"] if hidden > 0 else rows


def _cause(found: Investigation, cause: Cause) -> str:
    tried = effort(found.result.experiments) if cause is found.result.causes[0] and cause.kind != "pollution" else ""
    rows = [
        click.style(printable(cause.summary), bold=True) + (click.style(f"   ({tried})", dim=True) if tried else "")
    ]
    for line in change_lines(found, cause):
        rows.append("   " + click.style(printable(line), fg=_DIFF_COLOURS.get(line[:2].strip(), "cyan")))
    return "\n".join(rows + [f"   {printable(sentence)}" for sentence in cause.details])


def _entry(found: Investigation, entry: RankedFunction, position: int) -> str:
    title = f"{position:<2} {click.style(printable(entry.place), fg='cyan', bold=True)}  {printable(entry.title)}"
    rows = [title + (click.style(f"   {entry.chance} likely", dim=True) if entry.chance else "")]
    for text, is_suspect in excerpt(found.root, entry.statement):
        line = printable(text)
        rows.append("    " + (click.style(line, fg="yellow") if is_suspect else click.style(line, dim=True)))
    return "\n".join(rows + [f"   {printable(reason)}" for reason in entry.reasons])
