"""Matching a call's arguments to a function's parameters, as Python does."""

from faultlens.engine.index.symbols import Parameter
from faultlens.engine.syntax.nodes import FunctionNode
from faultlens.engine.syntax.scopes import defaults


def mismatch(
    parameters: tuple[Parameter, ...], count: int, keywords: tuple[str, ...], has_star: bool, has_double_star: bool
) -> str | None:
    """Why Python would refuse the call, whatever its `*` and `**` hold."""
    kinds = {parameter[1] for parameter in parameters}
    positional = [name for name, kind, _, _ in parameters if kind.startswith("positional")]
    if count > len(positional) and "*" not in kinds:
        limit = f"{len(positional)} positional argument{'s' * (len(positional) != 1)}"
        return f"takes {limit}, but {count} {'is' if count == 1 else 'are'} given"
    by_keyword = [name for name, kind, _, _ in parameters if kind in ("positional", "keyword-only")]
    for keyword in keywords:
        if keyword in by_keyword and keyword in positional[:count]:
            return f"gets `{keyword}` twice, by position and by keyword"
        if keyword not in by_keyword and "**" not in kinds:
            if keyword in positional:
                return f"takes `{keyword}` only by position"
            return f"has no parameter `{keyword}`{_hint(keyword, by_keyword)}"
    missing = [
        f"`{name}`"
        for name, kind, default, _ in parameters
        if default is None
        and not kind.startswith("*")
        and not (name in positional and (has_star or name in positional[:count]))
        and not (name in by_keyword and (has_double_star or name in keywords))
    ]
    return f"needs {', '.join(missing)}, which the call does not give" if missing else None


def _hint(keyword: str, names: list[str]) -> str:
    from difflib import get_close_matches

    return "".join(f"; did you mean `{name}`?" for name in get_close_matches(keyword, names, n=1, cutoff=0.7))


def parameters_of(function: FunctionNode) -> tuple[Parameter, ...]:
    """As the index would give them, but with no text for defaults and annotations."""
    args = function.args
    optional = {parameter for parameter, _ in defaults(function)}
    groups = [
        ("positional-only", args.posonlyargs),
        ("positional", args.args),
        ("*", [args.vararg] if args.vararg else []),
        ("keyword-only", args.kwonlyargs),
        ("**", [args.kwarg] if args.kwarg else []),
    ]
    return tuple((p.arg, kind, "..." if p in optional else None, None) for kind, group in groups for p in group)
