"""Misspelt names and attributes, and missing imports."""

import ast
import builtins
import re
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import Any

from faultlens.engine.edits import Edit
from faultlens.engine.index.resolution import Index, load_index
from faultlens.repair.mutations.context import LocalContext
from faultlens.repair.parsed_source import ParsedSource
from faultlens.repair.proposals import Proposal, Symptoms
from faultlens.repair.proposers.imports import import_edit, imports_for, misspelt_modules, standard_members

_IN_A_FAILURE = re.compile(
    r"(?:^name|local variable|has no attribute|cannot import name|unexpected keyword argument|No module named) '(\w+)'"
)
_NAME_RULES = ("undefined-name", "missing-module-attribute", "missing-import-name")
_OF_OTHER_LANGUAGES = {"true": "True", "false": "False", "null": "None", "nil": "None", "none": "None", "this": "self"}
_OF_OTHER_LANGUAGES |= {"xrange": "range", "unicode": "str", "basestring": "str", "raw_input": "input", "length": "len"}
_OF_OTHER_LANGUAGES |= {"push": "append", "add": "append", "append": "add", "trim": "strip", "iteritems": "items"}
_BUILT_IN_MEMBERS = sorted({name for kind in (str, bytes, list, dict, set, int, float) for name in dir(kind)})
_LEAST_LIKENESS, _LEAST_LIKENESS_UNTESTED = 0.55, 0.8
_MAX_GUESSES, _MAX_NAMES = 4, 12


@dataclass(frozen=True)
class _Guess:
    """One way to put a name right."""

    likeness: float
    title: str
    text: ParsedSource
    line: int
    edits: tuple[Edit, ...]


def corrected_names(symptoms: Symptoms) -> Iterator[Proposal]:
    if not (unknown := _unknown_names(symptoms)):
        return
    index = load_index(symptoms.snapshot, paths=symptoms.scope.linter.context)
    ranked = []
    for name, places in unknown:
        if time.monotonic() < symptoms.deadline:
            guesses = _guesses(symptoms, index, name, places)
            ranked.append(sorted(guesses, key=lambda guess: -guess.likeness)[:_MAX_GUESSES])
    if symptoms.failures:
        yield from (_proposal([guess]) for best in ranked[:_MAX_NAMES] for guess in best)
    by_file: dict[str, list[_Guess]] = {}
    for best in filter(_is_clear, ranked):
        by_file.setdefault(best[0].text.source.path, []).append(best[0])
    # A test that meets two wrong names passes only when both are put right.
    yield from (_proposal(together) for together in by_file.values() if len(together) > 1 or not symptoms.failures)


def _proposal(guesses: list[_Guess]) -> Proposal:
    return Proposal(
        proposer="names",
        title="; ".join(guess.title for guess in guesses),
        source=guesses[0].text.source,
        edits=tuple(sorted({edit for guess in guesses for edit in guess.edits})),
        line=guesses[0].line,
    )


def _is_clear(guesses: list[_Guess]) -> bool:
    first, second = [*(guess.likeness for guess in guesses), 0, 0][:2]
    return first >= _LEAST_LIKENESS_UNTESTED and first > second


def _unknown_names(symptoms: Symptoms) -> list[tuple[str, list[tuple[str, int]]]]:
    """Each name with the places, all in one file, where it is not found."""
    places: dict[tuple[str, str], list[tuple[str, int]]] = {}
    for raised in symptoms.raised:
        if raised.frames and (found := _IN_A_FAILURE.search(raised.message)):
            frame = raised.frames[-1]
            places.setdefault((found[1], frame.path), []).append((frame.path, frame.line))
    files = {path for _, path in places}
    for finding in symptoms.findings:
        text = finding.rule in _NAME_RULES and symptoms.parsed(finding.path)
        if text and (finding.path in files or not symptoms.failures):
            span = text.source.lines[finding.end_line - 1][: finding.end_column - 1]
            if found := re.search(r"(\w+)(?: as \w+)?$", span):
                places.setdefault((found[1], finding.path), []).append((finding.path, finding.line))
    return [(name, where) for (name, _), where in places.items()]


def _guesses(symptoms: Symptoms, index: Index, name: str, places: list[tuple[str, int]]) -> Iterator[_Guess]:
    path, line = places[0]
    text = symptoms.parsed(path)
    if text is not None:
        statements = [text.outline.at_line[number] for _, number in places if number in text.outline.at_line]
        nodes = {node: None for statement in statements for node in ast.walk(statement.node)}
        variables = [node for node in nodes if isinstance(node, ast.Name) and node.id == name]
        if variables and all(isinstance(node.ctx, ast.Load) for node in variables):
            context = LocalContext(text, statements[0])
            yield from _for_a_variable(context, index, variables)
        yield from _for_a_member(text, index, name, line, nodes)
    if symptoms.failures:
        yield from _for_a_definition(symptoms, index, name)


def _close(name: str, known: Iterable[str]) -> Iterator[tuple[float, str]]:
    for other in sorted(set(known) - {name}):
        matcher = SequenceMatcher(None, name.lower(), other.lower())
        if _OF_OTHER_LANGUAGES.get(name) == other:
            yield 0.95, other
        elif matcher.quick_ratio() == 1 and len(name) > 3:  # the same letters, in another order or case
            yield max(0.85, matcher.ratio() - 0.01), other
        elif matcher.quick_ratio() >= _LEAST_LIKENESS and matcher.ratio() >= _LEAST_LIKENESS:
            yield matcher.ratio(), other


def _for_a_variable(context: LocalContext, index: Index, uses: list[ast.Name]) -> Iterator[_Guess]:
    text, name, line = context.text, uses[0].id, uses[0].lineno

    def written(likeness: float, code: str) -> _Guess:
        edits = tuple(text.overwrite(use, code) for use in uses)
        return _Guess(likeness, f"Write `{code}` for `{name}`", text, line, edits)

    for position, statement in enumerate([] if name in context.locals else imports_for(uses[0], text, index)):
        yield _Guess(0.97 - position / 10, f"Add `{statement}`", text, line, (import_edit(text, statement),))
    variables = context.variables(uses[0])
    for likeness, other in _close(name, [*context.locals, *text.definitions, *dir(builtins)]):
        yield written(likeness + 0.02 if other in variables else likeness, other)
        stores = [node for node in context.nodes if isinstance(node, ast.Name) and node.id == other]
        if other in context.unread and stores:
            edits = tuple(text.overwrite(node, name) for node in stores)
            yield _Guess(likeness - 0.05, f"Write `{name}` for `{other}`", text, stores[0].lineno, edits)
    module = index.modules.get(text.source.path)
    members = {symbol.short_name for symbol in module.symbols if "." in symbol.local_name} if module else set()
    if "self" in context.locals and name in members:
        yield written(0.96, f"self.{name}")
    yield from (written(0.54 if other in context.unread else 0.5, other) for other in variables)


def _for_a_member(text: ParsedSource, index: Index, name: str, line: int, nodes: Iterable[Any]) -> Iterator[_Guess]:
    """An attribute, a keyword argument, or something that is imported."""
    starts, known = [], {symbol.short_name for symbol in index.symbols()}
    for node in nodes:
        if isinstance(node, ast.Attribute) and node.attr == name:
            starts.append(text.end(node) - len(name))
            members = standard_members(text.of(node.value))
            known = set(members) if members else known.union(_BUILT_IN_MEMBERS, (one.attr for one in text.attributes))
        elif isinstance(node, ast.keyword) and node.arg == name:
            starts.append(text.start(node))
            known = {"key", "reverse", *(one[0] for symbol in index.symbols() for one in symbol.parameters or ())}
        elif isinstance(node, ast.ImportFrom) and node.module == name and not node.level:
            starts.append(text.source.text.index(name, text.start(node) + len("from")))
            known = set(misspelt_modules(name))
        elif isinstance(node, ast.alias) and node.name == name:
            starts.append(text.start(node))
            uses = [use for use in text.parents if isinstance(use, ast.Name) and use.id == name and not node.asname]
            starts += map(text.start, uses)
            module = getattr(text.parents[node], "module", None)
            known = set(standard_members(module) or known) if module else set(misspelt_modules(name))
    if not starts:
        return
    for likeness, other in _close(name, known):
        edits = tuple(Edit(start, start + len(name), other) for start in starts)
        yield _Guess(likeness, f"Write `{other}` for `{name}`", text, line, edits)


def _for_a_definition(symptoms: Symptoms, index: Index, name: str) -> Iterator[_Guess]:
    """The use may be right, and the definition misspelt."""
    symbols = [symbol for symbol in index.symbols() if symbol.path in symptoms.scope.originals]
    for likeness, other in _close(name, (symbol.short_name for symbol in symbols)):
        symbol = next(symbol for symbol in symbols if symbol.short_name == other)
        if likeness >= _LEAST_LIKENESS_UNTESTED and (text := symptoms.parsed(symbol.path)):
            start = text.line_start(symbol.line)
            if found := re.compile(rf"\b{re.escape(other)}\b").search(text.source.text, start):
                edits = (Edit(*found.span(), name),)
                yield _Guess(likeness - 0.03, f"Rename `{other}` to `{name}`", text, symbol.line, edits)
