"""Undoes what logs, terminals and web pages do to a traceback, so that each frame stands whole on a line of its own.

The steps: take off layers of escaping, join frames that were wrapped, split lines that were joined, and cut off what
the log put before each line. Each acts only where it finds a frame in that state, so other text stays as it is.
"""

import functools
import html
import json
import re
from collections.abc import Iterator
from urllib.parse import unquote

MAX_LINE = 1000  # patterns read no more of a line, which bounds their work
_MAX_LAYERS = 4
_MAX_WRAPS = 8

# CPython's form of a frame, with any quotes or none. A wrap may have swallowed any of its spaces.
FRAME = re.compile(
    r"""File\s{0,9}(?:["“”]{1,2}(?P<path>[^"“”]{1,500})["“”]{1,2}"""
    r"""|['`]?(?P<bare_path>[^\s"'`,][^"'`,]{0,500}\.py\w?|<[^<>]{1,99}>)['`]?)"""
    r"(?:,\s{0,9}line\s{0,9}(?P<line>\d{1,9})|(?= in ))"
    r"(?:,?\s{0,9}in\s{0,9}(?P<function>(?:<[\w ]+>|\w+)(?:\.(?:<\w+>|\w+))*))?"
)
BOUNDARY = re.compile(r"Traceback \(most recent call last\)|During handling of the above|The above exception was")
ERROR_NAME = r"(?:Error|Exception|Warning|Exit|Interrupt|ExceptionGroup|DoesNotExist|NotFound)"

_COLOUR = re.compile(r"(?:\x1b|#x1B|#033|\\u001b|\\x1b|\^\[)\[[0-9;]{0,30}m")  # JUnit and syslog spell the escape out
_MESSAGE_KEYS = ("log", "message", "MESSAGE", "msg", "text", "textPayload", "line")
_BACKSLASHED_FRAME = re.compile(r"""\\n[ |,'"]{0,40}File |File \\+["']|\\nE   """)
_BACKSLASHED = re.compile(r'File "[^"]{1,500}"|\\u[0-9a-fA-F]{4}|\\.|"')
_HTML_FRAME = re.compile(
    r"File ?(?:&[#\w]+;|</?(?:span|a|b|font)\b)|(?:<br ?/?>|<pre\b|<div\b).{0,80}(?:File |Traceback)"
)
_HTML_BREAK = re.compile(r"(?:<br ?/?>|</(?:p|div|li|tr|pre)>)\n?", re.IGNORECASE)
_HTML_TAG = re.compile(r"</?(?:a|b|i|p|em|strong|span|font|code|pre|div|li|ul|td|tr)\b[^<>]{0,300}>", re.IGNORECASE)
_RIGHT_EDGE = re.compile(r"(?<=\s)[│┃║|]$")
_FRAME_START = re.compile(r"""File\s*(?:["“]|$)|(?<=│ )(?=/|[A-Z]:\\)""")
_RICH_FRAME = re.compile(r"(?P<place>.+\.py:\d+) ?in ?(?P<function>[\w.<>]+)$")
_HEADING = re.compile(r"Traceback \(most recent call last\):")
_JOINED_THEN_WRAPPED = re.compile(
    rf"^.{{0,200}}call last\):\S{{0,6}} *File(?:(?!.*{ERROR_NAME}: ).{{0,200}}\n(?!\n)){{1,60}}"
    rf".*{ERROR_NAME}: .*",
    re.MULTILINE,
)
_SEPARATOR = re.compile(r" ?([^\w\s][^\s]{0,7}?)(?=\s|File|[A-Z][a-z])")
_ERROR_START = re.compile(rf"\s(?=(?:\w+\.)*(?:\w*{ERROR_NAME}(?::|$)|[A-Z]\w*: ))")


def plain_lines(text: str) -> list[str]:
    text = _JOINED_THEN_WRAPPED.sub(_as_one_line, text)
    for _ in range(_MAX_LAYERS):
        escaped, text = text, _unescaped(text)
        if text == escaped:
            break
    lines = [_RIGHT_EDGE.sub("", line.rstrip()).rstrip() for line in text.replace("\xa0", " ").split("\n")]
    return _without_prefixes([part.rstrip() for line in _unwrapped(lines) for part in _split(line)])


def _as_one_line(found: re.Match[str]) -> str:
    *full, last = found[0].split("\n")
    was_cut_anywhere = len(set(map(len, full))) == 1  # otherwise it was wrapped at spaces
    return ("" if was_cut_anywhere else " ").join([*full, last])


def _unescaped(text: str) -> str:
    """With one layer less."""
    text = re.sub(r"\r+\n?", "\n", _COLOUR.sub("", text))
    text = "\n".join(map(_unescaped_line, text.split("\n")))
    if _HTML_FRAME.search(text):
        return html.unescape(_HTML_TAG.sub("", _HTML_BREAK.sub("\n", text)))
    return text


def _unescaped_line(line: str) -> str:
    if texts := _texts_of_record(line):
        return "\n".join(text.removesuffix("\n") for text in texts)
    if _BACKSLASHED_FRAME.search(line):
        return _without_backslashes(line)
    if "#012" in line and ".py" in line:
        return re.sub(r"#0(1[125])", lambda found: chr(int(found[1], 8)), line)
    if re.search(r"File(?:%20|\+)%22", line):
        return unquote(line.replace("File+", "File ").replace("+", " "))
    return unquote(line) if re.search(r"%0A *File ", line) else line


def _texts_of_record(line: str) -> list[str]:
    """The tracebacks in a record of a JSON log or, since a log may give each line a record, else its message."""
    if (start := line.find('{"')) < 0:
        return []
    try:
        record, _ = json.JSONDecoder(strict=False).raw_decode(line, start)
        texts = [text for text in _strings(record) if "File " in text or (".py" in text and "\n" in text)]
    except (ValueError, RecursionError):
        return []
    if texts or start:
        return texts
    return [record[key] for key in _MESSAGE_KEYS if isinstance(record.get(key), str)][:1]


def _strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)


def _without_backslashes(line: str) -> str:
    # Where a frame's quotes are escaped, a plain quote is one end of the string that holds the traceback.
    meanings = {"\\n": "\n", "\\r": "", "\\t": "\t", '"': "\n" if 'File \\"' in line else '"'}

    def plain(found: re.Match[str]) -> str:
        if found[0].startswith("\\u") and len(found[0]) == 6:
            return chr(int(found[0][2:], 16))
        return meanings.get(found[0], found[0][1:] if found[0] in ("\\\\", '\\"', "\\'", "\\/") else found[0])

    return _BACKSLASHED.sub(plain, re.sub(r"""\\n['"], ['"]""", r"\\n", line))  # a list of lines is one text


def _unwrapped(lines: list[str]) -> Iterator[str]:
    position = 0
    while position < len(lines):
        line, taken = _completed(lines[position], lines[position + 1 : position + 1 + _MAX_WRAPS])
        yield line
        position += 1 + taken


def _completed(line: str, following: list[str]) -> tuple[str, int]:
    """The line with the rest of its last frame, and how many of the following lines that took."""
    starts = [found.start() for found in _FRAME_START.finditer(line[:MAX_LINE])]
    if not starts or len(line) > MAX_LINE:
        return line, 0
    before, frame = line[: starts[-1]], line[starts[-1] :]
    prefix = _prefix_like(before if len(starts) == 1 else "")
    indent = len(before) - len(before.rstrip())
    rests = [_without_prefix(one, prefix) for one in following]
    for taken in range(len(rests) + 1):
        joined = "".join(part.strip().removesuffix("=") for part in (frame, *rests[:taken]))  # mail ends a wrap so
        if (found := FRAME.match(joined)) and found["function"]:
            rest = rests[taken] if taken < len(rests) and found.end() == len(joined) else ""
            # The end of a function's name is told from a line of code by standing further left than the frame.
            if re.fullmatch(r"\s*(?:[a-z0-9_]+|\w*>)", rest) and len(rest) - len(rest.lstrip()) < indent:
                return before + joined + rest.strip(), taken + 1
            return before + joined, taken
        if found := _RICH_FRAME.match(joined):
            return f"{before}{found['place']} in {found['function']}", taken
        if taken < len(rests) and _FRAME_START.search(rests[taken]) and FRAME.match(joined):
            break
    return line, 0


def _split(line: str) -> Iterator[str]:
    """A line that holds several of a traceback's lines, taken apart at whatever stands for its line ends."""
    frames = list(FRAME.finditer(line))
    heading = _HEADING.search(line)
    if not frames or not (heading or frames[1:] or re.search(rf"{ERROR_NAME}: ", line[frames[0].end() :])):
        yield line
        return
    separator = _SEPARATOR.match(line, (heading or frames[0]).end())
    yield line[: frames[0].start()]
    for frame, end in zip(frames, [*(frame.start() for frame in frames[1:]), len(line)], strict=True):
        yield f"  {frame[0]}"
        after = line[frame.end() : min(end, frame.end() + 2 * MAX_LINE)]
        for part in BOUNDARY.sub(r"\n\g<0>", after).split("\n"):  # the next of a chain may start here
            yield from part.split(separator[1]) if separator else _ERROR_START.split(part, maxsplit=1)


def _without_prefixes(lines: list[str]) -> list[str]:
    """A frame shows the prefix, which then holds up to the next empty line. The `E` of pytest is none."""
    plain: list[str] = []
    prefix = _prefix_like("")
    for number, line in enumerate(lines):
        if frame := FRAME.search(line, 0, MAX_LINE):
            start = line[: frame.start()].strip()
            is_repeated = any(map(_prefix_like(start).match, lines[number + 1 : number + 3]))
            prefix = _prefix_like(start if is_repeated and start != "E" else "")
            if plain and (heading := _HEADING.search(plain[-1])) and prefix.pattern and prefix.match(plain[-1]):
                plain[-1] = plain[-1][heading.start() :]
        elif not line:
            prefix = _prefix_like("")
        plain.append(_without_prefix(line, prefix))
    return plain


@functools.lru_cache(maxsize=16)
def _prefix_like(start: str) -> re.Pattern[str]:
    """Matches what a log puts before each line, given that of one line. Times, ids and levels may differ."""

    def loosened(part: re.Match[str]) -> str:
        if part[0].isspace():
            return r"\s+"
        if re.search(r"\d|^(?:DEBUG|INFO|WARN|WARNING|ERROR|CRITICAL)$", part[0]):
            return r"\w+\b"
        return rf"{part[0]}\b" if part[0].isalnum() else re.escape(part[0])

    pattern = re.sub(r"\s+|\w+|.", loosened, start.strip())
    return re.compile(rf"\s*{pattern} ?" if pattern else "")


def _without_prefix(line: str, prefix: re.Pattern[str]) -> str:
    return line[found.end() :] if (found := prefix.match(line)) else line
