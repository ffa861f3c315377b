"""The flow facts of one file, from which the call graph is solved.

A slot is a number that stands for the values of an expression. Slot 0 holds nothing that could lead to a call.
A caller is the local name of the scope where something is written, and "" for the module.
"""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from faultlens.engine.syntax.nodes import Key

# How a call uses its callee.
CALL, DECORATE, RAISE, CALL_LATER = range(4)


class FunctionFacts(NamedTuple):
    """A function's header and result, as slots."""

    name: str
    slot: int
    binding: str  # "method", "classmethod" or "staticmethod": what reading it from a class does
    is_decorated: bool
    parameters: dict[str, int]  # all but `*args` and `**kwargs`, in order
    positional: int  # how many of them can be given by position
    required: int  # how many of those have no default
    rest: int  # the containers of `*args` and `**kwargs`
    named_rest: int
    result: int
    returned_parameters: tuple[str, ...]  # left out of `result`, so that each caller gets its own argument back


class ClassFacts(NamedTuple):
    """A class and what its body binds, as slots."""

    name: str
    line: int
    slot: int
    members: dict[str, int]
    accessors: list[tuple[str, str, int]]  # of properties: name, "getter", "setter" or "deleter", function
    fields: dict[str, int]  # annotated names in order, each with the instances that its annotation allows


@dataclass
class FileFacts:
    """How values move within one file, as relations between slots."""

    slots: int = 1
    names: dict[str, int] = field(default_factory=dict)  # of the module, once it has run
    functions: list[tuple[Any, ...]] = field(default_factory=list)
    classes: list[tuple[Any, ...]] = field(default_factory=list)
    # In the rest, a last slot is where the outcome goes.
    copies: list[tuple[int, int]] = field(default_factory=list)
    imports: list[tuple[str, int, str | None, int]] = field(default_factory=list)  # module, level, member
    starred: list[tuple[str, int]] = field(default_factory=list)  # a name that only `import *` can have bound
    containers: list[tuple[bool, int]] = field(default_factory=list)  # is it a mapping
    instances: list[tuple[int, bool, int]] = field(default_factory=list)  # of a class; or, if true, its subclasses
    types: list[tuple[int, int]] = field(default_factory=list)  # of an instance
    supers: list[tuple[int, int]] = field(default_factory=list)  # in a class
    wrappers: list[tuple[int, int]] = field(default_factory=list)  # among what a decorator returns
    prefixed: list[tuple[int, str, int]] = field(default_factory=list)  # getattr(object, "prefix" + ...)
    reads: list[tuple[int, Key, int]] = field(default_factory=list)  # container, key
    writes: list[tuple[int, Key, int]] = field(default_factory=list)  # container, key, value
    # These may run code, so they start with a caller and a line.
    loads: list[tuple[str, int, int, str, int]] = field(default_factory=list)  # object, attribute
    stores: list[tuple[str, int, int, str, int, str]] = field(default_factory=list)  # object, attribute, value, role
    loops: list[tuple[str, int, int, int]] = field(default_factory=list)  # iterable
    operators: list[tuple[str, int, int, str, tuple[int, ...], int]] = field(default_factory=list)  # special method
    # Callee, how, arguments, keywords, the slots spread with `*` and `**` (or None), receiver, method name.
    calls: list[tuple[Any, ...]] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._unions: dict[int, tuple[int, ...]] = {}

    def slot(self) -> int:
        self.slots += 1
        return self.slots - 1

    def copy(self, source: int, target: int) -> None:
        if source and source != target:
            self.copies.append((source, target))

    def union(self, slots: list[int]) -> int:
        distinct = [slot for slot in dict.fromkeys(slots) if slot]
        if len(distinct) < 2:
            return distinct[0] if distinct else 0
        union = self.slot()
        self._unions[union] = tuple(distinct)
        self.copies += [(slot, union) for slot in distinct]
        return union

    def parts(self, slots: list[int]) -> list[int]:
        """The slots, with unions taken apart."""
        found = dict.fromkeys(slots)
        pending = list(found)
        for slot in pending:
            for part in self._unions.get(slot, ()):
                if part not in found:
                    found[part] = None
                    pending.append(part)
        return [slot for slot in found if slot not in self._unions]

    def container(self, items: list[tuple[Key, int]], is_mapping: bool = False) -> int:
        slot = self.slot()
        self.containers.append((is_mapping, slot))
        self.writes += [(slot, key, value) for key, value in items if value]
        return slot

    def read(self, container: int, key: Key) -> int:
        if not container:
            return 0
        slot = self.slot()
        self.reads.append((container, key, slot))
        return slot

    def instance(self, cls: int, as_class: bool = False) -> int:
        if not cls:
            return 0
        slot = self.slot()
        self.instances.append((cls, as_class, slot))
        return slot

    def as_data(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}
