"""What every report shows: the headline, and for each cause its failures and its suspects, in one order."""

from dataclasses import dataclass
from pathlib import Path

from faultlens.base.secrets import mask_secrets, mask_test_id
from faultlens.base.text import counted
from faultlens.localization.investigation import Investigation, said_of
from faultlens.project.sources import UnusableSource, read_source
from faultlens.results.causes import Cause, ChangedDependency
from faultlens.results.diagnoses import Diagnosis
from faultlens.results.localizations import FailedTest, Group
from faultlens.results.origins import Origin
from faultlens.results.suspects import Suspect, innermost

_MAX_STATEMENT_LINES = 4
_MAX_LINE_LENGTH = 160
_CLOSE = 1 / 3  # of the best statement's score, for another of its function to be named
_MAX_RUNNERS_UP = 3
_MESSAGE_START, _MESSAGE_END = 10, 20  # lines
_MAX_MESSAGE_LINE = 1000


@dataclass(frozen=True)
class RankedFunction:
    """One entry of a report: a suspect function, shown at its most suspicious statement."""

    function: Suspect
    statement: Suspect
    reasons: tuple[str, ...]
    chance: str  # such as "70%"; empty unless scores are calibrated

    @property
    def place(self) -> str:
        return f"{self.statement.path}:{self.statement.line}"

    @property
    def title(self) -> str:
        is_whole = (self.function.line, self.function.end_line) == (self.statement.line, self.statement.end_line)
        return self.function.name if is_whole else f"in {self.function.name}"


@dataclass(frozen=True)
class Section:
    """The part of a report that is about one likely cause; without failing tests, about the bug report."""

    failures: tuple[FailedTest, ...]
    entries: tuple[RankedFunction, ...]
    diagnosis: Diagnosis | None
    cause: Cause | None
    origin: Origin | None

    @property
    def shown_cause(self) -> list[str]:
        """For the formats that have room only for sentences."""
        return [self.cause.summary, *self.cause.details] if self.cause else []


def headline(found: Investigation) -> str:
    result = found.result
    failed = len(result.failed) - found.uncollected
    ran = failed + result.passed + len(result.flaky)
    noun = "command" if found.ran_program else "test"
    if not found.ran_tests:
        return "Suspects for the bug report" if result.files else "Nothing in the project matches the bug report"
    if result.failed:
        troubles = [f"{failed:,} of {counted(ran, noun)} {'fails' if failed == 1 else 'fail'}"] if failed else []
        if found.uncollected:
            troubles.append(f"{counted(found.uncollected, 'test file')} cannot be collected")
        cause = "cause" if len(result.causes) == len(result.groups) else "likely cause"
        causes = f"one {cause}" if len(result.groups) == 1 else f"{len(result.groups)} {cause}s"
        if len(result.groups) == 1 and not found.has_a_favourite:
            causes = "no clear cause"
        return f"{' and '.join(troubles)}, with {causes}"
    if not ran:
        return f"No test ran: {result.skipped:,} skipped"
    passing = f"{counted(result.passed, noun)} {'passes' if result.passed == 1 else 'pass'}"
    flaky = f", {len(result.flaky)} flaky set aside" if result.flaky else ""
    if result.runner_failure:
        return f"{passing}{flaky}, but the run as a whole fails"
    return f"{passing}{flaky}; " + ("suspects for the bug report" if result.files else "there is nothing to localize")


def notes(found: Investigation) -> list[str]:
    """What concerns the run as a whole: why all tests ran, suspect packages, and what experiments could not settle."""
    result = found.result
    said = [mask_test_id(f"All tests ran, since {result.why_none_reused}.")] if result.why_none_reused else []
    said += map(dependency_sentence, result.dependencies)
    return [*said, *(result.experiments.notes if result.experiments else ())]


def dependency_sentence(package: ChangedDependency) -> str:
    change = f"went from {package.before} to {package.now}"
    if package.before is None or package.now is None:
        change = f"{package.now} was installed" if package.now else f"{package.before} was removed"
    who = "the failing test uses" if len(package.tests) == 1 else f"{len(package.tests):,} failing tests use"
    place = f"{package.place.path}:{package.place.line}"
    return f"Suspect package: {package.name} {change} since the last passing run, and {who} it at {place}."


def sections(found: Investigation) -> list[Section]:
    result = found.result
    if not result.groups and not result.functions:
        return []
    failed = {test.id: test for test in result.failed}
    diagnoses = {diagnosis.tests: diagnosis for diagnosis in result.diagnoses}
    return [
        Section(
            tuple(failed[name] for name in group.tests),
            tuple(_entry(function, group, result.calibrated) for function in group.functions[: found.top]),
            diagnoses.get(group.tests),
            next((cause for cause in result.causes if cause.tests[0] in group.tests), None),
            found.origins.get(group.origin_test or ""),
        )
        for group in result.groups or [Group(tests=(), functions=result.functions, lines=result.lines)]
    ]


def _entry(function: Suspect, group: Group, is_calibrated: bool) -> RankedFunction:
    own = [one for one in group.lines if one.path == function.path and function.line <= one.line <= function.end_line]
    own = [one for one in own if innermost(group.functions, one.path, one.line) is function]
    best, *others = own or [function]
    repeated = {said_of(best.line, one) for one in best.reasons} | {said_of(function.name, r) for r in function.reasons}
    reasons = [one for one in dict.fromkeys((*best.reasons, *function.reasons)) if one not in repeated]
    if own and best is group.lines[0] and function is not group.functions[0]:
        reasons.append("the most suspicious single statement; the functions above rank by all of theirs together")
    if close := [str(other.line) for other in others[:_MAX_RUNNERS_UP] if other.score >= _CLOSE * best.score]:
        reasons.append(f"also suspect here: {'line' if len(close) == 1 else 'lines'} {', '.join(close)}")
    return RankedFunction(function, best, tuple(reasons), _percent(function.score) if is_calibrated else "")


def _percent(score: float) -> str:
    """In steps of ten, and never certain: the calibration supports no more."""
    return "<10%" if score < 0.1 else f"{min(10 * round(10 * score), 90)}%"


def message_lines(test: FailedTest) -> list[str]:
    """A long message loses its middle, since what to do about an error mostly comes last."""
    half = _MAX_MESSAGE_LINE // 2
    lines = [line.rstrip() for line in test.message.split("\n") if line.strip()] or [""]
    lines = [line if len(line) <= _MAX_MESSAGE_LINE else f"{line[:half]} … {line[-half:]}" for line in lines]
    if (left_out := len(lines) - _MESSAGE_START - _MESSAGE_END) > 1:
        lines[_MESSAGE_START:-_MESSAGE_END] = [f"… {left_out} more lines, which --format json shows"]
    return lines


def source_lines(root: Path, path: str) -> list[str]:
    """With secrets masked. Empty if the file cannot be read."""
    try:
        lines = read_source(root, path).lines
    except UnusableSource:
        return []
    return [line.expandtabs(4) for line in mask_secrets("\n".join(lines)).split("\n")]


def excerpt(root: Path, statement: Suspect) -> list[tuple[str, bool]]:
    """The statement and the line above it, numbered. With each line, whether it is the statement's."""
    lines = source_lines(root, statement.path)
    last = min(statement.end_line, statement.line + _MAX_STATEMENT_LINES - 1, len(lines))
    has_line_above = 1 < statement.line <= len(lines) and lines[statement.line - 2].strip()
    rows = []
    for number in range(statement.line - 1 if has_line_above else statement.line, last + 1):
        text, is_suspect = lines[number - 1], number >= statement.line
        if len(text) > _MAX_LINE_LENGTH:
            text = f"{text[: _MAX_LINE_LENGTH - 1]}…"
        rows.append((f"{'→' if is_suspect else ' '} {number:>{len(str(last))}} │ {text}".rstrip(), is_suspect))
    return rows
