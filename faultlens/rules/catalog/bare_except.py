"""The rule for an `except` that names no exception."""

import ast
from collections.abc import Iterator
from functools import partial

from faultlens.engine.edits import Edit
from faultlens.rules.rule import Example, Problem, Rewrite, Rule
from faultlens.rules.source.exits import RERAISES, Exits
from faultlens.rules.source.module import SourceModule


def check(module: SourceModule) -> Iterator[Problem]:
    for handler in module.nodes(ast.ExceptHandler):
        if handler.type is None and Exits(module).of_block(handler.body) != {RERAISES}:
            reason = "the code may rely on catching everything"
            fix = Rewrite(title="Catch `Exception`", safe=False, reason=reason, edits=partial(_edits, module, handler))
            is_built_in = module.scope(handler).owner_of("Exception") is None
            message = "A bare `except` also catches `KeyboardInterrupt` and `SystemExit`"
            yield Problem(handler, message, fix if is_built_in else None)


def _edits(module: SourceModule, handler: ast.ExceptHandler) -> list[Edit]:
    end = module.start(handler) + len("except")
    return [Edit(end, end, " Exception")]


RULE = Rule(
    name="bare-except",
    severity="error",
    summary="`except:` names no exception.",
    explanation="""
        It swallows Ctrl-C and `sys.exit` along with the errors that it was meant for. A handler that re-raises on
        every path swallows nothing, and is left alone.

        The fix catches `Exception`. It is always unsafe, because the code may rely on catching everything.
    """,
    check=check,
    twins=("E722",),
    examples=[
        Example(
            """
            try:
                connect()
            except:  # flagged
                retry()
            """,
            fixed="""
            try:
                connect()
            except Exception:
                retry()
            """,
        ),
        Example("""
            try:
                connect()
            except:
                roll_back()
                raise
        """),
    ],
)
