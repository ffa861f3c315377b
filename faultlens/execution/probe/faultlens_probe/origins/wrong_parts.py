"""Finds the part in which a value differs from the expected one, and recognises that part in other values."""

from __future__ import annotations

import re
from itertools import islice, zip_longest
from typing import Any, NamedTuple

from ..objects import MISSING, fields_of, is_scalar, name_of
from ..system import os
from ..values import describe_value

# What another value has to do with the failed check.
WRONG, EXPECTED, AGREED, UNKNOWN = "wrong", "expected", "agreed", "unknown"

_MAX_COMPARISONS = 20_000
_MAX_DEPTH = 8
_CONTEXT = 6  # characters on either side of the first that differs
_MATCHERS = ("Approx", "_ANY")  # the classes of pytest.approx and mock.ANY


class Difference(NamedTuple):
    """The innermost parts that differ. One is MISSING where the other has no counterpart."""

    got: Any
    expected: Any
    fields: tuple[Any, ...] = ()  # the keys and attributes that lead to them


class Comparer:
    """Compares two values without asking them, and gives up on very large ones."""

    def __init__(self) -> None:
        self._left = _MAX_COMPARISONS

    def difference(self, got: Any, expected: Any, depth: int = 0) -> Difference | None:
        self._left -= 1
        if got is expected or self._left < 0 or depth > _MAX_DEPTH:
            return None
        got, expected = _plain(got), _plain(expected)
        if is_scalar(got) and is_scalar(expected):
            return None if got == expected else Difference(got, expected)
        if depth and any(name_of(type(side)).startswith(_MATCHERS) for side in (got, expected)):
            return None
        parts = _parts(got), _parts(expected)
        if got is MISSING or expected is MISSING:
            return Difference(_telling_part(got), _telling_part(expected))
        if parts[0] is None or parts[1] is None:
            one, other = (side if is_scalar(side) else describe_value(side) for side in (got, expected))
            return None if depth and one == other else Difference(one, other)
        if type(parts[0]) is list and type(parts[1]) is list:
            return self._of_sequences(parts[0], parts[1], depth)
        one, other = (dict(enumerate(side)) if type(side) is list else side for side in parts)
        for key in {**one, **other}:
            if found := self.difference(one.get(key, MISSING), other.get(key, MISSING), depth + 1):
                if key not in one or key not in other:
                    found = Difference(key if key in one else MISSING, key if key in other else MISSING)
                return found._replace(fields=(key, *found.fields))
        return None

    def _of_sequences(self, got: list[Any], expected: list[Any], depth: int) -> Difference | None:
        for number, (one, other) in enumerate(zip_longest(got, expected, fillvalue=MISSING)):
            if found := self.difference(one, other, depth + 1):
                if len(got) > len(expected) and not self.difference(got[number + 1 :], expected[number:], depth + 1):
                    return Difference(_telling_part(one), MISSING)
                if len(got) < len(expected) and not self.difference(got[number:], expected[number + 1 :], depth + 1):
                    return Difference(MISSING, _telling_part(other))
                return found
        return None


def _plain(value: Any) -> Any:
    return str.__str__(value) if issubclass(type(value), str) else value


def _parts(value: Any) -> Any:
    """A list of the items, or a dictionary of the fields, or None for a value that is not taken apart."""
    kind = type(value)
    sequence: Any
    for sequence in (list, tuple):
        if issubclass(kind, sequence):
            return list(islice(sequence.__iter__(value), _MAX_COMPARISONS))
    if kind is set or kind is frozenset:
        return {item: None for item in islice(value, _MAX_COMPARISONS) if is_scalar(item)}
    if is_scalar(value) or value is MISSING or not (issubclass(kind, dict) or fields_of(value)):
        return None
    pairs = islice(dict.items(value if issubclass(kind, dict) else fields_of(value)), _MAX_COMPARISONS)
    return {key: item for key, item in pairs if is_scalar(key) and not str(key).startswith("_sa_")}


def _telling_part(value: Any) -> Any:
    """For an item with no counterpart: the longest text in it, by which it can be known elsewhere."""
    if value is MISSING or is_scalar(value):
        return value
    parts = _parts(value) or []
    texts = [part for part in (parts.values() if type(parts) is dict else parts) if type(part) is str]
    return max(texts, key=len, default=MISSING)


class WrongPart:
    """What a failed check got and expected, narrowed to where the two first differ."""

    def __init__(self, difference: Difference | None = None) -> None:
        self.got, self.expected, self.fields = difference or Difference(MISSING, MISSING)
        self._got_text, self._expected_text = _text(self.got), _text(self.expected)
        self._at = len(os.path.commonprefix([self._got_text, self._expected_text]))
        self.wrong_pieces = self._pieces(self.got, self._got_text, self._expected_text)
        self.expected_pieces = self._pieces(self.expected, self._expected_text, self._got_text)

    def _pieces(self, value: Any, text: str, other: str) -> list[str]:
        """The differing place with its surroundings, and the word there, if the other side lacks them."""
        if type(value) not in (str, bytes) or not other:
            return [text] if len(text) >= 3 else []
        before = re.search(r"\w*$", text[max(self._at - 40, 0) : self._at])
        after = re.match(r"\w+|\W*\w*", text[self._at : self._at + 40])
        assert before is not None and after is not None
        pieces = text[max(self._at - _CONTEXT, 0) : self._at + _CONTEXT], before[0] + after[0], after[0].strip()
        return [piece for piece in pieces if len(piece) >= 3 and piece not in other]

    def relation(self, seen: Any, description: str | None) -> str:
        text = _text(seen) if is_scalar(seen) else description
        if not text:
            return UNKNOWN
        if is_scalar(seen):
            if text == self._got_text or (type(self.got) in (int, float) and seen == self.got):
                return WRONG
            if text == self._expected_text:
                return EXPECTED
        elif type(self.got) is int and len(self._got_text) > 1:
            return WRONG if self.shows_wrong_number(text) else UNKNOWN
        is_wrong = any(piece in text for piece in self.wrong_pieces) or self._covers(text, self.got, self._got_text)
        is_expected = any(piece in text for piece in self.expected_pieces)
        if is_expected or self._covers(text, self.expected, self._expected_text):
            return UNKNOWN if is_wrong else EXPECTED
        if is_wrong:
            return WRONG
        return AGREED if len(text) >= 2 and text in self._got_text and text in self._expected_text else UNKNOWN

    def shows_wrong_number(self, text: str) -> bool:
        return type(self.got) is int and re.search(rf"(?<![\w.]){self._got_text}(?![\w.])", text) is not None

    def _covers(self, text: str, side: Any, whole: str) -> bool:
        """Whether the text is the piece of one side in which the difference lies."""
        if type(side) not in (str, bytes) or not self._got_text or not self._expected_text:
            return False
        return whole.find(text, max(self._at - len(text) + 1, 0), self._at + len(text)) >= 0

    def position_in(self, text: str) -> int:
        if text in (self._got_text, self._expected_text):
            return self._at
        return next((text.find(piece) for piece in self.wrong_pieces + self.expected_pieces if piece in text), 0)


def _text(value: Any) -> str:
    """None and the truth values have none, since they are everywhere."""
    kind = type(value)
    if kind is bytes:
        return str(value, "latin-1")
    return str(value) if kind is str or kind is float or (kind is int and value.bit_length() < 300) else ""


def difference_in_membership(member: Any, container: Any, *, is_wanted: bool) -> Difference:
    """Of a text that lacks another, the difference is where the longest match of the two ends."""
    member, container = _plain(member), _plain(container)
    if not is_wanted:
        return Difference(_telling_part(member), MISSING)
    if type(member) is str and type(container) is str:
        length = 0
        while length < min(len(member), 500) and member[: length + 1] in container:
            length += 1
        if length >= _CONTEXT:
            start = container.find(member[:length])
            return Difference(container[start : start + len(member) + 40], member)
    return Difference(MISSING, _telling_part(member), (member,) if is_scalar(member) else ())
