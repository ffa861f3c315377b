"""The rule for a file that may never be closed."""

import ast
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from functools import cache, partial
from typing import Any

from faultlens.engine.syntax.nodes import dotted, last_name, text_of
from faultlens.engine.syntax.scopes import Scope
from faultlens.rules.program.program import Program
from faultlens.rules.rewrites.with_statements import enclose_statement, enclose_up_to, has_own_lines, unused_name
from faultlens.rules.rule import Example, Problem, ProjectRule, Rewrite, TentativeProblem
from faultlens.rules.source.module import SourceModule, begins, ends, holds

_OPENERS = frozenset({"builtins.open", *(f"{name}.open" for name in ("io", "codecs", "gzip", "bz2", "lzma"))})
_FINISHED_METHODS = frozenset({"read", "readline", "readlines", "write", "writelines", "flush", "seek", "tell"})
# These are done with the file when they return, and do not close it.
_READ_AT_ONCE = frozenset(
    {f"builtins.{name}" for name in ("list", "tuple", "set", "sorted", "sum", "next", "print", "max", "min")}
    | {f"{name}.{verb}" for name in ("json", "pickle", "marshal", "tomllib", "yaml") for verb in ("load", "dump")}
    | {"yaml.safe_load", "yaml.safe_dump", "shutil.copyfileobj"}
)
_READ_LATER = frozenset(
    {f"builtins.{name}" for name in ("enumerate", "map", "filter", "zip", "iter")}
    | {f"csv.{name}" for name in ("reader", "writer", "DictReader", "DictWriter")}
)
_SIMPLE = (ast.Expr, ast.Assign, ast.AnnAssign, ast.AugAssign, ast.Return)
_TITLE = "Open it in a `with` statement"
_CLOSED_EARLIER = "the file would be closed at another moment"
_MAX_DEPTH = 15  # Python compiles only 20 nested blocks
_END_OF_FILE = (1 << 30, 0)

Position = tuple[int, int]


class _SortedNodes:
    """Nodes in the order of the text, so that a file with many `open` calls is not searched again for each."""

    def __init__(self, nodes: Iterable[Any]) -> None:
        self.nodes = sorted(nodes, key=begins)

    def between(self, start: Position, end: Position) -> list[Any]:
        return self.nodes[bisect_right(self.nodes, start, key=begins) : bisect_left(self.nodes, end, key=begins)]


class _FileVariable:
    """A variable that holds an open file, with its reads sorted by what they do."""

    def __init__(self, module: SourceModule, scope: Scope, name: str) -> None:
        uses = {read: _use(module, read) for read in scope.reads.get(name, ())}
        self.reads = _SortedNodes(uses)
        self.closes = _SortedNodes(read for read, use in uses.items() if use == "closed")
        self.handed_on = _SortedNodes(read for read, use in uses.items() if use == "handed on")
        self.deferred = _SortedNodes(read for read, use in uses.items() if use in ("later", "handed on"))
        self.protected = _SortedNodes(
            read
            for read, use in uses.items()
            if _is_entered(module, read) or (use == "closed" and _is_in_cleanup(module, module.statement(read)))
        )
        self.is_captured = any(module.scope(read).outside_comprehensions() is not scope for read in uses)
        # A later assignment in the same block ends one file's story; one in a branch may not.
        self.ends: dict[ast.AST, Position] = {}
        following: dict[ast.stmt, Position] = {}
        for node in sorted((binding.node for binding in scope.bindings[name]), key=begins, reverse=True):
            first = module.block(module.statement(node))[0]
            self.ends[node], following[first] = following.get(first, _END_OF_FILE), begins(node)


def check(module: SourceModule) -> Iterator[Problem]:
    name_in, variables = cache(partial(unused_name, module)), _VariableChecker(module)
    for call, name in module.named_calls.items():
        if name not in _OPENERS or any(keyword.arg == "closefd" for keyword in call.keywords):
            continue
        parent = module.parent(call)
        if isinstance(parent, ast.Assign) and isinstance(parent.targets[0], ast.Name) and len(parent.targets) == 1:
            yield from variables.check(call, parent, parent.targets[0])
        elif isinstance(parent, ast.Expr) or _use(module, call) in ("at once", "later"):
            can_fix = _use(module, call) == "at once" and _runs_first(module, call)
            edits = partial(enclose_statement, module, call, name_in)
            fix = Rewrite(title=_TITLE, safe=False, reason=_CLOSED_EARLIER, edits=edits)
            yield Problem(call, "This file is never closed; open it in a `with` statement", fix if can_fix else None)


def _use(module: SourceModule, node: ast.expr) -> str:
    """What happens to the file: it is used "at once" or "later", "closed", or "handed on" to code that may close it."""
    parent = module.parent(node)
    if isinstance(parent, ast.Attribute):
        is_called = getattr(module.parent(parent), "func", None) is parent
        if parent.attr in ("close", "__enter__", "__exit__", "detach", "buffer", "raw"):
            return "closed" if parent.attr == "close" and is_called else "handed on"
        return "at once" if is_called and parent.attr in _FINISHED_METHODS else "later" if is_called else "handed on"
    if isinstance(parent, ast.For | ast.comprehension) and parent.iter is node:
        return "later" if isinstance(module.parent(parent), ast.GeneratorExp) else "at once"
    call = module.parent(parent) if isinstance(parent, ast.keyword) else parent
    name = module.named_calls.get(call)
    return "at once" if name in _READ_AT_ONCE else "later" if name in _READ_LATER else "handed on"


def _runs_first(module: SourceModule, call: ast.Call) -> bool:
    """Whether the call can be lifted out of its statement: it always runs, once, and before any other call."""
    statement = module.statement(call)
    scope = module.scope(call)
    if scope is not module.scope(statement) or scope.kind == "class" or not has_own_lines(module, [statement]):
        return False
    if not (isinstance(statement, _SIMPLE) or (isinstance(statement, ast.For) and holds(statement.iter, call))):
        return False
    for parent in module.ancestors(call):
        if isinstance(parent, ast.IfExp | ast.BoolOp | ast.JoinedStr | ast.Compare):
            return False
        if parent is statement:
            break
    header = statement.iter if isinstance(statement, ast.For) else statement
    effects = (ast.Call, ast.Await, ast.Yield, ast.NamedExpr)
    return not any(isinstance(node, effects) and ends(node) <= begins(call) for node in ast.walk(header))


def _is_in_cleanup(module: SourceModule, node: Any) -> bool:
    for parent in module.ancestors(node):
        if isinstance(parent, ast.ExceptHandler) or node in getattr(parent, "finalbody", ()):
            return True
        node = parent
    return False


def _is_entered(module: SourceModule, read: ast.Name) -> bool:
    parent = module.parent(read)
    return isinstance(parent, ast.withitem) or last_name(parent) in ("closing", "enter_context")


class _VariableChecker:
    """Checks the files of one module that are opened into a variable."""

    def __init__(self, module: SourceModule) -> None:
        self._module = module
        self._variable = cache(partial(_FileVariable, module))
        self._nodes = cache(lambda *kinds: _SortedNodes(module.nodes(*kinds)))

    def check(self, call: ast.Call, statement: ast.Assign, name: ast.Name) -> Iterator[Problem]:
        module, scope = self._module, self._module.scope(name)
        if name.id not in scope.bindings or scope.kind == "class":
            return
        variable = self._variable(scope, name.id)
        life = begins(statement), variable.ends[name]
        reads, closes = variable.reads.between(*life), variable.closes.between(*life)
        if variable.is_captured:
            return
        if closes:
            block, position = module.place(statement)
            if variable.protected.between(*life) or module.statement(closes[0]) in block[position + 1 : position + 2]:
                return
            message = f"`{name.id}` stays open if an exception comes before `close`; use a `with` statement"
        elif variable.handed_on.between(*life) or (scope.kind == "module" and not reads):
            return
        else:
            message = f"`{name.id}` is never closed; open it in a `with` statement"
        statements = self._to_enclose(statement, reads, closes)
        if not statements:
            yield Problem(call, message)
            return
        inside = ends(statement), ends(statements[-1])
        is_prompt = not variable.deferred.between(*life)
        # With an early exit, whatever was handed the file would find it closed.
        leaves = self._nodes(ast.Return, ast.Break, ast.Continue).between(*inside)
        if not closes or leaves:
            risk = _CLOSED_EARLIER
        elif not is_prompt or len(variable.ends) > 1 or reads != variable.reads.nodes or scope.kind != "function":
            risk = f"other code may use `{name.id}` after an error"
        else:
            risk = self._risk_after_error(call, inside, name.id)
        edits = partial(enclose_up_to, module, statements, bool(closes))
        fix = Rewrite(title=_TITLE, safe=not risk, reason=risk, edits=edits)
        yield TentativeProblem(call, message, fix if is_prompt or (closes and not leaves) else None, name.id)

    def _to_enclose(self, statement: ast.stmt, reads: list[ast.Name], closes: list[ast.Name]) -> list[ast.stmt]:
        """From the opening to the last use, which must be in the same block and, if any is, the one plain `close`."""
        module = self._module
        block, position = module.place(statement)
        if not reads:
            return []
        around = (module.place(node) for node in module.ancestors(reads[-1]) if isinstance(node, ast.stmt))
        last = next((at for siblings, at in around if siblings is block), None)
        if last is None or sum(1 for _ in module.ancestors(statement)) > _MAX_DEPTH:
            return []
        closing = module.parent(module.parent(reads[-1]))
        if closes and (
            closes != reads[-1:] or type(block[last]) is not ast.Expr or module.parent(closing) is not block[last]
        ):
            return []
        statements = block[position : last + 1]
        return statements if has_own_lines(module, statements) else []

    def _risk_after_error(self, call: ast.Call, inside: tuple[Position, Position], name: str) -> str:
        """Without an error, `with` does what the `close` did. After one, the file is closed and flushed sooner."""
        module = self._module
        if module.sole_meaning(call.func) is None:
            return "`open` may mean something else here"
        is_handled = any(
            isinstance(node, ast.Try | ast.TryStar | ast.With | ast.AsyncWith) for node in module.ancestors(call)
        )
        if is_handled or self._nodes(ast.Raise, ast.Assert, ast.Yield, ast.YieldFrom, ast.Await).between(*inside):
            return "code that handles an error may count on the file being open"
        calls = self._nodes(ast.Call).between(*inside)
        if _may_write(call) and any(dotted(getattr(other.func, "value", None)) != name for other in calls):
            return "if a call in between fails, what was written so far would reach the file sooner"
        return ""


def _may_write(call: ast.Call) -> bool:
    modes = [*call.args[1:2], *(keyword.value for keyword in call.keywords if keyword.arg in ("mode", None))]
    modes += [argument for argument in call.args if isinstance(argument, ast.Starred)]
    return any(text_of(mode) not in ("r", "rb", "rt") for mode in modes)


def risk_of_fix(program: Program, path: str, name: str) -> str:
    """A stand-in for a file, such as a mock, need not behave in a `with` statement as it does outside."""
    if "open" in program.stored:
        return "the project replaces `open` somewhere"
    own = path.removesuffix("/__init__.py").removesuffix(".py").rpartition("/")[2]
    return program.exposure.handed_on("open", "builtins", own)


RULE = ProjectRule(
    name="open-not-in-with",
    severity="warning",
    summary="A file is opened, and may never be closed.",
    explanation="""
        Until it is closed, a file holds a descriptor and may hold back what was written. A file is left alone if it
        is returned, stored, passed to code that may close it, entered with `with` later, or closed in `finally`.

        The fix opens the file in a `with` statement. It is safe where it replaces a `close` that the same block of a
        function always reaches, the file is only read or written in between, nothing in the function raises or
        handles errors there, and the project does not replace `open`. A file that is open for writing must not see
        any other call before it is closed.
    """,
    check=check,
    risk_of_fix=risk_of_fix,
    twins=("SIM115",),
    examples=[
        Example(
            """
            def load(path):
                return open(path).read()  # flagged

            def save(path, text):
                out = open(path, "w")  # flagged
                out.write(text)
                out.close()
            """,
            fixed="""
            def load(path):
                with open(path) as file:
                    return file.read()

            def save(path, text):
                with open(path, "w") as out:
                    out.write(text)
            """,
        ),
        Example("""
            def open_log(path):
                return open(path, "a")
        """),
    ],
)
