"""The report as one page that needs nothing else."""

import base64
import hashlib
from dataclasses import dataclass
from pathlib import Path

import jinja2
from markupsafe import Markup

from faultlens.base.text import printable
from faultlens.execution.second_look import Visit
from faultlens.localization.investigation import Investigation, Tally
from faultlens.reports import diagnoses
from faultlens.reports.localization.leads import Lead, headline, sections, source_lines

_PAGE = Path(__file__).with_name("page")
_LINES_AROUND = 25  # the best statement, in a function too long to show whole
_MAX_LINE_LENGTH = 400
_SHADES = 4


@dataclass(frozen=True)
class _Line:
    number: int
    text: str
    tally: Tally | None  # on the first line of a statement that failing tests ran
    shade: int
    is_best: bool


@dataclass(frozen=True)
class _Panel:
    lead: Lead
    lines: list[_Line]
    visits: list[Visit]
    calls: tuple[str, ...]
    reasons: list[str]


def render(found: Investigation) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_PAGE),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: printable(value) if type(value) is str else value,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    style, script = ((_PAGE / name).read_text("utf-8") for name in ("report.css", "report.js"))
    causes = []
    for section in sections(found):
        highest = max((lead.statement.score for lead in section.leads), default=0.0)
        tests = {test.id for test in section.failures}
        causes.append((section, [_panel(found, lead, highest, tests) for lead in section.leads]))
    return environment.get_template("report.html").render(
        found=found,
        headline=headline(found),
        causes=causes,
        words=diagnoses,
        style=Markup(style),
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _panel(found: Investigation, lead: Lead, highest: float, tests: set[str]) -> _Panel:
    function, best = lead.function, lead.statement
    span = range(function.line, function.end_line + 1)
    visits = [
        visit
        for visit in found.visits
        if visit.watch.path == function.path and visit.watch.line in span and (visit.passed or visit.test in tests)
    ]
    calls = next((visit.calls for visit in visits if not visit.passed and visit.watch.line == best.line), ())
    reasons = [reason for reason in lead.reasons if not (calls and reason.startswith("reached by "))]
    return _Panel(lead, _listing(found, lead, highest), list(dict.fromkeys(visits)), calls, reasons)


def _listing(found: Investigation, lead: Lead, highest: float) -> list[_Line]:
    function, best = lead.function, lead.statement
    source = source_lines(found.root, function.path)
    tallies = found.tallies.get(function.path, {})
    rankings = (found.result.lines, *(group.lines for group in found.result.groups))
    ranked = [one for lines in rankings for one in lines if one.path == function.path]
    scores = {line: one.score for one in ranked for line in range(one.line, one.end_line + 1)}
    first = max(function.line, best.line - _LINES_AROUND)
    last = min(function.end_line, best.line + _LINES_AROUND, len(source))
    return [
        _Line(
            number,
            source[number - 1][:_MAX_LINE_LENGTH],
            tallies.get(number),
            round(_SHADES * min(max(scores.get(number, 0.0), 0.0) / highest, 1.0) ** 0.5) if highest > 0 else 0,
            number == best.line,
        )
        for number in range(first, last + 1)
    ]
