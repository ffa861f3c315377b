"""What a call graph is made of."""

from dataclasses import dataclass
from typing import NamedTuple


class Edge(NamedTuple):
    """A place where `caller` may call `callee`."""

    caller: str
    callee: str
    path: str
    line: int
    guessed: bool  # matched by name, an override in a subclass, or a callback given to outside code
    kind: str = "calls"  # or "starts" a program, or "reads" a file that the callee writes


class Reference(NamedTuple):
    """A place that imports or names a symbol."""

    path: str
    line: int
    scope: str  # the dotted name of the function, class or module that it stands in


@dataclass(frozen=True, kw_only=True)
class Definition:
    """Where a symbol is defined, with its signature and docstring."""

    name: str
    kind: str  # module, class, function, method, variable, attribute or field
    path: str
    line: int
    signature: str
    doc: str
