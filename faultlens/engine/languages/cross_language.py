"""Where one language meets another: a program starts a program, or reads a file that another writes."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from pathlib import PurePosixPath
from typing import NamedTuple

from faultlens.engine.index.resolution import Index
from faultlens.engine.languages.effects import EFFECTS, HOLE, READS, STARTS, WRITES, Effect
from faultlens.engine.languages.foreign_code import ForeignCode
from faultlens.project.languages.language import language_of
from faultlens.results.graphs import Edge

_RUNNERS = re.compile(r"(?:python[\d.]*|java|node|(?:ba|z|da)?sh|exec|env|nohup|sudo|time|nice)(?:\.exe)?|-.*|\w+=.*")
_WITH_A_VALUE = ("-cp", "-classpath", "--class-path")
# Started by its bare name, each of these is the system's program, whatever the project's files are called.
_OF_THE_SYSTEM = re.compile(
    r"test|sort|cat|ls|cp|mv|rm|echo|printf|grep|find|head|tail|cut|tr|wc|diff|date|sleep|make|tar|sed|awk|kill|install"
    r"|uniq|split|join|touch|true|false|read|set|export|source|wait|hash|file|git|curl|ping|mkdir|chmod|tee|stat"
)
_MAX_WRITERS = 5


class Launch(NamedTuple):
    """A place where one of the project's programs starts another, in a different language."""

    path: str
    line: int
    program: str  # the file that is started
    entry: str  # its name in the graph
    arguments: tuple[str, ...]

    def may_fill(self, position: int) -> bool:
        """Whether that argument, from 1, or with -1 any, is computed. A computed one before it may hold several."""
        return any(HOLE in word for word in (self.arguments[:position] if position > 0 else self.arguments))


class CrossLanguageLinks:
    """The programs that start each other, and those that share a file."""

    def __init__(self, index: Index, python: Mapping[str, Sequence[Effect]], foreign: ForeignCode) -> None:
        """`python` holds the effects of those Python files that matter."""
        self._index, self._foreign = index, foreign
        self._effects: Mapping[str, Sequence[Effect]] = {**python, **foreign.analysed[EFFECTS]}
        self._programs: dict[str, list[tuple[str, str]]] = {}
        for name, path, entry in self._all_programs():
            self._programs.setdefault(name, []).append((path, entry))
        paths = {path for named in self._programs.values() for path, _ in named}
        self._parted = {pair for path in paths for name in path.split("/") for pair in pairwise(name.split())}
        self.launches = [
            one
            for path, line, words in self._of_kind(STARTS)
            for one in self._launch(path, line, self._rejoined(words))
        ]

    def edges(self) -> list[Edge]:
        """A file is known by its name alone, so such an edge is a guess."""
        found = {
            Edge(self._at(one.path, one.line), one.entry, one.path, one.line, False, STARTS) for one in self.launches
        }
        writers: dict[tuple[str, ...], list[tuple[str, int]]] = {}
        for path, line, name in self._of_kind(WRITES):
            writers.setdefault(name, []).append((path, line))
        for path, line, name in self._of_kind(READS):
            others = [one for one in writers.get(name, ()) if self._family(one[0]) != self._family(path)]
            found.update(
                Edge(self._at(path, line), self._at(*one), path, line, True, READS) for one in others[:_MAX_WRITERS]
            )
        return sorted(found)

    def _of_kind(self, kind: str) -> Iterator[tuple[str, int, tuple[str, ...]]]:
        return ((path, line, words) for path, rows in self._effects.items() for own, line, words in rows if own == kind)

    def _all_programs(self) -> Iterator[tuple[str, str, str]]:
        """Each name by which a file is started, with the file and its entry in the graph."""
        for path, module in self._index.modules.items():
            yield PurePosixPath(path).name, path, module.name
            yield f"-m {module.name.removesuffix('.__main__')}", path, module.name
        for path, (whole, *parts) in self._foreign.parts.items():
            file, language = PurePosixPath(path), language_of(path)
            if language and language.is_a_script:
                yield file.name, path, whole.name
            elif main := next((part for part in parts if part.short_name == "main"), None):
                yield file.parent.name if file.stem == "main" else file.stem, path, main.name

    def _rejoined(self, words: tuple[str, ...]) -> tuple[str, ...]:
        """A command is cut at every space, even at one in the path of a program."""
        whole = [words[0]]
        for before, word in pairwise(words):
            if (before.rpartition("/")[2], word.partition("/")[0]) in self._parted:
                whole[-1] += f" {word}"
            else:
                whole.append(word)
        return tuple(whole)

    def _launch(self, path: str, line: int, words: tuple[str, ...]) -> Iterator[Launch]:
        for position, word in enumerate(words):
            before, name = words[position - 1] if position else "", word.rpartition("/")[2]
            if before in _WITH_A_VALUE or _RUNNERS.fullmatch(word if word.startswith("-") else name):
                continue
            as_a_class = name.removesuffix(".jar").rpartition(".")[2] if "java" in words[:position] else None
            name = f"-m {name}" if before == "-m" else as_a_class or name.removesuffix(".exe")
            named = [] if _OF_THE_SYSTEM.fullmatch(word) else self._programs.get(name, [])
            exact = [one for one in named if one[0].endswith(word.rpartition(HOLE)[2].lstrip("./"))]
            if len(chosen := exact or named) == 1 and self._family(chosen[0][0]) != self._family(path):
                yield Launch(path, line, *chosen[0], words[position + 1 :])
            return

    def _family(self, path: str) -> str:
        return self._foreign.files[path].family if path in self._foreign.files else "python"

    def _at(self, path: str, line: int) -> str:
        if path in self._foreign.files:
            return self._foreign.part_at(path, line).name
        module = self._index.modules[path]
        return (module.symbol_at(line) or module).name
