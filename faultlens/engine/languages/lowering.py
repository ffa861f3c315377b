"""Turning the functions of a foreign file into forms, which the rules read in place of each language's own tree."""

import functools
import re
from collections.abc import Callable, Iterable

from tree_sitter import Node

from faultlens.engine.languages import forms as f
from faultlens.engine.languages.forms import NOTHING, Form, Routine
from faultlens.engine.syntax.foreign import ForeignFile, declared

ARGUMENTS = "@"  # `$1` is its item 1
WRITE, READ = ">", "<"  # redirections are calls of these
_SHELL_LITERALS = ("word", "number", "string_content", "raw_string", "regex")
_SHELL_BRANCHES = ("while_statement", "case_item", "elif_clause", "else_clause", "c_style_for_statement")
_EXITS = frozenset({"exit", "_exit", "_Exit", "abort", "err", "errx", "die", "fatal", "panic", "longjmp", "terminate"})
_CONDITIONAL_COMPILATION = re.compile(rb"^[ \t]*#\s*(?:if|el)", re.M)


@functools.lru_cache(maxsize=1)
def routines_of(file: ForeignFile) -> list[Routine]:
    """The first is the code outside functions."""
    return (ShellLowering if file.language.family == "shell" else Lowering)(file).routines()


class Lowering:
    """The translation of one file with braces. The grammars of such languages share most names of nodes."""

    def __init__(self, file: ForeignFile) -> None:
        self.file = file
        self._functions = {one.node.id for one in file.definitions if one.kind != "class"}

    def routines(self) -> list[Routine]:
        root = self.file.root
        found = [Routine("", 1, (), self.block(root.named_children), not root.has_error)]
        for one in (one for one in self.file.definitions if one.kind != "class"):
            node, data = one.node, self.file.data
            is_whole = not (node.has_error or _CONDITIONAL_COMPILATION.search(data, node.start_byte, node.end_byte))
            line, declarations = self.file.span(node)[0], tuple(map(self.file.text, _parameter_nodes(node)))
            found.append(Routine(one.name, line, self.parameters(node), self.body(node), is_whole, declarations))
        return found

    def of(self, node: Node | None) -> Form:
        if node is None or node.id in self._functions:
            return NOTHING
        return self.lowered(node)

    def lowered(self, node: Node) -> Form:
        return _HANDLERS.get(node.type, _unknown)(self, node)

    def field(self, node: Node, *names: str) -> Form:
        return self.of(_field(node, *names))

    def all(self, nodes: Iterable[Node]) -> tuple[Form, ...]:
        return tuple([self.of(node) for node in nodes if "comment" not in node.type])

    def block(self, nodes: Iterable[Node]) -> Form:
        return Form(f.BLOCK, "", self.all(nodes))

    def form(self, kind: str, node: Node, text: str = "", *parts: Form) -> Form:
        return Form(kind, text, parts, self.file.span(node))

    def body(self, function: Node) -> Form:
        node = function.child_by_field_name("body")
        body = self.of(node)
        if node is None:
            return body
        line, column = self.file.span(node)[2:]
        closing = (line, column - 1, line, column)
        return Form(f.BLOCK, "", (body, Form(f.RETURN, "", (NOTHING if body.kind == f.BLOCK else body,), closing)))

    def parameters(self, function: Node) -> tuple[Form, ...]:
        names = (declared(_field(one, "declarator", "name", "left") or one) for one in _parameter_nodes(function))
        return tuple(self.form(f.NAME, name, self.file.text(name)) for name in names)


class ShellLowering(Lowering):
    """The translation of one shell script."""

    def parameters(self, function: Node) -> tuple[Form, ...]:
        return ()

    def lowered(self, node: Node) -> Form:
        kind, children = node.type, node.named_children
        if kind in _SHELL_LITERALS:
            return self.form(f.TEXT, node, self.file.text(node).strip("'"))
        if kind in ("string", "concatenation", "command_name"):
            pieces = self.all(children)
            return pieces[0] if len(pieces) == 1 else self.form(f.JOIN, node, "", *pieces)
        if kind in ("simple_expansion", "expansion"):
            return self._expansion(node)
        if kind == "command":
            return self._command(node)
        if kind in ("variable_assignment", "for_statement"):
            target = self.form(f.NAME, node, self.file.text(children[0]))
            assignment = self.form(f.SET, node, "", target, self.field(node, "value"))
            return Form(f.BLOCK, "", (assignment, Form(f.MAYBE, "", (self.field(node, "body"),))))
        if kind == "file_redirect":
            name = WRITE if ">" in self.file.text(node)[:3] else READ
            return self.form(f.CALL, node, name, NOTHING, self.field(node, "destination"))
        if kind == "case_statement" or (kind == "binary_expression" and "=~" in self.file.text(node)):
            check = self.form(f.CALL, node, "matches", NOTHING, self.of(children[0]))
            return Form(f.BLOCK, "", (Form(f.IF, "", (check, NOTHING, NOTHING)), *self.all(children[1:])))
        if kind == "unary_expression" and children:
            return self.of(children[-1])
        if kind in ("if_statement", "list", "subshell", *_SHELL_BRANCHES):
            return self.form(f.BLOCK, node, "", *self.all(children[:1]), Form(f.MAYBE, "", self.all(children[1:])))
        return self.form(f.OPERATION if kind.endswith("substitution") else f.BLOCK, node, "", *self.all(children))

    def _expansion(self, node: Node) -> Form:
        names = (one for one in node.named_children if one.type.endswith("variable_name"))
        name = self.file.text(next(names, None))
        if self.file.text(node).startswith("${#") or self.file.text(node).endswith("@Q}"):
            return NOTHING
        if name.isdecimal() and name != "0":
            return self.form(f.ITEM, node, "", self.form(f.NAME, node, ARGUMENTS), Form(f.CONSTANT, name))
        return self.form(f.NAME, node, ARGUMENTS if name == "*" else name)

    def _command(self, node: Node) -> Form:
        """The word that names the command stands where a receiver would."""
        word = self.field(node, "name")
        name = word.text if word.kind == f.TEXT else ""
        call = self.form(f.CALL, node, name, word, *self.all(node.children_by_field_name("argument")))
        return Form(f.BLOCK, "", (call, *self.all(node.children_by_field_name("redirect"))))


def _parameter_nodes(function: Node) -> list[Node]:
    holder: Node | None = function
    while holder and not _field(holder, "parameters", "parameter"):
        holder = holder.child_by_field_name("declarator") or (
            holder.named_children[-1] if holder.type.endswith("declarator") and holder.named_children else None
        )
    listing = holder and _field(holder, "parameters", "parameter")
    nodes = [] if listing is None else [listing] if listing.type == "identifier" else listing.named_children
    return [one for one in nodes if "comment" not in one.type]


def _field(node: Node, *names: str) -> Node | None:
    return next(filter(None, map(node.child_by_field_name, names)), None)


def _unknown(low: Lowering, node: Node) -> Form:
    return low.form(f.OPERATION, node, "", *low.all(node.named_children)) if node.named_child_count else NOTHING


def _name(low: Lowering, node: Node) -> Form:
    return low.form(f.NAME, node, low.file.text(node).replace("::", "."))


def _constant(low: Lowering, node: Node) -> Form:
    return low.form(f.CONSTANT, node, low.file.text(node))


def _text(low: Lowering, node: Node) -> Form:
    return low.form(f.TEXT, node, low.file.text(node).lstrip("LuUR8").strip("\"'"))


def _pieces(low: Lowering, node: Node) -> Form:
    pieces = (_text(low, one) if one.type == "string_fragment" else low.of(one) for one in node.named_children)
    return low.form(f.JOIN, node, "", *pieces)


def _inner(low: Lowering, node: Node) -> Form:
    """Brackets, casts and the like."""
    inner = [one for one in node.named_children if "comment" not in one.type]
    if node.child_by_field_name("initializer"):
        return low.block(inner)
    return low.of(node.child_by_field_name("value") or (inner[0] if inner else None))


def _pair(low: Lowering, node: Node) -> Form:
    value = low.field(node, "value")
    is_on = value.kind == f.CONSTANT and value.text == "true"
    return value._replace(text=f"{low.file.text(node.child_by_field_name('key'))}: true") if is_on else value


def _member(low: Lowering, node: Node) -> Form:
    name = low.file.text(_field(node, "field", "property"))
    return low.form(f.MEMBER, node, name, low.field(node, "argument", "object"))


def _item(low: Lowering, node: Node) -> Form:
    return low.form(
        f.ITEM, node, "", low.field(node, "argument", "object", "array"), low.field(node, "index", "indices")
    )


def _arguments(low: Lowering, listing: Node | None) -> tuple[Form, ...]:
    return low.all(listing.named_children) if listing else ()


def _call(low: Lowering, node: Node) -> Form:
    callee = _field(node, "function", "name")
    if callee and callee.type == "template_function":
        callee = callee.child_by_field_name("name")
    target, receiver = low.of(callee), low.field(node, "object")
    if target.kind == f.MEMBER:
        receiver = target.parts[0]
    elif target.kind != f.NAME:  # a function that is called where it is made
        return low.form(f.OPERATION, node, "", target, *_arguments(low, node.child_by_field_name("arguments")))
    owner = receiver.place or (receiver.text if receiver.kind == f.CALL else "")
    name = f"{owner[-100:]}.{target.text}" if receiver is not NOTHING else target.text.removeprefix("std.").lstrip(".")
    call = low.form(f.CALL, node, name, receiver, *_arguments(low, node.child_by_field_name("arguments")))
    return Form(f.BLOCK, "", (call, Form(f.EXIT))) if call.last_name in _EXITS else call


def _type_name(low: Lowering, node: Node | None) -> str:
    return re.split(r"::|\.", low.file.text(node).partition("<")[0])[-1][:100]


def _creation(low: Lowering, node: Node) -> Form:
    name = _type_name(low, _field(node, "type", "constructor")) + ("[]" if _field(node, "declarator") else "")
    if node.child_by_field_name("placement") or any(one.type == "class_body" for one in node.named_children):
        return _unknown(low, node)
    return low.form(f.CALL, node, f"new {name}", NOTHING, *_arguments(low, node.child_by_field_name("arguments")))


def _operation(low: Lowering, node: Node) -> Form:
    operator = low.file.text(node.child_by_field_name("operator"))
    operands = low.all(node.named_children)
    if operator == "+" and len(operands) == 2:
        first = operands[0].parts if operands[0].kind == f.JOIN else operands[:1]
        return low.form(f.JOIN, node, "", *first, operands[1])
    return low.form(f.OPERATION, node, operator, *operands)


def _assignment(low: Lowering, node: Node) -> Form:
    target, value = low.field(node, "left"), low.field(node, "right")
    operator = low.file.text(node.child_by_field_name("operator"))
    if operator not in ("", "="):
        value = low.form(f.JOIN if operator == "+=" else f.OPERATION, node, "", target, value)
    return low.form(f.SET, node, "", target, value)


def _declaration(low: Lowering, node: Node) -> Form:
    """Of C and C++. Java has the same name for a node that only holds its variables."""
    if low.file.language.family == "java":
        return _unknown(low, node)
    made: list[Form] = []
    kind = _type_name(low, node.child_by_field_name("type"))
    is_static = any(one.type == "storage_class_specifier" for one in node.named_children)
    for declarator in node.children_by_field_name("declarator"):
        name = low.form(f.NAME, declared(declarator), low.file.text(declared(declarator)))
        shape = declarator.child_by_field_name("declarator") if declarator.type == "init_declarator" else declarator
        size = shape.child_by_field_name("size") if shape and shape.type == "array_declarator" else None
        is_array = size is not None and kind.endswith("char") and not re.search("[a-z]", low.file.text(size))
        if is_array:
            made.append(Form(f.DECLARE, f.ARRAY, (name, Form(f.CONSTANT, low.file.text(size)))))
        else:
            made.append(Form(f.DECLARE, f.STATIC if is_static else "", (name,)))
        given = _field(declarator, "value", "parameters") or node.child_by_field_name("value")
        if given and given.type == "parameter_list":  # `std::string copy(name);` reads as a function's declaration
            value = low.form(f.CALL, node, kind, NOTHING, *(_misread(low, one) for one in given.named_children))
        elif given and given.type == "argument_list":
            value = low.form(f.CALL, node, kind, NOTHING, *_arguments(low, given))
        else:
            value = low.of(given)
        if given:
            made.append(low.form(f.SET, node, "", name, value))
    return Form(f.BLOCK, "", (low.field(node, "type"), *made))


def _misread(low: Lowering, parameter: Node) -> Form:
    if item := re.fullmatch(r"(\w+)\[(\d+)\]", low.file.text(parameter)):
        return low.form(f.ITEM, parameter, "", low.form(f.NAME, parameter, item[1]), Form(f.CONSTANT, item[2]))
    return _name(low, parameter)


def _variable(low: Lowering, node: Node) -> Form:
    """Of Java and JavaScript, where a pattern may name several."""
    target, value = low.of(_field(node, "name", "left") or node), low.field(node, "value", "right")
    names = [target] if target.kind == f.NAME else [one for one in target.walk() if one.kind == f.NAME]
    made = [Form(f.DECLARE, "", (name,)) for name in names]
    return Form(f.BLOCK, "", (*made, *(low.form(f.SET, node, "", name, value) for name in names[:20])))


def _if(low: Lowering, node: Node) -> Form:
    branches = (low.field(node, name) for name in ("condition", "consequence", "alternative"))
    return low.form(f.IF, node, "", *branches)


def _checked(low: Lowering, node: Node) -> Form:
    """A `switch` or an `assert`, which compares its subject with what is allowed."""
    subject, *rest = low.all(node.named_children) or (NOTHING,)
    check = low.form(f.CALL, node, "matches", NOTHING, subject) if subject.place else subject
    return Form(f.BLOCK, "", (low.form(f.IF, node, "", check, NOTHING, NOTHING), *rest))


def _each(low: Lowering, node: Node) -> Form:
    name = _field(node, "name", "left", "declarator")
    item = low.form(f.SET, node, "", low.of(name and declared(name)), low.field(node, "value", "right"))
    return low.form(f.MAYBE, node, "", item, low.field(node, "body"))


def _loop(low: Lowering, node: Node) -> Form:
    start, condition = low.field(node, "initializer", "init"), low.field(node, "condition")
    rest = low.form(f.MAYBE, node, "", low.field(node, "body"), low.field(node, "update", "increment"))
    return Form(f.BLOCK, "", (start, low.form(f.IF, node, "", condition, rest, NOTHING)))


def _try(low: Lowering, node: Node) -> Form:
    children = node.named_children
    handlers = (low.field(one, "body") for one in children if one.type == "catch_clause")
    final = low.block(one for one in children if one.type == "finally_clause")
    resources = [one for holder in children if holder.type == "resource_specification" for one in holder.named_children]
    closed = (low.field(one, "name") if one.child_by_field_name("name") else low.of(one) for one in resources)
    body = Form(f.BLOCK, "", (*low.all(resources), low.field(node, "body")))
    return low.form(f.TRY, node, "", body, Form(f.BLOCK, "", tuple(handlers)), Form(f.BLOCK, "", (final, *closed)))


def _closure(low: Lowering, node: Node) -> Form:
    declarations = (Form(f.DECLARE, "", (name,)) for name in low.parameters(node))
    return low.form(f.CLOSURE, node, "", *declarations, low.field(node, "body"))


def _holding(kind: str, text: str = "") -> Callable[[Lowering, Node], Form]:
    return lambda low, node: low.form(kind, node, text, *low.all(node.named_children))


_GROUPS: dict[str, Callable[[Lowering, Node], Form]] = {
    "identifier qualified_identifier this shorthand_property_identifier shorthand_property_identifier_pattern": _name,
    "number_literal number decimal_integer_literal null null_literal nullptr true false char_literal": _constant,
    "string_literal string raw_string_literal": _text,
    "template_string concatenated_string": _pieces,
    "parenthesized_expression condition_clause cast_expression await_expression template_substitution": _inner,
    "expression_statement subscript_argument_list else_clause spread_element array_creation_expression": _inner,
    "pair": _pair,
    "field_expression member_expression field_access": _member,
    "subscript_expression array_access": _item,
    "call_expression method_invocation": _call,
    "new_expression object_creation_expression": _creation,
    "binary_expression unary_expression pointer_expression": _operation,
    "assignment_expression augmented_assignment_expression": _assignment,
    "declaration field_declaration": _declaration,
    "variable_declarator": _variable,
    "resource": lambda low, node: (_variable if node.child_by_field_name("name") else _inner)(low, node),
    "if_statement conditional_expression ternary_expression": _if,
    "enhanced_for_statement for_in_statement for_range_loop": _each,
    "for_statement while_statement do_statement": _loop,
    "try_statement try_with_resources_statement": _try,
    "arrow_function function_expression lambda_expression": _closure,
    "compound_statement block statement_block constructor_body finally_clause": _holding(f.BLOCK),
    "switch_statement switch_expression assert_statement": _checked,
    "lexical_declaration variable_declaration local_variable_declaration export_statement": _holding(f.BLOCK),
    "case_statement switch_case switch_default switch_block_statement_group switch_rule": _holding(f.MAYBE),
    "array initializer_list array_initializer": _holding(f.LIST),
    "return_statement": _holding(f.RETURN),
    "throw_statement": _holding(f.EXIT),
    "break_statement continue_statement goto_statement": _holding(f.JUMP),
    "labeled_statement": _holding(f.LABEL),
    "update_expression": _holding(f.OPERATION, "++"),
    "delete_expression": lambda low, node: low.form(f.CALL, node, "delete", NOTHING, *low.all(node.named_children)),
    "sizeof_expression import_declaration import_statement": lambda _low, _node: NOTHING,
}
_HANDLERS = {kind: handler for kinds, handler in _GROUPS.items() for kind in kinds.split()}
