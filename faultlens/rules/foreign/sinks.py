"""Which arguments of a foreign call can do harm."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from faultlens.engine.languages import forms as f
from faultlens.engine.languages.foreign_mentions import READERS, STARTERS, WRITERS
from faultlens.engine.languages.forms import Form
from faultlens.rules.foreign import vocabulary as words
from faultlens.rules.taint import vocabulary as marks
from faultlens.rules.taint.origins import Origins, merged


def sinks_of(
    call: Form, values: Sequence[Origins], text: Origins, family: str, *, fills_an_array: bool, starts_with_a_list: bool
) -> Iterator[tuple[int, int, Origins]]:
    """Each with its harm, the marks without which it is no sink, and what arrives. `text` is what the call prints."""
    name, is_shell = call.last_name, family == "shell"
    if is_shell or name in STARTERS:
        yield marks.LAUNCH, 0, merged(values)
    command = [call.parts[0], *call.arguments] if is_shell else [f.NOTHING, *call.arguments]
    for position, (program, option) in enumerate(pairwise(command[:-1])):
        if program.kind == f.TEXT and words.SHELL.fullmatch(program.text) and option.text in ("-c", "/c"):
            yield marks.COMMAND, marks.SPLICED * is_shell, values[position + 1]
    if name in words.OUTPUT_CALLS:
        is_a_page = call.text in ("res.send", "response.send") and call.arguments[0].kind == f.JOIN
        yield marks.MARKUP, 0 if is_a_page else marks.IN_MARKUP, text
    if is_shell:  # `eval "$@"` is how a script runs what its user asks for
        yield marks.COMMAND, marks.SPLICED, merged(values) if name == "eval" else ()
    elif name == "exec" if family == "java" else words.SHELL_CALLS.fullmatch(call.text):
        is_the_runtime = family != "java" or words.RUNTIME.search(call.text)
        yield marks.COMMAND, 0, values[0] if is_the_runtime and not starts_with_a_list else ()
    elif name in READERS or name in WRITERS or words.PATH_CALLS.fullmatch(call.text):
        has_a_root = name in ("sendFile", "download") and any(one.kind != f.CLOSURE for one in call.arguments[1:])
        yield marks.PATH, 0, () if has_a_root or (name == "open" and family != "c") else values[0]
    elif name in words.UNBOUNDED and fills_an_array:
        yield marks.OVERFLOW, 0, text if name == "sprintf" else merged(values[1:2])
    elif name in words.QUERY_METHODS or name == "sqlite3_exec":
        yield marks.SQL, marks.IN_SQL_TEXT, merged(values[1:2] if name == "sqlite3_exec" else values[:1])
    elif words.MARKUP_CALLS.fullmatch(call.text):
        yield marks.MARKUP, 0, text
