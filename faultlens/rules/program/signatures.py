"""Matching a call's arguments to a function's parameters, as Python does."""

from faultlens.base.errors import did_you_mean
from faultlens.engine.index.symbols import Parameter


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
