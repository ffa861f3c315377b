"""The names that a file reads and that nothing in it defines."""

import ast
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from faultlens.base.errors import did_you_mean
from faultlens.engine.syntax.nodes import FUNCTIONS, last_name, root_of, text_of
from faultlens.engine.syntax.scopes import Scope
from faultlens.rules.source.guards import expecting_lines, guarded_lines
from faultlens.rules.source.module import BUILTINS, SourceModule
from faultlens.rules.source.unbound import unbound_reads

_IN_EVERY_MODULE = {"__file__", "__builtins__", "__annotations__", "__cached__", "__path__", "get_ipython"}
OF_PYTHON_2 = frozenset(
    """
    apply basestring buffer cmp coerce execfile file intern long raw_input reduce reload unichr unicode xrange
    """.split()  # noqa: SIM905
)
_OF_IPYTHON = re.compile(r"display|In|Out|_+i*\d*")
_IN_A_CLASS = {"__module__", "__qualname__", "__class__", "__firstlineno__"}
_MAKES_NAMES = re.compile(
    r"(?:globals|^locals|^vars)\(\)(?:\.update|\.setdefault|\[[^\]\n]*\]\s*=[^=])|=\s*(?:globals\(\)|sys\.modules\[__name__\])\s*(?:#|$)"
    r"|^(?: {4}|\t)?exec\(|exec(?:file)?\(.*globals\(\)|setattr\(sys\.modules|global_enum|\._convert_\(",
    re.MULTILINE,
)
_ONLY_READ_GLOBALS = {"eval", "__import__", "dict", "list", "set", "sorted", "format_map", "timeit", "Timer", "runctx"}
_VOUCHED_FOR = re.compile(r"#.*(?:undefined-variable|@UndefinedVariable|reportUndefinedVariable)")  # to other checkers


@lru_cache(maxsize=1)  # two rules ask about each file in turn
def undefined_names(module: SourceModule) -> list[tuple[ast.expr, str, str]]:
    """Each read, with its name and a message. Another file may still supply the name."""
    unbound = [(node, node.id) for node in module.walk.unbound if node.id not in BUILTINS]
    suspects = [one for one in (*unbound, *_quoted_types(module), *_exports(module)) if not _is_provided(module, *one)]
    probed = {name for node, name in suspects if _is_guarded(module, node, name)}  # known to exist only sometimes
    found = [
        (node, name, f"`{name}` is not defined{_hint(module, node, name)}")
        for node, name in suspects
        if name not in probed
    ]
    for read, message, is_sure, *_ in unbound_reads(module):
        is_global = is_sure and module.scope(read).owner_of(read.id) is module.walk.top
        if is_global and read.id not in BUILTINS and not _is_provided(module, read, read.id):
            found.append((read, read.id, message))
    return found if found and not _makes_names(module) else []


def _is_guarded(module: SourceModule, node: ast.expr, name: str) -> bool:
    """A test of the environment explains only a name that some environment may provide."""
    may_be_provided = (
        name in OF_PYTHON_2
        or name[:1] == "_"
        or name[:1].isupper()
        or re.search(rf"['\"]{re.escape(name)}['\"]", module.text)
    )
    return node.lineno in _guarded(module, bool(may_be_provided))


@lru_cache(maxsize=2)
def _guarded(module: SourceModule, with_tests_of_the_environment: bool) -> set[int]:
    lines_of = guarded_lines if with_tests_of_the_environment else expecting_lines
    return lines_of(module, "NameError", "UnboundLocalError", "Exception")


def _makes_names(module: SourceModule) -> bool:
    """By its own statements, or by handing its globals to a function, which may copy another module's into them."""
    handed = (module.parent(call) for call, name in module.named_calls.items() if name == "builtins.globals")
    takers = (module.parent(one) if isinstance(one, ast.keyword) and one.arg else one for one in handed)
    is_handed_on = any(isinstance(one, ast.Call) and last_name(one) not in _ONLY_READ_GLOBALS for one in takers)
    return is_handed_on or _MAKES_NAMES.search(module.text) is not None


def _is_provided(module: SourceModule, node: ast.expr, name: str) -> bool:
    if name in _IN_EVERY_MODULE or name in module.walk.type_parameters:
        return True
    if module.is_notebook and _OF_IPYTHON.fullmatch(name):
        return True
    if _VOUCHED_FOR.search(module.source.lines[node.lineno - 1]):
        return True
    if name == "tags" and module.path.rpartition("/")[2] == "conf.py":  # Sphinx gives it to its settings
        return True
    if name in OF_PYTHON_2:  # a fallback that is defined only where the real thing is missing
        return any(
            isinstance(p, ast.If | ast.Try) and module.parent(p) is module.tree and module.scope(node).parent
            for p in module.ancestors(node)
        )
    classes = [parent for parent in module.ancestors(node) if isinstance(parent, ast.ClassDef)]
    # Inside a class, Python rewrites `__name` to `_Class__name`.
    mangled = (f"_{cls.name.lstrip('_')}{name}" for cls in classes if name.startswith("__"))
    return (name in _IN_A_CLASS and bool(classes)) or any(map(module.scope(node).owner_of, mangled))


def _hint(module: SourceModule, node: ast.AST, name: str) -> str:
    if len(module.walk.unbound) > 500:  # so many are no typos, and each hint compares with every name
        return ""
    scope: Scope | None = module.scope(node)
    visible = set(BUILTINS)
    while scope:
        if scope.kind != "class" or scope is module.scope(node):
            visible.update(scope.bindings)
        scope = scope.parent
    return did_you_mean(name, visible, 0.8)


def _quoted_types(module: SourceModule) -> Iterator[tuple[ast.expr, str]]:
    holders: list[Any] = module.nodes(ast.arg, ast.AnnAssign, *FUNCTIONS)
    pending = [node for holder in holders if (node := getattr(holder, "annotation", getattr(holder, "returns", None)))]
    for node in pending:
        if (text := text_of(node)) is not None:
            for name in _type_names(text):
                is_member = any(name in module.walk.opened[c].bindings for c in module.nodes(ast.ClassDef))
                if name not in BUILTINS and not module.scope(node).owner_of(name) and not is_member:
                    yield node, name
        else:
            pending += _type_parts(node)


def _type_parts(node: ast.AST) -> list[Any]:
    """The parts of a type that are types themselves."""
    if isinstance(node, ast.Subscript):
        members = getattr(node.slice, "elts", [node.slice])
        return [node.value, *{"Literal": [], "Annotated": members[:1]}.get(last_name(node.value), members)]
    return [node.left, node.right] if isinstance(node, ast.BinOp) else list(getattr(node, "elts", ()))


def _type_names(text: str) -> Iterator[str]:
    """Lower-case words are passed over: some libraries put units and array shapes in annotations."""
    try:
        pending: list[Any] = [ast.parse(text.strip(), mode="eval").body]
    except (SyntaxError, ValueError, MemoryError, RecursionError):  # the last two for deep nesting
        return
    for node in pending:
        root = root_of(node)
        if isinstance(root, ast.Name) and (root is not node or re.match(r"_*[A-Z]\w*[a-z]", root.id)):
            yield root.id
        pending += _type_parts(node)


def _exports(module: SourceModule) -> Iterator[tuple[ast.expr, str]]:
    top = module.walk.top.bindings
    if "__getattr__" in top or "__path__" in module.text:  # it may name lazy attributes, or submodules elsewhere
        return
    for binding in top.get("__all__", ()):
        for item in getattr(getattr(module.parent(binding.node), "value", None), "elts", ()):
            if (name := text_of(item)) is not None and name not in top:
                yield item, name
