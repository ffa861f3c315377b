"""Why a place is suspected: the signals that added most to its score, in words."""

from collections.abc import Iterable, Mapping

from faultlens.localization.bug_report.signals import Signal

_MAX_REASONS = 4
_NOTABLE = 0.2  # of a signal's usual maximum of 1
_LEAST_WEIGHT = 0.3  # signals overlap, so the fit may give a plain fact's weight to a vaguer twin
_LIKENESS = ("words.", "history.", "calls.", "names.uses", "names.function_plain", "names.class_plain")


class Reasons:
    def __init__(self, signals: Iterable[Signal], weights: Mapping[str, float]) -> None:
        self._weighted = [(s, max(weights.get(s.name, 0.0), _LEAST_WEIGHT)) for s in signals if s.explain]

    def of(self, place: int, file: int = 0) -> tuple[str, ...]:
        """One reason of each kind at most. Facts that a reader can check come before mere likeness."""
        found = []
        for number, (signal, weight) in enumerate(self._weighted):
            if (value := float(signal.values[file if signal.per_file else place])) > 0:
                is_likeness = signal.name.startswith(_LIKENESS)
                found.append((value < _NOTABLE, is_likeness, signal.per_file, -value * weight, number))
        reasons: dict[str, str] = {}
        for is_faint, _, per_file, _, number in sorted(found):
            if len(reasons) == _MAX_REASONS or (reasons and is_faint):
                break
            signal = self._weighted[number][0]
            kind = signal.name.partition(".")[0]
            if kind not in reasons and signal.explain and (reason := signal.explain(file if per_file else place)):
                reasons[kind] = reason
        return tuple(dict.fromkeys(reasons.values()))
