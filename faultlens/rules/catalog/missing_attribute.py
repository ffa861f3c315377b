"""The rule for an attribute or method that an object does not have."""

import ast
import builtins
from collections.abc import Iterator
from typing import Any

from faultlens.base.errors import did_you_mean
from faultlens.engine.index.symbols import Symbol
from faultlens.rules.program.program import Program
from faultlens.rules.rule import Example, Problem, ProjectProblem, ProjectRule
from faultlens.rules.source.exact_types import exact_types
from faultlens.rules.source.guards import guarded_lines
from faultlens.rules.source.module import SourceModule, holds

_OF_LATER_PYTHONS = frozenset({"is_integer", "from_number"})
_EMPTY_BASES = frozenset({"abc.ABC", "typing.Generic"})
_PLAIN_DECORATORS = ("dataclass", "total_ordering", "final")
_PARTIAL_CLASSES = ("mixin", "base", "abstract")
# Libraries rarely raise subclasses of these that have more attributes.
_PLAIN_ERRORS = frozenset(f"builtins.{name}" for name in ("KeyError", "IndexError", "TypeError", "AttributeError"))


def check(module: SourceModule) -> Iterator[Problem]:
    types, found = exact_types(module), []
    for node in module.nodes(ast.Attribute):
        kind = types.of(node.value) or (_caught_type(module, node.value) if node.attr == "message" else None)
        if kind and not hasattr(kind, node.attr) and node.attr not in _OF_LATER_PYTHONS and node.attr[:2] != "__":
            found.append((node, kind))
    guarded = guarded_lines(module, "AttributeError", "Exception") if found else ()
    for node, kind in found:
        if node.lineno not in guarded and not _is_tested_for_its_type(module, node.value):
            yield Problem(node, f"`{kind.__name__}` has no `{node.attr}`{did_you_mean(node.attr, dir(kind), 0.75)}")


def _caught_type(module: SourceModule, node: Any) -> type | None:
    bindings = module.bindings(node) if isinstance(node, ast.Name) else ()
    handlers = [handler for kind, handler in bindings if kind == "exception" and holds(handler, node)]
    name = module.sole_meaning(handlers[0].type) if len(handlers) == 1 else None
    return getattr(builtins, name.partition(".")[2]) if name in _PLAIN_ERRORS else None


def _is_tested_for_its_type(module: SourceModule, node: ast.expr) -> bool:
    """As in `if isinstance(name, bytes): name.decode()`, which is merely never run."""
    reads = module.reads(node.id, node) if isinstance(node, ast.Name) else ()
    tests = ("builtins.isinstance", "builtins.hasattr", "builtins.type")
    return any(module.named_calls.get(module.parent(read)) in tests for read in reads)


def check_project(program: Program, path: str) -> Iterator[ProjectProblem]:
    index = program.index
    for (scope, name, _), attribute, span in program.facts[path].attributes[1]:
        if attribute in program.attribute_names:
            continue
        targets = index.resolve(index.modules[path], name, scope)
        cls = targets[0] if len(targets) == 1 else None
        if isinstance(cls, Symbol) and cls.kind == "class" and _is_all_in_sight(program, cls, attribute):
            members = [index.modules[one.path].bindings.get(one.local_name, {}) for one in index.hierarchy.mro(cls)]
            hint = did_you_mean(attribute, {member for names in members for member in names}, 0.75)
            # A mix-in or an abstract class may count on what a class elsewhere will add.
            is_partial = any(word in cls.short_name.lower() for word in _PARTIAL_CLASSES)
            if not is_partial and (hint or index.hierarchy.member(cls, "__init__")):
                yield ProjectProblem(span, f"`{cls.short_name}` has no `{attribute}`{hint}")


def _is_all_in_sight(program: Program, cls: Symbol, attribute: str) -> bool:
    """Whether the class, its subclasses and all their bases get their attributes only from code that we have read."""
    hierarchy, family = program.index.hierarchy, [cls]
    for member in family:
        family += [child for child in hierarchy.subclasses(member) if child not in family]
    if any(_may_have(base, attribute) for member in family for base in hierarchy.foreign_bases(member)):
        return False
    return all(_is_closed(program, one) for one in {base for member in family for base in hierarchy.mro(member)})


def _may_have(foreign_base: str, attribute: str) -> bool:
    built_in = getattr(builtins, foreign_base.removeprefix("builtins."), None)
    return foreign_base not in _EMPTY_BASES and (built_in in (None, type) or hasattr(built_in, attribute))


def _is_closed(program: Program, cls: Symbol) -> bool:
    facts, hierarchy = program.facts.get(cls.path), program.index.hierarchy
    return (
        facts is not None
        and cls.local_name not in (*facts.attributes[2], *facts.handed_on)
        and not any(hierarchy.own_bindings(cls, name) for name in ("__getattr__", "__getattribute__", "__new__"))
        and all(decorator.endswith(_PLAIN_DECORATORS) for decorator in cls.decorators)
        and not any(base.startswith("metaclass=") and not base.endswith("ABCMeta") for base in cls.bases)
    )


RULE = ProjectRule(
    name="missing-attribute",
    severity="error",
    summary="Code reads an attribute or calls a method that the object does not have.",
    explanation="""
        The line raises `AttributeError`. The rule knows the values of built-in types that a function makes, and the
        project's classes through `self` and objects that are made nearby.

        For a class, the name must be defined, assigned or spelled as a string nowhere in the project. Classes with a
        base from a library, a metaclass, `__getattr__` or `setattr` are left alone. It is off by default, since it
        has not yet been right nine times in ten on unseen code.
    """,
    check=check,
    default=False,
    check_project=check_project,
    examples=[
        Example("""
            class Cart:
                def __init__(self):
                    self.items = []

                def names(self):
                    names = []
                    for item in self.itmes:  # flagged
                        names.push(item.name)  # flagged
                    return names
        """),
        Example("""
            class Settings:
                def __init__(self, values):
                    self.__dict__.update(values)

                def address(self):
                    return self.host, self.port
        """),
    ],
)
