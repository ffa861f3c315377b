"""A bug report taken apart: its title, prose, code and tracebacks."""

import builtins
import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property

from faultlens.base.secrets import mask_secrets
from faultlens.engine import terms
from faultlens.engine.logs import plain_lines
from faultlens.engine.tracebacks import Traceback, parse_tracebacks

_MAX_LINE = 2000  # bounds the work of every pattern that reads a line
_MAX_TITLE = 300
_FENCE = re.compile(r"\s*(?:```|~~~|\{\{\{$|\}\}\}$)(?!.*```)")
_PROMPT = re.compile(r"\s*(?:>>>|\.\.\.:?|In ?\[\d+\]:) ")
_CODE = re.compile(
    r"""\t+\S | \ {4,}[^\s*-] | \s*(?:from\ [\w.]+\ import\ | import\ [\w.]+(?:\ as\ \w+)?$ | (?:def|class)\ \w+[(:]
    | @[\w.]+(?:\(|$) | [\w.\[\]]+\ ?=\ ?\S | [\w.]+\(.*[(),]$ | [)\]}]+,?$)""",
    re.VERBOSE,
)
_FRAME = re.compile(r'File "[^"]+"(?:, line \d| in )|\.py(?::\d+[:,]?)? in [\w<]|^\s*(?:-+> ?)?\d+(?: {1,40}\S|$)')
_VERSION = re.compile(r"\W*[\w .-]{1,30}(?::|==|\s)\s*\W?(?:v?\d+\.\d[^\n]{0,60}|None)$")
_HEADING = re.compile(r"#{1,6} |\*\*[^*]+\*\*\W*$")
_SETUP = re.compile(
    r"\bversions?\b|show_versions|environment|operating system|system (?:info|details)|installation", re.I
)
_BUILTIN_ERROR = re.compile(rf"\b(?:{'|'.join(name for name in dir(builtins) if name.endswith('Error'))})\b")
_URL = re.compile(r"https?://[^\s)>\]]+")
_BACKTICKS = re.compile(r"`([^`\n]+)`")
_LOOKS_LIKE_CODE = re.compile(r"(?<=\w\.)\w+|\b\w+(?=\(|=|\.\w)|\b(?=\w*?(?:_|[a-z][A-Z]|[A-Z]{2}[a-z]))\w+")
_INNER_CAPITAL = re.compile(r"(?<=[a-z,] )[A-Z]\w+")
_MARGIN = re.compile(r"^\s*(?:[-+>]+\s*)?(?:\d+\s)?")  # of a diff, a quotation or a numbered listing
_INLINE_CODE = re.compile(r"`([^`\n]{12,200})`")


@dataclass(frozen=True)
class Mentions:
    """How often each identifier occurs, by place. Prose counts only where a word is written like code."""

    title: Counter[str]
    prose: Counter[str]
    code: Counter[str]
    plain: Counter[str]

    def strength(self, name: str) -> float:
        if name in self.title:
            return 1.0
        return 0.7 if name in self.prose else 0.4 if name in self.code else 0.0


@dataclass(frozen=True)
class Report:
    """The parts of a bug report, and the names, lines and phrases in them."""

    text: str  # everything but a template's comments
    title: str
    prose: str
    code: str  # without prompts
    tracebacks: list[Traceback]

    @cached_property
    def body(self) -> str:
        """What the reporter wrote or ran, without frames, links and lists of versions."""
        return f"{self.title}\n{self.prose}\n{self.code}"

    @cached_property
    def title_words(self) -> Counter[str]:
        return Counter(query_words(self.title))

    @cached_property
    def weighted_words(self) -> Counter[str]:
        """All stems of the body, with those of the title counted three times."""
        return Counter(query_words(self.body)) + self.title_words + self.title_words

    @cached_property
    def spellings(self) -> dict[str, str]:
        """For each stem, a word of the report that has it."""
        found: dict[str, str] = {}
        for identifier in dict.fromkeys(terms.IDENTIFIER.findall(f"{self.body}\n{self.text}")):
            parts = terms.pieces(identifier)
            for part in parts:
                found.setdefault(terms.stem(part), part)
            found.setdefault(terms.stem("".join(parts)), identifier)
        return found

    def spelled(self, stems: list[str]) -> str:
        return ", ".join(self.spellings.get(stem, stem) for stem in stems)

    @cached_property
    def mentions(self) -> Mentions:
        code, plain = (Counter(terms.IDENTIFIER.findall(text)) for text in (self.code, f"{self.title} {self.prose}"))

        def written_as_code(text: str) -> Counter[str]:
            marked = {*_LOOKS_LIKE_CODE.findall(text), *_INNER_CAPITAL.findall(text)}
            marked.update(terms.IDENTIFIER.findall(" ".join(_BACKTICKS.findall(text))))
            return Counter(w for w in terms.IDENTIFIER.findall(text) if w in marked or (w in code and terms.stems(w)))

        return Mentions(written_as_code(self.title), written_as_code(self.prose), code, plain)

    @cached_property
    def quoted_lines(self) -> set[str]:
        """Lines that the reporter chose to quote; those that a traceback shows are evidence of another kind."""
        return {quoted for line in self.body.split("\n") for quoted in code_quoted_in(line)}

    @cached_property
    def phrases(self) -> set[str]:
        return set(terms.message_parts(self.body))


def code_quoted_in(line: str) -> set[str]:
    readings = (line, _MARGIN.sub("", line), *_INLINE_CODE.findall(line))
    return {terms.code_line(one) for one in readings if not one.lstrip().startswith(("import ", "from "))} - {""}


def query_words(text: str) -> list[str]:
    """The stems to search for. The `key` of a KeyError says nothing about keys in the code."""
    return terms.words(_BUILTIN_ERROR.sub(" ", text))


def parse_report(text: str) -> Report:
    text = _without_comments(re.sub(r"\r\n?", "\n", text).replace("\xa0", " ").replace("\u200b", "").lstrip("\ufeff"))
    text = mask_secrets(text)  # first, or a secret could come back piece by piece, as shared words
    tracebacks = parse_tracebacks(text)
    if tracebacks:
        text = mask_secrets("\n".join(plain_lines(text)))
    shown = {frame.source for traceback in tracebacks for frame in traceback.frames}
    lines = [line[:_MAX_LINE].rstrip() for line in text.split("\n")]
    prose: list[str] = []
    code: list[str] = []
    fenced = in_setup = False
    for line in lines:
        if _FENCE.match(line):
            fenced = not fenced
        elif prose and not fenced and _HEADING.match(line):
            in_setup = len(line) < 80 and _SETUP.search(line) is not None
            if not in_setup:
                prose.append(line)
        elif in_setup or not line or (tracebacks and _is_frame(line, shown)) or (prose and _VERSION.match(line)):
            continue
        elif prompt := _PROMPT.match(line):
            code.append(line[prompt.end() :])
        elif fenced or (prose and _CODE.match(line)):
            code.append(line)
        else:
            prose.append(_URL.sub(" ", line))
    title = prose.pop(0) if prose else ""
    prose.insert(0, title[_MAX_TITLE:])
    return Report("\n".join(lines), title[:_MAX_TITLE], "\n".join(prose), "\n".join(code), tracebacks)


def _is_frame(line: str, shown: set[str]) -> bool:
    return line.strip() in shown or "(most recent call " in line or _FRAME.search(line) is not None


def _without_comments(text: str) -> str:
    first, *rest = text.split("<!--")
    return first + "".join(part.partition("-->")[2] if "-->" in part else part for part in rest)
