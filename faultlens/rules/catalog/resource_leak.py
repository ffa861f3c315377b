"""The rule for a file or memory that a foreign function does not release."""

import re
from collections.abc import Iterator

from faultlens.engine.languages import forms as f
from faultlens.engine.languages.forms import Form, Routine
from faultlens.engine.languages.lowering import routines_of
from faultlens.engine.syntax.foreign import ForeignFile
from faultlens.results.findings import Span
from faultlens.rules.foreign.paths import PathWalker
from faultlens.rules.rule import Example, Rule

_OPENERS = {
    "c": re.compile(r"fopen|popen|opendir|malloc|calloc|strdup|new \w+\[\]"),
    "java": re.compile(
        r"new (?:File(?:Reader|Writer|InputStream|OutputStream)|RandomAccessFile|ZipFile)"
        r"|Files\.new(?:Buffered(?:Reader|Writer)|(?:In|Out)putStream)|DriverManager\.getConnection"
    ),
    "javascript": re.compile(r"fs\.openSync"),
}
_WRAPPERS = re.compile(r"new (?:(?:Buffered|Data|Object|Print|InputStream|OutputStream)\w+|Scanner)")
# These use what they are given, and neither keep it nor close it.
_BORROWERS = re.compile(
    r"f(?:scanf|printf|gets|getc|puts|putc|read|write|seek|tell|flush|eof|error)|getc|readdir|rewind|s?n?printf|puts"
    r"|str(?:n?cpy|n?cat|len|n?cmp)|mem(?:set|cpy|cmp)|fs\.(?:read|write|fstat)Sync|p?read|p?write|lseek|fstat"
)
_USES = re.compile(r"read\w*|write\w*|print\w*|flush|append|newLine|next\w*|hasNext\w*|seek|length|available|skip")
_GIVE_BACK = re.compile(r"strn?c(?:py|at)|mem(?:set|cpy)|fgets")
_NOTHING = ("NULL", "nullptr", "null", "0", "-1")


class _OpenResources(PathWalker[Form]):
    """The local variables that hold a resource, each with the call that opened it. An unknown use may pass it on."""

    def __init__(self, routine: Routine, family: str) -> None:
        super().__init__()
        self._opener = _OPENERS[family]
        self._wrappers: dict[str, str] = {}  # closing either of the two closes both
        forms = list(routine.body.walk())
        guarded = (form.parts[2] if form.kind == f.TRY else form for form in forms if form.kind in (f.TRY, f.CLOSURE))
        self._locals = {form.parts[0].text for form in forms if form.kind == f.DECLARE and not form.text}
        self._locals -= {inner.text for form in guarded for inner in form.walk() if inner.kind == f.NAME}
        self._locals -= {form.parts[0].text for form in forms if form.kind == f.OPERATION and form.text == "&"}
        if any(form.text in ("Cleanup", "lombok") for form in forms):  # Lombok writes the `finally`
            self._locals.clear()

    def evaluate(self, form: Form) -> None:
        if form.kind == f.NAME:
            self._drop(form.text)
        elif form.kind == f.SET:
            target, value = form.parts
            inner = _unwrapped(value)
            is_wrapped = inner is not value and inner.kind == f.NAME and inner.text in self.facts
            self._keep(value)
            self.evaluate(target)
            if target.kind == f.NAME and target.text in self._locals and (is_wrapped or self._opens(value)):
                self.facts[target.text] = value
                if is_wrapped:
                    self._wrappers[inner.text] = target.text
        elif form.kind in (f.BLOCK, f.IF):
            self.run(form)
        else:
            for part in _passed_on(form):
                self.evaluate(part)
            if form.kind == f.CALL and form.text.isupper():  # a macro may close it, or leave the function
                self.facts = {}

    def leave(self, statement: Form) -> None:
        for value in statement.parts:
            self.evaluate(value)
            self.evaluate(_given_back(value))
        for name, call in self.facts.items():
            self.problems.append((statement.span, f"`{name}`, from line {call.span[0]}, is not released on this path"))
            self._locals.discard(name)

    def forget(self, form: Form) -> None:
        pending = [form]
        while pending and self.facts:
            inner = pending.pop()
            self._drop(inner.text if inner.kind == f.NAME else "")
            pending += _passed_on(inner)

    def assume(self, condition: Form, outcome: bool) -> set[str]:
        """Where the opening failed, nothing is held. A condition that is not understood may mean that."""
        if condition.kind == f.OPERATION and condition.text == "!":
            return self.assume(condition.parts[0], not outcome)
        if condition.kind == f.OPERATION and condition.text in ("==", "!=") and condition.parts[1].text in _NOTHING:
            return self.assume(condition.parts[0], outcome == (condition.text == "!="))
        if condition.kind == f.OPERATION and condition.text in ("<", ">=") and condition.parts[1].text == "0":
            return self.assume(condition.parts[0], outcome == (condition.text == ">="))
        if condition.kind in (f.NAME, f.SET):
            return set() if outcome else {(condition.parts[0] if condition.parts else condition).text}
        inner = condition.parts if condition.kind in (f.OPERATION, f.BLOCK) else ()
        return {name for part in inner for side in (True, False) for name in self.assume(part, side)}

    def test(self, condition: Form) -> None:
        if condition.kind != f.NAME:
            self.evaluate(condition)

    def _keep(self, value: Form) -> None:
        """What is stored may be the resource itself, or the answer to whether it was opened."""
        self.evaluate(value)
        for part in value.parts if value.kind == f.OPERATION else [_given_back(value)]:
            self.facts.pop(part.text if part.kind == f.NAME else "", None)

    def _opens(self, value: Form) -> bool:
        inner = _unwrapped(value)
        if inner is not value and (inner.text == "new File" or (inner.kind == f.TEXT and "Print" in value.text)):
            return True
        if inner.kind == f.CALL and inner.text == "open":  # and not a method of that name
            return any(one.text.startswith("O_") for one in inner.walk())
        return inner.kind == f.CALL and self._opener.fullmatch(inner.text) is not None

    def _drop(self, name: str) -> None:
        names = [name]
        for one in names:
            self.facts.pop(one, None)
            names += {self._wrappers.get(one, one)}.difference(names)


def _unwrapped(value: Form) -> Form:
    while value.kind == f.CALL and _WRAPPERS.fullmatch(value.text) and value.arguments:
        value = value.arguments[0]
    return value


def _passed_on(form: Form) -> list[Form]:
    """Its parts, without the plain names that it only looks at."""
    if form.kind == f.CALL and form.parts[0].kind == f.NAME and _USES.fullmatch(form.last_name):
        return list(form.arguments)
    is_a_test = form.kind == f.OPERATION and form.text in ("!", "==", "!=", "<", ">=", "&&", "||")
    only_looks = is_a_test or form.kind == f.ITEM or (form.kind == f.CALL and _BORROWERS.fullmatch(form.text))
    parts = [part for part in form.parts if not (only_looks and part.kind == f.NAME)]
    is_unknown = form.kind == f.CALL and not only_looks and not _USES.fullmatch(form.last_name)
    return parts + [back for part in parts if is_unknown and (back := _given_back(part)) is not f.NOTHING]


def _given_back(form: Form) -> Form:
    """The name that a call such as `strcpy(name, …)` or `name.append(…)` returns."""
    inner = form
    while inner.kind == f.CALL:
        if inner.last_name in ("append", "printf") and inner.parts[0] is not f.NOTHING:
            inner = inner.parts[0]
        elif _GIVE_BACK.fullmatch(inner.text) and inner.arguments:
            inner = inner.arguments[0]
        else:
            break
    return inner if inner.kind == f.NAME and inner is not form else f.NOTHING


def check(file: ForeignFile) -> Iterator[tuple[Span, str]]:
    family = file.language.family
    if family not in _OPENERS:
        return
    for routine in routines_of(file)[1:]:
        if routine.is_whole and routine.name.rpartition(".")[2] != "main":  # the end of a program releases all
            walker = _OpenResources(routine, family)
            walker.run(routine.body)
            yield from {message: (span, message) for span, message in reversed(walker.problems)}.values()


RULE = Rule(
    name="resource-leak",
    severity="warning",
    summary="In C, C++, Java or JavaScript, a function ends without releasing a file or memory.",
    explanation="""
        A program that goes on running will use up its files or its memory. Release it on every path: with
        `try (…)` in Java, an owning object in C++, or one exit in C.

        It is reported at a `return`, or at the function's end, where a local variable surely still holds what the
        function opened or allocated. Whatever is stored, returned or given to an unknown function counts as passed on.
        Paths that end in an exception are not followed. For Python, see `open-not-in-with`.
    """,
    check=lambda module: (),
    _check_foreign=check,
    examples=[
        Example(
            """
            int first_number(const char *path) {
                int number;
                FILE *file = fopen(path, "r");
                if (!file) return -1;
                if (fscanf(file, "%d", &number) != 1) return -1;  # flagged
                fclose(file);
                return number;
            }
            """,
            path="example.c",
        ),
        Example(
            """
            class Notes {
                String first(String path) throws IOException {
                    try (BufferedReader reader = new BufferedReader(new FileReader(path))) {
                        return reader.readLine();
                    }
                }
            }
            """,
            path="Notes.java",
        ),
    ],
)
