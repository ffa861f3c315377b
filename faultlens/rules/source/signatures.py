"""Matching a call's arguments to a function's parameters, as Python does."""

import ast
import string
from itertools import combinations

from faultlens.base.errors import did_you_mean
from faultlens.engine.index.symbols import Parameter

# The count of plain positional arguments, the keywords, and whether there is a `*` and a `**`.
Shape = tuple[int, tuple[str, ...], bool, bool]

_SHORTEST_TELLING_NAME = 4  # `f(y, x)` and `g(b, a)` are mostly meant


def shape_of(call: ast.Call) -> Shape:
    plain = sum(type(argument) is not ast.Starred for argument in call.args)
    keywords = tuple([keyword.arg for keyword in call.keywords if keyword.arg])
    return plain, keywords, plain < len(call.args), len(keywords) < len(call.keywords)


def swapped(parameters: tuple[Parameter, ...], names: tuple[str, ...]) -> tuple[str, str] | None:
    """Two arguments that are each named as the parameter that the other is given to."""
    pairs = [(name, one[0]) for name, one in zip(names, parameters, strict=False) if one[1].startswith("positional")]
    misplaced = [pair for pair in pairs if pair[0] != pair[1] and len(pair[0]) >= _SHORTEST_TELLING_NAME]
    found = (one for one, other in combinations(misplaced, 2) if one == other[::-1])
    return next((pair for pair in found if pair[0].rstrip(string.digits) != pair[1].rstrip(string.digits)), None)


def mismatch(
    parameters: tuple[Parameter, ...], count: int, keywords: tuple[str, ...], has_star: bool, has_double_star: bool
) -> str | None:
    """Why Python would refuse the call, whatever its `*` and `**` hold."""
    kinds = {parameter[1] for parameter in parameters}
    positional = [name for name, kind, _, _ in parameters if kind.startswith("positional")]
    if count > len(positional) and "*" not in kinds:
        limit = "1 positional argument" if len(positional) == 1 else f"{len(positional)} positional arguments"
        return f"takes {limit}, but {count} {'is' if count == 1 else 'are'} given"
    by_keyword = [name for name, kind, _, _ in parameters if kind in ("positional", "keyword-only")]
    for keyword in keywords:
        if keyword in by_keyword and keyword in positional[:count]:
            return f"gets `{keyword}` twice, by position and by keyword"
        if keyword not in by_keyword and "**" not in kinds:
            if keyword in positional:
                return f"takes `{keyword}` only by position"
            return f"has no parameter `{keyword}`{did_you_mean(keyword, by_keyword, 0.7)}"
    missing = [
        f"`{name}`"
        for name, kind, default, _ in parameters
        if default is None
        and not kind.startswith("*")
        and not (name in positional and (has_star or name in positional[:count]))
        and not (name in by_keyword and (has_double_star or name in keywords))
    ]
    return f"needs {', '.join(missing)}, which the call does not give" if missing else None
