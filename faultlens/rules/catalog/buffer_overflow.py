"""The rule for input that is copied into a buffer too small for it."""

import re
from collections.abc import Iterator

from faultlens.engine.languages import forms as f
from faultlens.engine.languages.forms import Form, scanned_texts
from faultlens.engine.languages.lowering import routines_of
from faultlens.engine.syntax.foreign import ForeignFile
from faultlens.results.findings import Span
from faultlens.rules.rule import Example, ProjectRule
from faultlens.rules.taint.marks import OVERFLOW
from faultlens.rules.taint.tracing import input_problems

_READS_AT_MOST = {"fgets": (0, 1), "recv": (1, 2), "read": (1, 2)}  # the positions of the buffer and of its length


def check(file: ForeignFile) -> Iterator[tuple[Span, str]]:
    if file.language.family != "c" or not re.search(rb"gets|scanf|recv|read", file.data):
        return
    for routine in routines_of(file):
        for call in (form for form in routine.body.walk() if form.kind == f.CALL and form.arguments):
            is_scanned = call.text in ("scanf", "fscanf") and not all(width for _, width in scanned_texts(call))
            if call.text == "gets" or is_scanned:
                yield call.span, f"`{call.text}` copies input of any length into a buffer"
        yield from _into_a_smaller_array(routine.body)


def _into_a_smaller_array(body: Form) -> Iterator[tuple[Span, str]]:
    """Whatever else touches the input on the way may have measured or shortened it."""
    sizes: dict[str, int] = {}
    filled: dict[str, tuple[Form, int]] = {}  # the name in the call that filled it, and the most that it may hold
    for form in body.walk():
        names = [one.text if one.kind == f.NAME else "" for one in form.arguments]
        if form.kind == f.DECLARE:
            sizes[form.parts[0].text] = _number(form.parts[-1])
        elif form.kind == f.CALL and form.text in _READS_AT_MOST and len(names) > 2:
            buffer, length = (form.arguments[position] for position in _READS_AT_MOST[form.text])
            is_its_size = all(one.kind != f.NAME and _number(one) < 2 for one in length.walk())
            filled[buffer.text] = buffer, sizes.get(buffer.text, 0) if is_its_size else _number(length)
        elif form.kind == f.CALL and form.text in ("strcpy", "strcat") and len(names) == 2 and names[1] in filled:
            if 0 < (room := sizes.get(names[0], 0)) < (most := filled[names[1]][1]) - 2:
                yield form.span, f"`{form.text}` copies up to {most} bytes of input into a buffer of {room}"
        elif form.kind == f.NAME and form.text in filled and filled[form.text][0] is not form:
            del filled[form.text]


def _number(form: Form) -> int:
    return int(form.text) if form.kind == f.CONSTANT and re.fullmatch(r"[1-9][0-9]{0,8}", form.text) else 0


RULE = ProjectRule(
    name="buffer-overflow",
    severity="error",
    summary="In C or C++, outside input is copied into a buffer with no bound.",
    explanation="""
        Input that is longer than the buffer overwrites what lies behind it. Use `snprintf`, `fgets` or a string class.

        `gets`, and `scanf` or `fscanf` with a bare `%s`, are always reported. `strcpy`, `strcat`, `sprintf`, `sscanf`
        and `cin >>` are reported where input reaches them and the target is an array of a fixed size, unless the
        input's length was taken before, or it was read into an array that is no larger.
    """,
    check_project=lambda program, path: input_problems(program, path, OVERFLOW, "a copy into a buffer of fixed size"),
    _check_foreign=check,
    follows_input=True,
    examples=[
        Example(
            """
            int main(int argc, char **argv) {
                char name[32];
                strcpy(name, argv[1]);  # flagged
            }
            """,
            path="example.c",
        ),
        Example(
            """
            int main(int argc, char **argv) {
                char name[32];
                if (strlen(argv[1]) >= sizeof name) return 2;
                strcpy(name, argv[1]);
            }
            """,
            path="example.c",
        ),
    ],
)
