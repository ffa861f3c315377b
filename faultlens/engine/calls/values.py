"""Values, the cells that hold them, and their spread from cell to cell."""

from collections import deque
from typing import Any

from faultlens.engine.syntax.nodes import Key

FUNCTION, METHOD, CLASS, INSTANCE, SUPER, MODULE, CONTAINER, FOREIGN = range(8)

# A cell takes no more values than this. It keeps the work linear, and a cell that full says little anyway.
MAX_OBJECTS = 12
MAX_CALLABLES = 200  # for tables of handlers and overrides of a method; a parameter takes fewer
MAX_PASSED_CALLABLES = 16


class AbstractValue:
    __slots__ = ("is_guessed", "is_open", "kind", "subject", "views")

    def __init__(self, kind: int, subject: Any, *, is_open: bool = False, is_guessed: bool = False) -> None:
        self.kind = kind
        self.subject = subject  # the Function, Class, Module or Container
        self.is_open = is_open  # a subclass may stand in for the class
        self.is_guessed = is_guessed
        self.views: dict[str, Any] = {}


class Cell:
    __slots__ = ("room", "users", "values")

    def __init__(self) -> None:
        self.values: tuple[AbstractValue, ...] = ()
        self.room = MAX_CALLABLES
        self.users: list[Any] = []  # cells to copy to, and tuples of a reaction and its details


class Container:
    __slots__ = ("all_items", "is_mapping", "items")

    def __init__(self, is_mapping: bool) -> None:
        self.is_mapping = is_mapping
        self.all_items = Cell()
        self.items: dict[Key, Cell] = {}  # under None, those stored with an unknown key


class Function:
    def __init__(self, name: str, facts: tuple[Any, ...], cells: list[Any]) -> None:
        _, _, _, _, binding, is_decorated, parameters, positional, required, rest, named_rest, result, returned = facts
        self.name = name
        self.binding: str = binding
        self.is_decorated: bool = is_decorated
        self.parameters: dict[str, Cell] = {parameter: cells[slot] for parameter, slot in parameters.items()}
        self.positional: list[str] = list(parameters)[:positional]
        self.required: int = required
        self.rest: Cell | None = cells[rest]
        self.named_rest: Cell | None = cells[named_rest]
        self.result: Cell | None = cells[result]
        self.returned_parameters: tuple[str, ...] = returned
        for cell in self.parameters.values():
            cell.room = MAX_PASSED_CALLABLES
        self._values: dict[tuple[int, bool], AbstractValue] = {}

    def value(self, kind: int, is_guessed: bool = False) -> AbstractValue:
        if (kind, is_guessed) not in self._values:
            self._values[kind, is_guessed] = AbstractValue(kind, self, is_guessed=is_guessed)
        return self._values[kind, is_guessed]


class Network:
    """Values spread first in, first out, so that a full cell holds those from nearest by, the same on every run."""

    def __init__(self) -> None:
        self._arrivals: deque[tuple[Cell, AbstractValue, int]] = deque()

    def add(self, cell: Cell | None, value: AbstractValue) -> None:
        if cell is None:
            return
        values = cell.values
        if not values or (len(values) < (cell.room if value.kind <= CLASS else MAX_OBJECTS) and value not in values):
            cell.values = (*values, value)
            if cell.users:
                self._arrivals.append((cell, value, len(cell.users)))  # later users will find it in the cell

    def copy(self, source: Cell | None, target: Cell | None) -> None:
        if source is None or target is None:
            return
        source.users.append(target)
        for value in source.values:
            if value.kind != FOREIGN:
                self.add(target, value)

    def watch(self, cell: Cell | None, reaction: tuple[Any, ...]) -> None:
        """Call `reaction[0](value, reaction)` for each value that the cell has or gets."""
        if cell is None:
            return
        cell.users.append(reaction)
        for value in cell.values:
            reaction[0](value, reaction)

    def settle(self) -> None:
        arrivals, add = self._arrivals, self.add
        while arrivals:
            cell, value, count = arrivals.popleft()
            for user in cell.users[:count]:
                if type(user) is tuple:
                    user[0](value, user)
                elif value.kind != FOREIGN:  # it marks one expression as foreign, not all that the expression reaches
                    add(user, value)

    def item(self, container: Container, key: Key) -> Cell:
        cell = container.items.get(key)
        if cell is None:
            cell = container.items[key] = Cell()
            self.copy(cell, container.all_items)
        return cell

    def on_read(self, value: AbstractValue, reaction: tuple[Any, Key, Cell]) -> None:
        if value.kind == CONTAINER:
            _, key, target = reaction
            if key is None:
                self.copy(value.subject.all_items, target)
            else:
                self.copy(self.item(value.subject, key), target)
                self.copy(self.item(value.subject, None), target)

    def on_write(self, value: AbstractValue, reaction: tuple[Any, Key, Cell]) -> None:
        if value.kind == CONTAINER:
            self.copy(reaction[2], self.item(value.subject, reaction[1]))
