"""What is known of other languages' libraries: where input comes from, where it does harm, and what carries it."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from faultlens.engine.languages import forms as f
from faultlens.engine.languages.effects import READERS, STARTERS, WRITERS
from faultlens.engine.languages.forms import Form, scanned_texts
from faultlens.rules.taint import marks
from faultlens.rules.taint.marks import ENVIRONMENT, PATH, REMOTE, USER
from faultlens.rules.taint.origins import Origins, merged


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


SOURCE_PLACES = [
    (re.compile(r"req(?:uest)?\.(?:query|body|params|headers|cookies|url)"), REMOTE),
    (re.compile(r"(?:window\.|document\.)?location\.(?:hash|search)|document\.(?:URL|referrer)"), REMOTE),
    (re.compile(r"process\.argv|optarg"), USER),
    (re.compile(r"process\.env"), ENVIRONMENT),
]
SOURCE_CALLS = [
    (re.compile(r"\w*[rR]eq(?:uest)?\.get(?:Parameter(?:Values)?|Header|QueryString|PathInfo)"), REMOTE),
    (re.compile(r"(?:System\.)?getenv"), ENVIRONMENT),
    (re.compile(r"System\.console\.readLine"), USER),
]
# Of Spring and JAX-RS. A part of the path cannot hold a slash.
FROM_A_REQUEST = re.compile(
    r"(?s)(?!.*@(?:Pattern|Valid)).*@(?:Request(?:Param|Header|Body)|CookieValue|(?:Query|Form|Header)Param"
    r"|(?P<segment>Path(?:Variable|Param)))\b.*\bString\s+\w+"
)
SET_BY_A_WEB_SERVER = re.compile(r"QUERY_STRING|PATH_INFO|REQUEST_URI|HTTP_(?!PROXY)\w+")
STANDARD_INPUT = _names("stdin STDIN_FILENO cin std.cin System.in")
# Calls that fill an argument with input: its position, and who controls it. None is for a stream that is named too.
FILLED_WITH_INPUT = {"fgets": (0, None), "getline": (1, None), "recv": (1, REMOTE), "recvfrom": (1, REMOTE)}


# Their result holds their receiver and arguments, cleaned for these harms. Other library calls give a clean result.
CARRIERS = {
    **dict.fromkeys(_names("c_str data str string String toString strdup substr substring slice trim"), 0),
    **dict.fromkeys(_names("toLowerCase toUpperCase split decode decodeURIComponent decodeURI unescape get"), 0),
    **dict.fromkeys(_names("normalize getBytes StringBuilder URLSearchParams Scanner BufferedReader"), 0),
    **dict.fromkeys(_names("InputStreamReader readLine nextLine next toPath asList"), 0),
    **dict.fromkeys(_names("basename getName getFileName filename"), PATH),
}
PARSERS = _names("url.parse querystring.parse JSON.parse") | {"new URL"}
PATH_JOINERS = _names("path.join path.resolve Paths.get Path.of") | {"new File"}
APPENDERS = _names("append concat push add")
COPIERS = _names("strcpy strcat strncpy strncat strlcpy strlcat stpcpy")
UNBOUNDED = _names("strcpy strcat stpcpy sprintf")
MEASURES = _names("strlen strnlen size length")
VALIDATOR = re.compile(
    r"(?i)valid|safe|allowed|permitted|sanit|^(?:is_?|check|ensure|verify)(?!empty|file|dir|blank)"
    r"|^(?:match(?:es|er)?|test|includes|has\w*|contains(?:Key)?|indexOf|startsWith|equals\w*|regex_match|find\w*)$"
    r"|^str(?:chr|str|spn|cspn|pbrk|n?(?:case)?cmp)$"
)
PREDICATE = re.compile(r"is[A-Z_]\w*|matches|test|includes|has\w*|contains\w*|equals\w*|regex_match")
COMPARISONS = _names("== != === !==")

SHELL_CALLS = re.compile(r"system|popen|(?:(?:child_?[pP]rocess|cp|shell|require)\.)?exec(?:Sync)?")
RUNTIME = re.compile(r"(?:[rR]untime|\brt?)\.exec$")
FILE_COMMANDS = _names("cat rm cp mv source . < >")
QUERY_METHODS = _names("executeQuery executeUpdate execute prepareStatement query createQuery")
PATH_CALLS = re.compile(
    r"fopen|open|unlink|remove|new RandomAccessFile|res(?:ponse)?\.(?:sendFile|download)|Files\.(?:write|delete|lines)"
    r"|fs\.(?:unlink|rm|readdir)(?:Sync)?"
)
MARKUP_PROPERTIES = _names("innerHTML outerHTML")
MARKUP_CALLS = re.compile(
    r"document\.write(?:ln)?|.*\.insertAdjacentHTML|.*\.getWriter\.(?:print(?:ln|f)?|write)|(?:\$|jQuery)\.html"
)
TEXT_OF_A_REQUEST = re.compile(r"req(?:uest)?\.(?:query|params)\.\w+")
OUTPUT_CALLS = _names("print println printf fprintf puts fputs write send end echo")


Sink = tuple[int, int, Origins]  # its harm, the marks without which it is no sink, and what arrives


class CallInputs(NamedTuple):
    """The origins of what a call gets."""

    receiver: Origins
    values: list[Origins]  # for each argument
    items: list[tuple[Form, Origins]]  # the same, with lists that are spelled out taken apart
    text: Origins  # what it prints


def sinks_of(call: Form, given: CallInputs, family: str, kind_of: Callable[[Form], str]) -> Iterator[Sink]:
    """`kind_of` tells an ARRAY of a fixed size and a LIST from other arguments."""
    name, values = call.last_name, given.values
    if not values:
        yield PATH, 0, given.receiver if family == "java" and name == "delete" else ()
        return
    if family == "shell":
        yield from _of_a_command(call, given)
        return
    yield marks.COMMAND, 0, _run_by_a_shell(given.items)
    if name in STARTERS:
        yield marks.LAUNCH, 0, merged(values)
        if any(option.text == "shell: true" for option in call.arguments[-1].parts):
            yield marks.COMMAND, 0, merged(values)
    if name in OUTPUT_CALLS:
        first = call.arguments[0]
        is_text = first.kind == f.JOIN or TEXT_OF_A_REQUEST.fullmatch(first.place or "")
        yield marks.MARKUP, 0 if is_text and call.text in ("res.send", "response.send") else marks.IN_MARKUP, given.text
    is_a_shell_call = name == "exec" if family == "java" else SHELL_CALLS.fullmatch(call.text)
    if is_a_shell_call:
        is_the_runtime = family != "java" or RUNTIME.search(call.text)
        yield marks.COMMAND, 0, values[0] if is_the_runtime and kind_of(call.arguments[0]) != f.LIST else ()
    elif name in READERS or name in WRITERS or PATH_CALLS.fullmatch(call.text):
        has_a_root = name in ("sendFile", "download") and any(one.kind != f.CLOSURE for one in call.arguments[1:])
        yield PATH, 0, () if has_a_root or (name == "open" and family != "c") else values[0]
    elif name in QUERY_METHODS or name == "sqlite3_exec":
        yield marks.SQL, marks.IN_SQL_TEXT, merged(values[1:2] if name == "sqlite3_exec" else values[:1])
    elif MARKUP_CALLS.fullmatch(call.text):
        yield marks.MARKUP, 0, given.text
    elif family == "c":
        yield marks.OVERFLOW, 0, _copied_without_a_bound(call, given, kind_of)


def _of_a_command(call: Form, given: CallInputs) -> Iterator[Sink]:
    """A script may run, read and write what its own user names, as in `eval "$@"`."""
    name, everything = call.text, merged(given.values)
    command = everything if name == "eval" else _run_by_a_shell([(call.parts[0], ()), *given.items])
    yield marks.LAUNCH, 0, everything
    yield marks.COMMAND, marks.SPLICED, command
    yield marks.COMMAND, marks.ONLY_REMOTE, command
    if name in OUTPUT_CALLS:
        yield marks.MARKUP, marks.IN_MARKUP, given.text
    elif name in FILE_COMMANDS:
        yield PATH, marks.ONLY_REMOTE, everything


def _run_by_a_shell(items: list[tuple[Form, Origins]]) -> Origins:
    return merged(
        command
        for (program, _), (option, _), (_, command) in zip(items, items[1:], items[2:], strict=False)
        if program.kind == f.TEXT and marks.SHELL.fullmatch(program.text) and option.text in ("-c", "/c")
    )


def _copied_without_a_bound(call: Form, given: CallInputs, kind_of: Callable[[Form], str]) -> Origins:
    name, arguments = call.text, call.arguments
    if name == "sscanf":
        is_unbounded = any(kind_of(target) == f.ARRAY and not width for target, width in scanned_texts(call))
        return given.values[0] if is_unbounded else ()
    if len(arguments) < 2 or kind_of(arguments[0]) != f.ARRAY:
        return ()
    if name in ("memcpy", "strncpy", "strncat") and len(arguments) == 3:  # bounded by the input's own length
        length = arguments[2].parts[0] if arguments[2].kind == f.JOIN else arguments[2]
        return given.values[1] if length.text == "strlen" and length.parts[-1].place == arguments[1].place else ()
    return given.text if name == "sprintf" else given.values[1] if name in UNBOUNDED else ()
