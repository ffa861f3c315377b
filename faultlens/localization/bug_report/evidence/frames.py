"""Frames of pasted tracebacks, which may come from another machine and another version of the code."""

from collections.abc import Iterator

from faultlens.engine import terms
from faultlens.engine.tracebacks import Frame
from faultlens.localization.bug_report.digest import FUNCTION
from faultlens.localization.bug_report.search import Corpus, ReportSearch
from faultlens.localization.features import Feature, SparseFeature


def features(search: ReportSearch) -> Iterator[Feature]:
    report, corpus = search.report, search.corpus
    present, near, innermost, outermost = (
        SparseFeature(f"frames.{name}", corpus.size) for name in ("present", "near", "innermost", "outermost")
    )
    in_file = SparseFeature("frames.file", len(corpus.paths), per_file=True)
    shown = corpus.find({terms.code_line(f.source) for t in report.tracebacks for f in t.frames}, "line")
    holders: dict[str, set[int]] = {}
    for term, place in zip(shown.word.tolist(), shown.text.tolist(), strict=True):
        holders.setdefault(shown.words[term], set()).add(place)
    for traceback in report.tracebacks:
        error = f"the report's {traceback.error}" if traceback.error else "the report's traceback"
        units: list[int] = []
        for frame in dict.fromkeys(reversed(traceback.frames)):
            path = corpus.matcher.match(frame.path)
            if path is not None and path in corpus.file_number:
                in_file.add(corpus.file_number[path], 1 / (1 + len(units)) ** 0.5, f"its file is on the way to {error}")
            unit = _locate(frame, path, corpus, holders.get(terms.code_line(frame.source), set()))
            if unit is not None and unit not in units:
                units.append(unit)
        for depth, unit in enumerate(units):
            reason = f"on the way to {error}" if depth else f"the project's innermost frame in {error}"
            present.add(unit, 1.0, reason)
            near.add(unit, 1 / (1 + depth), reason)
            innermost.add(unit, depth == 0, reason)
            outermost.add(unit, 1 / (len(units) - depth), reason)
    yield from (present, near, innermost, outermost, in_file)


def _locate(frame: Frame, path: str | None, corpus: Corpus, holders: set[int]) -> int | None:
    """The frame's unit. Line numbers shift between versions, so its name and its line of code count for more."""
    named = [unit for unit in corpus.by_short_name.get(frame.function, []) if corpus.kind[unit] == FUNCTION]
    if path is None:  # the file may have moved since: name and code together still identify the function
        moved = holders.intersection(named)
        return moved.pop() if len(moved) == 1 else None
    units = corpus.units_of(path)
    named = [unit for unit in named if unit in units]
    quoted = sorted(unit for unit in holders if unit in units)
    if candidates := [unit for unit in named if unit in holders] or named or quoted:
        return min(candidates, key=lambda u: max(corpus.first_line[u] - frame.line, frame.line - corpus.end_line[u]))
    unit = corpus.unit_at(path, frame.line)
    if unit is not None and frame.function == "<module>" and corpus.kind[unit] == FUNCTION:
        return None
    return unit
