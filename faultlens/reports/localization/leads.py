"""What the reports for people have in common: the headline, and each suspect function with its best statements."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from faultlens.base.credentials import masked_source
from faultlens.base.text import counted
from faultlens.localization.investigation import Investigation
from faultlens.project.sources import UnusableSource, read_source
from faultlens.results.diagnoses import Diagnosis
from faultlens.results.localizations import FailedTest
from faultlens.results.suspects import Suspect

_MAX_STATEMENT_LINES = 4
_MAX_LINE_LENGTH = 160
_MAX_RUNNERS_UP = 3


@dataclass(frozen=True)
class Row:
    number: int
    text: str
    is_suspect: bool


@dataclass(frozen=True)
class Lead:
    function: Suspect
    statement: Suspect  # its most suspicious one
    runners_up: tuple[Suspect, ...]
    chance: str  # such as "72%"; empty unless scores are calibrated

    @property
    def place(self) -> str:
        return f"{self.statement.path}:{self.statement.line}"

    @property
    def title(self) -> str:
        is_whole = (self.function.line, self.function.end_line) == (self.statement.line, self.statement.end_line)
        return self.function.name if is_whole else f"in {self.function.name}"

    @cached_property
    def reasons(self) -> tuple[str, ...]:
        own = tuple(dict.fromkeys((*self.statement.reasons, *self.function.reasons)))
        if not self.runners_up:
            return own
        lines = ", ".join(str(other.line) for other in self.runners_up)
        return (*own, f"also suspect here: line{'s' * (len(self.runners_up) > 1)} {lines}")


@dataclass(frozen=True)
class Section:
    failures: tuple[FailedTest, ...]
    leads: tuple[Lead, ...]
    diagnosis: Diagnosis | None


def headline(found: Investigation) -> str:
    result = found.result
    failed, ran = len(result.failed), len(result.failed) + result.passed + len(result.flaky)
    if not found.ran_tests:
        return "Suspects for the bug report" if result.files else "Nothing in the project matches the bug report"
    if failed:
        causes = "one likely cause" if len(result.groups) == 1 else f"{len(result.groups)} likely causes"
        return f"{failed:,} of {counted(ran, 'test')} {'fails' if failed == 1 else 'fail'}, with {causes}"
    if not ran:
        return f"No test ran: {result.skipped:,} skipped"
    passing = f"{counted(result.passed, 'test')} {'passes' if result.passed == 1 else 'pass'}"
    flaky = f", {len(result.flaky)} flaky set aside" if result.flaky else ""
    return f"{passing}{flaky}; " + ("suspects for the bug report" if result.files else "there is nothing to localize")


def sections(found: Investigation) -> list[Section]:
    """One for each likely cause; without failing tests, one for the bug report."""
    result = found.result
    diagnoses = {diagnosis.tests: diagnosis for diagnosis in result.diagnoses}
    if not result.groups:
        leads = _leads(found, result.functions, result.lines)
        return [Section((), leads, diagnoses.get(()))] if leads else []
    by_id = {test.id: test for test in result.failed}
    return [
        Section(
            tuple(by_id[name] for name in group.tests),
            _leads(found, group.functions, group.lines),
            diagnoses.get(group.tests),
        )
        for group in result.groups
    ]


def _leads(found: Investigation, functions: tuple[Suspect, ...], lines: tuple[Suspect, ...]) -> tuple[Lead, ...]:
    leads = []
    for function in functions[: found.top]:
        span = range(function.line, function.end_line + 1)
        best, *others = [one for one in lines if one.path == function.path and one.line in span] or [function]
        close = tuple(other for other in others[:_MAX_RUNNERS_UP] if other.score >= best.score / 3)
        leads.append(Lead(function, best, close, _percent(function.score) if found.result.calibrated else ""))
    return tuple(leads)


def _percent(score: float) -> str:
    """In steps of ten, and never certain: the calibration supports no more."""
    return "<10%" if score < 0.1 else f"{min(10 * round(10 * score), 90)}%"


def source_lines(root: Path, path: str) -> list[str]:
    """With secrets masked. Empty if the file cannot be read."""
    try:
        lines = read_source(root, path).lines
    except UnusableSource:
        return []
    masked = masked_source("\n".join(lines)).split("\n")
    return [line.expandtabs(4) for line in masked]


def excerpt(root: Path, statement: Suspect) -> list[Row]:
    lines = source_lines(root, statement.path)
    last = min(statement.end_line, statement.line + _MAX_STATEMENT_LINES - 1, len(lines))
    has_context = 1 < statement.line <= len(lines) and lines[statement.line - 2].strip()
    numbers = range(statement.line - bool(has_context), last + 1)
    return [Row(number, _cut(lines[number - 1]), number >= statement.line) for number in numbers]


def _cut(text: str) -> str:
    return text if len(text) <= _MAX_LINE_LENGTH else f"{text[: _MAX_LINE_LENGTH - 1]}…"


def excerpt_line(row: Row, width: int) -> str:
    return f"{'→' if row.is_suspect else ' '} {row.number:>{width}} │ {row.text}".rstrip()
