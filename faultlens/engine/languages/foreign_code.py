"""The foreign files of a project together: their definitions, and the calls between them."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import PurePosixPath
from typing import Any, NamedTuple

from faultlens.engine.cache.analyses import Analysis, ParsedFile, analyse
from faultlens.engine.index.symbols import Symbol
from faultlens.engine.languages.effects import EFFECTS
from faultlens.engine.syntax.foreign import comment_above, declared, parsed
from faultlens.project.snapshot import Snapshot
from faultlens.results.graphs import Edge

_MAX_GUESSES = 3
_LONGEST_SIGNATURE = 300


class ForeignCall(NamedTuple):
    """A call as it is written, before its callee is known."""

    line: int
    name: str
    receiver: str | None  # the class of the object where it is declared, else its text; `new` for a constructor
    is_typed: bool


class FileStructure(NamedTuple):
    """What one foreign file defines, calls and imports."""

    family: str
    lines: int
    definitions: list[tuple[Any, ...]]  # the local name, kind, lines, header and comment
    calls: list[tuple[Any, ...]]
    imports: list[str]  # the words in them
    namespaces: list[str]


def read_structure(parsed_file: ParsedFile, _options: Any) -> tuple[Any, ...]:
    file = parsed(parsed_file.source)
    definitions = []
    for one in file.definitions:
        line, _, end_line, _ = file.span(one.node)
        body = one.node.child_by_field_name("body")
        start = file.data.rfind(b"\n", 0, one.node.start_byte) + 1
        header = file.data[start : body.start_byte if body else one.node.end_byte].decode("utf-8", "replace")
        signature = " ".join(header.split())[:_LONGEST_SIGNATURE]
        definitions.append((one.name, one.kind, line, end_line, signature, comment_above(file.source, line)))
    types: dict[str, list[tuple[int, str]]] = {}
    for match in (match for match in file.matches if "variable" in match):
        entry = (match["variable"].start_byte, _class_named(file.text(match["type"])))
        types.setdefault(file.text(declared(match["variable"])), []).append(entry)
    calls: list[tuple[Any, ...]] = []
    for match in file.matches:
        if created := match.get("created"):
            calls.append((file.span(created)[0], _class_named(file.text(created)), "new", True))
        elif callee := match.get("callee"):
            receiver = file.text(match["receiver"])[:100] if "receiver" in match else None
            known = types.get(re.sub(r"^this(?:\.|->)", "", receiver or ""), [])
            # The nearest declaration above the call, or else the first, which is a field's.
            kind = known[max(bisect_right(known, (callee.start_byte, "")) - 1, 0)][1] if known else "auto"
            is_typed = kind not in ("auto", "var")
            calls.append((file.span(callee)[0], file.text(callee), kind if is_typed else receiver, is_typed))

    def words_in(capture: str) -> list[str]:
        return sorted({word for match in file.matches for word in re.findall(r"[\w-]+", file.text(match.get(capture)))})

    return file.language.family, len(file.source.lines), definitions, calls, words_in("import"), words_in("namespace")


STRUCTURE = Analysis(read_structure)


def _class_named(kind: str) -> str:
    pointed = re.search(r"_ptr<([\w:]+)", kind)
    return re.split(r"::|[. ]", pointed[1] if pointed else kind.partition("<")[0])[-1]


class ForeignCode:
    """The definitions and calls of a project's files that are not in Python."""

    def __init__(self, snapshot: Snapshot, paths: Iterable[str], *, also: Sequence[Analysis] = ()) -> None:
        present = [path for path in paths if snapshot.edits.get(path, b"") is not None]
        self.analysed = analyse(snapshot, present, [STRUCTURE, EFFECTS, *also])
        self.files = {path: FileStructure(*value) for path, value in self.analysed[STRUCTURE].items()}
        self._calls: dict[str, dict[tuple[int, str], ForeignCall]] = {}
        self._tables: dict[str, list[Symbol]] = {}

    @cached_property
    def parts(self) -> dict[str, list[Symbol]]:
        """For each file, itself and then its definitions."""
        found = {}
        for path, file in self.files.items():
            name = path.replace("/", ".")
            whole = Symbol(name, path, "", "module", 1, file.lines)
            found[path] = [whole] + [
                Symbol(f"{name}.{local_name}", path, local_name, kind, line, end_line, doc=doc, header=header)
                for local_name, kind, line, end_line, header, doc in file.definitions
            ]
        return found

    def find(self, name: str) -> list[Symbol]:
        """The definitions with this full name, or else those whose name ends in it."""
        everything = [part for parts in self.parts.values() for part in parts]
        name = name.removeprefix("./").replace("/", ".").replace("::", ".")
        return [p for p in everything if p.name == name] or [p for p in everything if p.name.endswith(f".{name}")]

    def part_at(self, path: str, line: int) -> Symbol:
        return self._by_line(path)[min(line, self.files[path].lines)]

    def edges(self) -> list[Edge]:
        return sorted(
            {
                Edge(self.part_at(path, call.line).name, callee.name, path, call.line, is_guessed)
                for path, file in self.files.items()
                for call in map(ForeignCall._make, file.calls)
                for callee, is_guessed in self.callees(path, call)
            }
        )

    def callees(self, path: str, call: ForeignCall) -> Iterator[tuple[Symbol, bool]]:
        """Each with whether it is a guess."""
        family = self.files[path].family
        named = self._functions.get((family, call.name), [])
        if call.receiver == "new":
            named = named + self._functions.get((family, "constructor"), [])
        sure = self._nearest(path, self._fitting(path, call, named)) if named else []
        yield from ((one, len({one.name for one in sure}) > 1) for one in sure[: 2 * _MAX_GUESSES])
        is_of_a_class = (call.receiver or "")[:1].isupper() and "." not in (call.receiver or "")
        if not sure and not call.is_typed and not is_of_a_class and (call.receiver or family == "java"):
            methods = [one for one in named if one.kind == "method"]
            yield from ((one, True) for one in methods if len(methods) <= _MAX_GUESSES)

    def sure_callees(self, path: str, name: str, line: int, end_line: int) -> list[Symbol]:
        """For the first call by that name on these lines."""
        if path not in self._calls:
            self._calls[path] = {
                (call.line, call.name): call for call in map(ForeignCall._make, self.files[path].calls)
            }
        for number in range(line, end_line + 1):
            if call := self._calls[path].get((number, name)):
                return [callee for callee, is_guessed in self.callees(path, call) if not is_guessed]
        return []

    def _fitting(self, path: str, call: ForeignCall, named: list[Symbol]) -> list[Symbol]:
        file, caller = self.files[path], self.part_at(path, call.line)
        if call.receiver not in (None, "this"):
            owner = call.name if call.receiver == "new" else call.receiver
            members = [one for one in named if one.scope.rpartition(".")[2] == owner]
            is_a_module = owner in file.imports or file.family == "c"
            free = [one for one in named if is_a_module and not one.scope]
            return members or [one for one in free if owner in (_stem(one.path), *self.files[one.path].namespaces)]
        inside = f"{caller.local_name}."
        near = [one for one in named if one.scope and inside.startswith(f"{one.scope}.")]
        if file.family == "javascript":  # there a method needs its `this`
            near = [one for one in near if one.path == path and (one.kind == "method") == bool(call.receiver)]
        if near or call.receiver:
            return near
        free = [one for one in named if not one.scope]
        if file.family == "c":
            return [one for one in free if one.path == path or one.path[-1] != "c" or "static " not in one.signature]
        return [one for one in free if one.path == path or _stem(one.path) in file.imports]

    def _nearest(self, path: str, parts: list[Symbol]) -> list[Symbol]:
        folder, imports = path.rpartition("/")[0], self.files[path].imports
        for chosen in (
            [one for one in parts if one.path == path],
            [one for one in parts if _stem(one.path) in imports],
            [one for one in parts if one.path.rpartition("/")[0] == folder],
        ):
            if chosen:
                return chosen
        return parts

    @cached_property
    def _functions(self) -> dict[tuple[str, str], list[Symbol]]:
        found: dict[tuple[str, str], list[Symbol]] = {}
        for path, parts in self.parts.items():
            for part in parts:
                if part.kind in ("function", "method"):
                    found.setdefault((self.files[path].family, part.short_name), []).append(part)
        return found

    def _by_line(self, path: str) -> list[Symbol]:
        if path not in self._tables:
            table = self._tables[path] = self.parts[path][:1] * (self.files[path].lines + 1)
            for part in self.parts[path][1:]:
                table[part.line : part.end_line + 1] = [part] * len(table[part.line : part.end_line + 1])
        return self._tables[path]


def _stem(path: str) -> str:
    file = PurePosixPath(path)
    return file.parent.name if file.stem == "index" else file.stem
