"""Takes back the user's own recent changes, and then as little of them as will do."""

import re
from collections.abc import Callable, Iterator, Sequence
from difflib import SequenceMatcher
from itertools import accumulate, chain, pairwise
from typing import NamedTuple

from faultlens.engine.edits import Edit, apply_edits
from faultlens.localization.causes.minimizing import minimize
from faultlens.project.sources import Source
from faultlens.repair.proposals import Proposal, Symptoms, edited_lines, edits_between

_FIRST_HUNKS, _MAX_HUNKS, _MAX_WORDS = 4, 60, 1000
_MAX_PAIRS_OF_LINES = 2500  # each line of a hunk is compared with each earlier one
_ALIKE = 0.6
_LEAST_SHARED_WORDS = 0.4  # below this, a line was written anew
_TOKEN = re.compile(r"""[ \t]*#[^\n]*|\s+|\w+|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|[<>=!]=|.""", re.DOTALL)


class Piece(NamedTuple):
    """An edit that takes back some of a change."""

    path: str
    edit: Edit


def changes_to_undo(symptoms: Symptoms) -> Iterator[list[Piece]]:
    """The most suspect hunks come alone, then all together and by files, and last the other hunks."""
    hunks = [
        Piece(path, edit)
        for path, earlier in symptoms.before_the_changes.items()
        if (source := symptoms.source(path))
        for edit in edits_between(source.text, earlier)
    ]
    hunks.sort(key=lambda hunk: -_suspicion(symptoms, hunk))
    alone = [[hunk] for hunk in hunks[:_MAX_HUNKS]]
    files = [[hunk for hunk in hunks if hunk.path == path] for path in dict.fromkeys(hunk.path for hunk in hunks)]
    together = [group for group in ([hunks, *files] if len(files) > 1 else files) if len(group) > 1]
    yield from (*alone[:_FIRST_HUNKS], *together[:_MAX_HUNKS], *alone[_FIRST_HUNKS:])


def undoing(symptoms: Symptoms, pieces: Sequence[Piece], title: str = "Undo a change") -> Proposal:
    """Raises UnfaithfulEdit."""
    by_source: dict[Source, list[Edit]] = {}
    for piece in pieces:
        by_source.setdefault(_source(symptoms, piece), []).append(piece.edit)
    (source, edits), *others = by_source.items()
    line, text = edited_lines(source.text, [min(edits)])[0], symptoms.parsed(source.path)
    # Where lines were only deleted, the place may be a blank line or a comment.
    near = (number for number in range(line, 0, -1) if text and number in text.outline.at_line)
    return Proposal(
        proposer="undo",
        title=f"{title}, also in {', '.join(other.path for other, _ in others)}" if others else title,
        source=source,
        edits=tuple(sorted(edits)),
        line=next(near, line),
        removes_code=sum(_growth(symptoms, piece) for piece in pieces) < 0,
        is_guess=True,
        elsewhere=tuple(apply_edits(other, some) for other, some in others),
    )


def smallest_part(symptoms: Symptoms, hunks: list[Piece], is_enough: Callable[[list[Piece]], bool]) -> Proposal:
    """By hunks, then by lines, and then by words within the lines that were only reworded."""

    def split(by: Callable[[str, Edit], Iterator[Edit]], piece: Piece) -> list[Piece]:
        return [Piece(piece.path, edit) for edit in by(_source(symptoms, piece).text, piece.edit)]

    hunks = minimize(hunks, is_enough)
    by_hunk = [split(_by_lines, hunk) for hunk in hunks]
    all_lines = list(chain.from_iterable(by_hunk))
    lines = minimize(all_lines, is_enough)
    restored = [line for hunk in by_hunk for line in _with_what_was_replaced(hunk, lines)]
    if restored != lines and is_enough(restored):
        lines = restored
    all_words = [word for line in lines for word in split(_by_words, line)]
    words = minimize(all_words, is_enough)
    neighbours = zip(all_lines, all_lines[1:], all_lines[2:], strict=False)
    between = [line for before, line, after in neighbours if before in lines and after in lines and line not in lines]
    if (indents := [line for line in between if _only_indents(symptoms, line)]) and is_enough(words + indents):
        words += indents  # or a closing bracket would be left at its new depth
    is_whole = len(lines) == len(all_lines) and len(words) == len(all_words)
    return undoing(symptoms, words, "Undo a change" if is_whole else "Undo a part of a change")


def _with_what_was_replaced(hunk: list[Piece], chosen: list[Piece]) -> list[Piece]:
    """If a new line goes, the old ones come back. Code with neither is what nobody wrote."""
    loses_a_line = any(not line.edit.text for line in hunk if line in chosen)
    return [line for line in hunk if line in chosen or (loses_a_line and line.edit.start == line.edit.end)]


def _source(symptoms: Symptoms, piece: Piece) -> Source:
    source = symptoms.source(piece.path)
    assert source is not None
    return source


def _only_indents(symptoms: Symptoms, piece: Piece) -> bool:
    today = _source(symptoms, piece).text[piece.edit.start : piece.edit.end]
    return today != piece.edit.text and today.lstrip() == piece.edit.text.lstrip() != ""


def _growth(symptoms: Symptoms, piece: Piece) -> int:
    """In lines."""
    return piece.edit.text.count("\n") - _source(symptoms, piece).text.count("\n", piece.edit.start, piece.edit.end)


def _suspicion(symptoms: Symptoms, hunk: Piece) -> float:
    lines = edited_lines(_source(symptoms, hunk).text, [hunk.edit])
    here = (one for one in symptoms.suspects if one.path == hunk.path)
    return max(
        (one.score for one in here if any(one.line - 1 <= line <= one.end_line + 1 for line in lines)), default=0
    )


def _by_lines(text: str, edit: Edit) -> Iterator[Edit]:
    """A line is paired with the next one of the earlier code that is like it."""
    today, earlier = text[edit.start : edit.end].splitlines(keepends=True), edit.text.splitlines(keepends=True)
    if len(today) * len(earlier) > _MAX_PAIRS_OF_LINES:
        yield from _line_for_line(edit, today, earlier)
        return
    position = edit.start
    for number, line in enumerate(today):
        ratios = [_likeness(line, other) for other in earlier]
        is_the_only_pair = len(today) == len(earlier) == 1 and line.split()[:1] == earlier[0].split()[:1]
        best = max(range(len(earlier)), key=ratios.__getitem__, default=None)
        if best is not None and not is_the_only_pair:
            rivals = (_likeness(later, earlier[best]) for later in today[number + 1 :])
            best = best if ratios[best] >= max([_ALIKE, *rivals]) else None
        if best:
            yield Edit(position, position, "".join(earlier[:best]))
        yield Edit(position, position + len(line), "" if best is None else earlier[best])
        position, earlier = position + len(line), earlier if best is None else earlier[best + 1 :]
    if earlier:
        yield Edit(position, position, "".join(earlier))


def _likeness(line: str, other: str) -> float:
    """Two assignments to one name are a pair. With the old one back below it, the new one would do nothing."""
    start = line.split()[:2]
    sets_the_same = start[1:] == ["="] and start == other.split()[:2]
    return max(SequenceMatcher(None, line.strip(), other.strip()).ratio(), _ALIKE if sets_the_same else 0)


def _line_for_line(edit: Edit, today: list[str], earlier: list[str]) -> Iterator[Edit]:
    """A long hunk is split only if it has kept its length, as when it was indented anew."""
    if len(today) != len(earlier):
        yield edit
        return
    for (start, end), line in zip(pairwise(accumulate(map(len, today), initial=edit.start)), earlier, strict=True):
        yield Edit(start, end, line)


def _by_words(text: str, edit: Edit) -> Iterator[Edit]:
    today, earlier = _TOKEN.findall(text[edit.start : edit.end]), _TOKEN.findall(edit.text)
    matcher = SequenceMatcher(None, today, earlier, autojunk=False)
    if max(len(today), len(earlier)) > _MAX_WORDS or matcher.ratio() < _LEAST_SHARED_WORDS:
        yield edit
        return
    starts = list(accumulate(map(len, today), initial=edit.start))
    for action, first, last, other_first, other_last in matcher.get_opcodes():
        if action != "equal":
            yield Edit(starts[first], starts[last], "".join(earlier[other_first:other_last]))
