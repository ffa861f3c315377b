"""Why a place is suspected: the signals that added most to its score, in words."""

from collections.abc import Iterable, Mapping

from faultlens.localization.bug_report.signals import Signal

_MAX_REASONS = 4
_NOTABLE = 0.25  # of a signal's usual maximum of 1
_OBSERVED = frozenset({"frames", "quotes", "paths", "imports", "inheritance", "names"})


class Reasons:
    def __init__(self, signals: Iterable[Signal], weights: Mapping[str, float]) -> None:
        self._weighted = [(s, weights[s.name]) for s in signals if s.explain and weights.get(s.name, 0.0) > 0]

    def of(self, place: int, file: int = 0) -> tuple[str, ...]:
        """One reason of each kind at most; what is true of the place itself comes before what is true of its file."""
        found = []
        for number, (signal, weight) in enumerate(self._weighted):
            value = float(signal.values[file if signal.per_file else place])
            if value > 0:
                kind = signal.name.partition(".")[0]
                # A fact that the reader can check persuades more than a likeness of words with the same weight.
                share = value * weight * (2 if kind in _OBSERVED else 1)
                found.append((value < _NOTABLE, signal.per_file, -share, kind, number))
        reasons: dict[str, str] = {}
        for is_faint, per_file, _, kind, number in sorted(found):
            if len(reasons) == _MAX_REASONS or (reasons and is_faint):
                break
            if kind not in reasons and (explain := self._weighted[number][0].explain):
                reasons[kind] = explain(file if per_file else place)
        return tuple(dict.fromkeys(reasons.values()))
