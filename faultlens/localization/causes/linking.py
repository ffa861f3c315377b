"""Tells from their text which hunks only work together, as those of a rename do."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import PurePosixPath

from faultlens.project.diffs import Hunk

_NAME = re.compile(rb"[A-Za-z_\x80-\xff][\w\x80-\xff]*")
_DEFINITION = re.compile(rb"^[ \t]*(?:(?:async[ \t]+)?def|class|import|from)[ \t].*|^[ \t]*[\w.]+[ \t]*[:=](?!=)", re.M)
_OWN_DEFINITION = re.compile(rb"^[ \t]*(?:(?:async[ \t]+)?def|class)[ \t]+(\w+)|^(\w+)[ \t]*[:=](?!=)", re.M)


def linked(hunks: Sequence[Hunk]) -> list[list[Hunk]]:
    """The hunks in sets, in the order of their first members.

    A hunk that defines a name, or ends its definition, is with all those that begin or cease to use the name.
    This is a guess, which makes the search shorter and decides nothing.
    """
    users: defaultdict[bytes, list[Hunk]] = defaultdict(list)
    defined: set[bytes] = set()
    for hunk in hunks:
        old, new = b"".join(hunk.old), b"".join(hunk.new)
        own = _defined_in(old) ^ _defined_in(new)
        if hunk.kind != "lines":
            own |= {PurePosixPath(path).stem.encode(errors="replace") for path in (hunk.path, hunk.old_path)}
        defined |= own
        for name in own | (set(_NAME.findall(old)) ^ set(_NAME.findall(new))):
            users[name].append(hunk)
    set_of = {hunk: [hunk] for hunk in hunks}
    for name in sorted(defined):
        for hunk in users[name]:
            smaller, larger = sorted((set_of[hunk], set_of[users[name][0]]), key=len)
            if smaller is not larger:
                larger += smaller
                set_of.update(dict.fromkeys(smaller, larger))
    in_order: dict[int, list[Hunk]] = {}
    for hunk in hunks:
        in_order.setdefault(id(set_of[hunk]), []).append(hunk)
    return list(in_order.values())


def only_renames(hunk: Hunk, others: Sequence[Hunk]) -> bool:
    """Whether it does no more than move a file, or replace names as another of the hunks also does."""
    if hunk.kind == "moved file":
        return True
    old, new = b"".join(hunk.old), b"".join(hunk.new)
    if _NAME.split(old) != _NAME.split(new):
        return False
    replaced = {(one, other) for one, other in zip(_NAME.findall(old), _NAME.findall(new), strict=True) if one != other}
    sides = [(_names(one.old, one.old_path), _names(one.new, one.path)) for one in others if one is not hunk]
    return all(any(one in before and other in after - before for before, after in sides) for one, other in replaced)


def only_imports(hunk: Hunk) -> bool:
    lines = [line.split() for line in (*hunk.old, *hunk.new)]
    return hunk.kind == "lines" and all(words[0] in (b"import", b"from") for words in lines if words)


def redefined_names(hunk: Hunk) -> set[str]:
    """The functions, classes and constants whose old definition begins in the hunk."""
    return {name.decode(errors="replace") for name in _own_definitions(hunk.old)}


def code_brought_in(by: Sequence[Hunk], additions: Sequence[Hunk]) -> list[Hunk]:
    """Those of the additions that define a name which the hunks begin to use, directly or through one another."""
    found, pending = [], list(by)
    while pending:
        user = pending.pop()
        used = set(_NAME.findall(b"".join(user.new))) - set(_NAME.findall(b"".join(user.old)))
        used |= _own_definitions(user.old) - _own_definitions(user.new)  # it may have been moved
        for hunk in additions:
            defined = _own_definitions(hunk.new)
            if hunk.kind == "new file":
                defined.add(PurePosixPath(hunk.path).stem.encode(errors="replace"))
            if hunk not in found and hunk not in by and not used.isdisjoint(defined):
                found.append(hunk)
                pending.append(hunk)
    return found


def _own_definitions(lines: Sequence[bytes]) -> set[bytes]:
    return {name for names in _OWN_DEFINITION.findall(b"".join(lines)) for name in names if name}


def _names(lines: Sequence[bytes], path: str) -> set[bytes]:
    return set(_NAME.findall(b" ".join([*lines, path.encode(errors="replace")])))


def _defined_in(text: bytes) -> set[bytes]:
    names = {name for definition in _DEFINITION.findall(text) for name in _NAME.findall(definition)}
    return names - {b"async", b"def", b"class", b"import", b"from", b"as", b"self", b"None"}
