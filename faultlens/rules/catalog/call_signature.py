from collections.abc import Iterator
from typing import TYPE_CHECKING

from faultlens.engine.index.symbols import Parameter
from faultlens.rules.rule import Example, ProjectProblem, ProjectRule

if TYPE_CHECKING:
    from faultlens.rules.program.program import Program


def check_project(program: "Program", path: str) -> Iterator[ProjectProblem]:
    for reference, count, keywords, has_star, has_double_star, _, span in program.facts[path].calls:
        callee = program.callees.of(path, reference)
        if callee is None or not callee.is_plain:
            continue
        arguments = (count, keywords, has_star, has_double_star)
        fault = _fault(callee.parameters, *arguments)
        if not fault or not program.stored.isdisjoint({callee.symbol.short_name, reference[1].rpartition(".")[2]}):
            continue
        others = program.callees.stand_ins(callee)
        if all(other and other.is_plain and _fault(other.parameters, *arguments) for other in others):
            place = "" if callee.symbol.path == path else f" ({callee.symbol.path}:{callee.symbol.line})"
            yield ProjectProblem(span, f"`{callee.name}`{place} {fault}")


def _fault(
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


RULE = ProjectRule(
    name="call-signature",
    severity="error",
    summary="A call's arguments do not fit the function that it reaches.",
    explanation="""
        The call raises `TypeError`: an argument is missing, surplus, unknown or given twice. The rule follows
        imports and re-exports to the project's functions, constructors, dataclasses and named tuples, and checks
        methods called on `self`, `super()`, an annotated parameter or an object made nearby.

        It keeps quiet where it cannot be sure of the callee: under an unknown decorator or metaclass, where a
        subclass would accept the call, where the name is patched, and where `TypeError` is expected.
    """,
    check_project=check_project,
    examples=[
        Example(
            """
            from prices import total

            total(3, taxes=0.2)  # flagged
            """,
            other_files={"prices.py": "def total(count, *, tax=0): ...\n"},
        ),
        Example("""
            def total(count, *, tax=0): ...

            def quote(*arguments):
                return total(*arguments, tax=0.2)
        """),
    ],
)
