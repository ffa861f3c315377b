import ast
from collections.abc import Iterator
from functools import partial
from typing import Any

from faultlens.engine.syntax.nodes import last_name
from faultlens.rules.model.module import SourceModule, begins, ends, holds
from faultlens.rules.rule import Example, Problem, Rewrite, Rule
from faultlens.rules.with_insertion import enclose_statement, enclose_up_to, has_own_lines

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


def check(module: SourceModule) -> Iterator[Problem]:
    for call, name in module.named_calls.items():
        if name not in _OPENERS or any(keyword.arg == "closefd" for keyword in call.keywords):
            continue
        parent = module.parent(call)
        if isinstance(parent, ast.Assign) and isinstance(parent.targets[0], ast.Name) and len(parent.targets) == 1:
            yield from _check_variable(module, call, parent, parent.targets[0])
        elif isinstance(parent, ast.Expr) or _use(module, call) in ("at once", "later"):
            can_fix = _use(module, call) == "at once" and _runs_first(module, call)
            fix = Rewrite(title=_TITLE, safe=False, edits=partial(enclose_statement, module, call))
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
    effects = (ast.Call, ast.Await, ast.Yield, ast.NamedExpr)
    return not any(isinstance(node, effects) and ends(node) <= begins(call) for node in ast.walk(statement))


def _check_variable(module: SourceModule, call: ast.Call, statement: ast.Assign, name: ast.Name) -> Iterator[Problem]:
    scope = module.scope(name)
    if name.id not in scope.bindings or scope.kind == "class":
        return
    rebindings = [binding.node for binding in module.bindings(name) if begins(binding.node) > begins(name)]
    block = module.block(statement)
    # A later assignment in the same block ends this file's story; one in a branch may not.
    limit = min((begins(node) for node in rebindings if module.statement(node) in block), default=(1 << 30, 0))
    every_read = module.reads(name.id, name)
    reads = [read for read in every_read if begins(statement) < begins(read) < limit]
    uses = {read: _use(module, read) for read in reads}
    if any(module.scope(read).outside_comprehensions() is not scope for read in every_read):
        return
    closes = [module.statement(read) for read, use in uses.items() if use == "closed"]
    if closes:
        if any(_is_in_cleanup(module, close) for close in closes) or any(_is_entered(module, read) for read in reads):
            return
        if closes[0] in block and block.index(closes[0]) == block.index(statement) + 1:
            return
        message = f"`{name.id}` stays open if an exception comes before `close`; use a `with` statement"
    elif "handed on" in uses.values() or (scope.kind == "module" and not reads):
        return
    else:
        message = f"`{name.id}` is never closed; open it in a `with` statement"
    is_alone = len(module.bindings(name)) == 1 and len(reads) == len(every_read)
    yield Problem(call, message, _enclosing(module, statement, uses, closes, is_alone))


def _is_in_cleanup(module: SourceModule, node: Any) -> bool:
    for parent in module.ancestors(node):
        if isinstance(parent, ast.ExceptHandler) or node in getattr(parent, "finalbody", ()):
            return True
        node = parent
    return False


def _is_entered(module: SourceModule, read: ast.Name) -> bool:
    parent = module.parent(read)
    return isinstance(parent, ast.withitem) or last_name(parent) in ("closing", "enter_context")


def _enclosing(
    module: SourceModule, statement: ast.Assign, uses: dict[ast.Name, str], closes: list[ast.stmt], is_alone: bool
) -> Rewrite | None:
    block = module.block(statement)
    last_read = max(uses, key=begins, default=None)
    last = next((later for later in block if last_read and holds(later, last_read)), None)
    if last is None or (closes and (closes != [last] or not isinstance(last, ast.Expr))):
        return None
    statements = block[block.index(statement) : block.index(last) + 1]
    is_prompt = set(uses.values()) <= {"at once", "closed"}
    # With an early exit, whatever was handed the file would find it closed.
    leaves = any(isinstance(n, ast.Return | ast.Break | ast.Continue) for s in statements for n in ast.walk(s))
    if not has_own_lines(module, statements) or not (is_prompt or (closes and not leaves)):
        return None
    is_safe = bool(closes) and is_prompt and is_alone and not leaves and module.scope(statement).kind == "function"
    return Rewrite(title=_TITLE, safe=is_safe, edits=partial(enclose_up_to, module, statements, bool(closes)))


RULE = Rule(
    name="open-not-in-with",
    severity="warning",
    summary="A file is opened, and may never be closed.",
    explanation="""
        Until it is closed, a file holds a descriptor and may hold back what was written. A file is left alone if it
        is returned, stored, passed to code that may close it, entered with `with` later, or closed in `finally`.

        The fix opens the file in a `with` statement. It is safe where it replaces a `close` that the same block of a
        function always reaches, and the file is only read or written in between. Otherwise it is unsafe, because
        the file is closed at another moment.
    """,
    check=check,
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
