"""Reads from the failing tests what they got, and what they were waiting for."""

import ast
import contextlib
import re
from collections.abc import Iterator

from faultlens.engine.syntax.nodes import last_name, text_of
from faultlens.engine.syntax.outline import Statement, header_nodes, python_outline
from faultlens.engine.syntax.parsing import without_warnings
from faultlens.project.sources import Source, UnusableSource
from faultlens.repair.mutations.site import AwaitedError, Clues
from faultlens.repair.proposals import Symptoms

_MAX_WORDS, _MAX_TESTS, _MAX_COMPARED_LENGTH = 30, 8, 400
_QUOTED = re.compile(r"""'([^'\\\n]{1,40})'|"([^"\\\n]{1,40})\"""")
_STRING = r"""'(?:\\.|[^'\\\n])*'|"(?:\\.|[^"\\\n])*\""""
_TWO_STRINGS = re.compile(rf"({_STRING}) (?:==|!=) ({_STRING})")
_DIFFERING_LINES = re.compile(r"^\s*- (.+)\n(?:\s*\?.*\n+)?\s*\+ (.+)$", re.MULTILINE)
_NOT_RAISED = re.compile(r"DID NOT RAISE (?:<class ')?(?:\w+\.)*(\w+)|^(\w+) not raised")
_TYPE_NAME = re.compile(r"'(?:\w+\.)*(\w+)'|\btype (\w+)|\b(?:not|got) (\w+)")
_AWAITS_AN_ERROR = re.compile(r"raises|assert_?[rR]aises\w*")
_PLAIN_PATTERN = re.compile(r"\^?((?:\\\W|[^\\|*+?\[\]{}()^$])+)\$?")


def clues_of(symptoms: Symptoms) -> Clues:
    def matches(pattern: re.Pattern[str]) -> list[str]:
        found = (match for one in symptoms.raised for match in pattern.finditer(one.message))
        return list(dict.fromkeys(next(filter(None, match.groups())) for match in found))[:_MAX_WORDS]

    checks = list(_failed_checks(symptoms))
    lines = (line for source, one in checks for line in source.lines[one.line - 1 : one.end_line])
    awaited = {error.name: error for _, one in checks for error in _awaited_errors(one)}
    return Clues(
        errors=frozenset(one.error for one in symptoms.raised),
        words=matches(_QUOTED),
        strings=[found[1] or found[2] for line in lines for found in _QUOTED.finditer(line)][:_MAX_WORDS],
        type_names=frozenset(matches(_TYPE_NAME)),
        awaited=list(({name: AwaitedError(name) for name in matches(_NOT_RAISED)} | awaited).values()),
        compared=list(
            dict.fromkeys(pair for one in symptoms.raised[:_MAX_TESTS] for pair in _compared_texts(one.message))
        ),
    )


def _failed_checks(symptoms: Symptoms) -> Iterator[tuple[Source, Statement]]:
    """The statements of the tests' own code at which they fail."""
    for path, line in sorted({(frame.path, frame.line) for one in symptoms.raised for frame in one.frames}):
        if path not in symptoms.scope.originals:
            with contextlib.suppress(UnusableSource, SyntaxError, KeyError):
                source = symptoms.snapshot.source(path)
                yield source, python_outline(source).at_line[line]


def _awaited_errors(statement: Statement | None) -> Iterator[AwaitedError]:
    """Those of `pytest.raises` and `assertRaises`, in the statement or around it."""
    while statement is not None:
        for call in header_nodes(statement.node):
            if isinstance(call, ast.Call) and _AWAITS_AN_ERROR.fullmatch(last_name(call)) and call.args:
                patterns = [keyword.value for keyword in call.keywords if keyword.arg == "match"] + call.args[1:2]
                plain = _PLAIN_PATTERN.fullmatch(next(filter(None, map(text_of, patterns)), ""))
                if (name := last_name(call.args[0]))[:1].isupper():
                    yield AwaitedError(name, re.sub(r"\\(\W)", r"\1", plain[1]) if plain else None)
        statement = statement.parent


def _compared_texts(message: str) -> Iterator[tuple[str, str]]:
    pairs = _DIFFERING_LINES.findall(message)[:1]
    if (found := _TWO_STRINGS.search(message)) and "..." not in found[0]:  # runners shorten long ones
        with contextlib.suppress(SyntaxError, ValueError), without_warnings():
            pairs.append((ast.literal_eval(found[1]), ast.literal_eval(found[2])))
    return (pair for pair in pairs if max(map(len, pair)) <= _MAX_COMPARED_LENGTH)
