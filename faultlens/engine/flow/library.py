"""What built-ins, containers, a few standard modules and their type annotations do with values."""

import ast
import keyword
import re

from faultlens.engine.flow.facts import CALL_LATER
from faultlens.engine.flow.writer import FactWriter
from faultlens.engine.syntax.nodes import dotted, text_of

MODULES = frozenset(
    {"abc", "collections", "contextlib", "copy", "dataclasses", "functools", "itertools", "typing", "typing_extensions"}
)
_ADDS_ITEM = frozenset({"append", "appendleft", "add", "insert", "setdefault", "put"})
_GIVES_ITEM = frozenset({"get", "pop", "popleft", "setdefault"})
CONTAINER_METHODS = _ADDS_ITEM | _GIVES_ITEM | {"extend", "update", "values", "items", "copy"}

_SPECIAL_METHODS = {name: f"__{name}__" for name in ("len", "str", "repr", "bool", "int", "float", "hash", "abs")}
_NO_OBJECT = frozenset({"print", "hasattr", "issubclass", "callable", "id", "range", "ord", "chr", "open", "delattr"})
_SAME_OBJECT = frozenset({"staticmethod", "classmethod", "copy", "deepcopy", "update_wrapper", "replace", "closing"})
_SAME_ITEMS = frozenset({"list", "tuple", "set", "frozenset", "sorted", "reversed", "iter", "deque", "islice", "chain"})
_MAPPINGS = frozenset({"dict", "OrderedDict", "defaultdict", "ChainMap"})

_WRAPPER_TYPES = frozenset({"Annotated", "ClassVar", "Final", "Awaitable", "Required", "NotRequired", "InitVar"})
_MAPPING_TYPES = frozenset({"dict", "mapping", "mutablemapping", "defaultdict", "ordereddict"})
_COLLECTION_TYPES = frozenset(
    {"list", "set", "frozenset", "deque", "sequence", "mutablesequence", "collection", "abstractset", "iterable"}
    | {"iterator", "generator", "asynciterable", "asynciterator", "asyncgenerator", "contextmanager"}
)
_MAX_QUOTED_LENGTH = 300


def call(walk: FactWriter, name: str, node: ast.Call, arguments: list[int], keywords: list[tuple[str, int]]) -> int:
    """The result of calling something that `walk.library` names."""
    facts, line = walk.facts, node.lineno
    if name.partition(".")[0] in MODULES:
        name = name.rpartition(".")[2]
    first, second, third = [*arguments, 0, 0, 0][:3]
    if name == "super":
        slot = facts.slot()
        facts.supers.append((first or walk.scope.cls, slot))
        return slot
    if name == "isinstance":
        _narrow(walk, node, first, second)
        return 0
    if name in _SPECIAL_METHODS:
        return walk.operator(first, _SPECIAL_METHODS[name], (), line)
    if name in _NO_OBJECT:
        return 0
    if name in ("getattr", "setattr") and len(arguments) > 1:
        return _named_attribute(walk, name, node, first, third)
    if name in _SAME_OBJECT:
        return first
    if name == "cast" and len(arguments) == 2:
        return facts.union([second, facts.instance(first)])
    if name == "type" and len(arguments) == 1:
        slot = facts.slot()
        facts.types.append((first, slot))
        return slot
    if name.endswith(".__new__"):
        return facts.instance(first)
    if name in ("partial", "partialmethod"):
        facts.calls.append((walk.scope.name, line, first, CALL_LATER, (*arguments[1:],), (*keywords,), None, 0, "", 0))
        return first
    if name in ("wraps", "lru_cache", "cache"):
        if name != "wraps" and first:
            return first
        slot = facts.slot()
        walk.library[slot] = "copy"  # the decorator that these return stands for its argument
        return slot
    if name in _MAPPINGS:
        item = walk.call(first, CALL_LATER, (), line) if name == "defaultdict" else facts.read(first, None)
        return facts.container([(None, item), *keywords], is_mapping=True)
    return _iteration(walk, name, line, arguments, dict(keywords).get("key", 0))


def _iteration(walk: FactWriter, name: str, line: int, arguments: list[int], key: int) -> int:
    facts = walk.facts
    first = arguments[0] if arguments else 0
    if name in ("map", "filter", "reduce", "starmap", "filterfalse", "takewhile", "dropwhile"):
        items = tuple(walk.iterate(argument, line) for argument in arguments[1:])
        result = walk.call(first, CALL_LATER, items, line)
        if name == "reduce":
            return result
        return facts.container([(None, result if "map" in name else facts.union([*items]))])
    if name in ("enumerate", "zip"):
        items = tuple(walk.iterate(argument, line) for argument in arguments)
        return facts.container([(None, facts.container(list(enumerate(items, start=1 if name == "enumerate" else 0))))])
    if name == "next":
        return walk.operator(first, "__next__", (), line, facts.read(first, None))
    if name in _SAME_ITEMS or name in ("min", "max", "any", "all", "sum", "groupby"):
        item = facts.union([walk.iterate(argument, line) for argument in arguments])
        if key:
            walk.call(key, CALL_LATER, (item,), line)
        return facts.container([(None, item)]) if name in _SAME_ITEMS else item if name in ("min", "max") else 0
    return facts.slot()


def _narrow(walk: FactWriter, node: ast.Call, value: int, classes: int) -> None:
    """After `isinstance(x, C)`, x may be a C."""
    subject = node.args[0] if node.args else None
    if isinstance(subject, ast.Name) and subject.id in walk.scope.names and classes not in walk.library:
        instance = walk.facts.instance(classes)
        walk.narrowed.add(instance)
        walk.scope.names[subject.id] = walk.facts.union([value, instance])


def _named_attribute(walk: FactWriter, function: str, node: ast.Call, owner: int, value: int) -> int:
    facts, name = walk.facts, node.args[1]
    if (spelled := text_of(name)) is not None:
        if function == "getattr":
            return facts.union([walk.load(owner, spelled, node.lineno), value])
        facts.stores.append((walk.scope.name, node.lineno, owner, spelled, value, "setter"))
    slot = facts.slot()
    if function == "getattr" and (prefix := constant_prefix(name) or walk.prefixes.get(getattr(name, "id", ""))):
        facts.prefixed.append((owner, prefix, slot))
    facts.copy(value, slot)
    return slot


def constant_prefix(node: ast.expr) -> str:
    """`visit_` for `"visit_" + x`, `"visit_%s" % x`, `"visit_{}".format(x)` and `f"visit_{x}"`."""
    start: ast.expr | None = None
    if isinstance(node, ast.BinOp):
        start = node.left
    elif isinstance(node, ast.JoinedStr) and node.values:
        start = node.values[0]
    elif isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
        start = node.func.value
    return (text_of(start) or "").partition("%")[0].partition("{")[0]


def container_method(
    walk: FactWriter, node: ast.Call, receiver: int, method: str, arguments: list[int], result: int
) -> None:
    """What the call does in case its receiver is a built-in container."""
    facts = walk.facts
    last = arguments[-1] if arguments else 0
    if method in _ADDS_ITEM and last:
        facts.writes.append((receiver, None, last))
    if method in _GIVES_ITEM:
        key = getattr(node.args[0], "value", None) if node.args else None
        facts.reads.append((receiver, key if isinstance(key, str) else None, result))
        if len(arguments) == 2:
            facts.copy(last, result)
    elif method in ("extend", "update") and last:
        facts.writes.append((receiver, None, facts.read(last, None)))
    elif method in ("values", "items", "copy"):
        item = facts.read(receiver, None)
        facts.copy(facts.container([(None, facts.container([(1, item)]) if method == "items" else item)]), result)


def allowed_by(walk: FactWriter, node: ast.expr | None, as_class: bool = False) -> int:
    """The slot of the values that a type annotation allows."""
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


def _generic(walk: FactWriter, node: ast.Subscript, as_class: bool) -> int:
    facts = walk.facts
    name = (dotted(node.value) or "").rpartition(".")[2]
    parts = node.slice.elts if isinstance(node.slice, ast.Tuple) and node.slice.elts else [node.slice]
    if name in ("Optional", "Union"):
        return facts.union([allowed_by(walk, part, as_class) for part in parts])
    if name in _WRAPPER_TYPES:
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
    if name in _MAPPING_TYPES or name in _COLLECTION_TYPES or name == "tuple":
        item = allowed_by(walk, parts[-1 if name in _MAPPING_TYPES else 0])
        return item and facts.container([(None, item)], name in _MAPPING_TYPES)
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
