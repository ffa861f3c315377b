"""The things that hold state between tests. Each can be read, compared with an earlier reading, and put back."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from operator import is_
from typing import Any, Callable, NamedTuple

from .objects import MISSING, is_scalar
from .values import describe_value


class StateChange(NamedTuple):
    """One difference between two readings of a holder."""

    name: str  # such as `shop.tax.RATES['DE']`
    before: Any  # MISSING if there was no such entry
    after: Any
    undo: Callable[[], object]
    is_entry: bool = False


class Holder:
    """Something that is taken as a whole, such as a list or the working folder. A reading is a list of objects."""

    def __init__(
        self,
        name: str,
        read: Callable[[], list[Any]],
        write: Callable[[list[Any]], object],
        as_value: Callable[[list[Any]], Any] = list,
    ) -> None:
        self.name, self.read, self._write, self._as_value = name, read, write, as_value
        self.saved = read()
        self.definition: tuple[str, int] | None = None  # the `def` of the function whose default or cache it is

    def changes(self, before: list[Any], after: list[Any]) -> Iterator[StateChange]:
        if not are_same(before, after):
            undo = functools.partial(self._write, before)
            yield StateChange(self.name, self._as_value(before), self._as_value(after), undo)


class EntryHolder(Holder):
    """A dictionary or a namespace, whose entries change one by one. A reading is its keys and then its values."""

    def __init__(
        self,
        name: str,
        read: Callable[[], list[Any]],
        put: Callable[[Any, Any], object],  # with MISSING it removes the entry
        *,
        is_namespace: bool,
        ignores: Callable[[Any, Any], bool] | None = None,  # given the key and value of a new entry
    ) -> None:
        super().__init__(name, read, self._put_all, self._as_dict)
        self.put, self.is_namespace, self._ignores = put, is_namespace, ignores

    def name_of_entry(self, key: Any) -> str:
        return f"{self.name}.{key}" if self.is_namespace and type(key) is str else f"{self.name}[{describe_value(key)}]"

    def changes(self, before: list[Any], after: list[Any]) -> Iterator[StateChange]:
        """A dictionary also changes as a whole, since its keys may be others in the next run."""
        if are_same(before, after):
            return
        old, new = _by_key(before), _by_key(after)
        has_changed = False
        for identity, (key, _) in {**old, **new}.items():
            was, now = (entries.get(identity, (key, MISSING))[1] for entries in (old, new))
            is_ignored = was is MISSING and self._ignores is not None and self._ignores(key, now)
            if not is_ignored and not are_same([was], [now]):
                has_changed = True
                yield StateChange(
                    self.name_of_entry(key), was, now, functools.partial(self.put, key, was), is_entry=True
                )
        if has_changed and not self.is_namespace and self._ignores is None:
            yield from super().changes(before, after)

    def _put_all(self, reading: list[Any]) -> None:
        for key, _ in pairs_in(self.read()):
            self.put(key, MISSING)
        for key, value in pairs_in(reading):
            self.put(key, value)

    def _as_dict(self, reading: list[Any]) -> Any:
        pairs = pairs_in(reading)
        if all(is_scalar(key) for key, _ in pairs):
            return dict(pairs)
        return pairs  # to hash other keys would run the project's code


def pairs_in(reading: list[Any]) -> list[tuple[Any, Any]]:
    return list(zip(reading, reading[len(reading) // 2 :]))


def are_same(one: list[Any], other: list[Any]) -> bool:
    """The same objects, or equal strings and numbers."""
    if len(one) != len(other):
        return False
    return all(map(is_, one, other)) or all(
        a is b or (is_scalar(a) and type(a) is type(b) and a == b) for a, b in zip(one, other)
    )


def _by_key(reading: list[Any]) -> dict[tuple[Any, ...], tuple[Any, Any]]:
    return {(None, key) if is_scalar(key) else (id(key),): (key, value) for key, value in pairs_in(reading)}
