"""Evidence that tells the statements of one unit apart."""

import ast
from dataclasses import dataclass
from pathlib import Path
from types import UnionType

import numpy as np

from faultlens.engine import terms
from faultlens.engine.syntax.nodes import FunctionNode
from faultlens.engine.syntax.outline import Statement, outline_of
from faultlens.localization.bug_report.corpus import Corpus
from faultlens.localization.bug_report.digest import string_contents
from faultlens.localization.bug_report.evidence.names import find_mentions
from faultlens.localization.bug_report.evidence.paths import named_places
from faultlens.localization.bug_report.evidence.quotes import quoted_lines, quoted_messages
from faultlens.localization.bug_report.evidence.words import bm25, search_texts
from faultlens.localization.bug_report.report import Report, query_words
from faultlens.localization.bug_report.signals import Marks, Signal, relative
from faultlens.project.sources import UnusableSource, read_source


@dataclass(frozen=True)
class _File:
    lines: list[str]
    by_unit: dict[tuple[int, str], list[Statement]]


class StatementEvidence:
    """Reads the files of the best units again, since the cache holds nothing finer than a unit."""

    def __init__(self, report: Report, corpus: Corpus, root: Path) -> None:
        self._report, self._corpus, self._root = report, corpus, root
        self._files: dict[str, _File] = {}
        self._words = dict.fromkeys(query_words(report.body), 1) | dict.fromkeys(query_words(report.title), 3)
        self._mentions = find_mentions(report)
        self._lines, self._messages = quoted_lines(report), quoted_messages(report)
        self._places = set(named_places(report, corpus))
        frames = dict.fromkeys(frame for traceback in report.tracebacks for frame in traceback.frames)
        self._frames = [(corpus.matcher.match(frame.path), frame) for frame in frames]

    def of_unit(self, unit: int) -> tuple[list[Statement], list[Signal]]:
        path = self._corpus.path_of(unit)
        if path not in self._files:
            self._files[path] = _read(self._root, path)
        file = self._files[path]
        statements = file.by_unit.get((int(self._corpus.line[unit]), self._corpus.names[unit]), [])
        if not statements:
            return [], []
        texts = [file.lines[statement.first_line - 1 : statement.end_line] for statement in statements]
        return statements, [
            *self._shared_words(["\n".join(text) for text in texts]),
            *self._pointers(path, statements, texts),
            *_shapes(statements, texts),
        ]

    def _shared_words(self, texts: list[str]) -> list[Signal]:
        hits, lengths = search_texts([terms.words(text) for text in texts], self._words)
        scores = bm25(hits, self._words, lengths)

        def explain(place: int) -> str:
            shared = (self._report.spellings.get(term, term) for term in hits.best_terms(place, scores, 4))
            return f"this line shares words with the report: {', '.join(shared)}"

        named = Marks("names.used", len(texts))
        for place, text in enumerate(texts):
            for name in terms.IDENTIFIER.findall(text):
                named.add(
                    place,
                    self._mentions.strength(name) * bool(terms.stems(name)),
                    f"this line uses {name}, as the report does",
                )
        return [Signal("words.shared", relative(hits.total(scores)), explain), named.signal]

    def _pointers(self, path: str, statements: list[Statement], texts: list[list[str]]) -> list[Signal]:
        in_frame, quoted, message, pointed = (
            Marks(name, len(texts)) for name in ("frames.line", "quotes.line", "quotes.message", "paths.line")
        )
        codes = [{"".join(line.split()) for line in text} for text in texts]
        for frame in (frame for frame_path, frame in self._frames if frame_path == path):
            shown = [
                place for place, code in enumerate(codes) if frame.source and "".join(frame.source.split()) in code
            ]
            numbered = [place for place, s in enumerate(statements) if s.first_line <= frame.line <= s.end_line]
            for place in sorted(set(shown) & set(numbered)) or shown or numbered:
                in_frame.add(place, 1.0, "the report's traceback passes through this line")
        for place, (statement, text) in enumerate(zip(statements, texts, strict=True)):
            if not self._lines.isdisjoint(map(terms.code_line, text)):
                quoted.add(place, 1.0, "the report quotes this line")
            if not self._messages.isdisjoint(terms.message_parts(string_contents("\n".join(text)))):
                message.add(place, 1.0, "this line holds a message that the report quotes")
                if statement.parent in statements and isinstance(statement.parent.node, ast.If):
                    message.add(
                        statements.index(statement.parent), 1.0, "this line guards a message that the report quotes"
                    )
            if any((path, line) in self._places for line in range(statement.first_line, statement.end_line + 1)):
                pointed.add(place, 1.0, "the report points at this line")
        return [marks.signal for marks in (in_frame, quoted, message, pointed)]


def _shapes(statements: list[Statement], texts: list[list[str]]) -> list[Signal]:
    kinds: dict[str, type | UnionType] = {
        "definition": FunctionNode,
        "condition": ast.If,
        "return": ast.Return,
        "raise": ast.Raise,
    }
    return [
        Signal("priors.size", np.log1p([len("".join("".join(text).split())) for text in texts])),
        *(
            Signal(f"priors.{k}", np.array([isinstance(s.node, v) for s in statements], float))
            for k, v in kinds.items()
        ),
    ]


def _read(root: Path, path: str) -> _File:
    try:
        source = read_source(root, path)
        outline = outline_of(source)
    except (UnusableSource, SyntaxError):  # it was saved again since it was indexed
        return _File([], {})
    by_unit: dict[tuple[int, str], list[Statement]] = {}
    for statement in outline.statements:
        if not (isinstance(statement.node, ast.Expr) and isinstance(statement.node.value, ast.Constant)):
            by_unit.setdefault((statement.unit.line, statement.unit.name), []).append(statement)
    return _File(source.lines, by_unit)
