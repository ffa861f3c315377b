"""Finds solved examples like the problem at hand: in a file of them, or among the project's functions and fixes."""

import json
import re
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from faultlens.base.errors import FaultlensError
from faultlens.base.files import decode_text, read_at_most
from faultlens.engine import terms
from faultlens.engine.cache.analyses import cached
from faultlens.engine.text_search import TextIndex
from faultlens.llm.code import LineRange, MaskedCode
from faultlens.llm.options import Model
from faultlens.llm.prompting import clipped
from faultlens.project import git
from faultlens.repair.model import embeddings

_COUNT = 2
_MAX_EMBEDDED = 3000  # of more examples, words choose those that are embedded
_MAX_BYTES = 50_000_000
_TASK_FIELDS, _CODE_FIELDS = ("task", "text", "prompt"), ("code", "solution")
_LINES_OF_A_FUNCTION = range(3, 41)
_MAX_COMMITS, _MAX_LINES_OF_A_FIX = 300, 60
_DIFF_NOISE = re.compile(r"^(?:diff --git|index |--- ).*\n", re.MULTILINE)


class SolvedExample(NamedTuple):
    """Code to learn from, and what it is about."""

    about: str
    code: str
    path: str = ""  # with `line`, the place of a function of the project
    line: int = 0


class Retriever:
    """Chooses the examples for a prompt."""

    def __init__(self, options: Model) -> None:
        """Raises FaultlensError for what is wrong with the options, so make it before any work is done."""
        self._method = options.retrieval
        self.warnings: list[str] = []
        self._given = None if options.examples is None else read_examples(Path(options.examples))
        if self._method == "embeddings":
            embeddings.require_packages()

    def similar(self, query: str, code: MaskedCode, suspect: Sequence[LineRange] = ()) -> list[SolvedExample]:
        """Code under suspicion is no example to follow."""
        if self._method == "none":
            return []
        examples = self._given or [*_own_functions(code), *_past_fixes(code.project.root)]
        texts = [f"{one.about}\n{one.code}" for one in examples]
        words = cached(("examples", texts), lambda: [terms.words(text) for text in texts])
        order = TextIndex(words).best_first(dict.fromkeys(terms.words(query), 1))
        if self._method == "embeddings" and texts and self._encoder:
            pool = order[:_MAX_EMBEDDED] if len(texts) > _MAX_EMBEDDED else range(len(texts))
            order = [pool[position] for position in self._encoder.best([texts[one] for one in pool], query)]
        avoided = {(lines.path, number) for lines in suspect for number in lines.numbers}
        ranked = (examples[position] for position in order)
        return [one for one in ranked if (one.path, one.line) not in avoided][:_COUNT]

    @cached_property
    def _encoder(self) -> embeddings.Encoder | None:
        try:
            return embeddings.Encoder()
        except Exception as error:  # each of three libraries has its own errors for a file that cannot be had
            self.warnings.append(
                f"{embeddings.MODEL} could not be loaded ({type(error).__name__}), so examples are chosen by their "
                f"words. {embeddings.FOLDER_VARIABLE} can name a folder that holds it."
            )
            return None


def as_news(examples: Sequence[SolvedExample], tokens: int) -> str:
    texts = (f"## A similar example, for reference\n{one.about}\n{one.code}" for one in examples)
    return "\n\n".join(clipped(text, tokens // len(examples)) for text in texts)


def read_examples(file: Path) -> list[SolvedExample]:
    advice = 'Give JSON Lines, or one JSON list, of objects such as {"task": "...", "code": "..."}.'
    text, examples = decode_text(read_at_most(file, _MAX_BYTES, advice)) or "", []
    try:
        is_a_list = text.lstrip().startswith("[")
        entries = json.loads(text) if is_a_list else (json.loads(line) for line in text.split("\n") if line.strip())
        for entry in entries:
            about, code = ([entry[k] for k in fields if k in entry] for fields in (_TASK_FIELDS, _CODE_FIELDS))
            examples.append(SolvedExample(about[0].replace("\r\n", "\n"), code[0].replace("\r\n", "\n")))
    except (ValueError, TypeError, AttributeError, IndexError, RecursionError):
        raise FaultlensError(f"Entry {len(examples) + 1} of {file} is not an example.", advice) from None
    if not examples:
        raise FaultlensError(f"{file} holds no example.", advice)
    return examples


def _own_functions(code: MaskedCode) -> list[SolvedExample]:
    index = code.graph.index

    def gather() -> list[tuple[str, str, str, int]]:
        return [
            (f"{one.local_name} in {one.path}", "\n".join(lines[one.line - 1 : one.end_line]), one.path, one.line)
            for path in sorted(code.source_paths.intersection(index.modules))
            for one in index.modules[path].symbols
            if one.kind in ("function", "method") and one.end_line - one.line + 1 in _LINES_OF_A_FUNCTION
            if (lines := code.lines(path))
        ]

    return list(map(SolvedExample._make, cached(("functions", index.digest, sorted(code.source_paths)), gather)))


def _past_fixes(root: Path) -> list[SolvedExample]:
    """Small commits up to HEAD whose message speaks of a fix."""

    def gather() -> list[tuple[str, str, str, int]]:
        fixes = ((subject, _DIFF_NOISE.sub("", diff).strip()) for subject, diff in git.recent_fixes(root, _MAX_COMMITS))
        return [(f"A past fix: {s}", diff, "", 0) for s, diff in fixes if 0 < diff.count("\n") < _MAX_LINES_OF_A_FIX]

    head = git.head(root)
    return list(map(SolvedExample._make, cached(("fixes", head, git.prefix(root)), gather))) if head else []
