"""The rule for a coroutine that is never awaited."""

from collections.abc import Iterator

from faultlens.rules.program.callees import Callee
from faultlens.rules.program.program import Program
from faultlens.rules.rule import Example, Problem, ProjectProblem, ProjectRule
from faultlens.rules.source.coroutines import misuse_if_coroutine
from faultlens.rules.source.module import SourceModule


def check(module: SourceModule) -> Iterator[Problem]:
    for call, name in module.named_calls.items():
        overloads = module.stubs.overloads(name)
        if overloads and all(one.is_async for one in overloads) and (misuse := misuse_if_coroutine(module, call)):
            yield Problem(call, _message(name, misuse))


def check_project(program: Program, path: str) -> Iterator[ProjectProblem]:
    for call in program.calls(path):
        callee = program.callees.of(path, call.callee) if call.misuse else None
        if callee is None or not _makes_coroutine(program, callee) or callee.symbol.short_name in program.stored:
            continue
        if all(_makes_coroutine(program, other) for other in program.callees.overrides(callee)):
            yield ProjectProblem(call.span, _message(callee.name, call.misuse))


def _makes_coroutine(program: Program, callee: Callee | None) -> bool:
    is_async = callee is not None and callee.symbol.is_async and not callee.symbol.is_generator
    return is_async and program.callees.is_plain(callee)


def _message(name: str, misuse: str) -> str:
    return f"`{name}` is not awaited, so it never runs: its coroutine is {misuse}"


RULE = ProjectRule(
    name="missing-await",
    severity="error",
    summary="An async function is called, and its coroutine is never awaited.",
    explanation="""
        Calling an async function only makes a coroutine. It is reported where that coroutine is thrown away, tested,
        or used as if it were the result, whichever module defines the function. A coroutine that is passed on,
        stored or returned may be awaited elsewhere, and is left alone.
    """,
    check=check,
    check_project=check_project,
    examples=[
        Example(
            """
            from accounts import is_admin

            async def delete_all(user, store):
                if is_admin(user):  # flagged
                    await store.clear()
            """,
            other_files={"accounts.py": "async def is_admin(user): ...\n"},
        ),
        Example("""
            import asyncio

            async def ping(host): ...

            async def ping_all(hosts):
                await asyncio.gather(*[ping(host) for host in hosts])
        """),
    ],
)
