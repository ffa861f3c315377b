"""The rule for a list, dict or set as a parameter's default."""

import ast
import re
from collections.abc import Iterator
from functools import partial
from typing import Any

from faultlens.engine.edits import Edit
from faultlens.engine.syntax.nodes import FUNCTIONS, FunctionNode, is_docstring, last_name, text_of
from faultlens.engine.syntax.scopes import defaults
from faultlens.rules.rule import Example, JointEdits, Problem, Rewrite, Rule
from faultlens.rules.source.module import SourceModule

_DISPLAYS = (ast.List, ast.Dict, ast.Set, ast.ListComp, ast.DictComp, ast.SetComp)
_MAKERS = frozenset(
    {f"builtins.{name}" for name in ("list", "dict", "set", "bytearray")}
    | {f"collections.{name}" for name in ("defaultdict", "deque", "OrderedDict", "Counter", "ChainMap")}
)
_READ_ONLY_TYPE = re.compile(
    r"""["']?(?:(?:\w+\.)*Optional\[)?(?:\w+\.)*"""
    r"(?:Sequence|Mapping|AbstractSet|Collection|Container|Iterable|Reversible|Sized|[Ff]rozen[Ss]et|[Tt]uple)\b"
)
_MUTATORS = frozenset({"append", "extend", "insert", "add", "update", "setdefault", "pop", "remove", "clear", "sort"})
# Web frameworks and validators read the default from the signature, and copy it for each call.
_READS_SIGNATURE = frozenset({"get", "post", "put", "patch", "delete", "validate_call", "validate_arguments"})
_TITLE = "Default to `None`, and make the value in the body"
_LINE_BREAK_OR_COMMENT = re.compile(r"(?<!\\)\n|#")


def check(module: SourceModule) -> Iterator[Problem]:
    function: Any
    for function in module.nodes(*FUNCTIONS, ast.Lambda):
        if not (function.args.defaults or function.args.kw_defaults):
            continue
        for parameter, value in defaults(function):
            is_mutable = isinstance(value, _DISPLAYS) or module.named_calls.get(value) in _MAKERS
            if is_mutable and not _is_harmless(module, function, parameter):
                edits = JointEdits(_edits, module, function, value)
                fix = Rewrite(title=_TITLE, safe=False, reason="the default may be meant as a cache", edits=edits)
                message = f"The default of `{parameter.arg}` is one object that every call shares"
                yield Problem(value, message, fix if _can_move(module, function, value) else None)


def _is_harmless(module: SourceModule, function: Any, parameter: ast.arg) -> bool:
    for decorator in getattr(function, "decorator_list", ()):
        route = text_of(decorator.args[0]) if isinstance(decorator, ast.Call) and decorator.args else "/"
        if last_name(decorator) in _READS_SIGNATURE and route is not None and route[:1] in ("", "/"):
            return True
    if not (parameter.annotation and _READ_ONLY_TYPE.match(module.segment(parameter.annotation))):
        return False
    return not any(last_name(module.parent(read)) in _MUTATORS for read in module.reads(parameter.arg, parameter))


def _can_move(module: SourceModule, function: Any, value: ast.expr) -> bool:
    """Whether every name in the default means the same in the body, at any later time."""
    if isinstance(function, ast.Lambda) or any(isinstance(node, ast.NamedExpr | ast.Await) for node in ast.walk(value)):
        return False
    body = module.walk.opened[function]
    for name in (node for node in ast.walk(value) if isinstance(node, ast.Name)):
        owner = module.scope(name).owner_of(name.id)
        if owner and owner.kind == "comprehension":
            continue
        if owner is not body.owner_of(name.id) or len(module.bindings(name)) > 1:
            return False
        if any(b.kind == "variable" and not module.assigned_value(b.node) for b in module.bindings(name)):
            return False  # a loop's variable, which the default captures
    return True


def _edits(module: SourceModule, values: list[ast.expr]) -> list[Edit]:
    """For defaults of one function."""
    import libcst as cst

    function, wanted = module.parent(values[0]), set(values)
    moved = [(parameter, value) for parameter, value in defaults(function) if value in wanted]
    edits = [module.rewrite(value, lambda _: cst.Name("None")) for value in values]
    for annotation in (parameter.annotation for parameter, _ in moved):
        if annotation and not _admits_none(annotation):
            edits.append(module.rewrite(annotation, partial(_widened, module, function, annotation)))
    is_stub = getattr(getattr(function.body[-1], "value", None), "value", None) is ... and len(function.body) == 1
    return edits if is_stub else [*edits, *_guards(module, function, moved)]


def _admits_none(annotation: ast.expr) -> bool:
    if (quoted := text_of(annotation)) is not None:
        return re.search(r"^(?:\w+\.)?(?:Optional\[|Any$)|^None\s*\||\|\s*None$", quoted.strip()) is not None
    if isinstance(annotation, ast.BinOp):
        return _admits_none(annotation.left) or _admits_none(annotation.right)
    if isinstance(annotation, ast.Subscript):
        generic, members = last_name(annotation.value), getattr(annotation.slice, "elts", [annotation.slice])
        among = {"Union": members, "Annotated": members[:1]}.get(generic, [])
        return generic == "Optional" or any(map(_admits_none, among))
    return isinstance(annotation, ast.Constant) or last_name(annotation) in ("Any", "object")


def _widened(module: SourceModule, function: FunctionNode, annotation: ast.expr, node: Any) -> Any:
    import libcst as cst

    if (quoted := text_of(annotation)) is not None:
        return cst.SimpleString(_quoted(f"{quoted} | None"))
    owner = module.scope(function).owner_of("Optional")
    optional = owner.bindings["Optional"][0].node if owner else None
    is_imported_above = isinstance(optional, ast.alias) and optional.lineno < function.lineno
    if is_imported_above and isinstance(module.parent(module.parent(optional)), ast.Module):  # type: ignore[arg-type]
        return cst.Subscript(cst.Name("Optional"), [cst.SubscriptElement(cst.Index(node))])
    is_lazy = module.qualified_name(ast.Name("annotations"), function) == "__future__.annotations"
    is_too_old = module.oldest_python is not None and module.oldest_python < (3, 10)
    if not is_lazy and (is_too_old or not isinstance(annotation, ast.Name | ast.Attribute | ast.Subscript | ast.BinOp)):
        return cst.SimpleString(_quoted(f"{ast.unparse(annotation)} | None"))
    return cst.BinaryOperation(node, cst.BitOr(), cst.Name("None"))


def _quoted(text: str) -> str:
    return repr(text) if re.search(r'["\\\n]', text) else f'"{text}"'


def _guards(module: SourceModule, function: FunctionNode, moved: list[tuple[ast.arg, ast.expr]]) -> list[Edit]:
    """`if name is None: name = value` for each, below the docstring."""
    text, body, outer = module.text, function.body, module.indentation(function)
    first = module.start(body[0])
    shares_the_header = bool(text[module.line_start(body[0].lineno) : first].strip()) or _is_continued(module, body[0])
    indent = outer + module.indentation_step(function) if shares_the_header else module.indentation(body[0])
    deeper = indent + indent.removeprefix(outer)
    code = "".join(
        f"{indent}if {parameter.arg} is None:\n{deeper}{parameter.arg} = {module.segment(value)}\n"
        for parameter, value in moved
    )
    below_docstring = [_below_docstring(module, body, code, indent)] if is_docstring(body[0]) else []
    if shares_the_header:
        gap = text.rindex(":", 0, first) + 1
        return [Edit(gap, first, "\n" + (indent if below_docstring else code + indent)), *below_docstring]
    line = min(node.lineno for node in [body[0], *getattr(body[0], "decorator_list", ())])
    while module.source.lines[line - 2].lstrip().startswith("#"):  # a comment stays with its statement
        line -= 1
    return below_docstring or [Edit(module.line_start(line), module.line_start(line), code)]


def _below_docstring(module: SourceModule, body: list[ast.stmt], code: str, indent: str) -> Edit:
    end = module.end(body[0])
    if len(body) > 1 and not _LINE_BREAK_OR_COMMENT.search(module.text, end, module.start(body[1])):
        return Edit(end, module.start(body[1]), f"\n{code}{indent}")  # in place of a semicolon
    end = module.text.find("\n", end)
    return Edit(end + 1, end + 1, code) if end >= 0 else Edit(len(module.text), len(module.text), "\n" + code[:-1])


def _is_continued(module: SourceModule, statement: ast.stmt) -> bool:
    return re.search(r":\s*\\$", module.source.lines[statement.lineno - 2]) is not None


RULE = Rule(
    name="mutable-default",
    severity="warning",
    summary="A parameter's default is a list, dict or set.",
    explanation="""
        The default is made once, when the function is defined, so what one call puts into it is still there in the
        next. A parameter that is annotated as read-only, such as `Sequence[int]`, and is not changed is left alone.

        The fix makes the default `None`, creates the value below the docstring, and widens the annotation. It is
        always unsafe, because the default may be meant as a cache. There is no fix for a lambda, or where a name in
        the default would mean something else in the body.
    """,
    check=check,
    twins=("B006",),
    examples=[
        Example(
            '''
            def tag(name, tags: list[str] = []):  # flagged
                """Add a tag."""
                tags.append(name)
                return tags
            ''',
            fixed='''
            def tag(name, tags: list[str] | None = None):
                """Add a tag."""
                if tags is None:
                    tags = []
                tags.append(name)
                return tags
            ''',
        ),
        Example("""
            def tag(name, tags=()):
                return [*tags, name]
        """),
    ],
)
