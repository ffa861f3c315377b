"""The rule for `==` in place of `=`, or the reverse."""

import ast
from collections.abc import Iterator

from faultlens.engine.syntax.foreign import ForeignFile, descendants
from faultlens.project.root import is_test_name
from faultlens.results.findings import Span
from faultlens.rules.rule import Example, Problem, Rule
from faultlens.rules.source.module import SourceModule

_UNUSED = "The result of this comparison is not used; `=` would assign"
_LITERALS = ("number_literal", "number", "decimal_integer_literal", "char_literal", "character_literal", "string")
_PLAIN = ("identifier", "binary_expression", "unary_expression")
_KEYWORDS = ("true", "false", "null", "null_literal", "nullptr")


def check(module: SourceModule) -> Iterator[Problem]:
    if is_test_name(module.path):
        return
    for statement in module.nodes(ast.Expr):
        match statement.value:
            case ast.Compare(left=ast.Name() | ast.Subscript() | ast.Attribute(), ops=[ast.Eq()]):
                if not any(isinstance(around, ast.Try | ast.With) for around in module.ancestors(statement)):
                    yield Problem(statement, _UNUSED)


def check_foreign(file: ForeignFile) -> Iterator[tuple[Span, str]]:
    if file.language.family == "shell":
        return
    for node in descendants(file.root):
        if node.type == "expression_statement" and node.named_child_count and not node.has_error:
            if file.text(node.named_children[0].child_by_field_name("operator")) in ("==", "==="):
                yield file.span(node), _UNUSED
        elif node.type in ("if_statement", "while_statement") and (test := node.child_by_field_name("condition")):
            inner = test.named_children[0] if test.named_child_count == 1 else test
            value = inner.child_by_field_name("right") if inner.type == "assignment_expression" else None
            is_plain = file.text(inner.child_by_field_name("operator")) in ("", "=")
            is_an_idiom = node.type == "while_statement" or file.language.name == "C"
            kinds = _LITERALS + _KEYWORDS if is_an_idiom else _LITERALS + _KEYWORDS + _PLAIN
            if value and is_plain and value.type in kinds:
                yield file.span(inner), "This condition assigns; `==` would compare"


RULE = Rule(
    name="confused-equality",
    severity="warning",
    summary="`==` stands where `=` is meant, or the reverse.",
    explanation="""
        A comparison that is a whole statement does nothing. In C, C++, Java and JavaScript, a condition is reported if
        it assigns a constant, and outside C an `if` also for a variable or an operation; double brackets say that it
        is meant. In Python, tests and the blocks of `try` and `with` are left alone, as they may compare to raise.
    """,
    check=check,
    _check_foreign=check_foreign,
    twins=("B015",),
    examples=[
        Example("""
            def reset(cart):
                cart.total == 0  # flagged
        """),
        Example(
            """
            int is_empty(int count) {
                if (count = 0) return 1;  # flagged
                return 0;
            }
            """,
            path="example.c",
        ),
        Example("""
            def reset(cart):
                cart.total = 0
        """),
    ],
)
