"""The report for a terminal."""

import click

from faultlens.base.text import printable
from faultlens.localization.investigation import Investigation
from faultlens.reports.diagnoses import for_a_terminal, usage_line
from faultlens.reports.localization.leads import Lead, Section, excerpt, excerpt_line, headline, sections

_MAX_FAILURES = 3
_MAX_MESSAGE = 100


def render(found: Investigation) -> str:
    """With colours, which the caller strips where they are not wanted."""
    setting = click.style(printable(f"   ({found.setting})"), dim=True) if found.setting else ""
    blocks = [click.style(headline(found), bold=True) + setting]
    all_sections = sections(found)
    for number, section in enumerate(all_sections, 1):
        heading = [click.style(f"Cause {number}", bold=True, underline=True)] if len(all_sections) > 1 else []
        blocks.append("\n".join(heading + _failures(section)))
        blocks += [_lead(found, lead, position) for position, lead in enumerate(section.leads, 1)]
        blocks += [for_a_terminal(section.diagnosis)] if section.diagnosis else []
    if found.result.usage:
        blocks.append(click.style(printable(usage_line(found.result.usage)), dim=True))
    return "\n\n".join(filter(None, blocks)) + "\n"


def _failures(section: Section) -> list[str]:
    rows = [
        f"{click.style('FAILED', fg='red')} {printable(test.id)} - {printable(test.message[:_MAX_MESSAGE])}"
        for test in section.failures[:_MAX_FAILURES]
    ]
    hidden = len(section.failures) - _MAX_FAILURES
    return [*rows, f"and {hidden:,} more"] if hidden > 0 else rows


def _lead(found: Investigation, lead: Lead, position: int) -> str:
    title = f"{position:<2} {click.style(printable(lead.place), fg='cyan', bold=True)}  {printable(lead.title)}"
    rows = [title + (click.style(f"   {lead.chance} likely", dim=True) if lead.chance else "")]
    source = excerpt(found.root, lead.statement)
    for row in source:
        text = printable(excerpt_line(row, len(str(source[-1].number))))
        rows.append("    " + (click.style(text, fg="yellow") if row.is_suspect else click.style(text, dim=True)))
    return "\n".join(rows + [f"   {printable(reason)}" for reason in lead.reasons])
