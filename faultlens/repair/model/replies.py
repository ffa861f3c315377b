"""The shapes of a model's replies in `fix` and `generate`. Backends see their titles, so those stay as they are."""

from typing import Annotated

from pydantic import BaseModel, Field

from faultlens.llm.findings import LogicBug
from faultlens.llm.replies import FilePath, Sentence, at_most


class Replacement(BaseModel):
    """One edit: a text that occurs once in a file, and the text to put there."""

    path: FilePath
    old: str
    new: str


class Patch(BaseModel):
    """Edits that belong together."""

    explanation: Sentence
    edits: Annotated[list[Replacement], Field(max_length=8)]  # cutting a patch short would change its meaning


class WholeFile(BaseModel, title="Program"):
    """The text of a new module or test file."""

    code: str


class TaskSteps(BaseModel, title="Plan"):
    """The steps into which the model splits a long task."""

    steps: Annotated[list[Sentence], *at_most(8, "maxItems")]


class LogicBugs(BaseModel):
    """The bugs that the model sees in one file."""

    bugs: Annotated[list[LogicBug], *at_most(8, "maxItems")]


class Opinion(BaseModel):
    """The model's choice among numbered candidates."""

    reason: Sentence
    best: int
