"""What the panel has learnt about one project, and the weights that follow. docs/review.md describes the file."""

import contextlib
import hashlib
import math
import os
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from statistics import fmean
from typing import Annotated, Literal

from filelock import FileLock, Timeout
from platformdirs import user_state_path
from pydantic import BaseModel, Field, ValidationError

from faultlens.base.errors import FaultlensError
from faultlens.base.files import save_atomically

FLOOR = 0.05
REMEMBERED = 100
_STEEPNESS, _RATE = 2.0, 0.1
_NEUTRAL = 0.5
_CORRECTNESS, _UNIQUENESS, _AGREEMENT = 0.6, 0.2, 0.2
SCHEMA = 1
_MAX_OPEN = 5000  # findings without an outcome; the oldest are forgotten
_MAX_BYTES = 50_000_000
_SECONDS_TO_WAIT = 30

Outcome = Literal["accepted", "dismissed"]


@dataclass
class ReviewerScores:
    """How well a reviewer has done, and how far its weight has moved for that."""

    scores: list[float] = field(default_factory=list)  # the latest last
    moved: float = 0.0

    @property
    def performance(self) -> float:
        return fmean(self.scores) if self.scores else _NEUTRAL

    def add(self, score: float) -> None:
        self.scores = [*self.scores, round(score, 4)][-REMEMBERED:]


def weights_of(records: Mapping[str, ReviewerScores]) -> dict[str, float]:
    """They sum to 1, and none is under the floor."""
    mean = fmean(record.performance for record in records.values())
    raw = {
        name: max(1 / (1 + math.exp(-_STEEPNESS * (record.performance - mean))) + record.moved, 1e-9)
        for name, record in records.items()
    }
    floored: set[str] = set()
    while True:
        scale = (1 - FLOOR * len(floored)) / sum(value for name, value in raw.items() if name not in floored)
        low = {name for name, value in raw.items() if value * scale < FLOOR} - floored
        if not low:
            return {name: FLOOR if name in floored else value * scale for name, value in raw.items()}
        floored |= low


def learn(records: Mapping[str, ReviewerScores], reporters: Collection[str], *, is_true: bool) -> dict[str, float]:
    """Scores one finding's outcome for all who were asked about its code, and returns the scores."""
    weights, scores = weights_of(records), {}
    for name in records:
        has_reported = name in reporters
        others = {other: weight for other, weight in weights.items() if other != name}
        allied = sum(weight for other, weight in others.items() if (other in reporters) == has_reported)
        uniqueness = float(is_true) if has_reported and len(reporters) == 1 else _NEUTRAL
        agreement = allied / sum(others.values()) if others else _NEUTRAL
        correctness = float(has_reported == is_true)
        scores[name] = _CORRECTNESS * correctness + _UNIQUENESS * uniqueness + _AGREEMENT * agreement
    for name, record in records.items():
        record.add(scores[name])
        # Bounded, so that a reviewer can recover from a long bad run.
        record.moved = round(min(max(record.moved + _RATE * (scores[name] - fmean(scores.values())), -1), 1), 4)
    return scores


class StoredFinding(BaseModel):
    """Who reported a finding, who could have, and what the user made of it."""

    asked: dict[str, str]  # each reviewer that answered about that code, and its model
    reporters: list[str]
    outcome: Outcome | None = None


class History(BaseModel, allow_inf_nan=False):
    """The content of a history file."""

    version: Annotated[Literal[1], Field(alias="schema")]
    reviewers: dict[str, ReviewerScores] = {}
    models: dict[str, dict[str, ReviewerScores]] = {}  # by model and reviewer
    findings: dict[str, StoredFinding] = {}  # by id

    def records(self, names: Iterable[str]) -> dict[str, ReviewerScores]:
        return {name: self.reviewers.setdefault(name, ReviewerScores()) for name in names}

    def performance(self, model: str, reviewer: str) -> float:
        return self.models.get(model, {}).get(reviewer, ReviewerScores()).performance

    def remember(self, name: str, finding: StoredFinding) -> None:
        if name not in self.findings or self.findings[name].outcome is None:
            self.findings.pop(name, None)
            self.findings[name] = finding

    def conclude(self, name: str, outcome: Outcome) -> None:
        """Only a finding's first outcome teaches, so that saying it twice counts once."""
        finding = self.findings[name]
        if finding.outcome is None and finding.asked:
            scores = learn(self.records(finding.asked), finding.reporters, is_true=outcome == "accepted")
            for reviewer, model in finding.asked.items():
                self.models.setdefault(model, {}).setdefault(reviewer, ReviewerScores()).add(scores[reviewer])
        finding.outcome = outcome


def record_outcomes(file: Path, outcomes: Mapping[str, Outcome]) -> list[str]:
    """Let the panel learn from what became of findings, by their ids. Returns warnings."""
    warnings: list[str] = []
    with opened_history(file, warnings) as history:
        if unknown := [name for name in outcomes if name not in history.findings]:
            cause = " ".join([*warnings, f"No review of this project has a finding {unknown[0][:40]!r}."])
            raise FaultlensError(cause, "Give the id that `faultlens review` prints, with the same --history.")
        for name, outcome in outcomes.items():
            history.conclude(name, outcome)
    return warnings


def history_file(root: Path) -> Path:
    folder = os.environ.get("FAULTLENS_STATE_DIR") or user_state_path("faultlens", appauthor=False)
    return Path(folder, f"reviews-{hashlib.sha256(os.fsencode(root)).hexdigest()[:16]}.json")


@contextlib.contextmanager
def opened_history(file: Path, warnings: list[str]) -> Iterator[History]:
    """Locked while it is open, and saved if it has changed. Raises FaultlensError."""
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{file}.lock", timeout=_SECONDS_TO_WAIT):
            history = _read(file, warnings)
            before = _as_json(history)
            yield history
            unjudged = [name for name, one in history.findings.items() if one.outcome is None]
            for name in unjudged[:-_MAX_OPEN]:
                del history.findings[name]
            if (after := _as_json(history)) != before:
                save_atomically(file, after)
    except Timeout:
        raise FaultlensError(f"Another run holds {file}.", "Wait for it to end.") from None
    except OSError as error:
        raise FaultlensError(f"Cannot use {file}: {error.strerror}.", "Name another file with --history.") from None


def _as_json(history: History) -> bytes:
    return history.model_dump_json(by_alias=True, indent=1).encode() + b"\n"


def _read(file: Path, warnings: list[str]) -> History:
    empty = History.model_validate({"schema": SCHEMA})
    if not file.exists():
        return empty
    with file.open("rb") as stream:
        data = stream.read(_MAX_BYTES).removeprefix(b"\xef\xbb\xbf")
    try:
        return History.model_validate_json(data)
    except ValidationError as error:
        versions = [one["input"] for one in error.errors() if one["loc"] == ("schema",)]
        if versions and type(versions[0]) is int and versions[0] > SCHEMA:
            raise FaultlensError(f"{file} is in a newer format ({versions[0]}).", "Upgrade faultlens.") from None
        is_other_json = any(one["type"] == "model_type" or one["loc"] == ("schema",) for one in error.errors())
        if is_other_json or (data and file.suffix != ".json" and b'"schema"' not in data):
            raise FaultlensError(f"{file} is not a reviewers' history.", "Name another with --history.") from None
    aside = next(one for one in (Path(f"{file}.damaged-{n}") for n in count(1)) if not os.path.lexists(one))
    file.rename(aside)
    warnings.append(f"The reviewers' history cannot be read, so it starts anew. The old file is now {aside}.")
    return empty
