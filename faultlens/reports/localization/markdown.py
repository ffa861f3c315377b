"""The report for a pull request or a job summary."""

from textwrap import indent

from faultlens.base.secrets import mask_test_id
from faultlens.localization.investigation import Investigation
from faultlens.reports.diagnoses import as_markdown, usage_line
from faultlens.reports.localization.cause import change_lines
from faultlens.reports.localization.content import (
    RankedFunction,
    Section,
    excerpt,
    headline,
    message_lines,
    notes,
    sections,
)
from faultlens.reports.localization.origin import origin_lines
from faultlens.reports.markdown import code, escaped, fenced

_MAX_FAILURES = 10


def render(found: Investigation) -> str:
    blocks = [f"## {headline(found)}", escaped(found.setting)]
    blocks += [f"> **Warning:** {escaped(warning)}" for warning in found.result.warnings]
    blocks += map(escaped, notes(found))
    all_sections = sections(found)
    for number, section in enumerate(all_sections, 1):
        blocks += [f"### Cause {number}" if len(all_sections) > 1 else "", _failures(section)]
        if cause := section.cause:
            blocks += [f"**{escaped(cause.summary)}**", fenced("diff", change_lines(found, cause))]
            blocks.append("\n".join(f"- {escaped(sentence)}" for sentence in cause.details))
        elif section.origin and section.origin.is_conclusive:
            blocks.append(fenced("text", origin_lines(section.origin)))
        for position, entry in enumerate(section.entries, 1):
            blocks += _entry(found, entry, position)
        blocks += as_markdown(section.diagnosis) if section.diagnosis else []
    blocks += [escaped(usage_line(found.result.usage))] if found.result.usage else []
    return "\n\n".join(filter(None, blocks)) + "\n"


def _failures(section: Section) -> str:
    shown = section.failures[:_MAX_FAILURES]
    rows = []
    for test in shown:
        lines = message_lines(test)
        if len(lines) == 1:
            rows.append(f"- {code(mask_test_id(test.id))} fails with {code(lines[0])}")
        else:
            rows.append(f"- {code(mask_test_id(test.id))} fails with\n{indent(fenced('text', lines), '  ')}")
    hidden = len(section.failures) - len(shown)
    return "\n".join([*rows, f"- and {hidden:,} more"] if hidden else rows)


def _entry(found: Investigation, entry: RankedFunction, position: int) -> list[str]:
    chance = f", {escaped(entry.chance)} likely" if entry.chance else ""
    return [
        f"#### {position}. {code(entry.place)} {escaped(entry.title)}{chance}",
        fenced("text", (text for text, _ in excerpt(found.root, entry.statement))),
        "\n".join(f"- {escaped(reason)}" for reason in entry.reasons),
    ]
