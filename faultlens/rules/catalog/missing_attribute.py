"""The rule for an attribute or method that an object does not have."""

import builtins
from collections.abc import Iterator

from faultlens.base.errors import did_you_mean
from faultlens.engine.index.symbols import Symbol
from faultlens.rules.program.program import Program
from faultlens.rules.rule import Example, ProjectProblem, ProjectRule

_EMPTY_BASES = frozenset({"abc.ABC", "typing.Generic"})
_PLAIN_DECORATORS = ("dataclass", "total_ordering", "final")
_PARTIAL_CLASSES = ("mixin", "base", "abstract", "behavior")
_MOST_SLIPS_OF_A_CLASS = 2


def check_project(program: Program, path: str) -> Iterator[ProjectProblem]:
    index = program.index
    for (scope, name, _), reads in program.facts[path].attribute_reads.items():
        targets = index.resolve(index.modules[path], name, scope)
        cls = targets[0] if len(targets) == 1 else None
        if not isinstance(cls, Symbol) or cls.kind != "class":
            continue
        members = _members(program, cls)
        missing = [name for name in reads.keys() - members - program.stored if _is_all_in_sight(program, cls, name)]
        # A mix-in or an abstract class counts on what a class elsewhere will add.
        is_partial = "mixin" in cls.path or any(word in cls.short_name.lower() for word in _PARTIAL_CLASSES)
        if is_partial or len(missing) > _MOST_SLIPS_OF_A_CLASS:
            continue
        for attribute in missing:
            if (hint := did_you_mean(attribute, members, 0.75)) or "__init__" in members:
                message = f"`{cls.short_name}` has no `{attribute}`{hint}"
                yield from (ProjectProblem(span, message) for span in reads[attribute])


def _members(program: Program, cls: Symbol) -> set[str]:
    modules = program.index.modules
    return set().union(
        *(modules[one.path].bindings.get(one.local_name, ()) for one in program.index.hierarchy.mro(cls))
    )


def _is_all_in_sight(program: Program, cls: Symbol, attribute: str) -> bool:
    """Whether the class, its subclasses and all their bases get their attributes only from code that we have read."""
    hierarchy = program.index.hierarchy
    if any(_may_have(base, attribute) for base in hierarchy.foreign_bases(cls)):  # settles most, and is quick
        return False
    family = hierarchy.family(cls)
    if any(_may_have(base, attribute) for member in family for base in hierarchy.foreign_bases(member)):
        return False
    return all(_lacks(program, one, attribute) for one in {base for member in family for base in hierarchy.mro(member)})


def _may_have(foreign_base: str, attribute: str) -> bool:
    built_in = getattr(builtins, foreign_base.removeprefix("builtins."), None)
    return foreign_base not in _EMPTY_BASES and (built_in in (None, type) or hasattr(built_in, attribute))


def _lacks(program: Program, cls: Symbol, attribute: str) -> bool:
    facts, hierarchy = program.facts.get(cls.path), program.index.hierarchy
    return (
        facts is not None
        and cls.local_name not in (*facts.open_classes, *facts.handed_on)
        and f" {attribute} " not in f" {facts.loose_names} "
        and not any(
            hierarchy.own_bindings(cls, name) for name in (attribute, "__getattr__", "__getattribute__", "__new__")
        )
        and all(decorator.endswith(_PLAIN_DECORATORS) for decorator in cls.decorators)
        and not any(base.startswith("metaclass=") and not base.endswith("ABCMeta") for base in cls.bases)
    )


RULE = ProjectRule(
    name="missing-attribute",
    severity="error",
    summary="Code reads an attribute or calls a method that the object does not have.",
    explanation="""
        The line raises `AttributeError`. The rule knows the project's classes through `self` and objects that are made
        nearby. No base class or subclass may define the name, no file may assign it to another object, and the class's
        file may not spell it as a string. Mix-ins are left alone, and so are classes with a base from a library, a
        metaclass, `__getattr__` or `setattr`.
    """,
    check_project=check_project,
    examples=[
        Example("""
            class Cart:
                def __init__(self):
                    self.items = []

                def names(self):
                    names = []
                    for item in self.itmes:  # flagged
                        names.append(item.name)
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
