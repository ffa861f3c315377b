"""The report as one page that needs nothing else."""

import base64
import hashlib
from dataclasses import dataclass
from pathlib import Path

import jinja2
from markupsafe import Markup

from faultlens.base.secrets import mask_test_id
from faultlens.base.text import printable
from faultlens.execution.runs import Visit
from faultlens.localization.investigation import Investigation, Tally, call_path
from faultlens.reports import diagnoses
from faultlens.reports.localization.content import RankedFunction, headline, message_lines, sections, source_lines

_PAGE = Path(__file__).with_name("page")
_LINES_AROUND = 25  # the best statement, in a function too long to show whole
_MAX_LINE_LENGTH = 400
_SHADES = 4


@dataclass(frozen=True)
class _Line:
    """A line of source in a panel."""

    number: int
    text: str
    tally: Tally | None  # on the first line of a statement that failing tests ran
    shade: int
    is_best: bool


@dataclass(frozen=True)
class _Panel:
    """What the page shows of one suspect function."""

    entry: RankedFunction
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
        highest = max((entry.statement.score for entry in section.entries), default=0.0)
        tests = {test.id for test in section.failures}
        causes.append((section, [_panel(found, entry, highest, tests) for entry in section.entries]))
    return environment.get_template("report.html").render(
        found=found,
        headline=headline(found),
        causes=causes,
        message_lines=message_lines,
        mask_test_id=mask_test_id,
        words=diagnoses,
        style=Markup(style),
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _panel(found: Investigation, entry: RankedFunction, highest: float, tests: set[str]) -> _Panel:
    function, best = entry.function, entry.statement
    span = range(function.line, function.end_line + 1)
    visits = [
        visit
        for visit in found.visits
        if visit.watch.path == function.path and visit.watch.line in span and (visit.passed or visit.test in tests)
    ]
    calls = next((visit.calls for visit in visits if not visit.passed and visit.watch.line == best.line), ())
    reasons = [reason for reason in entry.reasons if reason != call_path(calls)]  # the page draws it
    return _Panel(entry, _listing(found, entry, highest), list(dict.fromkeys(visits)), calls, reasons)


def _listing(found: Investigation, entry: RankedFunction, highest: float) -> list[_Line]:
    function, best = entry.function, entry.statement
    source = source_lines(found.root, function.path)
    rankings = (found.result.lines, *(group.lines for group in found.result.groups))
    ranked = [one for lines in rankings for one in lines if one.path == function.path]
    scores = {line: one.score for one in ranked for line in range(one.line, one.end_line + 1)}
    first = max(function.line, best.line - _LINES_AROUND)
    last = min(function.end_line, best.line + _LINES_AROUND, len(source))
    return [
        _Line(
            number,
            source[number - 1][:_MAX_LINE_LENGTH],
            found.tallies.get((function.path, number)),
            round(_SHADES * min(max(scores.get(number, 0.0), 0.0) / highest, 1.0) ** 0.5) if highest > 0 else 0,
            number == best.line,
        )
        for number in range(first, last + 1)
    ]
