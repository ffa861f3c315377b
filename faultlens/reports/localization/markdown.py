"""The report for a pull request or a job summary."""

import re

from faultlens.localization.results import Investigation
from faultlens.reports.localization.leads import Lead, Section, excerpt, excerpt_line, headline, sections
from faultlens.reports.text import printable

_MAX_FAILURES = 10
_MAX_MESSAGE = 200
# Besides markup: what a host would turn into a mention, a link to an issue, a bare link, an emoji or a formula.
_SPECIAL = re.compile(r"[\\`*_\[\]<>&~|!$#@]|:(?=[/\w])|(?<=www)\.|^[-+=]|(?<=\d)[.)](?= )")


def render(found: Investigation) -> str:
    blocks = [f"## {headline(found)}", _text(found.setting)]
    blocks += [f"> **Warning:** {_text(warning)}" for warning in found.result.warnings]
    all_sections = sections(found)
    for number, section in enumerate(all_sections, 1):
        blocks += [f"### Cause {number}" if len(all_sections) > 1 else "", _failures(section)]
        for position, lead in enumerate(section.leads, 1):
            blocks += _lead(found, lead, position)
    return "\n\n".join(filter(None, blocks)) + "\n"


def _failures(section: Section) -> str:
    shown = section.failures[:_MAX_FAILURES]
    rows = [f"- {_code(test.id)} fails with {_code(test.message[:_MAX_MESSAGE])}" for test in shown]
    hidden = len(section.failures) - len(shown)
    return "\n".join([*rows, f"- and {hidden:,} more"] if hidden else rows)


def _lead(found: Investigation, lead: Lead, position: int) -> list[str]:
    chance = f", {_text(lead.chance)} likely" if lead.chance else ""
    source = excerpt(found.root, lead.statement)
    listing = "\n".join(printable(excerpt_line(row, len(str(source[-1].number)))) for row in source)
    fence = _backticks_around(listing, least=3)
    return [
        f"#### {position}. {_code(lead.place)} {_text(lead.title)}{chance}",
        f"{fence}text\n{listing}\n{fence}" if source else "",
        "\n".join(f"- {_text(reason)}" for reason in lead.reasons),
    ]


def _text(text: str) -> str:
    # A backslash stops markup but not a mention, which an invisible joiner does.
    return _SPECIAL.sub(lambda found: f"\\{found[0]}" + "&#8288;" * (found[0] in "@#"), printable(text))


def _code(text: str) -> str:
    ticks = _backticks_around(text, least=1)
    padding = " " * ("`" in text or not text)
    return f"{ticks}{padding}{printable(text)}{padding}{ticks}"


def _backticks_around(text: str, least: int) -> str:
    return "`" * max(least, 1 + max(map(len, re.findall("`+", text)), default=0))
