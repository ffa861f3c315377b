"""Chosen lines of several files, as one numbered text that keeps within a budget."""

import ast
from collections.abc import Iterable

from faultlens.engine.index.symbols import Symbol
from faultlens.llm.code import ABOUT_THE_FILE, LineRange, MaskedCode
from faultlens.llm.prompting import CHARACTERS_PER_TOKEN
from faultlens.project.languages.language import language_of

_MAX_LINE = 400
_LINES_OF_A_SUMMARY = 8
_MAX_LINES_BACK = 20  # of comments and blank lines, to the statement before them
_HEADING, _GAP = 6, 48  # characters beside a file's path, and for what is said of a gap


class Excerpt:
    """Numbered lines of source, which are added for as long as they fit into so many tokens."""

    def __init__(self, code: MaskedCode, tokens: int) -> None:
        self.lines: dict[str, set[int]] = {}
        self._code = code
        self._room = tokens * CHARACTERS_PER_TOKEN

    def add(self, path: str, numbers: Iterable[int]) -> bool:
        """All of them or, if they do not fit, none."""
        source, present = self._code.lines(path), self.lines.get(path, set())
        new = {number for number in numbers if 0 < number <= len(source)} - present
        gaps = sum(number - 1 not in new and number - 1 not in present for number in new)
        cost = _GAP * gaps + sum(len(self._row(path, number)) + 1 for number in new)
        if not present:
            cost += len(path) + _HEADING + len(self._comment(path, ABOUT_THE_FILE))
        if new and cost <= self._room:
            self._room -= cost
            self.lines[path] = present | new
            return True
        return not new

    def add_around(self, path: str, lines: list[int], longest: int) -> bool:
        """The function around the first of `lines`: whole if it is short and fits, else its head and those lines."""
        statement = self._code.statement(path, lines[0])
        unit = statement.unit if statement else LineRange(path, 1, len(self._code.lines(path)))
        headers = self.headers(path, lines[0])
        if unit.end_line - unit.line < longest and self.add(path, [*headers, *range(unit.line, unit.end_line + 1)]):
            return True
        for reach in (longest // 4, 3):
            near = (range(max(line - reach, unit.line), min(line + reach, unit.end_line) + 1) for line in lines)
            if self.add(path, [*headers, *(number for window in near for number in window)]):
                return True
        return False

    def add_definition(self, symbol: Symbol, longest: int) -> bool:
        """Of a long one, the start, which holds its signature and says what it is for."""
        is_short = symbol.end_line - symbol.line < longest
        last = symbol.end_line if is_short else symbol.line + _LINES_OF_A_SUMMARY
        return self.add(symbol.path, [*self.headers(symbol.path, symbol.line), *range(symbol.line, last + 1)])

    def add_imports(self, path: str, longest: int) -> None:
        statements = (one for one in self._code.outline(path).statements if one.function is None)
        imports = [one for one in statements if isinstance(one.node, ast.Import | ast.ImportFrom)]
        self.add(path, [number for one in imports for number in range(one.line, one.end_line + 1)][:longest])

    def text(self) -> str:
        rows: list[str] = []
        for path, numbers in self.lines.items():
            rows.append(f"### {path}\n{self._comment(path, ABOUT_THE_FILE)}".rstrip("\n"))
            source, previous = self._code.lines(path), 0
            for number in sorted(numbers):
                if any(line.strip() for line in source[previous : number - 1]):
                    rows.append(self._cut_after(path, previous, number) or "…")
                rows.append(self._row(path, number))
                previous = number
            rows += filter(None, [self._cut_after(path, previous, len(source) + 1)])
        return "\n".join(rows)

    def _cut_after(self, path: str, line: int, next_shown: int) -> str | None:
        """Where a function or a long statement goes on unseen, its reader must not take it to end there."""
        at_line = self._code.outline(path).at_line
        statement = next((at_line[n] for n in range(line, max(line - _MAX_LINES_BACK, 0), -1) if n in at_line), None)
        if statement is None or statement.unit.end_line <= line:
            return None
        return f"… lines {line + 1} to {min(statement.unit.end_line, next_shown - 1)} of it are not shown"

    def headers(self, path: str, line: int) -> list[int]:
        """The lines that open the functions and classes around it."""
        numbers, statement = list[int](), self._code.statement(path, line)
        while statement:
            if isinstance(statement.node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
                numbers += range(statement.first_line, statement.end_line + 1)[-_LINES_OF_A_SUMMARY:]
            statement = statement.parent
        return numbers

    def _row(self, path: str, number: int) -> str:
        text = self._code.lines(path)[number - 1]
        return f"{self._comment(path, number)}{number}| {text if len(text) <= _MAX_LINE else text[:_MAX_LINE] + '…'}"

    def _comment(self, path: str, number: int) -> str:
        """Documentation stands on a row with no number, so that the lines keep theirs."""
        if (note := self._code.documentation(path).get(number)) is None:
            return ""
        language = language_of(path)
        return f"{language.comment if language else '#'} Note, not in the file: {note}\n"
