"""Ways to mend one line: colons, brackets, quotes, `=` for `==`, and habits from other languages."""

import builtins
import re
from collections.abc import Container, Iterator

Mending = tuple[float, str, str]  # its cost, what it does, and the new line

_CLOSERS = {"(": ")", "[": "]", "{": "}"}
_HEADER = re.compile(r"\s*(?:async\s+)?(?:if|elif|else|for|while|def|class|try|except|finally|with|match|case)\b")
_MAX_LINE = 400
_STRING = r"""(?:"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*')"""
_TOKEN = re.compile(rf"#.*|\w*{_STRING}|\w+|[<>=!:+\-*/%&|^]=|->|\S")
_NOT_CODE = re.compile(rf"#.*|{_STRING}")
_HABITS = (
    (r"(?<![<>=!:+\-*/%&|^])=(?!=)", "==", 1.0, "Compare with `==`"),
    (r"==", "=", 1.6, "Assign with `=`"),
    (r"=([<>!])(?!=)", r"\1=", 0.9, "Correct a comparison"),
    (r"([=!])==", r"\1=", 0.8, "Correct a comparison"),
    (r"<>", "!=", 0.8, "Correct a comparison"),
    (r"\s*&&\s*", " and ", 0.8, "Write `and`"),
    (r"\s*\|\|\s*", " or ", 0.8, "Write `or`"),
    (r"!(?!=)\s*", "not ", 0.9, "Write `not`"),
    (r"\b(?:else\s*if|elsif)\b", "elif", 0.8, "Write `elif`"),
    (r"\b(?:var|let|const|new)\s+(?=\w)", "", 0.9, "Drop a keyword of another language"),
    (r"(?<=[\w\]])([+-])\1\s*;?$", r" \1= 1", 0.8, "Write the step out"),
    (r"\b(?:function|func|fn)(?=\s+\w+\s*\()", "def", 0.9, "Write `def`"),
    (r"\bcatch\b", "except", 0.9, "Write `except`"),
    (r"\bthrow\b", "raise", 0.9, "Write `raise`"),
    (r"(?<![^\s;])//", "#", 1.4, "Start a comment with `#`"),
    (r"/\*(.*)\*/\s*$", r"#\1", 1.0, "Start a comment with `#`"),
    (r"\s*(?:;|\bthen|\bdo)$", ":", 1.0, "Add a colon"),
    (r"\bprint\s+(?![=(])(.*\S)", r"print(\1)", 0.9, "Call `print`"),
    (r"^(\s*except\s+[\w.]+),\s*(?=\w+:)", r"\1 as ", 1.0, "Write `as`"),
    (r"^(\s*def\s+\w+)\s*(?=:)", r"\1()", 1.0, "Add brackets"),
    (r"^(\s*)(?=\w+\(.*\):$)", r"\1def ", 1.7, "Write `def`"),
    (r",\s*,", ",", 1.2, "Drop a comma"),
    (r":\s*:$|(?<=\S):$", "", 1.8, "Drop a colon"),
)
_TYPOGRAPHY = str.maketrans("\u201c\u201d\u2018\u2019\u00a0\u2212\u2013", "\"\"'' --")


def code_of(line: str) -> str:
    """The line with its strings filled in and without its comment. Columns stay where they are."""
    return _NOT_CODE.sub(lambda found: "" if found[0][0] == "#" else "0" * len(found[0]), line).rstrip()


def mendings(line: str, names: Container[str]) -> Iterator[Mending]:
    """`names` are those that the other lines use."""
    if len(line) > _MAX_LINE:
        return
    code = code_of(line)
    if _HEADER.match(code) and not code.endswith(":"):
        yield 0.7, "Add a colon", f"{line[: len(code)]}:{line[len(code) :]}"
        for token in _TOKEN.finditer(code):
            if code[token.end() : token.end() + 1] == " ":
                yield 1.5, "Add a colon", f"{line[: token.end()]}:{line[token.end() :]}"
    for pattern, replacement, cost, title in _HABITS:
        for found in re.finditer(pattern, code):
            same = re.compile(pattern).match(line[: len(code)], found.start()) or found
            yield cost, title, line[: found.start()] + same.expand(replacement) + line[found.end() :]
    if line.translate(_TYPOGRAPHY) != line:
        yield 0.7, "Replace typographic characters", line.translate(_TYPOGRAPHY)
    yield from _quotes(line, code, names)
    yield from _brackets(line, code)
    for found in re.finditer(r"(?<=[\w)\]}])(?= +[\w(\[{]|$)", code):
        yield 1.9, "Add a comma", f"{line[: found.start()]},{line[found.start() :]}"


def _quotes(line: str, code: str, names: Container[str]) -> Iterator[Mending]:
    for triple in ('"""', "'''"):
        if line.count(triple) == 1:
            yield 1.1, "Close a string", line.rstrip().rstrip(triple[0]) + triple
    if not re.search("['\"]", code):
        return
    for found in re.finditer("['\"]", line):
        quote, start, after = found[0], found.start(), found.end()
        before, rest = line[:start], line[after:].rstrip()
        # A quote that follows a value cannot have been meant to open a string.
        opens = not re.search(r"(?:[)\]}]|\w\w\w|\b[^\Wrbfu])$", before)
        first = re.match(r"(\w+)(?:[(\[.]\w|\)*$)", rest)
        is_variable = first is not None and (first[1] in names or first[1] in dir(builtins))
        yield (1.3 if opens and not is_variable else 0.8), "Drop a quote", before + line[after:]
        other = "'" if quote == '"' else '"'
        yield 0.9, "Match two quotes", before + other + line[after:]
        if opens:
            ends = [end.start() for end in re.finditer(r"[)\]},:]| [+%]| (?:and|or|if|else|in)\b|$", rest)]
            for position, end in enumerate(ends):
                cost = 1.0 + 0.01 * position + (0.1 if end == 0 and len(ends) > 1 else 0)
                yield cost, "Close a string", line[: after + end] + quote + line[after + end :]
        if word := re.search(r"\w+$", before):
            yield 1.2, "Open a string", before[: word.start()] + quote + line[word.start() :]


def _brackets(line: str, code: str) -> Iterator[Mending]:
    tokens = list(_TOKEN.finditer(code))
    opened: list[re.Match[str]] = []
    stray: list[re.Match[str]] = []
    for token in tokens:
        if token[0] in _CLOSERS:
            opened.append(token)
        elif token[0] in _CLOSERS.values():
            if opened and _CLOSERS[opened[-1][0]] == token[0]:
                opened.pop()
            else:
                stray.append(token)
                break
    for bracket in opened:
        closer = _CLOSERS[bracket[0]]
        ends = [token.end() for token in tokens if token.start() >= bracket.start()]
        for position, end in enumerate(reversed(ends)):
            cost = 1.0 + 0.002 * position + _oddness(code, bracket.start(), end)
            yield cost, "Close a bracket", line[:end] + closer + line[end:]
        yield 1.35, "Drop a bracket", line[: bracket.start()] + line[bracket.end() :]
    if len(opened) > 1:
        end, closers = len(code.removesuffix(":")), "".join(_CLOSERS[bracket[0]] for bracket in reversed(opened))
        yield 1.15, "Close brackets", line[:end] + closers + line[end:]
    for bracket in stray:
        yield 1.1, "Drop a bracket", line[: bracket.start()] + line[bracket.end() :]
        for closer in _CLOSERS.values():
            yield 1.05, "Match two brackets", line[: bracket.start()] + closer + line[bracket.end() :]
            yield 1.2, "Close a bracket", line[: bracket.start()] + closer + line[bracket.start() :]
        opener = next(opener for opener, closer in _CLOSERS.items() if closer == bracket[0])
        for position, token in enumerate(token for token in tokens if token.start() <= bracket.start()):
            yield 1.3 + 0.002 * position, "Open a bracket", line[: token.start()] + opener + line[token.start() :]
    if not opened and not stray and code.strip():  # the last line of something that began above
        for closer in _CLOSERS.values():
            end = len(code.removesuffix(":"))
            yield 1.25, "Close a bracket", line[:end] + closer + line[end:]


def _oddness(code: str, start: int, end: int) -> float:
    """How unusual it would be for a bracket to hold just this."""
    inside = code[start + 1 : end]
    while (flat := re.sub(r"\([^()\[\]{}]*\)|\[[^()\[\]{}]*\]|\{[^()\[\]{}]*\}", "0", inside)) != inside:
        inside = flat
    if " for " in inside:
        return 0.0
    takes_one = re.search(r"\b(?:len|abs|ord|chr|str|float|set|list)$", code[:start])
    is_condition = re.search(r"[<>]|[=!]=|\b(?:in|is|and|or)\b", inside)
    odd = inside.endswith(",") or is_condition or (takes_one and "," in inside)
    is_length_of_a_sum = code[:start].endswith("len") and re.search(r"[-+*/]", inside)
    return (0.2 if odd else 0) + (0.1 if is_length_of_a_sum else 0)
