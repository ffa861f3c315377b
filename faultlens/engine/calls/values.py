"""Values, the cells that hold them, and their spread from cell to cell."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from faultlens.engine.flow.facts import FunctionFacts
from faultlens.engine.syntax.nodes import Key

# The kinds of value. A METHOD is a bound function, and EXTERNAL is whatever comes from outside the project.
FUNCTION, METHOD, CLASS, INSTANCE, SUPER, MODULE, CONTAINER, EXTERNAL = range(8)
FUNCTION_KINDS = (FUNCTION, METHOD)
_CALLABLE_KINDS = (FUNCTION, METHOD, CLASS)

# A cell takes no more values than this. It keeps the work linear, and a cell that full says little anyway.
MAX_OBJECTS = 12
MAX_CALLABLES = 200  # for tables of handlers and overrides of a method; a parameter takes fewer
MAX_PASSED_CALLABLES = 16


@dataclass(slots=True, eq=False)
class AbstractValue:
    """What stands for all run-time values of one function, class, module or container display."""

    kind: int
    subject: Any  # the Function, Class, Module or Container
    is_open: bool = False  # a subclass may stand in for the class
    is_guessed: bool = False
    views: dict[str, Any] = field(default_factory=dict)  # its attributes, as far as they were asked for


class Cell:
    """The values that one expression or variable may have."""

    __slots__ = ("room", "users", "values")

    def __init__(self) -> None:
        self.values: tuple[AbstractValue, ...] = ()
        self.room = MAX_CALLABLES
        self.users: list[Any] = []  # cells to copy to, and pairs of a reaction and its details


@dataclass(slots=True, eq=False)
class Container:
    """A list, tuple, set or dictionary, with a cell for each key that is spelled out."""

    is_mapping: bool
    all_items: Cell = field(default_factory=Cell)
    items: dict[Key, Cell] = field(default_factory=dict)  # under None, those stored with an unknown key


class Function:
    """A function of the project, with the cells of its parameters and result."""

    def __init__(self, module_name: str, facts: FunctionFacts, cells: list[Any]) -> None:
        self.name = f"{module_name}.{facts.name}"
        self.binding = facts.binding
        self.is_decorated = facts.is_decorated
        self.parameters: dict[str, Cell] = {name: cells[slot] for name, slot in facts.parameters.items()}
        self.positional = list(facts.parameters)[: facts.positional]
        self.required = facts.required
        self.rest: Cell | None = cells[facts.rest]
        self.named_rest: Cell | None = cells[facts.named_rest]
        self.result: Cell | None = cells[facts.result]
        self.returned_parameters = facts.returned_parameters
        for cell in self.parameters.values():
            cell.room = MAX_PASSED_CALLABLES
        self._values: dict[tuple[int, bool], AbstractValue] = {}

    def value(self, kind: int, is_guessed: bool = False) -> AbstractValue:
        if (kind, is_guessed) not in self._values:
            self._values[kind, is_guessed] = AbstractValue(kind, self, is_guessed=is_guessed)
        return self._values[kind, is_guessed]


class Network:
    """The spread of values from cell to cell.

    They spread first in, first out, so that a full cell holds those from nearest by, the same on every run.
    """

    def __init__(self) -> None:
        self._arrivals: deque[tuple[Cell, AbstractValue, int]] = deque()

    def add(self, value: AbstractValue, cell: Cell | None) -> None:
        if cell is None:
            return
        values = cell.values
        room = cell.room if value.kind in _CALLABLE_KINDS else MAX_OBJECTS
        if len(values) < room and value not in values:
            cell.values = (*values, value)
            if cell.users:
                self._arrivals.append((cell, value, len(cell.users)))  # later users will find it in the cell

    def copy(self, source: Cell | None, target: Cell | None) -> None:
        """Pass on all but EXTERNAL, which marks one expression and not all that the expression reaches."""
        if source is None or target is None:
            return
        source.users.append(target)
        for value in source.values:
            if value.kind != EXTERNAL:
                self.add(value, target)

    def watch(self, cell: Cell | None, react: Callable[..., None], *details: object) -> None:
        """Call `react(value, *details)` for each value that the cell has or gets."""
        if cell is None:
            return
        cell.users.append((react, details))
        for value in cell.values:
            react(value, *details)

    def settle(self) -> None:
        arrivals, add = self._arrivals, self.add
        while arrivals:
            cell, value, count = arrivals.popleft()
            for user in cell.users[:count]:
                if type(user) is tuple:
                    user[0](value, *user[1])
                elif value.kind != EXTERNAL:
                    add(value, user)

    def item(self, container: Container, key: Key) -> Cell:
        cell = container.items.get(key)
        if cell is None:
            cell = container.items[key] = Cell()
            self.copy(cell, container.all_items)
        return cell

    def on_read(self, value: AbstractValue, key: Key, target: Cell) -> None:
        if value.kind == CONTAINER:
            if key is None:
                self.copy(value.subject.all_items, target)
            else:
                self.copy(self.item(value.subject, key), target)
                self.copy(self.item(value.subject, None), target)

    def on_write(self, value: AbstractValue, key: Key, source: Cell) -> None:
        if value.kind == CONTAINER:
            self.copy(source, self.item(value.subject, key))
