"""The rule for a pointer that is used after it was freed."""

import re
from collections.abc import Iterator

from faultlens.engine.languages import forms as f
from faultlens.engine.languages.forms import Form, Routine
from faultlens.engine.languages.lowering import routines_of
from faultlens.engine.syntax.foreign import ForeignFile
from faultlens.results.findings import Span
from faultlens.rules.foreign.paths import PathWalker
from faultlens.rules.rule import Example, Rule

_RELEASES = ("free", "delete", "fclose", "closedir")
_READERS = re.compile(
    r"str(?:n?(?:cpy|cat|cmp|len|dup|casecmp)|r?chr|str)|mem(?:set|cpy|move|cmp)|f?puts|fgets|fread|fwrite|(?:f|sn?)?printf"
)


class _FreedPointers(PathWalker[int]):
    """The pointers that every path has freed. Each fact is the line on which the pointer was freed."""

    def __init__(self, routine: Routine) -> None:
        super().__init__()
        declared = (form.parts[0] for form in routine.body.walk() if form.kind == f.DECLARE and not form.text)
        self._locals = {one.text for one in (*routine.parameters, *declared)}

    def evaluate(self, form: Form) -> None:
        if form.kind == f.SET:
            target, value = form.parts
            self.evaluate(value)
            self.evaluate(target)
            self._drop((target.parts[0] if target.text == "*" else target).place)
        elif form.kind == f.DECLARE or (form.kind == f.OPERATION and form.text in ("&", "++") and len(form.parts) == 1):
            self._drop(form.parts[0].place)
        elif form.kind == f.CALL:
            self._call(form)
        elif form.kind in (f.MEMBER, f.ITEM) or (
            form.kind == f.OPERATION and form.text == "*" and len(form.parts) == 1
        ):
            self._use(form.parts[0], form.span, "used")
            self.run(Form(f.BLOCK, "", form.parts))
        elif form.kind in (f.BLOCK, f.IF):
            self.run(form)
        elif form.kind != f.CLOSURE:
            for part in form.parts:
                self.evaluate(part)

    def leave(self, statement: Form) -> None:
        for value in statement.parts:
            self._use(value, statement.span, "returned")
            self.evaluate(value)

    def forget(self, form: Form) -> None:
        if not self.facts:
            return
        for inner in form.walk():
            if inner.kind in (f.SET, f.DECLARE, f.OPERATION) and inner.parts:
                self._drop(inner.parts[0].place)
            elif inner.kind == f.CALL:
                self._hand_over(inner)

    def _call(self, call: Form) -> None:
        self._use(call.parts[0], call.span, "used")
        for part in call.parts:
            self.evaluate(part)
        if call.text in _RELEASES and len(call.arguments) == 1 and (place := call.arguments[0].place):
            self._use(call.arguments[0], call.span, "freed again")
            self.facts[place] = call.span[0]
        elif _READERS.fullmatch(call.text) and not any("%p" in one.text for one in call.arguments):
            for argument in call.arguments:
                self._use(argument, call.span, "used")
                self._drop(argument.place)  # it may be overwritten, fields and all
        else:
            self._hand_over(call)

    def _hand_over(self, call: Form) -> None:
        """A macro, or a function with a reference, may set the pointer anew. Any call may set a field or a global."""
        for part in call.parts:
            self._drop(part.place)
        self.facts = {
            name: line for name, line in self.facts.items() if name in self._locals and not call.text.isupper()
        }

    def _use(self, pointer: Form, span: Span, how: str) -> None:
        if line := self.facts.pop(pointer.place or "", None):
            self.problems.append((span, f"`{pointer.place}` is {how} after it was freed at line {line}"))

    def _drop(self, place: str | None) -> None:
        """With all that is reached through it."""
        if place and self.facts:
            parts = (f"{place}.", f"{place}[")
            self.facts = {
                name: line
                for name, line in self.facts.items()
                if name != place and not name.startswith(parts) and f"[{place}]" not in name
            }


def check(file: ForeignFile) -> Iterator[tuple[Span, str]]:
    if file.language.family != "c":
        return
    for routine in routines_of(file)[1:]:
        if routine.is_whole:
            walker = _FreedPointers(routine)
            walker.run(routine.body)
            yield from walker.problems


RULE = Rule(
    name="use-after-free",
    severity="error",
    summary="In C or C++, a pointer is used after it was freed.",
    explanation="""
        The memory may already hold something else. Finish with the object first, and free it last.

        It is reported where every path through one function has passed `free`, `delete` or `fclose`, and the pointer
        is then read through, returned or freed again.
    """,
    check=lambda module: (),
    _check_foreign=check,
    examples=[
        Example(
            """
            int take(struct item *item) {
                free(item);
                return item->price;  # flagged
            }
            """,
            path="example.c",
        ),
        Example(
            """
            void clear(struct item *item) {
                while (item) {
                    struct item *next = item->next;
                    free(item);
                    item = next;
                }
            }
            """,
            path="example.c",
        ),
    ],
)
