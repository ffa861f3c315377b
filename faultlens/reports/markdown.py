"""Other people's text as Markdown in which it stays text."""

import re
from collections.abc import Iterable

from faultlens.base.text import printable

# Besides markup: what a host would turn into a mention, a link to an issue, a bare link, an emoji or a formula.
_SPECIAL = re.compile(r"[\\`*_\[\]<>&~|!$#@]|:(?=[/\w])|(?<=www)\.|^[-+=]|(?<=\d)[.)](?= )")


def escaped(text: str) -> str:
    return _SPECIAL.sub(_escaped_mark, printable(text))


def _escaped_mark(found: re.Match[str]) -> str:
    if found[0] in "@#":  # a backslash stops markup but not a mention, which an invisible joiner does
        return f"\\{found[0]}&#8288;"
    return f"\\{found[0]}"


def code(text: str) -> str:
    ticks = _backticks_around(text, least=1)
    padding = " " if "`" in text or not text else ""
    return f"{ticks}{padding}{printable(text)}{padding}{ticks}"


def fenced(language: str, lines: Iterable[str]) -> str:
    listing = "\n".join(map(printable, lines))
    fence = _backticks_around(listing, least=3)
    return f"{fence}{language}\n{listing}\n{fence}" if listing else ""


def _backticks_around(text: str, least: int) -> str:
    return "`" * max(least, 1 + max(map(len, re.findall("`+", text)), default=0))
