"""Parsing a foreign file, which is one in a language other than Python, with tree-sitter."""

import functools
import importlib
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import tree_sitter
from tree_sitter import Node

from faultlens.project.languages.catalog import Language
from faultlens.project.languages.language import language_of, languages
from faultlens.project.sources import Source, UnusableSource
from faultlens.results.findings import Span

MAX_BYTES = 1_000_000
MAX_NESTING = 200
_LONGEST_MEAN_LINE = 300
_LONGEST_COMMENT = 60  # lines
_CPP_IN_A_HEADER = re.compile(r"^\s*(?:class|namespace|template|using)\b|\w::\w", re.M)
_NAMES = ("identifier", "field_identifier", "qualified_identifier", "destructor_name", "operator_name")


@dataclass(frozen=True)
class ForeignDefinition:
    """A class or function in the tree of a foreign file."""

    node: Node
    name: str  # within the file: `Cart.total`
    kind: str  # class, function or method


class ForeignFile:
    """The syntax tree of a foreign file, with its definitions. Making one may raise UnusableSource."""

    def __init__(self, source: Source) -> None:
        language = language_of(source.path)
        assert language is not None
        is_cpp = source.path.endswith(".h") and _CPP_IN_A_HEADER.search(source.text)
        self.source = source
        self.language = languages()[".hpp"] if is_cpp else language
        self.data = (source.text.removesuffix("\n") + "\n").encode("utf-8", "replace")
        _refuse_if_unfit(source)
        self.root = self.parse(self.data)

    def parse(self, data: bytes) -> Node:
        return tree_sitter.Parser(_grammar(self.language)[0]).parse(data).root_node

    def text(self, node: Node | None) -> str:
        return self.data[node.start_byte : node.end_byte].decode("utf-8", "replace") if node else ""

    def span(self, node: Node) -> Span:
        (line, column), (end_line, end_column) = node.start_point, node.end_point
        if not self.source.text.isascii():  # tree-sitter counts bytes
            column = len(self.data[node.start_byte - column : node.start_byte].decode("utf-8", "replace"))
            end_column = len(self.data[node.end_byte - end_column : node.end_byte].decode("utf-8", "replace"))
        return line + 1, column + 1, end_line + 1, end_column + 1

    @cached_property
    def matches(self) -> list[dict[str, Node]]:
        found = tree_sitter.QueryCursor(_grammar(self.language)[1]).matches(self.root)
        return [{name: nodes[0] for name, nodes in captures.items()} for _, captures in found]

    @cached_property
    def definitions(self) -> list[ForeignDefinition]:
        """In source order, and so each before those that it holds."""
        found = [(one.get("function") or one["class"], one) for one in self.matches if "name" in one]
        results: list[ForeignDefinition] = []
        around: list[ForeignDefinition] = []
        for node, captures in sorted(found, key=lambda pair: (pair[0].start_byte, -pair[0].end_byte)):
            while around and around[-1].node.end_byte <= node.start_byte:
                around.pop()
            own = re.sub(r"<.*>|\s", "", self.text(declared(captures["name"]))).replace("::", ".")[:200]
            is_member = "." in own or (around and around[-1].kind == "class")
            kind = "class" if "class" in captures else "method" if is_member else "function"
            name = f"{around[-1].name}.{own}" if around else own
            results.append(ForeignDefinition(node, name, kind))
            around.append(results[-1])
        return results


def declared(node: Node) -> Node:
    """The name inside a declarator of C, such as `*names[3]`."""
    while node.type not in _NAMES and node.type.endswith("declarator") and node.named_child_count:
        node = node.child_by_field_name("declarator") or node.named_children[0]
    return node


def descendants(root: Node) -> Iterator[Node]:
    """With the node itself, in source order."""
    cursor = root.walk()
    while True:
        assert cursor.node is not None
        yield cursor.node
        if not cursor.goto_first_child():
            while not cursor.goto_next_sibling():
                if not cursor.goto_parent():
                    return


@functools.lru_cache(maxsize=1)
def parsed(source: Source) -> ForeignFile:
    """The analyses of one file share its tree."""
    return ForeignFile(source)


def _refuse_if_unfit(source: Source) -> None:
    if len(source.data) > MAX_BYTES:
        raise UnusableSource(f"it is larger than {MAX_BYTES // 1_000_000} MB")
    if len(source.text) > 5000 + _LONGEST_MEAN_LINE * len(source.lines):
        raise UnusableSource("it is minified or generated")
    if re.search(rf"(?:[(\[{{]\s{{0,8}}){{{MAX_NESTING}}}", source.text):
        raise UnusableSource("it is nested too deeply")


@functools.cache
def _grammar(language: Language) -> tuple[tree_sitter.Language, tree_sitter.Query]:
    grammar = tree_sitter.Language(importlib.import_module(language.grammar).language())
    return grammar, tree_sitter.Query(grammar, language.query)


def comment_above(source: Source, line: int) -> str:
    """The comment that documents the definition on this line."""
    marks = ("#",) if source.path.endswith("sh") else ("//", "/*", "* ", "*/")
    rows: list[str] = []
    for text in map(str.strip, reversed(source.lines[max(line - 1 - _LONGEST_COMMENT, 0) : line - 1])):
        if not f"{text} ".startswith(marks) or text.startswith("#!"):
            break
        rows.insert(0, text.removesuffix("*/").lstrip("/*#").strip())
    return "\n".join(rows).strip()
