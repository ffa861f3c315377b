import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from faultlens.engine.findings import Span
from faultlens.engine.languages import forms as f
from faultlens.rules.rule import Example, ProjectRule
from faultlens.rules.taint.vocabulary import OVERFLOW

if TYPE_CHECKING:
    from faultlens.engine.languages.parsing import ForeignFile


def check(file: "ForeignFile") -> Iterator[tuple[Span, str]]:
    from faultlens.engine.languages.routines import routines_of

    for routine in routines_of(file) if file.language.family == "c" and re.search(rb"gets|scanf", file.data) else ():
        for call in (form for form in routine.body.walk() if form.kind == f.CALL and form.arguments):
            if call.text == "gets" or (call.text == "scanf" and re.search(r"(?<!%)%[s\[]", call.arguments[0].text)):
                yield call.span, f"`{call.text}` copies input of any length into a buffer"


RULE = ProjectRule(
    name="buffer-overflow",
    severity="error",
    summary="In C or C++, outside input is copied into a buffer with no bound.",
    explanation="""
        Input that is longer than the buffer overwrites what lies behind it. Use `snprintf`, `fgets` or a string class.

        `gets`, and `scanf` with a bare `%s`, are always reported. `strcpy`, `strcat` and `sprintf` are reported where
        input reaches them and the target is an array of a fixed size, unless the input's length was taken before.
    """,
    check_project=lambda program, path: program.input_problems(path, OVERFLOW, "a copy into a buffer of fixed size"),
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
