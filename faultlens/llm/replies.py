"""The shapes of the model's replies, and how a text becomes one."""

import json
import math
from collections.abc import Sequence
from typing import Annotated, Any, Literal, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, ValidationError

from faultlens.llm.backend import PATH_FIELDS

_MAX_CHARACTERS = 500_000
_MAX_STARTS = 5  # braces to try, in a reply that talks before its JSON


class InvalidReply(Exception):
    """The message says why, as a clause."""


def _at_most(count: int, keyword: str) -> tuple[Any, Any]:
    """A server that enforces the schema stops there. From one that does not, the excess is dropped."""
    return AfterValidator(lambda value: value[:count]), Field(json_schema_extra={keyword: count})


def _as_text(value: object) -> object:
    return value if isinstance(value, str) else repr(value)


def _as_fraction(value: float) -> float:
    fraction = value / 100 if 1 < value <= 100 else value
    return min(max(fraction, 0.0), 1.0) if math.isfinite(fraction) else 0.0


_Name = Annotated[str, *_at_most(200, "maxLength")]
_Path = Annotated[_Name, AfterValidator(lambda path: path.removeprefix("./"))]
_Sentence = Annotated[str, *_at_most(200, "maxLength")]
_Paragraph = Annotated[str, *_at_most(600, "maxLength")]
_Confidence = Annotated[float, AfterValidator(_as_fraction)]


class LookUp(BaseModel):
    kind: Literal["symbol", "callers", "search"]
    text: _Name


class Value(BaseModel):
    name: Annotated[str, *_at_most(60, "maxLength")]
    value: Annotated[str, BeforeValidator(_as_text), *_at_most(120, "maxLength")]


class SimulatedStep(BaseModel):
    path: _Path
    line: int
    values: Annotated[list[Value], *_at_most(4, "maxItems")] = []
    note: _Sentence = ""


class Simulation(BaseModel):
    steps: Annotated[list[SimulatedStep], *_at_most(12, "maxItems")]
    first_wrong_step: int = 0
    diagnosis: _Paragraph
    faulty_path: _Path
    faulty_line: int
    confidence: _Confidence
    look_ups: Annotated[list[LookUp], *_at_most(3, "maxItems")] = []


class Replacement(BaseModel):
    path: _Path
    old: str
    new: str


class Patch(BaseModel):
    explanation: _Sentence
    edits: Annotated[list[Replacement], Field(max_length=8)]  # cutting a patch short would change its meaning


class Program(BaseModel):
    code: str


class Plan(BaseModel):
    steps: Annotated[list[_Sentence], *_at_most(8, "maxItems")]


class LogicBug(BaseModel):
    line: int
    code: _Sentence
    message: _Sentence
    confidence: _Confidence


class LogicBugs(BaseModel):
    bugs: Annotated[list[LogicBug], *_at_most(8, "maxItems")]


class Remark(LogicBug):
    kind: Literal["syntax", "logic", "control-flow", "state", "security", "design"]
    severity: Literal["error", "warning", "info"]


class Remarks(BaseModel):
    findings: Annotated[list[Remark], *_at_most(8, "maxItems")]


class FunctionNotes(BaseModel):
    name: _Name
    summary: _Sentence
    precondition: _Sentence = ""
    postcondition: _Sentence = ""


class LineNote(BaseModel):
    line: int
    note: _Sentence


class WindowNotes(BaseModel):
    functions: Annotated[list[FunctionNotes], *_at_most(20, "maxItems")]
    lines: Annotated[list[LineNote], *_at_most(8, "maxItems")] = []


class ComponentNotes(BaseModel):
    responsibility: _Sentence
    state: _Sentence = ""


class ArchitectureNotes(BaseModel):
    overview: _Paragraph
    data_flow: _Paragraph = ""
    invariants: Annotated[list[_Sentence], *_at_most(5, "maxItems")] = []


class Opinion(BaseModel):
    reason: _Sentence
    best: int


Shape = TypeVar("Shape", bound=BaseModel)


def strict_schema(shape: type[BaseModel], reply_tokens: int, paths: Sequence[str] = ()) -> dict[str, Any]:
    """Servers that enforce a schema want every field required, and no other allowed.

    Small models repeat themselves until a list is full, so lists and texts are limited to what a reply has room for.
    They also write other things where a path belongs, so `paths` are the only choices there.
    """
    schema = shape.model_json_schema()
    limits = {"maxItems": max(reply_tokens // 200, 2), "maxLength": max(reply_tokens // 4, 120)}
    for part in (schema, *schema.get("$defs", {}).values()):
        part.update(required=list(part["properties"]), additionalProperties=False)
        for name, field in part["properties"].items():
            field.update({"enum": list(paths)} if paths and name in PATH_FIELDS else {})
            field.pop("default", None)
            field.pop("title", None)
            field.update({keyword: min(field[keyword], most) for keyword, most in limits.items() if keyword in field})
    return schema


def parse_reply(text: str, shape: type[Shape]) -> Shape:
    """Prose or a code fence around the object is passed over. Raises InvalidReply."""
    if len(text) > _MAX_CHARACTERS:
        raise InvalidReply("it is far too long")
    try:
        # Encoding drops lone surrogates, which JSON can spell and nothing can save.
        data = json.dumps(_first_object(text), ensure_ascii=False).encode("utf-8", "replace")
        return shape.model_validate_json(data)
    except ValidationError as error:
        first = error.errors()[0]
        raise InvalidReply(f"{'.'.join(map(str, first['loc'])) or 'its JSON'}: {first['msg']}") from None
    except RecursionError:
        raise InvalidReply("it is nested too deeply") from None


def _first_object(text: str) -> object:
    start = -1
    for _ in range(_MAX_STARTS):
        if (start := text.find("{", start + 1)) < 0:
            break
        try:
            return json.JSONDecoder(strict=False).raw_decode(text, start)[0]
        except json.JSONDecodeError as error:
            start = max(start, error.pos - 1)  # an object inside a broken one is not the reply
        except ValueError:  # a number with thousands of digits
            break
    raise InvalidReply("it holds no JSON object")
