"""Finds the two sides of an assertion of equality that is failing, and writes them as texts that can be compared."""

from __future__ import annotations

from collections import deque
from itertools import islice
from types import FrameType
from typing import Any, NamedTuple

from .objects import class_member, is_scalar, members_of, name_of
from .system import os
from .values import describe_value, shown_fields

EXPLAINERS = ("_call_reprcompare", "_formatMessage")  # pytest and unittest call these once an assertion has failed

_EQUALITIES = ("_baseAssertEqual", "assertSequenceEqual", "assertDictEqual", "assertSetEqual", "assertMultiLineEqual")
_BRACKETS = ((dict, "{}"), (list, "[]"), (tuple, "()"), (set, "{}"), (frozenset, "{}"), (deque, "[]"))
_MAX_VALUES, _MAX_DEPTH = 10_000, 8
_MAX_TEXT, _CONTEXT, _WIDTH = 20_000, 1000, 80  # in characters


class Sides(NamedTuple):
    """Both sides as text. A collection has a line for each item."""

    left: str
    right: str
    is_whole: bool  # False if a part that differs may have been left out


def failed_sides(frame: FrameType) -> Sides | None:
    """Given the frame of one of the EXPLAINERS."""
    caller, module = frame.f_back, frame.f_globals.get("__name__")
    if module == "_pytest.assertion.rewrite":
        names = frame.f_locals
        if tuple(names.get("ops", ())) == ("==",) and names["results"][0] is not True:
            return _sides(*names["each_obj"])
    elif module == "unittest.case" and caller is not None and caller.f_code.co_name in _EQUALITIES:
        return _sides(*(caller.f_locals[name] for name in caller.f_code.co_varnames[1:3]))
    return None


def _sides(left: Any, right: Any) -> Sides:
    is_whole = True
    if issubclass(type(left), str) and issubclass(type(right), str):
        texts = [str.__str__(left), str.__str__(right)]
    else:
        writers = [_LineWriter(), _LineWriter()]
        texts = ["\n".join(writer.lines(value, 0)) for writer, value in zip(writers, (left, right))]
        is_whole = all(writer.room >= 0 for writer in writers)
    start = max(len(os.path.commonprefix(texts)) - _CONTEXT, 0)
    rests = [text[start:] for text in texts]
    end = max(len(os.path.commonprefix([rest[_CONTEXT:][::-1] for rest in rests])) - _CONTEXT, 0)
    middles = [rest[: len(rest) - end] for rest in rests]
    before = "…" if start else ""
    one, other = (before + text[:_MAX_TEXT] + ("…" if end or len(text) > _MAX_TEXT else "") for text in middles)
    return Sides(one, other, is_whole and max(map(len, middles)) <= _MAX_TEXT)


class _LineWriter:
    """Writes a value over as many lines as it needs. Keys and sets are sorted, since their order does not count."""

    def __init__(self) -> None:
        self.room = _MAX_VALUES

    def lines(self, value: Any, depth: int) -> list[str]:
        self.room -= 1
        if type(value) is str or type(value) is bytes:
            return [repr(value[:_MAX_TEXT])]
        opening, entries, closing = ("", [], "") if is_scalar(value) or depth >= _MAX_DEPTH else self._entries(value)
        if not entries:
            return [describe_value(value)]
        items = []
        for label, item in entries:
            if self.room < 0:
                items.append(["…"])
                break
            first, *rest = self.lines(item, depth + 1)
            items.append([label + first, *rest])
        if issubclass(type(value), (set, frozenset)):
            items.sort()
        if depth and all(len(item) == 1 for item in items) and sum(len(item[0]) + 2 for item in items) <= _WIDTH:
            return [opening + ", ".join(item[0] for item in items) + closing]
        return [opening, *(f"  {line}" for item in items for line in (*item[:-1], f"{item[-1]},")), closing]

    def _entries(self, value: Any) -> tuple[str, list[tuple[str, Any]], str]:
        kind, most = type(value), max(self.room, 0) + 2
        is_named_tuple = type(class_member(kind, "_fields")) is tuple
        for container, brackets in _BRACKETS:
            if issubclass(kind, container) and not is_named_tuple:
                if container is not dict:
                    items = members_of(container)["__iter__"](value)
                    return brackets[0], [("", item) for item in islice(items, most)], brackets[1]
                pairs = [(f"{describe_value(key)}: ", item) for key, item in islice(dict.items(value), most)]
                return "{", sorted(pairs, key=lambda pair: pair[0]), "}"
        # Dates, enumerations and tables have texts of their own, which do not list their fields.
        fields = shown_fields(value)
        if fields and describe_value(value, 0) == f"{name_of(kind)}(…)":
            return f"{name_of(kind)}(", [(f"{name}=", field) for name, field in fields.items()], ")"
        return "", [], ""
