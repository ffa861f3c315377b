"""What a model says, what became of it when it was checked, and what asking it cost."""

from dataclasses import dataclass
from typing import Literal

Check = Literal["confirmed", "contradicted", "unchecked"]
DebugMode = Literal["simulated", "real", "off"]


@dataclass(frozen=True, kw_only=True)
class StepValue:
    """The value that a model predicts for one name at a step, and whether the real run agrees."""

    name: str
    value: str  # as the model gave it
    check: Check = "unchecked"
    actual: str | None = None  # in the real run, where that contradicts it


@dataclass(frozen=True, kw_only=True)
class Step:
    """One line in a model's walk through the failing code."""

    path: str
    line: int
    note: str
    values: tuple[StepValue, ...]
    ran: bool | None = None  # whether the real test ran the line; None where that is not known


@dataclass(frozen=True, kw_only=True)
class Diagnosis:
    """A model's account of one cause. Only `trust`, `checks_out` and the checks in `steps` are faultlens's own."""

    model: str
    tests: tuple[str, ...]  # empty for a bug report
    path: str
    line: int
    text: str
    confidence: float  # the model's own, from 0 to 1
    trust: float  # the confidence, lowered by what could not be confirmed
    steps: tuple[Step, ...]
    first_wrong_step: int | None  # counted from 1
    saw_values: bool  # it was shown real values, so that repeating them proves little
    checks_out: bool = False  # the model is sure, and the real run bears its steps out, so its line comes first


@dataclass(frozen=True, kw_only=True)
class ModelUsage:
    """What was asked of one model, in calls, tokens and time."""

    model: str
    calls: int
    cached_replies: int  # answered from the reply cache, and so not among `calls`
    input_tokens: int
    cached_input_tokens: int  # the part of `input_tokens` that the server had cached
    output_tokens: int
    seconds: float
    unsent: tuple[str, ...] = ()  # in a dry run, the prompts
