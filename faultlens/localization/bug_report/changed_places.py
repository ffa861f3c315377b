"""Which of today's files and units each earlier commit changed."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from faultlens.base.secrets import mask_secrets
from faultlens.localization.bug_report.commits import Commit
from faultlens.localization.features import Feature, Indices, Vector

_Change = tuple[int, int, float]  # a commit, a file or unit that it changed, and how sure that is


@dataclass(frozen=True)
class ChangedPlaces:
    """One row for each pair of a commit and a place that it changed, in order of commit. Places are files or units."""

    commit: Indices
    place: Indices
    share: Vector  # less where the commit changed many places
    labels: list[str]  # what a sentence calls each place
    per_file: bool

    def total(self, of_commits: Vector) -> Vector:
        """For each place, its share of the values of the commits that changed it."""
        return np.bincount(self.place, of_commits[self.commit] * self.share, len(self.labels)).astype(float)

    def best_commit(self, place: int, of_commits: Vector) -> int:
        own = self.commit[self.place == place]
        return int(own[of_commits[own].argmax()])

    def feature(self, name: str, values: Vector, reason: Callable[[int], str] | None = None) -> Feature:
        return Feature(name.replace(".", ".file_") if self.per_file else name, values, reason, per_file=self.per_file)


def changed_places(commits: list[Commit], paths: list[str], file_of: Indices, names: list[str]) -> list[ChangedPlaces]:
    """The files, then the units, as far as any were changed. `file_of` and the short `names` are those of the units."""
    file_number = {path: number for number, path in enumerate(paths)}
    named: dict[tuple[int, str], list[int]] = {}
    for unit, key in enumerate(zip(file_of.tolist(), names, strict=True)):
        named.setdefault(key, []).append(unit)
    in_files: list[_Change] = []
    in_units: list[_Change] = []
    for number, commit in enumerate(commits):
        for path, changed_names in commit[3].items():
            if (file := file_number.get(path)) is not None:
                in_files.append((number, file, 1.0))
                for name in changed_names:
                    units = named.get((file, name), [])  # a hunk gives no class, so namesakes share the change
                    in_units += [(number, unit, 1 / len(units)) for unit in units]
    near = [f"code at or near {name}" for name in names]  # a hunk names only the definition above it
    levels = ((in_files, ["its file"] * len(paths), True), (in_units, near, False))
    return [_as_table(changes, labels, per_file) for changes, labels, per_file in levels if changes]


def _as_table(changes: list[_Change], labels: list[str], per_file: bool) -> ChangedPlaces:
    commit, place, certainty = (np.array(column) for column in zip(*changes, strict=True))
    return ChangedPlaces(commit, place, certainty / np.sqrt(np.bincount(commit, certainty)[commit]), labels, per_file)


def quoted(commit: Commit) -> str:
    return f'{commit[0][:8]} "{mask_secrets(commit[1])[:100]}"'
