"""libcst rewrites of fragments.

Only the code that changes goes through libcst. That is far quicker than a whole file, and what libcst would not
reproduce elsewhere in the file does no harm. Each fragment must survive a round trip before it is changed.
"""

from collections.abc import Callable, Sequence
from typing import Any

import libcst as cst

from faultlens.engine.edits import UnfaithfulEdit

_OPENING = "if 1:\n"


def rewrite_fragment(code: str, is_expression: bool, change: Callable[[Any], Any]) -> str:
    # Inside a call an expression may span lines, and the brackets do not become part of its node.
    before, after = ("_(", ")\n") if is_expression else ("", "\n")
    module: Any = _parsed(before + code + after)
    node = module.body[0].body[0]
    if is_expression:
        node = node.value.args[0].value
    return _generated(module.deep_replace(node, change(node)))[len(before) : -len(after)]


def rewrite_lines(code: str, change: Callable[[Sequence[Any]], Sequence[Any]]) -> str:
    """Whole lines that hold statements of one block, after `change` has made other statements of them."""
    opening = _OPENING if code[0] in " \t" else ""
    ending = "" if code.endswith("\n") else "\n"
    module: Any = _parsed(opening + code + ending)
    block = module.body[0].body if opening else module
    changed = block.with_changes(body=change(block.body))
    return _generated(module.deep_replace(block, changed) if opening else changed)[len(opening) :].removesuffix(ending)


def expression(code: str) -> Any:
    """A node for code that may span lines without brackets of its own."""
    module: Any = _parsed(f"_({code})\n")
    value = module.body[0].body[0].value.args[0].value
    needs_brackets = "\n" in code and not isinstance(value, cst.BaseList | cst.BaseSet | cst.BaseDict | cst.Call)
    return value.with_changes(lpar=[cst.LeftParen()], rpar=[cst.RightParen()]) if needs_brackets else value


def _parsed(code: str) -> cst.Module:
    try:
        module = cst.parse_module(code)
    except (cst.ParserSyntaxError, cst.CSTValidationError, RecursionError):
        raise UnfaithfulEdit("libcst cannot parse the code to change") from None
    if _generated(module) != code:
        raise UnfaithfulEdit("libcst does not reproduce the code to change exactly")
    return module


def _generated(module: cst.Module) -> str:
    try:
        return module.code
    except RecursionError:
        raise UnfaithfulEdit("the code to change is nested too deeply for libcst") from None
