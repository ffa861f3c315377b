"""Changes a string in the way in which the two sides of a failed comparison differ."""

import ast
import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from functools import lru_cache

from faultlens.engine.edits import Edit
from faultlens.repair.mutations.site import EditSite, Mutation, change

_PIECE = re.compile(r"\w+|\W")
_LITERAL = re.compile(r"""(\w*(?:"{3}|'{3}|"|'))(.*?)("{3}|'{3}|"|')""", re.DOTALL)
_ESCAPES = {"\\": "\\\\", "\n": "\\n", "\r": "\\r", "\t": "\\t"}
_MAX_DIFFERENCES = 2
_CONTEXTS = ((2, 2), (2, 0), (0, 2), (1, 0), (0, 1), (0, 0))  # pieces before and after a difference
_LEAST_LENGTH = 4  # of the text by which a part of a string is recognised


def mutations(site: EditSite) -> Iterator[Mutation]:
    for node in site.values:
        is_text = isinstance(node, ast.JoinedStr) or isinstance(getattr(node, "value", None), str)
        if is_text and (literal := _LITERAL.fullmatch(site.text.of(node))):
            special = literal[3][0] + ("{}" if isinstance(node, ast.JoinedStr) else "")
            for one, other in site.clues.compared:
                for got, wanted in ((one, other), (other, one)):  # tests write either side first
                    if content := _corrected(literal[2], got, wanted, special):
                        start = site.text.start(node)
                        edit = Edit(start + literal.start(2), start + literal.end(2), content)
                        yield change("Write the text that a test expects", 0.8, edit)


def _corrected(content: str, got: str, wanted: str, special: str) -> str | None:
    """`special` are the characters that mean something in this kind of literal."""
    corrected = content
    escapes = str.maketrans(_ESCAPES | {one: one * 2 if one in "{}" else f"\\{one}" for one in special})
    for replacements in _replacements(got, wanted):
        for old, new in ((one.translate(escapes), other.translate(escapes)) for one, other in replacements):
            if old == corrected or (len(old) >= _LEAST_LENGTH and corrected.count(old) == 1):
                corrected = corrected.replace(old, new)
                break
    return corrected if corrected != content else None


@lru_cache(64)
def _replacements(got: str, wanted: str) -> list[list[tuple[str, str]]]:
    """For each difference, what to replace with what: first with much of the text around it, and last with none."""
    old, new = _PIECE.findall(got), _PIECE.findall(wanted)
    differences = [one for one in SequenceMatcher(None, old, new, autojunk=False).get_opcodes() if one[0] != "equal"]
    found = []
    for _, start, end, new_start, new_end in differences if len(differences) <= _MAX_DIFFERENCES else ():
        around = [(old[max(start - before, 0) : start], old[end : end + after]) for before, after in _CONTEXTS]
        pairs = ((head + old[start:end] + tail, head + new[new_start:new_end] + tail) for head, tail in around)
        found.append([("".join(one), "".join(other)) for one, other in pairs if one])
    return found
