"""Corrects a string: by how the two sides of a failed comparison differ, or by how the file spells it elsewhere."""

import ast
import re
from collections.abc import Iterator
from difflib import SequenceMatcher, get_close_matches
from functools import lru_cache

from faultlens.engine.edits import Edit
from faultlens.repair.mutations.site import EditSite, Mutation, change

PLACEHOLDER = re.compile(r"\{[^{}]*\}|%[-.\d]*[srdf]")
_PIECE = re.compile(r"\w+|\W")
_LITERAL = re.compile(r"""(\w*(?:"{3}|'{3}|"|'))(.*?)("{3}|'{3}|"|')""", re.DOTALL)
_ESCAPES = {"\\": "\\\\", "\n": "\\n", "\r": "\\r", "\t": "\\t"}
_MAX_DIFFERENCES = 2
_CONTEXTS = ((2, 2), (2, 0), (0, 2), (1, 0), (0, 1), (0, 0))  # pieces before and after a difference
_LEAST_LENGTH = 4  # of the text by which a part of a string is recognised
_LEAST_LIKENESS = 0.8  # of two spellings of one key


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
            if site.statement.function and isinstance(node, ast.Constant) and literal[2].isidentifier():
                yield from _other_spellings(site, node, literal[2])


def _other_spellings(site: EditSite, node: ast.Constant, key: str) -> Iterator[Mutation]:
    """A key that its file has only once may be a misspelling, above all of one that the file has often."""
    counts = site.text.strings
    if counts[key] == 1 and len(key) >= _LEAST_LENGTH:
        others = [one for one in counts if one != key and one.isidentifier() and abs(len(one) - len(key)) <= 1]
        for other in get_close_matches(key, others, n=2, cutoff=_LEAST_LIKENESS):
            edit = site.text.overwrite(node, site.text.of(node).replace(key, other))
            yield change("Spell a key as the file does elsewhere", 1.5 if counts[other] > 1 else 0.5, edit)


def _corrected(content: str, got: str, wanted: str, special: str) -> str | None:
    """`special` are the characters that mean something in this kind of literal."""
    corrected = content
    escapes = str.maketrans(_ESCAPES | {one: one * 2 if one in "{}" else f"\\{one}" for one in special})
    fixed_parts = PLACEHOLDER.split(content)
    is_its_template = len(fixed_parts) > 1 and any(fixed_parts) and all(part in got for part in fixed_parts)
    least_length = 1 if is_its_template else _LEAST_LENGTH
    for replacements in _replacements(got, wanted):
        for old, new in ((one.translate(escapes), other.translate(escapes)) for one, other in replacements):
            if old == corrected or (len(old) >= least_length and corrected.count(old) == 1):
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
