"""The report for a terminal."""

import click

from faultlens.base.secrets import mask_test_id
from faultlens.base.text import printable
from faultlens.localization.investigation import Investigation
from faultlens.reports.diagnoses import for_a_terminal, usage_line
from faultlens.reports.localization.content import RankedFunction, Section, excerpt, headline, message_lines, sections

_MAX_FAILURES = 3


def render(found: Investigation) -> str:
    """With colours, which the caller strips where they are not wanted."""
    setting = click.style(printable(f"   ({found.setting})"), dim=True) if found.setting else ""
    blocks = [click.style(headline(found), bold=True) + setting]
    all_sections = sections(found)
    for number, section in enumerate(all_sections, 1):
        heading = [click.style(f"Cause {number}", bold=True, underline=True)] if len(all_sections) > 1 else []
        blocks.append("\n".join(heading + _failures(section)))
        blocks += [_entry(found, entry, position) for position, entry in enumerate(section.entries, 1)]
        blocks += [for_a_terminal(section.diagnosis)] if section.diagnosis else []
    if found.result.usage:
        blocks.append(click.style(printable(usage_line(found.result.usage)), dim=True))
    return "\n\n".join(filter(None, blocks)) + "\n"


def _failures(section: Section) -> list[str]:
    rows, shown = [], set()
    for test in section.failures[:_MAX_FAILURES]:
        first, *rest = map(printable, message_lines(test))
        rows.append(f"{click.style('FAILED', fg='red')} {printable(mask_test_id(test.id))} - {first}")
        if rest:
            rows += ["       … as above"] if test.message in shown else [f"       {line}" for line in rest]
        shown.add(test.message)
    hidden = len(section.failures) - _MAX_FAILURES
    return [*rows, f"and {hidden:,} more"] if hidden > 0 else rows


def _entry(found: Investigation, entry: RankedFunction, position: int) -> str:
    title = f"{position:<2} {click.style(printable(entry.place), fg='cyan', bold=True)}  {printable(entry.title)}"
    rows = [title + (click.style(f"   {entry.chance} likely", dim=True) if entry.chance else "")]
    for text, is_suspect in excerpt(found.root, entry.statement):
        line = printable(text)
        rows.append("    " + (click.style(line, fg="yellow") if is_suspect else click.style(line, dim=True)))
    return "\n".join(rows + [f"   {printable(reason)}" for reason in entry.reasons])
