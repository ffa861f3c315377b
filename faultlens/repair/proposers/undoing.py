"""Takes back the user's own recent changes, and then as little of them as will do."""

import re
from collections.abc import Callable, Iterator, Sequence
from difflib import SequenceMatcher
from itertools import accumulate, pairwise

from faultlens.engine.edits import Edit
from faultlens.localization.causes.minimizing import minimize
from faultlens.project.sources import Source
from faultlens.repair.proposals import Proposal, Symptoms, edited_lines, edits_between

_MAX_HUNKS, _MAX_WORDS = 60, 1000
_MAX_PAIRS_OF_LINES = 2500  # each line of a hunk is compared with each earlier one
_ALIKE = 0.6
_LEAST_SHARED_WORDS = 0.4  # below this, a line was written anew
_TOKEN = re.compile(r"""[ \t]*#[^\n]*|\s+|\w+|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|[<>=!]=|.""", re.DOTALL)


def undone_changes(symptoms: Symptoms) -> Iterator[Proposal]:
    """Each hunk, the most suspect first, and then all the hunks of a file."""
    hunks: list[Proposal] = []
    files: list[Proposal] = []
    for path, earlier in symptoms.before_the_changes.items():
        source = symptoms.source(path)
        edits = edits_between(source.text, earlier) if source else ()
        if source and edits:
            hunks += [undoing(symptoms, source, [edit]) for edit in edits]
            files += [undoing(symptoms, source, edits)] if len(edits) > 1 else []
    for group in (hunks, files):
        yield from sorted(group, key=lambda one: -_suspicion(symptoms, one))[:_MAX_HUNKS]


def undoing(symptoms: Symptoms, source: Source, edits: Sequence[Edit], title: str = "Undo a change") -> Proposal:
    line, text = edited_lines(source.text, [min(edits)])[0], symptoms.parsed(source.path)
    # Where lines were only deleted, the place may be a blank line or a comment.
    near = (number for number in range(line, 0, -1) if text and number in text.outline.at_line)
    growth = sum(edit.text.count("\n") - source.text.count("\n", edit.start, edit.end) for edit in edits)
    return Proposal(
        proposer="undo",
        title=title,
        source=source,
        edits=tuple(sorted(edits)),
        line=next(near, line),
        removes_code=growth < 0,
        is_guess=True,
    )


def _suspicion(symptoms: Symptoms, proposal: Proposal) -> float:
    lines = edited_lines(proposal.source.text, proposal.edits)
    here = (one for one in symptoms.suspects if one.path == proposal.source.path)
    return max(
        (one.score for one in here if any(one.line - 1 <= line <= one.end_line + 1 for line in lines)), default=0
    )


def smallest_part(symptoms: Symptoms, whole: Proposal, is_enough: Callable[[Proposal], bool]) -> Proposal:
    """By hunks, then by lines, and then by words within the lines that were only reworded."""
    text, edits = whole.source.text, list(whole.edits)
    title = whole.title
    for split in (None, _by_lines, _by_words):
        pieces = [piece for edit in edits for piece in split(text, edit)] if split else edits
        edits = minimize(pieces, lambda some: is_enough(undoing(symptoms, whole.source, some)))
        title = "Undo a part of a change" if split and len(edits) < len(pieces) else title
    return undoing(symptoms, whole.source, edits, title)


def _by_lines(text: str, edit: Edit) -> Iterator[Edit]:
    """A line is paired with the next one of the earlier code that is like it."""
    today, earlier = text[edit.start : edit.end].splitlines(keepends=True), edit.text.splitlines(keepends=True)
    if len(today) * len(earlier) > _MAX_PAIRS_OF_LINES:
        yield from _line_for_line(edit, today, earlier)
        return
    position = edit.start
    for number, line in enumerate(today):
        ratios = [SequenceMatcher(None, line.strip(), other.strip()).ratio() for other in earlier]
        is_the_only_pair = len(today) == len(earlier) == 1
        best = max(range(len(earlier)), key=ratios.__getitem__, default=None)
        if best is not None and not is_the_only_pair:
            rivals = (
                SequenceMatcher(None, later.strip(), earlier[best].strip()).ratio() for later in today[number + 1 :]
            )
            best = best if ratios[best] >= max([_ALIKE, *rivals]) else None
        if best:
            yield Edit(position, position, "".join(earlier[:best]))
        yield Edit(position, position + len(line), "" if best is None else earlier[best])
        position, earlier = position + len(line), earlier if best is None else earlier[best + 1 :]
    if earlier:
        yield Edit(position, position, "".join(earlier))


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
