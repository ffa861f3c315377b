"""Narrows a line of commits down to the one at which a test stops passing. It knows nothing of git or of tests."""

from collections.abc import Callable, Iterator, Sequence
from typing import Literal

Verdict = Literal["good", "bad", "unknown"]

_GROWTH = 3  # of each step back
_MAX_UNKNOWN_IN_A_ROW = 8


class Bisection:
    """Commits are numbered from the newest, 0, which is bad. No good one need be known.

    `likely` are a few commits to try first. `relevant` are all that can be expected to matter; the others are
    tried only if none of those is to blame.
    """

    def __init__(
        self, length: int, judge: Callable[[int], Verdict], likely: Sequence[int], relevant: Sequence[int]
    ) -> None:
        self.bad = 0  # the oldest bad commit that is newer than `good`
        self.good: int | None = None
        self._length, self._judge, self._likely, self._relevant = length, judge, likely, relevant
        self._verdicts: dict[int, Verdict] = {0: "bad"}

    def run(self) -> None:
        """Afterwards `good` is None, or only commits that could not be judged lie between it and `bad`."""
        for commit in self._steps_back():
            if commit < self._length and self._probe(commit) == "good":
                break
        unknown = 0
        while self.good is not None and unknown < _MAX_UNKNOWN_IN_A_ROW:
            untried = [commit for commit in range(self.bad + 1, self.good) if commit not in self._verdicts]
            if not untried:
                return
            aim = self._aim(self.good)
            unknown = unknown + 1 if self._probe(min(untried, key=lambda one: abs(one - aim))) == "unknown" else 0

    def has_unknown(self) -> bool:
        return "unknown" in self._verdicts.values()

    def _probe(self, commit: int) -> Verdict:
        if commit not in self._verdicts:
            self._verdicts[commit] = self._judge(commit)
        if self._verdicts[commit] == "good":
            self.good = commit
        limit = self.good or self._length
        self.bad = max(one for one, verdict in self._verdicts.items() if verdict == "bad" and one < limit)
        return self._verdicts[commit]

    def _steps_back(self) -> Iterator[int]:
        """Short steps come first: long ago the test may have failed for a reason that was since mended."""
        yield from (commit + 1 for commit in self._likely)
        step = 1
        while step < len(self._relevant):
            if self._relevant[step - 1] >= self.bad:
                yield self._relevant[step - 1] + 1
            step *= _GROWTH
        yield from (min(commit + 1, self._length - 1) for commit in self._relevant[-1:])
        # The test may pass only on a stretch that the steps went over, just after what it needs was added.
        while (gap := self._gap_before_unknown()) is not None:
            yield gap
        yield self._length - 1

    def _gap_before_unknown(self) -> int | None:
        bad = self.bad
        unknown = min((commit for commit in self._verdicts if commit > bad), default=bad)
        between = [commit + 1 for commit in self._relevant if bad < commit + 1 < unknown]
        return between[len(between) // 2] if between else None

    def _aim(self, good: int) -> int:
        """A commit is shown to be at fault by two probes: of itself, and of the one before it."""
        suspects = [commit for commit in self._likely if self.bad <= commit < good][:1]
        suspects = suspects or [commit for commit in self._relevant if self.bad <= commit < good]
        if len(suspects) > 1:
            return suspects[len(suspects) // 2]
        if suspects:
            return suspects[0] if suspects[0] > self.bad else suspects[0] + 1
        return (self.bad + good) // 2
