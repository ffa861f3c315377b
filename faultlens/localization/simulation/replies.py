"""The shape of the model's reply. All questions about a cause share it, so that servers can cache their prefix."""

from typing import Annotated

from pydantic import BaseModel, BeforeValidator

from faultlens.llm.replies import Confidence, FilePath, Paragraph, Sentence, at_most
from faultlens.localization.simulation.look_ups import LookUp


def _as_text(value: object) -> str:
    return value if isinstance(value, str) else repr(value)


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
