"""A bug report taken apart: its title, prose, code and tracebacks."""

import builtins
import re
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


@dataclass(frozen=True)
class Report:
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
    def spellings(self) -> dict[str, str]:
        """For each stem, a word of the report that has it."""
        found: dict[str, str] = {}
        for identifier in dict.fromkeys(terms.IDENTIFIER.findall(f"{self.body}\n{self.text}")):
            parts = terms.pieces(identifier)
            for part in parts:
                found.setdefault(terms.stem(part), part)
            found.setdefault(terms.stem("".join(parts)), identifier)
        return found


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
            prose += [line] * (not in_setup)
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
