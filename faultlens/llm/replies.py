"""Reads a model's reply into a shape: a pydantic class that the feature which asks has defined."""

import json
import math
from collections.abc import Sequence
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BaseModel, Field, ValidationError

_PATH_FIELDS = ("path", "faulty_path")
_MAX_CHARACTERS = 500_000
_MAX_STARTS = 5  # braces to try, in a reply that talks before its JSON


class InvalidReply(Exception):
    """A reply that cannot be used. The message says why, as a clause."""


def at_most(count: int, keyword: str) -> tuple[Any, Any]:
    """A server that enforces the schema stops there. From one that does not, the excess is dropped."""
    return AfterValidator(lambda value: value[:count]), Field(json_schema_extra={keyword: count})


def _as_fraction(value: float) -> float:
    fraction = value / 100 if 1 < value <= 100 else value
    return min(max(fraction, 0.0), 1.0) if math.isfinite(fraction) else 0.0


# The types of the fields of a reply.
Name = Annotated[str, *at_most(200, "maxLength")]
FilePath = Annotated[Name, AfterValidator(lambda path: path.removeprefix("./"))]
Sentence = Annotated[str, *at_most(200, "maxLength")]
Paragraph = Annotated[str, *at_most(600, "maxLength")]
Confidence = Annotated[float, AfterValidator(_as_fraction)]

Shape = TypeVar("Shape", bound=BaseModel)


def strict_schema(shape: type[BaseModel], reply_tokens: int, paths: Sequence[str] = ()) -> dict[str, Any]:
    """Servers that enforce a schema want every field required, and no other allowed.

    Small models repeat themselves until a list is full, so lists and texts are limited to what a reply has room for.
    They also write other things where a path belongs, so `paths` are the only choices there.
    """
    schema = shape.model_json_schema()
    limits = {"maxItems": max(reply_tokens // 200, 2), "maxLength": max(reply_tokens // 4, 120)}
    for part in (schema, *schema.get("$defs", {}).values()):
        part.pop("description", None)  # a shape's docstring is for readers of the source
        part.update(required=list(part["properties"]), additionalProperties=False)
        for name, field in part["properties"].items():
            if paths and name in _PATH_FIELDS:
                field["enum"] = list(paths)
            field.pop("default", None)
            field.pop("title", None)
            field.update({keyword: min(field[keyword], most) for keyword, most in limits.items() if keyword in field})
    return schema


def parse_reply(text: str, shape: type[Shape]) -> Shape:
    """Thinking, prose or a code fence around the object is passed over. Raises InvalidReply."""
    if len(text) > _MAX_CHARACTERS:
        raise InvalidReply("it is far too long")
    if not text.lstrip().startswith("{"):  # some servers leave the thinking in the text, and it may quote JSON
        text = text.partition("</think>")[2] or text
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
