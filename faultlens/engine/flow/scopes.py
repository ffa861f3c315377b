"""Which slot a name stands for at each point of a file."""

import builtins
import re

from faultlens.engine.flow.facts import FileFacts

Names = dict[str, int]
_BUILTINS = frozenset(dir(builtins))


class SlotScope:
    def __init__(self, kind: str, name: str, parent: "SlotScope | None") -> None:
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


class SlotScopes:
    """Function bodies are walked after the scope around them has ended, so all of its bindings are known by then."""

    def __init__(self, facts: FileFacts, text: str) -> None:
        self.facts = facts
        self.module = self.scope = SlotScope("module", "", None)
        self.library: dict[int, str] = {}  # slots that stand for built-ins and well-known imports
        self._unbound: Names = {}
        declarations = (
            re.findall(r"(?:global|nonlocal) ([\w, ]+)", text) if "global " in text or "nonlocal " in text else ()
        )
        self._rebound_from_inside = {name.strip() for names in declarations for name in names.split(",")}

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

    def _outer(self, name: str, start: SlotScope) -> int:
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

    def _shared(self, name: str, scope: SlotScope) -> int:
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

    def close(self, scope: SlotScope) -> None:
        for name in sorted(self._rebound_from_inside.intersection(scope.names)) if scope.kind != "class" else ():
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
