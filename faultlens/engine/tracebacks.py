"""Tracebacks found in text: CPython's, pytest's, IPython's, faulthandler's, and any of them inside a log."""

import re
from dataclasses import dataclass, replace

from faultlens.engine.logs import BOUNDARY, ERROR_NAME, FRAME, MAX_LINE, plain_lines

_MAX_MESSAGE_LINES = 50
_MAX_GAP = 30  # lines of other text after which a traceback counts as cut off

_PATH = r"(?P<path>(?:[A-Za-z]:)?[^\s:\"<>|][^:\"<>|]*?\.py[wx]?|<[^<>]+>)"
_OTHER_FRAMES = tuple(
    re.compile(pattern)
    for pattern in (
        rf"File {_PATH}:(?P<line>\d{{1,9}})(?:, in (?P<function>[\w.<>]+)|\s*$)",  # IPython 8
        r"(?P<path>(?:Cell|Input) In ?\[\d+\])(?:, line (?P<line>\d{1,9}))?(?:, in (?P<function>[\w.<>]+))?",
        rf"{_PATH}:(?P<line>\d{{1,9}}):? in (?P<function>[\w.<>]+)[ │]*$",  # pytest's short form, and rich
        rf"{_PATH} in (?P<function><\w+>|[\w.]+(?=\())",  # older IPython, whose line follows behind an arrow
    )
)
_PYTEST_PLACE = re.compile(rf"{_PATH}:(?P<line>\d{{1,9}}):(?: (?P<error>[A-Z_]\w*)(?:: ?(?P<message>.*))?)?\s*$")
_PYTEST_DEF = re.compile(r">?\s*(?:async )?def (\w+)")
_MARKED_LINE = re.compile(r"\s*(?:-+>|❱|>(?= \d)) *(\d{1,9})\b(.*)|\s+(\d{1,9})\. (.*)")
_ERROR = re.compile(r"(?:[\w<>]+\.)*(?P<error>[^\W\d]\w*)(?::\s*(?P<message>.*))?$")
_ERROR_NAME = re.compile(rf"{ERROR_NAME}$")
_FATAL = re.compile(r"(Fatal Python error|Windows fatal exception): (.*)|^(Timeout) \((.*)\)!")
_PYTEST_HEADING = re.compile(r"(?:_{3,}|={3,}|-{3,}) .* (?:_{3,}|={3,}|-{3,})$")


@dataclass(frozen=True)
class Frame:
    """One call in a traceback."""

    path: str  # as printed, so often from another machine
    line: int  # 0 where the text gives none
    function: str  # without its class; empty where the text gives none
    source: str = ""  # the line of code, where it is shown


@dataclass(frozen=True)
class Traceback:
    """An exception, and the calls that led to it."""

    frames: tuple[Frame, ...]  # outermost first
    error: str  # the exception's type without its module; empty where the text is cut off before it
    message: str


def parse_tracebacks(text: str) -> list[Traceback]:
    """All tracebacks in `text`, in order of appearance. Each link of a chain and member of a group is one."""
    parser = _Parser()
    for line in plain_lines(text):
        parser.read(line[:MAX_LINE])
    parser.finish()
    return parser.found


class _Parser:
    """A reader of lines, which gathers frames until an exception or a heading ends their traceback."""

    def __init__(self) -> None:
        self.found: list[Traceback] = []
        self.fatal = ("", "")  # faulthandler names the cause once, above the stacks of all threads
        self._reset()

    def _reset(self) -> None:
        self.frames: list[Frame] = []
        self.explanation: list[str] = []  # pytest's `E` lines
        self.prefix = ""  # what stands before the last frame
        self.indent = 0  # of the last frame, after that prefix
        self.gap = 0
        self.innermost_first = False
        self.function = self.source = ""  # pytest's long form shows these before their place

    def finish(self, error: str = "", message: str = "") -> None:
        if self.innermost_first:
            self.frames.reverse()
            error, message = self.fatal
        elif self.explanation:
            named, message = _explained(self.explanation)
            error = error or named
        if self.frames:
            self.found.append(Traceback(tuple(self.frames), error, message))
        self._reset()

    def read(self, line: str) -> None:
        is_explanation = line == "E" or line.startswith("E  ")
        if is_explanation and (self.explanation or not self._continues_syntax_error(line)):
            if len(self.explanation) < _MAX_MESSAGE_LINES:
                self.explanation.append(line[1:].strip())
        elif fatal := _FATAL.search(line):
            self.finish()
            self.fatal = (fatal[1] or fatal[3], fatal[2] or fatal[4] or "")
        elif "(most recent call first)" in line:
            self.finish()
            self.innermost_first = True
        elif BOUNDARY.search(line) or _PYTEST_HEADING.match(line):
            self.finish()
        elif not self._read_frame(line):
            self._read_text(line)

    def _continues_syntax_error(self, line: str) -> bool:
        """pytest prints a SyntaxError's place, code and caret as indented `E` lines before its name."""
        return line.startswith("E    ") and (self.prefix == "E" or bool(FRAME.search(line)))

    def _read_frame(self, line: str) -> bool:
        if match := FRAME.search(line):
            before = line[: match.start()]
            self._add(match["path"] or match["bare_path"], match["line"], match["function"])
            self.prefix = before.strip()
            self.indent = len(before) - len(before.rstrip())
            return True
        body = line.lstrip(" \t>│")
        if ".py" not in body and not body.startswith(("<", "Cell", "Input", "File")):
            return False
        for pattern in _OTHER_FRAMES:
            if match := pattern.match(body):
                self._add(match["path"], match.groupdict().get("line"), match["function"])
                return True
        if match := _PYTEST_PLACE.match(body):
            self.frames.append(Frame(match["path"], int(match["line"]), self.function, self.source))
            self.function, self.source, self.indent, self.gap = "", "", 0, -1
            if match["error"]:
                self.finish(match["error"], match["message"] or "")
        return match is not None

    def _add(self, path: str, line: str | None, function: str | None) -> None:
        if self.explanation:
            self.finish()
        self.frames.append(Frame(path, int(line or 0), (function or "").rpartition(".")[2]))
        self.prefix, self.indent, self.gap, self.function = "", 0, 0, ""

    def _read_text(self, line: str) -> None:
        body = line.strip()
        if not self.function and not self.indent and (definition := _PYTEST_DEF.match(line)):
            self.function = definition[1]
        if line.startswith(">  "):
            self.source = line[1:].strip()
        if not self.frames or not body or self.explanation:
            return
        last = self.frames[-1]
        error = _ERROR.match(body.removeprefix("Exception Type: "))
        # Where indentation was lost, an exception is told by its message, and by coming right after the last code.
        outdented = len(line) - len(line.lstrip()) < self.indent or (not self.indent and self.gap == 1 and ": " in body)
        if self.innermost_first:
            self.finish()
        elif error and not self.function and (_ERROR_NAME.search(error["error"]) or (outdented and _is_type(error))):
            self.finish(error["error"], error["message"] or "")
        elif (marked := _MARKED_LINE.match(line.lstrip("│"))) and self.gap >= 0:
            code = (marked[2] or marked[4] or "").strip(" │")
            self.frames[-1] = replace(last, line=last.line or int(marked[1] or marked[3]), source=code)
        elif self.gap >= 0 and not self.function:  # pytest's long form shows whole functions, of any length
            if self.gap == 0 and not body[0].isdigit() and not body.startswith("│"):
                self.frames[-1] = replace(last, source=body)
            self.gap += 1
            if self.gap > _MAX_GAP:
                self.finish()


def _is_type(error: re.Match[str]) -> bool:
    return error["error"].lstrip("_")[:1].isupper() or error.start("error") > 0


def _explained(lines: list[str]) -> tuple[str, str]:
    text = "\n".join(lines).strip()
    first, _, rest = text.partition("\n")
    if (match := _ERROR.match(first)) and _is_type(match):
        return match["error"], f"{match['message'] or ''}\n{rest}".strip()
    return ("AssertionError" if first.startswith("assert ") else ""), text
