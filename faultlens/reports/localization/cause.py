"""What experiments have shown, as plain lines for the reports."""

from collections.abc import Iterator

from faultlens.base.text import counted
from faultlens.localization.investigation import Investigation
from faultlens.results.causes import Cause, ExperimentLog
from faultlens.results.suspects import innermost

_MAX_HUNKS, _MAX_LINES = 5, 8  # lines of each side of a hunk


def effort(log: ExperimentLog | None) -> str:
    if log is None or not log.count:
        return ""
    where = ", in a copy with no sandbox" if log.sandbox == "guard" else ""
    return f"{counted(log.count, 'experiment')}, {log.seconds:.1f} s{where}"


def change_lines(found: Investigation, cause: Cause) -> Iterator[str]:
    """Each hunk under its place, with `-` before what stood there and `+` before what the change wrote."""
    for hunk in cause.hunks[:_MAX_HUNKS]:
        yield _heading(found, hunk.path, hunk.line)
        for mark, lines in (("-", hunk.removed), ("+", hunk.added)):
            yield from (f"{mark} {line.expandtabs(4)}".rstrip() for line in lines[:_MAX_LINES])
            if len(lines) > _MAX_LINES:
                yield f"{mark} …"
    if len(cause.hunks) > _MAX_HUNKS:
        yield f"and {counted(len(cause.hunks) - _MAX_HUNKS, 'more change')}, which --format json shows"
    if not cause.hunks:
        yield from (_heading(found, place.path, place.line) for place in cause.places)


def _heading(found: Investigation, path: str, line: int) -> str:
    around = innermost((one for one in found.result.functions if one.line < line), path, line)
    return f"{path}:{line}  in {around.name}" if around and path.endswith(".py") else f"{path}:{line}"
