"""Whether a value that the model predicts is the one that the real run had."""

import ast
import math
import re
from dataclasses import replace

from faultlens.base.secrets import MASK
from faultlens.engine.syntax.outline import Statement, header_nodes
from faultlens.execution.runs import Visit
from faultlens.results.diagnoses import Check, StepValue

_MAX_ACTUAL = 4
_UNREADABLE = object()
_FROM_JSON = {"true": "True", "false": "False", "null": "None"}
_ROUNDED = re.compile(r"-?\d+\.(\d{2,})")
_NUMBER_TYPES = ("Decimal", "Fraction", "np.float64", "np.float32", "np.int64", "np.int32")


def judged(value: StepValue, statement: Statement, visit: Visit) -> StepValue:
    """A step does not say which visit it means, so any will do. It is contradicted only if none can be meant.

    What a variable held before the statement changed it is neither right nor wrong: the model may have meant that.
    """
    if _has_its_own(value.name, statement):
        return value
    before = [text for name, text in visit.all_before if name == value.name]
    after = [text for name, text in visit.all_after if name == value.name]
    real = after or before  # a statement that raises has no afterwards
    checks = {compare(value.value, text) for text in real}
    if "confirmed" in checks:
        return replace(value, check="confirmed")
    was_so_before = any(compare(value.value, text) == "confirmed" for text in before)
    if checks == {"contradicted"} and visit.is_whole and not was_so_before:
        actual = ", then ".join(real[:_MAX_ACTUAL]) + (", …" if len(real) > _MAX_ACTUAL else "")
        return replace(value, check="contradicted", actual=actual)
    return value


def _has_its_own(expression: str, statement: Statement) -> bool:
    """Whether a comprehension or a lambda in the statement binds the name, and hides the variable that was watched."""
    name = re.split(r"\W", expression)[0]
    for node in header_nodes(statement.node):
        if isinstance(node, ast.arg) and node.arg == name:
            return True
        if isinstance(node, ast.comprehension) and any(getattr(n, "id", "") == name for n in ast.walk(node.target)):
            return True
    return False


def compare(claimed: str, seen: str) -> Check:
    """`seen` is written as `repr` would. What may be another spelling of it is left unchecked."""
    claimed = claimed.strip()
    if MASK in seen:
        return "unchecked"
    if claimed == seen:
        return "confirmed"
    one, other = _read(claimed), _read(seen)
    if other is _UNREADABLE:
        return "unchecked"
    if isinstance(other, str) and claimed == other:  # without its quotes; `1` for '1' may be a mistake about its type
        return "confirmed" if one is _UNREADABLE else "unchecked"
    if one is _UNREADABLE:
        return "unchecked"
    if _is_equal(one, other, strictly=True):
        return "confirmed"
    if (rounded := _ROUNDED.fullmatch(claimed)) and isinstance(other, float) and isinstance(one, float):
        return "confirmed" if abs(one - other) < 0.999 * 10 ** -len(rounded[1]) else "contradicted"
    return "unchecked" if _is_equal(one, other, strictly=False) else "contradicted"


def _is_equal(one: object, other: object, *, strictly: bool) -> bool:
    """Strictly, 1 is neither 1.0 nor True, and a list is no tuple."""
    if strictly and type(one) is not type(other):
        return False
    if isinstance(one, list | tuple) and isinstance(other, list | tuple):
        return len(one) == len(other) and all(
            _is_equal(a, b, strictly=strictly) for a, b in zip(one, other, strict=True)
        )
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(_is_equal(one[key], other[key], strictly=strictly) for key in one)
    if isinstance(one, float) and isinstance(other, float):
        return math.isclose(one, other, rel_tol=1e-6)
    return one == other


def _read(text: str) -> object:
    """A literal, or the number in one such as `Decimal('1.5')`. Both sides are short, and literal_eval runs nothing."""
    try:
        node = ast.parse(_FROM_JSON.get(text, text), mode="eval").body
        if isinstance(node, ast.Call) and ast.unparse(node.func) in _NUMBER_TYPES and len(node.args) == 1:
            number = ast.literal_eval(node.args[0])
            return float(number) if isinstance(number, str) else number
        return _UNREADABLE if "..." in text or "…" in text else ast.literal_eval(node)
    except (SyntaxError, ValueError, TypeError, MemoryError, RecursionError, OverflowError):
        return _UNREADABLE
