"""Which arguments of a foreign call can do harm."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from faultlens.engine.languages import forms as f
from faultlens.engine.languages.foreign_mentions import READERS, STARTERS, WRITERS
from faultlens.engine.languages.forms import Form
from faultlens.rules.foreign import vocabulary as words
from faultlens.rules.foreign.text import scanned_texts
from faultlens.rules.taint import vocabulary as marks
from faultlens.rules.taint.origins import Origins, merged

Sink = tuple[int, int, Origins]  # its harm, the marks without which it is no sink, and what arrives


class Given(NamedTuple):
    """What a call gets."""

    receiver: Origins
    values: list[Origins]  # for each argument
    items: list[tuple[Form, Origins]]  # the same, with lists that are spelled out taken apart
    text: Origins  # what it prints


def sinks_of(call: Form, given: Given, family: str, kind_of: Callable[[Form], str]) -> Iterator[Sink]:
    """`kind_of` tells an ARRAY of a fixed size and a LIST from other arguments."""
    name, values = call.last_name, given.values
    if not values:
        yield marks.PATH, 0, given.receiver if family == "java" and name == "delete" else ()
        return
    if family == "shell":
        yield from _of_a_command(call, given)
        return
    yield marks.COMMAND, 0, _run_by_a_shell(given.items)
    if name in STARTERS:
        yield marks.LAUNCH, 0, merged(values)
        if any(option.text == "shell: true" for option in call.arguments[-1].parts):
            yield marks.COMMAND, 0, merged(values)
    if name in words.OUTPUT_CALLS:
        first = call.arguments[0]
        is_text = first.kind == f.JOIN or words.TEXT_OF_A_REQUEST.fullmatch(first.place or "")
        yield marks.MARKUP, 0 if is_text and call.text in ("res.send", "response.send") else marks.IN_MARKUP, given.text
    if name == "exec" if family == "java" else words.SHELL_CALLS.fullmatch(call.text):
        is_the_runtime = family != "java" or words.RUNTIME.search(call.text)
        yield marks.COMMAND, 0, values[0] if is_the_runtime and kind_of(call.arguments[0]) != f.LIST else ()
    elif name in READERS or name in WRITERS or words.PATH_CALLS.fullmatch(call.text):
        has_a_root = name in ("sendFile", "download") and any(one.kind != f.CLOSURE for one in call.arguments[1:])
        yield marks.PATH, 0, () if has_a_root or (name == "open" and family != "c") else values[0]
    elif name in words.QUERY_METHODS or name == "sqlite3_exec":
        yield marks.SQL, marks.IN_SQL_TEXT, merged(values[1:2] if name == "sqlite3_exec" else values[:1])
    elif words.MARKUP_CALLS.fullmatch(call.text):
        yield marks.MARKUP, 0, given.text
    elif family == "c":
        yield marks.OVERFLOW, 0, _copied_without_a_bound(call, given, kind_of)


def _of_a_command(call: Form, given: Given) -> Iterator[Sink]:
    """A script may run, read and write what its own user names, as in `eval "$@"`."""
    name, everything = call.text, merged(given.values)
    command = everything if name == "eval" else _run_by_a_shell([(call.parts[0], ()), *given.items])
    yield marks.LAUNCH, 0, everything
    yield marks.COMMAND, marks.SPLICED, command
    yield marks.COMMAND, marks.FROM_AFAR, command
    if name in words.OUTPUT_CALLS:
        yield marks.MARKUP, marks.IN_MARKUP, given.text
    elif name in words.FILE_COMMANDS:
        yield marks.PATH, marks.FROM_AFAR, everything


def _run_by_a_shell(items: list[tuple[Form, Origins]]) -> Origins:
    return merged(
        command
        for (program, _), (option, _), (_, command) in zip(items, items[1:], items[2:], strict=False)
        if program.kind == f.TEXT and words.SHELL.fullmatch(program.text) and option.text in ("-c", "/c")
    )


def _copied_without_a_bound(call: Form, given: Given, kind_of: Callable[[Form], str]) -> Origins:
    name, arguments = call.text, call.arguments
    if name == "sscanf":
        is_unbounded = any(kind_of(target) == f.ARRAY and not width for target, width in scanned_texts(call))
        return given.values[0] if is_unbounded else ()
    if len(arguments) < 2 or kind_of(arguments[0]) != f.ARRAY:
        return ()
    if name in ("memcpy", "strncpy", "strncat") and len(arguments) == 3:  # bounded by the input's own length
        length = arguments[2].parts[0] if arguments[2].kind == f.JOIN else arguments[2]
        return given.values[1] if length.text == "strlen" and length.parts[-1].place == arguments[1].place else ()
    return given.text if name == "sprintf" else given.values[1] if name in words.UNBOUNDED else ()
