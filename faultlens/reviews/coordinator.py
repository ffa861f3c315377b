"""Merges the reviewers' remarks by weight. One that only a single reviewer made is kept."""

import hashlib
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from faultlens.engine import terms
from faultlens.llm.code import MaskedCode
from faultlens.llm.findings import opinion
from faultlens.results.findings import LOGIC_BUG, Finding, PanelView, Severity
from faultlens.reviews.history import StoredFinding
from faultlens.reviews.reviewers import Remark, ReviewerAnswer

_NEAR = 2  # lines
_SAME_WORDS = 0.5  # of the shorter message

_Group = list[tuple[ReviewerAnswer, Remark]]


def merge(
    views: Sequence[ReviewerAnswer], weights: Mapping[str, float], code: MaskedCode
) -> Iterator[tuple[Finding, StoredFinding]]:
    by_window: dict[object, list[ReviewerAnswer]] = {}
    for view in views:
        by_window.setdefault(view.window, []).append(view)
    seen: Counter[str] = Counter()
    for own in by_window.values():
        for group in sorted(_groups(own, weights, code), key=lambda group: (group[0][1].line, group[0][1].kind)):
            finding = _finding(group, own, weights, code, seen)
            assert finding.review is not None
            asked = {view.reviewer: view.model for view in own}
            yield finding, StoredFinding(asked=asked, reporters=list(finding.review.reviewers))


def with_the_rules(of_rules: Sequence[Finding], of_panel: Sequence[Finding]) -> list[Finding]:
    """Where both say the same, the rule's finding stands, with the panel's view of it."""
    found = list(of_rules)
    by_line: dict[tuple[str, int], list[int]] = {}
    for number, one in enumerate(found):
        by_line.setdefault((one.path, one.line), []).append(number)
    for one in of_panel:
        assert one.review is not None
        said = {*terms.words(one.message), *terms.words(one.review.kind)}
        for number in by_line.get((one.path, one.line), ()):
            rule = found[number]
            is_the_same = not said.isdisjoint(terms.words(rule.rule)) or _share_words(one.message, rule.message)
            if rule.review is None and is_the_same:
                found[number] = replace(rule, review=one.review)
                break
        else:
            found.append(one)
    return sorted(found, key=lambda one: (one.path, one.line, one.column, one.rule))


def _groups(views: Sequence[ReviewerAnswer], weights: Mapping[str, float], code: MaskedCode) -> list[_Group]:
    """In each, the weightiest remark comes first."""
    path, groups = views[0].window.path, list[_Group]()

    def is_the_same(one: Remark, other: Remark) -> bool:
        statement = code.statement(path, one.line)
        is_one_place = one.line == other.line or (
            statement is not None and statement is code.statement(path, other.line)
        )
        quotes = sorted(("".join(remark.code.split()) for remark in (one, other)), key=len)
        if is_one_place and one.kind == other.kind and quotes[0] in quotes[1]:
            return True
        return (is_one_place or abs(one.line - other.line) <= _NEAR) and _share_words(one.message, other.message)

    remarks = [(view, remark) for view in views for remark in view.remarks]
    for view, remark in sorted(remarks, key=lambda pair: -weights[pair[0].reviewer] * pair[1].confidence):
        group = next((group for group in groups if is_the_same(group[0][1], remark)), None)
        if group is None:
            groups.append([(view, remark)])
        elif all(other is not view for other, _ in group):
            group.append((view, remark))
    return groups


def _share_words(one: str, other: str) -> bool:
    words, others = set(terms.words(one)), set(terms.words(other))
    return len(words & others) >= max(_SAME_WORDS * min(len(words), len(others)), 1)


def _finding(
    group: _Group, asked: Sequence[ReviewerAnswer], weights: Mapping[str, float], code: MaskedCode, seen: Counter[str]
) -> Finding:
    (first_view, first), votes = group[0], Counter[Severity]()
    for view, remark in group:
        votes[remark.severity] += round(1e6 * weights[view.reviewer] * remark.confidence)
    finding = opinion(code, LOGIC_BUG, first_view.window.path, first.line, first.message or first.kind)
    # The id outlives a move of the line and another wording.
    *above, own = ("".join(line.split()) for line in code.lines(finding.path)[: finding.line])
    identity = ascii((finding.path, own, first.kind)) + "+" * above.count(own)
    seen[identity] += 1
    review = PanelView(
        id=hashlib.sha256(f"{identity}{seen[identity]}".encode()).hexdigest()[:8],
        kind=first.kind,
        reviewers=tuple(view.reviewer for view in asked if any(view is other for other, _ in group)),
        consensus=len(group) > 1,
        score=round(votes.total() / 1e6 / sum(weights[view.reviewer] for view in asked), 3),
    )
    return replace(finding, severity=votes.most_common(1)[0][0], review=review)
