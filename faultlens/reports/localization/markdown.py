"""The report for a pull request or a job summary."""

from faultlens.localization.investigation import Investigation
from faultlens.reports.diagnoses import as_markdown, usage_line
from faultlens.reports.localization.leads import Lead, Section, excerpt, excerpt_line, headline, sections
from faultlens.reports.markdown import code, escaped, fenced

_MAX_FAILURES = 10
_MAX_MESSAGE = 200


def render(found: Investigation) -> str:
    blocks = [f"## {headline(found)}", escaped(found.setting)]
    blocks += [f"> **Warning:** {escaped(warning)}" for warning in found.result.warnings]
    all_sections = sections(found)
    for number, section in enumerate(all_sections, 1):
        blocks += [f"### Cause {number}" if len(all_sections) > 1 else "", _failures(section)]
        for position, lead in enumerate(section.leads, 1):
            blocks += _lead(found, lead, position)
        blocks += as_markdown(section.diagnosis) if section.diagnosis else []
    blocks += [escaped(usage_line(found.result.usage))] if found.result.usage else []
    return "\n\n".join(filter(None, blocks)) + "\n"


def _failures(section: Section) -> str:
    shown = section.failures[:_MAX_FAILURES]
    rows = [f"- {code(test.id)} fails with {code(test.message[:_MAX_MESSAGE])}" for test in shown]
    hidden = len(section.failures) - len(shown)
    return "\n".join([*rows, f"- and {hidden:,} more"] if hidden else rows)


def _lead(found: Investigation, lead: Lead, position: int) -> list[str]:
    chance = f", {escaped(lead.chance)} likely" if lead.chance else ""
    source = excerpt(found.root, lead.statement)
    return [
        f"#### {position}. {code(lead.place)} {escaped(lead.title)}{chance}",
        fenced("text", (excerpt_line(row, len(str(source[-1].number))) for row in source)),
        "\n".join(f"- {escaped(reason)}" for reason in lead.reasons),
    ]
