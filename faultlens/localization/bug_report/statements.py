"""Evidence that tells the statements of one unit apart."""

import ast
from functools import cache, partial
from types import UnionType

import numpy as np

from faultlens.engine import terms
from faultlens.engine.syntax.nodes import FunctionNode
from faultlens.engine.syntax.outline import Statement, outline_of
from faultlens.engine.text_search import TextIndex, relative
from faultlens.localization.bug_report.digest import string_contents
from faultlens.localization.bug_report.report import query_words
from faultlens.localization.bug_report.search import ReportSearch
from faultlens.localization.features import Feature, FeatureTable, SparseFeature
from faultlens.project.snapshot import Snapshot
from faultlens.project.sources import UnusableSource

_KINDS: dict[str, type | UnionType] = {
    "definition": FunctionNode,
    "condition": ast.If,
    "return": ast.Return,
    "raise": ast.Raise,
}


class StatementEvidence:
    """Makes a table of the statements of a unit. It reads their file again, since the cache holds nothing so fine."""

    def __init__(self, search: ReportSearch) -> None:
        self._search, self._report = search, search.report
        self._read = cache(partial(_read, search.index.snapshot))
        self._words = dict.fromkeys(query_words(self._report.body), 1)
        self._words |= dict.fromkeys(query_words(self._report.title), 3)
        frames = dict.fromkeys(frame for traceback in self._report.tracebacks for frame in traceback.frames)
        self._frames = [(search.corpus.matcher.match(frame.path), frame) for frame in frames]

    def of_unit(self, unit: int) -> tuple[list[Statement], FeatureTable] | None:
        corpus = self._search.corpus
        lines, by_unit = self._read(corpus.path_of(unit))
        if not (statements := by_unit.get((int(corpus.line[unit]), corpus.names[unit]))):
            return None
        texts = ["\n".join(lines[statement.first_line - 1 : statement.end_line]) for statement in statements]
        features = [*self._shared_words(texts), self._in_traceback(statements, texts), *self._quoted(statements, texts)]
        features.append(Feature("priors.size", np.log1p([len(_compact(text)) for text in texts])))
        for name, kind in _KINDS.items():
            features.append(Feature(f"priors.{name}", [isinstance(one.node, kind) for one in statements]))
        return statements, FeatureTable(features)

    def _shared_words(self, texts: list[str]) -> list[Feature]:
        hits = TextIndex(map(terms.words, texts)).find(self._words)
        scores = hits.bm25(self._words)

        def reason(row: int) -> str:
            return f"this line shares words with the report: {self._report.spelled(hits.best_words(row, scores, 4))}"

        named = SparseFeature("names.used", len(texts))
        for row, text in enumerate(texts):
            for name in filter(terms.stems, terms.IDENTIFIER.findall(text)):
                named.add(row, self._report.mentions.strength(name), f"this line and the report both name {name}")
        return [Feature("words.shared", relative(hits.total(scores)), reason), named]

    def _in_traceback(self, statements: list[Statement], texts: list[str]) -> Feature:
        """The traceback may come from another version, so a frame's number and its code may each match alone."""
        in_frame = SparseFeature("frames.line", len(texts))
        codes = [set(map(_compact, text.split("\n"))) for text in texts]
        matches = []
        for frame in (frame for path, frame in self._frames if path == statements[0].path):
            shown = {row for row, code in enumerate(codes) if frame.source and _compact(frame.source) in code}
            numbered = {row for row, one in enumerate(statements) if one.first_line <= frame.line <= one.end_line}
            for row in shown & numbered:
                in_frame.add(row, 1, "the report's traceback passes through this line")
            if shown.isdisjoint(numbered):
                how = "shows a line with this code" if shown else "gives this line's number"
                matches += [(row, how) for row in shown or numbered]
        for row, how in matches:
            in_frame.add(row, 1, f"the report's traceback {how}")
        return in_frame

    def _quoted(self, statements: list[Statement], texts: list[str]) -> list[Feature]:
        names = ("quotes.line", "quotes.message", "paths.line")
        quoted, message, pointed = (SparseFeature(name, len(texts)) for name in names)
        named_lines = {line for path, line in self._search.named_places if path == statements[0].path}
        for row, (statement, text) in enumerate(zip(statements, texts, strict=True)):
            if not self._report.quoted_lines.isdisjoint(map(terms.code_line, text.split("\n"))):
                quoted.add(row, 1, "the report quotes this line")
            if not self._report.phrases.isdisjoint(terms.message_parts(string_contents(text))):
                message.add(row, 1, "a string on this line shares a phrase with the report")
                if statement.parent in statements and isinstance(statement.parent.node, ast.If):
                    guard = statements.index(statement.parent)
                    message.add(guard, 1, "this line guards a string that shares a phrase with the report")
            if not named_lines.isdisjoint(range(statement.first_line, statement.end_line + 1)):
                pointed.add(row, 1, "the report points at this line")
        return [quoted, message, pointed]


def _compact(code: str) -> str:
    return "".join(code.split())


def _read(snapshot: Snapshot, path: str) -> tuple[list[str], dict[tuple[int, str], list[Statement]]]:
    """A file's lines, and its statements by the line and name of their unit."""
    try:
        source = snapshot.source(path)
        outline = outline_of(source)
    except (UnusableSource, SyntaxError):  # it was saved again since it was indexed
        return [], {}
    by_unit: dict[tuple[int, str], list[Statement]] = {}
    for statement in outline.statements:
        if not (isinstance(statement.node, ast.Expr) and isinstance(statement.node.value, ast.Constant)):
            by_unit.setdefault((statement.unit.line, statement.unit.name), []).append(statement)
    return source.lines, by_unit
