"""A slip that was copied must be put right in each copy. This finds the copies, and repeats an edit there."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from faultlens.engine.edits import Edit
from faultlens.engine.syntax.outline import Statement
from faultlens.repair.parsed_source import ParsedSource

_TOKEN = re.compile(r"""\w+|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|\s+|.""")
_LEAST_WORDS, _MAX_RENAMED = 2, 2
_MAX_COPIES = 3  # more would be an idiom, and no slip

_Tokens = list[re.Match[str]]


@dataclass(frozen=True)
class Copy:
    """The lines of a statement that differs from the original only in a few names, numbers or strings."""

    original: _Tokens
    own: _Tokens
    renamed: dict[str, str]
    indents: tuple[str, str]  # the original's, and its own

    def repeat(self, edit: Edit) -> Edit | None:
        """None if the edit reaches beyond the original's lines, or cuts a word that differs here."""
        start, end = self._position(edit.start), self._position(edit.end)
        if start is None or end is None:
            return None
        code = _TOKEN.sub(lambda token: self.renamed.get(token[0], token[0]), edit.text)
        starts_a_line = edit.start == self.original[0].start()
        line_starts = r"(?m)^" if starts_a_line else r"(?<=\n)"
        return Edit(start, end, re.sub(rf"{line_starts}{self.indents[0]}(?=.)", self.indents[1], code))

    def _position(self, offset: int) -> int | None:
        if not self.original[0].start() <= offset <= self.original[-1].end():
            return None
        index = bisect_right(self.original, offset, key=lambda token: token.start()) - 1
        token, own = self.original[index], self.own[index]
        if offset == token.start() or token[0] == own[0]:
            return own.start() + offset - token.start()
        return own.end() if offset == token.end() else None


def copies_of(text: ParsedSource, statement: Statement, others: Iterable[Statement]) -> list[Copy]:
    original = _tokens(text, statement)
    alike = (one for one in others if type(one.node) is type(statement.node) and one.line != statement.line)
    found = list(_copies(text, statement, original, alike))
    return found if len(found) <= _MAX_COPIES else []


def in_all_copies(edits: Sequence[Edit], copies: Sequence[Copy]) -> tuple[Edit, ...]:
    """The edits with their repetitions, or nothing if they cannot be repeated."""
    repeated = [copy.repeat(edit) for copy in copies for edit in edits]
    return (*edits, *filter(None, repeated)) if repeated and all(repeated) else ()


def _copies(text: ParsedSource, statement: Statement, original: _Tokens, others: Iterable[Statement]) -> Iterator[Copy]:
    words = {token[0] for token in original if _is_a_word(token[0])}
    for other in others:
        if other.end_line - other.line != statement.end_line - statement.line:
            continue
        own = _tokens(text, other)
        if len(own) != len(original):
            continue
        pairs = {(one[0], two[0]) for one, two in zip(original, own, strict=True) if (one[0] + two[0]).strip()}
        renamed = {old: new for old, new in pairs if old != new}
        is_consistent = len(pairs) == len(dict(pairs)) and all(map(_is_a_word, (*renamed, *renamed.values())))
        if is_consistent and len(renamed) <= min(_MAX_RENAMED, len(words) - _LEAST_WORDS):
            yield Copy(original, own, renamed, (text.indent(statement.node), text.indent(other.node)))


def _tokens(text: ParsedSource, statement: Statement) -> _Tokens:
    start, end = text.line_start(statement.line), text.line_start(statement.end_line + 1)
    return list(_TOKEN.finditer(text.source.text, start, end))


def _is_a_word(token: str) -> bool:
    return token[0].isalnum() or token[0] in "_'\""
