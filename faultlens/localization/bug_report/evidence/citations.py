"""What was changed by the commits that the report cites: by their id, or by the number of a pull request or issue."""

import re
from collections.abc import Iterator
from functools import partial

import numpy as np

from faultlens.localization.bug_report.changed_places import ChangedPlaces, quoted
from faultlens.localization.bug_report.search import ReportSearch
from faultlens.localization.features import Feature

_SHORTEST_ID = 7
_ID = re.compile(rf"\b[0-9a-f]{{{_SHORTEST_ID},40}}\b")
_NUMBER = re.compile(r"(?:#|/pull/|/issues/|/ticket/|/merge_requests/|GH-?)(\d{2,6})\b")  # "#1" is mostly a count


def features(search: ReportSearch) -> Iterator[Feature]:
    commits, cited = search.commits, _cited(search)
    is_cited = np.isin(np.arange(len(commits)), list(cited)).astype(float)

    def reason(changed: ChangedPlaces, place: int) -> str:
        number = changed.best_commit(place, is_cited)
        return f"the report cites {cited[number]} changed {changed.labels[place]}: {quoted(commits[number])}"

    for changed in search.changed_places:
        yield changed.feature("citations.changed", changed.total(is_cited).clip(max=1), partial(reason, changed))


def _cited(search: ReportSearch) -> dict[int, str]:
    """For each cited commit's position, the words that say how it is cited."""
    ids = {spelled[:_SHORTEST_ID]: spelled for spelled in _ID.findall(search.report.text)}
    numbers = set(_NUMBER.findall(search.report.text))
    cited = {}
    for position, (name, subject, _, _) in enumerate(search.commits):
        if (spelled := ids.get(name[:_SHORTEST_ID])) and name.startswith(spelled):
            cited[position] = "a commit that"
        elif shared := numbers and numbers.intersection(_NUMBER.findall(subject)):
            cited[position] = f"#{min(shared)}, and a commit with that number"
    return cited
