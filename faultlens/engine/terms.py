"""Cuts reports and source code into the same terms, so that the two can be compared."""

import re
from functools import lru_cache
from zlib import crc32

IDENTIFIER = re.compile(r"[^\W\d]\w*")
_PIECE = re.compile(r"[A-Z]+(?![^\W\d_A-Z])|[A-Z]?[^\W\d_A-Z]+")
_MESSAGE_WORD = re.compile(r"[^\W\d_]\w*")
_PLACEHOLDER = re.compile(r"%(?:\(\w{1,40}\))?[-#0 +.\d]{0,8}[a-z]|\{[^{}]{0,80}\}|\\[nrt]")
_SHORTEST_QUOTE = 12  # characters without spaces; shorter lines, like `return None`, are everywhere

_ENGLISH = """a about after again all also am an and any are as at be because been before being both but by can cannot
could did didn do does doesn doing don each even for from get gets got had has have having he her here his how however i
if in instead into is isn it its just like ll may me might more most much my no nor not now of on once one only or other
our out over please quite re really same see seem seems she should since so some still such than thank thanks that the
their them then there these they think this those though through to too under until up us use used uses using ve very
want was way we well were what when where whether which while who why will with within without won would you your"""
_PYTHON = "self cls def class return import none true false elif else py python"
_BOILERPLATE = "actual behavior behaviour bug describe description expected following issue problem reproduce steps"
_STOP_WORDS = frozenset(f"{_ENGLISH} {_PYTHON} {_BOILERPLATE}".split())
# Cut in this order, so that `filters`, `filtered` and `filter` all end up as one stem.
_ENDINGS = (
    re.compile(r"(?<=...)(?:ie[sd]|ings?|ed|ly|(?<![su])s)$"),
    re.compile(r"(?<=...)(?:(?<=....)(?:ation|ator|ate|(?<!orm)at|able)|ion|er|or|e|y)$"),
)


def key(term: str) -> int:
    return crc32(term.encode("utf-8", "replace"))


def pieces(identifier: str) -> list[str]:
    """`HTTPResponse_body` is http, response and body."""
    return [piece.lower() for piece in _PIECE.findall(identifier)]


@lru_cache(maxsize=100_000)
def stem(word: str) -> str:
    for ending in _ENDINGS:
        word = ending.sub("", word, count=1)
    return word[:-1] if len(word) > 3 and word[-1] == word[-2] else word


@lru_cache(maxsize=100_000)
def stems(identifier: str) -> tuple[str, ...]:
    """The stems of an identifier's pieces. A compound also counts whole, so `QuerySet` meets `queryset`."""
    parts = pieces(identifier)
    whole = ["".join(parts)] if len(parts) > 1 else []
    return tuple(stem(part) for part in parts + whole if len(part) > 1 and part not in _STOP_WORDS)


def words(text: str) -> list[str]:
    return [word for identifier in IDENTIFIER.findall(text) for word in stems(identifier)]


def message_parts(text: str) -> list[str]:
    """Runs of three words. Those of a format string survive in its output, whatever fills the placeholders."""
    runs = (_MESSAGE_WORD.findall(part) for part in _PLACEHOLDER.split(text.lower()))
    return [" ".join(run[i : i + 3]) for run in runs for i in range(len(run) - 2)]


def code_line(line: str) -> str:
    """A line of code without its layout, or nothing if it is too short to be recognised."""
    compact = "".join(line.split()).replace('"', "'")
    return compact if len(compact) >= _SHORTEST_QUOTE else ""
