"""The shapes of a model's replies in `document`."""

from typing import Annotated

from pydantic import BaseModel

from faultlens.llm.replies import Name, Paragraph, Sentence, at_most


class FunctionNotes(BaseModel):
    """What one function is meant to do."""

    name: Name
    summary: Sentence
    precondition: Sentence = ""
    postcondition: Sentence = ""


class LineNote(BaseModel):
    """What one line is for."""

    line: int
    note: Sentence


class WindowNotes(BaseModel):
    """The notes on one window of a file."""

    functions: Annotated[list[FunctionNotes], *at_most(20, "maxItems")]
    lines: Annotated[list[LineNote], *at_most(8, "maxItems")] = []


class ComponentNotes(BaseModel):
    """The notes on a file as a whole."""

    responsibility: Sentence
    state: Sentence = ""


class ArchitectureNotes(BaseModel):
    """The notes on the whole project."""

    overview: Paragraph
    data_flow: Paragraph = ""
    invariants: Annotated[list[Sentence], *at_most(5, "maxItems")] = []
