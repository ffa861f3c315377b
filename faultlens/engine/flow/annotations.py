"""The values that a type annotation allows."""

import ast
import keyword
import re

from faultlens.engine.flow.expressions import Expressions
from faultlens.engine.syntax.nodes import dotted

_WRAPPERS = frozenset({"Annotated", "ClassVar", "Final", "Awaitable", "Required", "NotRequired", "InitVar"})
_MAPPINGS = frozenset({"dict", "mapping", "mutablemapping", "defaultdict", "ordereddict"})
_COLLECTIONS = frozenset(
    {"list", "set", "frozenset", "deque", "sequence", "mutablesequence", "collection", "abstractset", "iterable"}
    | {"iterator", "generator", "asynciterable", "asynciterator", "asyncgenerator", "contextmanager"}
)
_MAX_QUOTED_LENGTH = 300


def allowed_by(walk: Expressions, node: ast.expr | None, as_class: bool = False) -> int:
    facts = walk.facts
    if isinstance(node, ast.Constant):
        return allowed_by(walk, _unquoted(node.value), as_class) if isinstance(node.value, str) else 0
    if isinstance(node, ast.BinOp):
        return facts.union([allowed_by(walk, node.left, as_class), allowed_by(walk, node.right, as_class)])
    if isinstance(node, ast.Subscript):
        return _generic(walk, node, as_class)
    if not (name := dotted(node)):
        return 0
    first, *rest = name.split(".")
    slot = walk.look_up(first)
    for attribute in rest:
        slot = walk.load(slot, attribute, 0)
    return 0 if slot in walk.library else facts.instance(slot, as_class)


def _generic(walk: Expressions, node: ast.Subscript, as_class: bool) -> int:
    facts = walk.facts
    name = (dotted(node.value) or "").rpartition(".")[2]
    parts = node.slice.elts if isinstance(node.slice, ast.Tuple) and node.slice.elts else [node.slice]
    if name in ("Optional", "Union"):
        return facts.union([allowed_by(walk, part, as_class) for part in parts])
    if name in _WRAPPERS:
        return allowed_by(walk, parts[0], as_class)
    if own := allowed_by(walk, node.value, as_class):
        item = 0 if as_class else allowed_by(walk, parts[-1])  # a `Registry[Plugin]` most likely holds plugins
        return facts.union([own, item and facts.container([(None, item)])])
    name = name.lower()
    if name == "type":
        return allowed_by(walk, parts[0], as_class=True)
    if name == "tuple" and getattr(parts[-1], "value", None) is not ...:
        items = [allowed_by(walk, part) for part in parts]
        return facts.container(list(enumerate(items))) if any(items) else 0
    if name in _MAPPINGS or name in _COLLECTIONS or name == "tuple":
        item = allowed_by(walk, parts[-1 if name in _MAPPINGS else 0])
        return item and facts.container([(None, item)], name in _MAPPINGS)
    return 0


def _unquoted(text: str) -> ast.expr | None:
    if text.isidentifier() and not keyword.iskeyword(text):
        return ast.Name(text, ast.Load())
    if len(text) > _MAX_QUOTED_LENGTH or not re.fullmatch(r"(?!.*\b\d)[\w.,|\[\] ]+", text):
        return None  # prose, or something that would make the parser warn
    try:
        return ast.parse(text.strip(), mode="eval").body
    except (SyntaxError, MemoryError):
        return None
