"""One small vocabulary for what code does, whatever its language."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from faultlens.results.findings import Span

# Expressions, with what `text` and `parts` hold:
NAME = "name"  # the name
TEXT = "text"  # the literal's content
CONSTANT = "constant"  # a number or another literal, as it is written; for an option that is on, `name: true`
MEMBER = "member"  # the member's name; the object
ITEM = "item"  # ; the container and the index
CALL = "call"  # the callee with dots, or `new Type`; the receiver and then the arguments
JOIN = "join"  # ; the pieces of a text
LIST = "list"  # ; the items
OPERATION = "operation"  # the operator; its operands. Whatever has no form of its own is one with no operator
SET = "set"  # ; the target and the value
DECLARE = "declare"  # ARRAY, STATIC or nothing; the name, and an array's size
CLOSURE = "closure"  # ; its parameters' declarations, and then its body
# Statements, besides expressions:
BLOCK = "block"
IF = "if"  # ; the condition, and a block for each outcome
MAYBE = "maybe"  # ; what may run any number of times, such as a loop or a case
TRY = "try"  # ; the body, the handlers and the final block
RETURN = "return"  # ; the value
EXIT = "exit"  # by an exception, or from the program
JUMP = "jump"  # break, continue or goto
LABEL = "label"

ARRAY, STATIC = "array", "static"
NOWHERE = (1, 1, 1, 1)
_SCANNED_FIELD = r"%%|%(?P<skipped>\*?)(?P<width>\d*m?)[hlL]*(?:(?P<text>s|\[\^?.[^\]]*\])|[a-zA-Z])"


class Form(NamedTuple):
    """An expression or statement of any foreign language. Its `kind` is one of the constants above."""

    kind: str
    text: str = ""
    parts: tuple["Form", ...] = ()
    span: Span = NOWHERE

    @property
    def last_name(self) -> str:
        return self.text.rpartition(".")[2].removeprefix("new ")

    @property
    def arguments(self) -> tuple["Form", ...]:
        return self.parts[1:]

    @property
    def place(self) -> str | None:
        """For a variable, or a fixed part of one: `user.name`, `argv[1]`."""
        if self.kind == NAME:
            return self.text
        if self.kind not in (MEMBER, ITEM) or (owner := self.parts[0].place) is None:
            return None
        if self.kind == MEMBER:
            return f"{owner}.{self.text}"
        return f"{owner}[{self.parts[1].text}]" if self.parts[1].kind in (CONSTANT, NAME, TEXT) else None

    def walk(self) -> Iterator["Form"]:
        """In source order."""
        pending = [self]
        while pending:
            form = pending.pop()
            yield form
            pending += reversed(form.parts)


NOTHING = Form(CONSTANT)


class Routine(NamedTuple):
    """A function, or the code outside functions, as forms."""

    name: str  # within the file; empty for the code outside functions
    line: int
    parameters: tuple[Form, ...]  # names
    body: Form
    is_whole: bool  # the grammar read all of it, and no `#if` splits it
    declarations: tuple[str, ...] = ()  # of the parameters, as they are written


def scanned_texts(call: Form) -> Iterator[tuple[Form, str]]:
    """The arguments that `scanf`, `fscanf` or `sscanf` fills with text, each with its width if it has one."""
    rest = call.arguments if call.text == "scanf" else call.arguments[1:]
    fields = re.finditer(_SCANNED_FIELD, rest[0].text if rest and rest[0].kind == TEXT else "")
    stored = (field for field in fields if field[0] != "%%" and not field["skipped"])
    yield from ((target, field["width"]) for field, target in zip(stored, rest[1:], strict=False) if field["text"])
