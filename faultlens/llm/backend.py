"""The protocol between faultlens and a language model."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, Protocol


@dataclass(frozen=True, kw_only=True)
class Prompt:
    """One question for a model. The user's message is `context` and then `request`."""

    system: str
    context: str  # shared by the prompts about one problem, and so worth caching
    request: str
    schema: Mapping[str, Any]  # the JSON Schema of the reply
    max_tokens: int
    sample: int  # 0 asks for the likeliest reply, and each other number for another draw
    timeout: float  # seconds
    # These two are not for the model. They tell which question this is, however it is worded.
    purpose: str = ""  # "a diagnosis"
    subject: str = ""  # the user's own texts that it is about, such as a test's id or a bug report


@dataclass(frozen=True, kw_only=True)
class Reply:
    """A model's answer to a prompt, and what it cost."""

    text: str
    stop: Literal["done", "truncated", "refused"] = "done"
    input_tokens: int = 0
    cached_input_tokens: int = 0
    output_tokens: int = 0
    logprobs: tuple[tuple[str, float], ...] = ()  # each token of `text`, with its natural log-probability


class BackendError(Exception):
    """No reply came. A `transient` failure is tried again, and after `too-long` less is sent."""

    def __init__(
        self,
        message: str,
        *,
        kind: Literal["transient", "too-long", "fatal"] = "fatal",
        retry_after: float | None = None,
    ) -> None:
        super().__init__(message)
        self.kind = kind
        self.retry_after = retry_after


class Unanswered(BackendError):
    """This question got no reply, which says nothing about the next."""


class Backend(Protocol):
    """A way to reach a model. It may also have an `uncertainty_threshold`."""

    @property
    def name(self) -> str:
        """Shown in reports. Cached replies are kept under it, so it must change when the model does."""

    def complete(self, prompt: Prompt) -> Reply:
        """Raises BackendError. It is called from several threads at once."""


def read_reply(fields: Mapping[str, Any]) -> Reply:
    """From the fields that a cache, a trace or a plug-in has given. Raises KeyError, TypeError or ValueError."""
    if fields["stop"] not in ("done", "truncated", "refused") or not isinstance(fields["text"], str):
        raise ValueError("not a reply")
    return Reply(
        text=fields["text"],
        stop=fields["stop"],
        input_tokens=int(fields["input_tokens"]),
        cached_input_tokens=int(fields["cached_input_tokens"]),
        output_tokens=int(fields["output_tokens"]),
        logprobs=tuple((str(token), float(logprob)) for token, logprob in fields["logprobs"]),
    )
