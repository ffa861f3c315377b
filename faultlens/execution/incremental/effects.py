"""Whether code that runs on import does more than bind its names, so that following those names would not be enough."""

import builtins
import re
from collections.abc import Iterator, Sequence

from faultlens.engine.parts.splitting import Part

# Decorators that only wrap what they are given. Any other may put it into a registry.
_ONLY_WRAPS = re.compile(
    r"(?:^|\.)(?:(?:static|class|abstract)method|(?:cached_)?property|[gs]etter|deleter|overload|override|final|wraps"
    r"|(?:lru_)?cache|(?:async)?contextmanager|dataclass|total_ordering|unique|runtime_checkable|fixture|mark\..*)$"
)
_ONLY_COMPUTES = frozenset(dir(builtins)).union(
    dir(str),
    ("items", "keys", "values", "copy", "compile", "getLogger", "getenv", "get", "field", "auto", "partial"),
    ("TypeVar", "ParamSpec", "NewType", "namedtuple", "defaultdict", "OrderedDict", "MappingProxyType"),
    ("Decimal", "Fraction", "date", "datetime", "timedelta", "Path", "resolve", "with_name", "dirname", "abspath"),
) - {"setattr", "delattr", "exec", "eval", "next", "__import__"}
_PLAIN_BASES = frozenset(dir(builtins)).union(
    (
        "ABC",
        "ABCMeta",
        "Generic",
        "Protocol",
        "NamedTuple",
        "TypedDict",
        "Enum",
        "IntEnum",
        "StrEnum",
        "Flag",
        "IntFlag",
    ),
    ("Mapping", "MutableMapping", "Sequence", "MutableSequence", "Set", "MutableSet", "Iterator", "Iterable"),
)


def effect_of(part: Part, classes: Sequence[Part], hooked: set[str]) -> str | None:
    """What the part is, if it may have such effects. `hooked` are the project's classes that see their subclasses."""
    if part.kind == "statement":
        return "the statement"
    if part.kind != "body" and not all(map(_ONLY_WRAPS.search, part.decorators)):
        return "the decorated definition"
    if part.kind == "assignment" and not part.calls <= _ONLY_COMPUTES:
        return "the call on import"
    if part.kind == "class":
        own = {one.name for one in classes}
        if any(name in hooked or not (name in own or name in _PLAIN_BASES) for name in ancestors(part, classes)):
            return "the class, whose base may register it,"
    return None


def ancestors(cls: Part, classes: Sequence[Part]) -> Iterator[str]:
    """By name, with metaclasses. A class that extends its namesake has an unknown one."""
    seen, pending = set[str](), [cls]
    while pending:
        child = pending.pop()
        for name in (base for base in child.bases if base not in seen):
            seen.add(name)
            parents = [one for one in classes if one.name == name and (one.path, one.name) != (child.path, child.name)]
            pending += parents
            yield name if parents or name != child.name else "?"
