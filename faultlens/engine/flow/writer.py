"""The state of the walk that writes a file's facts: which slot each variable stands for at the point reached.

Unlike `syntax.scopes`, which says what may bind a name anywhere in its scope, this follows the order of statements.
"""

import builtins
import re

from faultlens.engine.flow.facts import FileFacts

Names = dict[str, int]
_BUILTINS = frozenset(dir(builtins))


class ScopeSlots:
    """The variables of one module, class or function, as slots."""

    def __init__(self, kind: str, name: str, parent: "ScopeSlots | None") -> None:
        self.kind = kind  # "module", "class" or "function"
        self.name = name
        self.parent = parent
        self.names: Names = {}  # as they are at the point that the walk has reached
        self.history: dict[str, list[int]] = {}  # every binding so far
        self.seen_from_inside: Names = {}
        self.declared: dict[str, bool] = {}  # True for `global`, False for `nonlocal`
        self.lambdas = 0
        self.returned: list[int] = []
        self.yielded: list[int] = []
        self.cls: int = parent.cls if parent else 0  # the slot of the class that holds it
        self.accessors: list[tuple[str, str, int]] = []
        self.fields: Names = {}

    def child_name(self, name: str) -> str:
        return f"{self.name}.{name}" if self.name else name


class FactWriter:
    """Writes the facts of operations and variables, at the point that the walk has reached.

    Function bodies are walked after the scope around them has ended, so all of its bindings are known by then.
    """

    def __init__(self, facts: FileFacts, text: str) -> None:
        self.facts = facts
        self.module = self.scope = ScopeSlots("module", "", None)
        self.library: dict[int, str] = {}  # slots that stand for built-ins and well-known imports
        self.narrowed: set[int] = set()  # slots that only hold what an `isinstance` test suggests
        self.prefixes: dict[str, str] = {}  # how the strings last assigned to names begin
        self._unbound: Names = {}
        has_declarations = "global " in text or "nonlocal " in text  # quicker than the pattern
        declarations = re.findall(r"(?:global|nonlocal) ([\w, ]+)", text) if has_declarations else ()
        self._rebound_from_inside = {name.strip() for names in declarations for name in names.split(",")}

    def load(self, owner: int, name: str, line: int) -> int:
        if not owner:
            return 0
        slot = self.facts.slot()
        if owner in self.library:
            self.library[slot] = f"{self.library[owner]}.{name}"
        elif name == "__class__":
            self.facts.types.append((owner, slot))
        else:
            self.facts.loads.append((self.scope.name, line, owner, name, slot))
        return slot

    def operator(self, owner: int, method: str, arguments: tuple[int, ...], line: int, result: int = 0) -> int:
        if owner:
            self.facts.operators.append((self.scope.name, line, owner, method, arguments, result))
        return result

    def iterate(self, iterable: int, line: int) -> int:
        if not iterable:
            return 0
        slot = self.facts.slot()
        self.facts.loops.append((self.scope.name, line, iterable, slot))
        return slot

    def call(self, callee: int, how: int, arguments: tuple[int, ...], line: int) -> int:
        result = self.facts.slot()
        self.facts.calls.append((self.scope.name, line, callee, how, arguments, (), None, 0, "", result))
        return result

    def bind(self, name: str, slot: int) -> None:
        scope = self.scope
        if name in scope.declared and scope.parent:
            self.facts.copy(slot, self._outer(name, scope))
        else:
            scope.names[name] = slot
            scope.history.setdefault(name, []).append(slot)

    def look_up(self, name: str) -> int:
        scope = self.scope
        slot = scope.names.get(name)
        if slot is None:
            return self._outer(name, scope)
        if name in self._rebound_from_inside:
            return self.facts.union([slot, self._shared(name, scope)])
        return slot

    def _outer(self, name: str, start: ScopeSlots) -> int:
        scope, is_running = start, True  # a class body runs while the scope around it does
        while scope.parent:
            is_running = is_running and scope.kind == "class"
            scope = scope.parent
            if scope.kind == "class" or name not in scope.names or (start.declared.get(name) and scope.parent):
                continue
            return scope.names[name] if is_running else self._shared(name, scope)
        if name in self._rebound_from_inside and name not in _BUILTINS:
            return self._shared(name, self.module)
        if name not in self._unbound:
            slot = self._unbound[name] = self.facts.slot()
            if name in _BUILTINS:
                self.library[slot] = name
            else:
                self.facts.starred.append((name, slot))
        return self._unbound[name]

    def _shared(self, name: str, scope: ScopeSlots) -> int:
        """What the functions inside a scope find under one of its names."""
        slot = scope.seen_from_inside.get(name)
        if slot is None:
            if name in self._rebound_from_inside:
                slot = self.facts.slot()  # `close` fills it
            elif scope.parent:
                slot = self.facts.union(scope.history.get(name, []))
            else:
                slot = scope.names[name]
            scope.seen_from_inside[name] = slot
        return slot

    def close(self, scope: ScopeSlots) -> None:
        for name in sorted(self._rebound_from_inside.intersection(scope.names)):
            self.facts.copy(scope.names[name], self._shared(name, scope))

    def module_names(self) -> Names:
        return self.module.names | self.module.seen_from_inside

    def merge(self, branches: list[Names]) -> None:
        """Go on with whatever any of the branches may have bound."""
        merged = branches[0]
        for names in branches[1:]:
            if names != merged:
                for name, slot in names.items():
                    other = merged.setdefault(name, slot)
                    if other != slot:
                        merged[name] = self.facts.union([other, slot])
        self.scope.names = merged
