"""The rule for a function that outlives the turn of a loop whose variable it reads."""

import ast
from collections.abc import Iterator
from typing import Any

from faultlens.engine.syntax.nodes import COMPREHENSIONS, FUNCTIONS, dotted, last_name
from faultlens.engine.syntax.scopes import Binding
from faultlens.rules.rule import Example, Problem, Rule
from faultlens.rules.source.exits import BREAKS, CONTINUES, FALLS_THROUGH, Exits
from faultlens.rules.source.module import SourceModule, begins, holds

_LOOPS = (ast.For, ast.AsyncFor, ast.While, *COMPREHENSIONS)
_COLLECTS = frozenset({"append", "appendleft", "add", "insert", "extend", "setdefault", "update", "put", "put_nowait"})
_CALLS_LATER = frozenset(
    {"Thread", "Timer", "submit", "apply_async", "start_new_thread", "create_task", "ensure_future", "start_soon"}
    | {"call_soon", "call_later", "call_at", "call_soon_threadsafe", "add_done_callback", "add_callback", "addCallback"}
    | {"connect", "bind", "after", "register", "subscribe", "addCleanup", "addfinalizer", "on_commit", "callback"}
    | {"add_url_rule", "add_api_route", "add_route", "route", "add_listener", "add_handler", "add_job", "signal"}
)
_CALLBACK_KEYWORDS = frozenset({"command", "on_click", "on_change", "on_press"})
_WRAPS = frozenset({"partial", "property", "staticmethod", "classmethod"})


def check(module: SourceModule) -> Iterator[Problem]:
    closure: Any
    for closure in module.nodes(ast.Lambda, *FUNCTIONS):
        for loop in _loops_around(module, closure):
            if (captured := _captured(module, closure, loop)) and _outlives(module, closure, loop):
                for read in captured:
                    yield Problem(
                        read,
                        f"This function is kept for later, and will see the last value of `{read.id}`;"
                        f" bind it now with a default, `{read.id}={read.id}`",
                    )
                break


def _loops_around(module: SourceModule, closure: ast.AST) -> Iterator[Any]:
    for parent in module.ancestors(closure):
        if isinstance(parent, (*FUNCTIONS, ast.Lambda, ast.ClassDef)):
            return
        if isinstance(parent, _LOOPS) and _is_repeated(parent, closure):
            yield parent


def _is_repeated(loop: Any, node: Any) -> bool:
    if isinstance(loop, COMPREHENSIONS):
        return holds(loop, node) and not holds(loop.generators[0].iter, node)
    return any(holds(part, node) for part in (*loop.body, getattr(loop, "target", None) or loop.test))


def _captured(module: SourceModule, closure: Any, loop: Any) -> list[ast.Name]:
    """The closure's first read of each variable that the loop rebinds."""
    owner = module.walk.opened.get(loop) or module.scope(loop)
    body = closure.body if isinstance(closure.body, list) else [closure.body]
    found: dict[str, ast.Name] = {}
    for read in sorted((node for part in body for node in ast.walk(part) if isinstance(node, ast.Name)), key=begins):
        if read.id in found or module.scope(read).owner_of(read.id) is not owner:
            continue
        places = [binding.node for binding in module.bindings(read) if binding.kind == "variable"]
        # A variable that the closure itself sets is shared on purpose.
        if any(_changes(module, place, loop) for place in places) and not any(
            holds(closure, place) for place in places
        ):
            found[read.id] = read
    return list(found.values())


def _changes(module: SourceModule, place: ast.AST, loop: Any) -> bool:
    """Whether this binding can give another value in each turn, unlike `window = self.get_window()`."""
    value = module.assigned_value(place)
    if isinstance(value, ast.Call) and not (value.args or value.keywords) and last_name(value).startswith("get_"):
        value = value.func
    return _is_repeated(loop, place) and not (isinstance(loop, ast.For) and (dotted(value) or "").startswith("self."))


def _outlives(module: SourceModule, closure: Any, loop: Any) -> bool:
    if isinstance(closure, ast.Lambda):
        return _is_kept(module, closure, loop, 0)
    if any(last_name(decorator) in _CALLS_LATER for decorator in closure.decorator_list):
        return True
    reads = [read for read in module.reads(closure.name, closure) if holds(loop, read) and not holds(closure, read)]
    is_coroutine = isinstance(closure, ast.AsyncFunctionDef)
    values = [module.parent(r) if is_coroutine and getattr(module.parent(r), "func", None) is r else r for r in reads]
    return any(_is_kept(module, value, loop, 0) for value in values)


def _is_kept(module: SourceModule, value: Any, loop: Any, depth: int) -> bool:
    """Whether the value is plainly put somewhere that lasts into the loop's next turn."""
    parent = module.parent(value)
    if isinstance(parent, ast.keyword):
        is_callback, parent = parent.arg in _CALLBACK_KEYWORDS, module.parent(parent)
        if is_callback:
            return _goes_on(module, parent, loop)
    if isinstance(parent, ast.ListComp | ast.SetComp | ast.DictComp):
        return parent is loop or _is_kept(module, parent, loop, depth)
    if isinstance(parent, ast.GeneratorExp):
        return parent is loop and last_name(module.parent(parent)) in ("list", "tuple", "set", "dict", "extend")
    if isinstance(parent, ast.Tuple | ast.List | ast.Dict | ast.IfExp):
        return _is_kept(module, parent, loop, depth)
    if isinstance(parent, ast.Call) and parent.func is not value:
        return _is_kept_by_call(module, parent, loop, depth)
    if not isinstance(parent, ast.Assign | ast.AugAssign) or not _goes_on(module, parent, loop):
        return False
    target = parent.targets[0] if isinstance(parent, ast.Assign) else parent.target
    if isinstance(parent, ast.AugAssign):
        return True
    if isinstance(target, ast.Subscript):
        return _is_stored_apart(module, target.value, target.slice, loop)
    if isinstance(target, ast.Attribute):
        return _is_stored_apart(module, target.value, None, loop)
    if isinstance(target, ast.Name) and depth < 3:
        reads = [read for read in module.reads(target.id, target) if holds(loop, read) and not holds(value, read)]
        return any(_is_kept(module, read, loop, depth + 1) for read in reads)
    return False


def _is_kept_by_call(module: SourceModule, call: ast.Call, loop: Any, depth: int) -> bool:
    name = last_name(call)
    if name in _WRAPS:
        return _is_kept(module, call, loop, depth)
    if name in _COLLECTS and isinstance(call.func, ast.Attribute):
        is_kept = _lasts(module, call.func.value, loop)
    elif name == "setattr":
        is_kept = len(call.args) == 3 and _is_stored_apart(module, call.args[0], call.args[1], loop)
    else:
        is_kept = name in _CALLS_LATER and not _is_waited_for(module, call, loop)
    return is_kept and _goes_on(module, call, loop)


def _is_waited_for(module: SourceModule, call: ast.Call, loop: Any) -> bool:
    """Whether the same turn goes on to wait for something, or to undo a registration."""
    endings = ("join", "result", "wait", "get", "disconnect", "unregister", "unsubscribe", "run_until_complete")
    later = (node for node in ast.walk(loop) if getattr(node, "lineno", 0) >= call.lineno and not holds(call, node))
    return any(isinstance(node, ast.Await) or getattr(node, "attr", None) in endings for node in later)


def _is_stored_apart(module: SourceModule, container: ast.expr, key: ast.expr | None, loop: Any) -> bool:
    """Whether each turn stores into a place of its own, and does not just overwrite the last turn's."""
    if key is not None and not isinstance(key, ast.Constant):
        return _lasts(module, container, loop)
    return any(_is_the_item(binding.node, loop) for binding in _root_bindings(module, container))


def _lasts(module: SourceModule, container: ast.expr, loop: Any) -> bool:
    """False for a container that each turn makes anew."""
    places = [binding.node for binding in _root_bindings(module, container)]
    return bool(places) and all(not holds(loop, place) or _is_the_item(place, loop) for place in places)


def _is_the_item(place: ast.AST, loop: Any) -> bool:
    return isinstance(loop, ast.For | ast.AsyncFor) and holds(loop.target, place)


def _root_bindings(module: SourceModule, node: ast.expr) -> list[Binding]:
    while isinstance(node, ast.Attribute | ast.Subscript | ast.Call):
        node = node.func if isinstance(node, ast.Call) else node.value
    return module.bindings(node) if isinstance(node, ast.Name) else []


def _goes_on(module: SourceModule, node: ast.AST, loop: Any) -> bool:
    """Whether another turn can follow once this node has run."""
    if isinstance(loop, COMPREHENSIONS):
        return True
    statement = module.statement(node)
    block = module.block(statement)
    is_own_loop = next((parent for parent in module.ancestors(node) if isinstance(parent, _LOOPS[:3])), None) is loop
    exits = Exits(module).of_block(block[block.index(statement) :])
    return not exits.isdisjoint({FALLS_THROUGH, CONTINUES} if is_own_loop else {FALLS_THROUGH, CONTINUES, BREAKS})


RULE = Rule(
    name="loop-variable-capture",
    severity="warning",
    summary="A function made in a loop is kept, and reads a variable that the loop goes on to change.",
    explanation="""
        A function reads outer variables when it is called, not when it is made, so all the functions from the loop
        see the last value. Bind the value with a default argument or `functools.partial`.

        It is reported only where the function plainly outlives its turn: it is put in a container from outside the
        loop, or given to something that calls it later, such as a thread or a signal. A sort key is left alone.
    """,
    check=check,
    twins=("B023",),
    examples=[
        Example("""
            def scalers(factors):
                made = []
                for factor in factors:
                    made.append(lambda x: x * factor)  # flagged
                return made
        """),
        Example("""
            def sort_by_each(rows, columns):
                for column in columns:
                    rows.sort(key=lambda row: row[column])
        """),
    ],
)
