"""The shape of a model's reply in simulated debugging."""

from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator

from faultlens.llm.replies import Confidence, FilePath, Name, Paragraph, Sentence, at_most


def _as_text(value: object) -> object:
    return value if isinstance(value, str) else repr(value)


class LookUp(BaseModel):
    """The model's request for code that it was not shown."""

    kind: Literal["symbol", "callers", "search"]
    text: Name


class PredictedValue(BaseModel):
    """A variable, and what the model predicts that it holds."""

    name: Annotated[str, *at_most(60, "maxLength")]
    value: Annotated[str, BeforeValidator(_as_text), *at_most(120, "maxLength")]


class SimulatedStep(BaseModel):
    """A line that the model says is run."""

    path: FilePath
    line: int
    values: Annotated[list[PredictedValue], *at_most(4, "maxItems")] = []
    note: Sentence = ""


class Simulation(BaseModel):
    """The model's steps through the code, and its conclusion."""

    steps: Annotated[list[SimulatedStep], *at_most(12, "maxItems")]
    first_wrong_step: int = 0
    diagnosis: Paragraph
    faulty_path: FilePath
    faulty_line: int
    confidence: Confidence
    look_ups: Annotated[list[LookUp], *at_most(3, "maxItems")] = []
