"""Merges the reviewers' remarks by weight, and joins them with the rules' findings. A lone remark is kept."""

import hashlib
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from faultlens.engine import terms
from faultlens.llm.code import MaskedCode
from faultlens.llm.findings import opinion
from faultlens.results.findings import LOGIC_BUG, Finding, PanelView, Severity
from faultlens.reviews.reviewers import Remark, WindowReview

_NEAR = 2  # lines
_SAME_WORDS = 0.5  # of the shorter message


def merge(review: WindowReview, weights: Mapping[str, float], code: MaskedCode) -> Iterator[tuple[Finding, PanelView]]:
    """A finding for each thing that was said about the window, in the words of its weightiest remark."""
    path, repeats = review.window.path, Counter[str]()
    for first, by_reviewer in _groups(review, weights, code):
        votes = Counter[Severity]()
        for reviewer, remark in by_reviewer.items():
            votes[remark.severity] += round(1e6 * weights[reviewer] * remark.confidence)
        # Histories hold the id, which outlives a move of the line and another wording.
        *above, own = ("".join(line.split()) for line in code.lines(path)[: first.line])
        identity = ascii((path, own, first.kind)) + "+" * above.count(own)
        repeats[identity] += 1
        view = PanelView(
            id=hashlib.sha256(f"{identity}{repeats[identity]}".encode()).hexdigest()[:8],
            kind=first.kind,
            reviewers=tuple(reviewer for reviewer in review.models if reviewer in by_reviewer),
            consensus=len(by_reviewer) > 1,
            score=round(votes.total() / 1e6 / sum(weights[reviewer] for reviewer in review.models), 3),
        )
        finding = opinion(code, LOGIC_BUG, path, first.line, first.message or first.kind)
        yield replace(finding, severity=votes.most_common(1)[0][0], review=view), view


def with_the_rules(of_rules: Sequence[Finding], of_panel: Sequence[tuple[Finding, PanelView]]) -> list[Finding]:
    """Where both say the same, the rule's finding stands, with the panel's view of it."""
    by_line: dict[tuple[str, int], list[Finding]] = {}
    for finding in of_rules:
        by_line.setdefault((finding.path, finding.line), []).append(finding)
    for finding, view in of_panel:
        said = {*terms.words(finding.message), *terms.words(view.kind)}
        there = by_line.setdefault((finding.path, finding.line), [])
        for number, other in enumerate(there):
            is_the_same = not said.isdisjoint(terms.words(other.rule)) or _share_words(finding.message, other.message)
            if other.review is None and is_the_same:
                there[number] = replace(other, review=view)
                break
        else:
            there.append(finding)
    found = (finding for there in by_line.values() for finding in there)
    return sorted(found, key=lambda one: (one.path, one.line, one.column, one.rule))


def _groups(
    review: WindowReview, weights: Mapping[str, float], code: MaskedCode
) -> list[tuple[Remark, dict[str, Remark]]]:
    """The remarks that say the same: the weightiest, and that of each reviewer."""
    groups: list[tuple[Remark, dict[str, Remark]]] = []
    for reviewer, remark in sorted(review.remarks, key=lambda said: -weights[said[0]] * said[1].confidence):
        for first, by_reviewer in groups:
            if _say_the_same(
                by_reviewer.get(reviewer, first), remark, code, review.window.path, reviewer in by_reviewer
            ):
                by_reviewer.setdefault(reviewer, remark)
                break
        else:
            groups.append((remark, {reviewer: remark}))
    return sorted(groups, key=lambda group: (group[0].line, group[0].kind))


def _say_the_same(one: Remark, other: Remark, code: MaskedCode, path: str, is_one_reviewer: bool) -> bool:
    """Reviewers file one defect under different kinds. Two kinds from one reviewer are two defects."""
    is_one_place = (code.statement(path, one.line) or one.line) == (code.statement(path, other.line) or other.line)
    shorter, longer = sorted(("".join(remark.code.split()) for remark in (one, other)), key=len)
    if is_one_place and shorter in longer and (one.kind == other.kind or not is_one_reviewer):
        return True
    return (is_one_place or abs(one.line - other.line) <= _NEAR) and _share_words(one.message, other.message)


def _share_words(one: str, other: str) -> bool:
    words, others = set(terms.words(one)), set(terms.words(other))
    return len(words & others) >= max(_SAME_WORDS * min(len(words), len(others)), 1)
