"""Searches for the cheapest changes after which a file compiles. Python's own error says where to look next."""

import heapq
import math
import re
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from faultlens.engine.syntax.parsing import parse, without_warnings
from faultlens.project.sources import Source, UnusableSource
from faultlens.repair.syntax.indentation import shifts
from faultlens.repair.syntax.lines import code_of, mendings

_MAX_PARSED_CHARACTERS = 8_000_000
_MAX_PARSES = 4000
_MAX_STEPS = 12
_MAX_RESULTS = 6
_COST_MARGIN = 0.5  # beyond the best repair, the next ones are only of interest to tests that can tell them apart
_LINES_OF_A_BRACKET = 12


@dataclass(frozen=True, order=True)
class Mended:
    """A file's text after some repairs."""

    cost: float
    line: int  # of the first change
    titles: tuple[str, ...]
    text: str


def _syntax_error(text: str) -> SyntaxError | None:
    """Syntax that is newer than this Python's is no error."""
    try:
        with without_warnings():
            compile(text, "", "exec", dont_inherit=True)
    except SyntaxError as error:
        if error.text is None:  # the parser was content, and the compiler was not
            return error
        try:
            parse(Source("", b"", "utf-8", text))
        except SyntaxError as confirmed:
            return confirmed
        except UnusableSource:
            return error
    except (ValueError, RecursionError, MemoryError) as error:
        return SyntaxError(str(error))
    return None


def mend(text: str, deadline: float = math.inf) -> list[Mended]:
    """The likeliest repairs, best first; none if the text compiles or nothing helps by the monotonic `deadline`."""
    first = _syntax_error(text)
    if first is None:
        return []
    parses = min(_MAX_PARSES, max(200, _MAX_PARSED_CHARACTERS // len(text)))
    queue, seen = [(0.0, Mended(0.0, 0, (), text), first)], {text}
    found: list[Mended] = []
    while queue and len(seen) < parses:
        _, state, error = heapq.heappop(queue)
        if found and state.cost + _COST_MARGIN > min(found).cost:
            continue
        for successor in _successors(state, error):
            if len(seen) >= parses or time.monotonic() > deadline:
                break
            if successor.text in seen:
                continue
            seen.add(successor.text)
            remaining = _syntax_error(successor.text)
            if remaining is None:
                found.append(successor)
            elif len(successor.titles) < _MAX_STEPS and _is_progress(error, remaining):
                # A step that moves the error to a later line has probably mended one of several.
                gain = len(successor.titles) * 0.9 if (remaining.lineno or 0) != (error.lineno or 0) else 0
                heapq.heappush(queue, (successor.cost - gain, successor, remaining))
    return [one for one in sorted(found) if one.cost <= min(found).cost + _COST_MARGIN][:_MAX_RESULTS]


def _is_progress(before: SyntaxError, after: SyntaxError) -> bool:
    if (after.lineno or 0, after.offset or 0) > (before.lineno or 0, (before.offset or 0) + 1):
        return True
    # The tokenizer's complaints come before the parser's, wherever they are.
    is_early = re.search("unterminated|never closed|unmatched|does not match|unindent|invalid .*character", before.msg)
    return after.msg != before.msg and (bool(is_early) or after.lineno == before.lineno)


def _successors(state: Mended, error: SyntaxError) -> Iterator[Mended]:
    lines = state.text.split("\n")
    index = min(max((error.lineno or 1) - 1, 0), len(lines) - 1)

    def changed(cost: float, title: str, new: dict[int, str]) -> Mended:
        text = "\n".join(new.get(number, line) for number, line in enumerate(lines))
        return Mended(state.cost + cost, state.line or min(new) + 1, (*state.titles, title), text)

    if isinstance(error, IndentationError) or re.search("outside|expected '(?:except|finally)", error.msg):
        yield from (changed(cost, "Correct the indentation", new) for cost, new in shifts(lines, index) if new)
    elif re.match(r"\s*(?:else|elif|except|finally)\b", lines[index]):
        yield from (changed(cost + 0.2, "Correct the indentation", new) for cost, new in shifts(lines, index) if new)
    if isinstance(error, IndentationError):
        return
    uses = Counter(word for line in lines for word in _words(line))
    for number, distance in _places(lines, index, error).items():
        names = uses - Counter(_words(lines[number]))
        for cost, title, line in mendings(lines[number], names):
            # Outside brackets, a comma would turn any two words into a tuple.
            if title != "Add a comma" or "comma" in error.msg or re.search(r"[(\[{]", line):
                yield changed(cost + distance, title, {number: line})


def _words(line: str) -> list[str]:
    return re.findall(r"\w+", code_of(line))


def _places(lines: list[str], index: int, error: SyntaxError) -> dict[int, float]:
    """The lines that may hold the cause, each with the cost of looking that far."""
    places = {index: 0.0}
    if opening := re.search(r"opening parenthesis .* on line (\d+)", error.msg):
        places[int(opening[1]) - 1] = 0.0
    if "never closed" in error.msg or "comma" in error.msg:
        following = range(index + 1, min(index + _LINES_OF_A_BRACKET, len(lines)))
        places |= {number: 0.1 for number in following if lines[number].strip()}
    if "triple-quoted" in error.msg:  # each later docstring has closed the one before it
        places |= {number: 0.1 for number in range(index) if re.search("\"\"\"|'''", lines[number])}
    previous = next((number for number in reversed(range(index)) if lines[number].strip()), index)
    return {previous: 0.3} | places
