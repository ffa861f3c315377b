"""Asks the model a question, and gives a valid answer or none. Whatever goes wrong becomes a warning."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Generic

from faultlens.base.credentials import masked_source
from faultlens.base.secrets import mask_secrets
from faultlens.base.trace import Trace
from faultlens.llm.backend import Backend, BackendError, Prompt, Reply
from faultlens.llm.budget import BudgetedBackend, BudgetSpent
from faultlens.llm.options import LEAST_CONTEXT_TOKENS, Model
from faultlens.llm.prompting import as_material, clipped, fill
from faultlens.llm.replies import InvalidReply, Shape, parse_reply, strict_schema
from faultlens.llm.scheduler import Scheduler
from faultlens.results.diagnoses import ModelUsage

# Of the tokens for a prompt. The context's share is fixed, so that it stays the same from one prompt to the next.
_CONTEXT_SHARE, _NEWS_SHARE = 0.78, 0.22
_TOKENS_FOR_INSTRUCTIONS = 550
_DEFAULT_THRESHOLD = 0.2


@dataclass(frozen=True, kw_only=True)
class Question(Generic[Shape]):
    purpose: str
    shape: type[Shape]
    context: Callable[[int], str]  # the material, in at most so many tokens
    request: str  # our instructions
    news: str = ""  # more material: look-ups, examples, and what became of earlier answers
    language: str = "Python"
    paths: Callable[[], Iterable[str]] = tuple  # those that the answer may name, once the context has been made


@dataclass(frozen=True)
class Answer(Generic[Shape]):
    value: Shape
    reply: Reply


class Client:
    def __init__(
        self,
        backend: Backend | None,
        options: Model,
        trace: Trace,
        *,
        scheduler: Scheduler | None = None,
        patience: int = 1,
    ) -> None:
        """Clients that work together share `turns`. The model is given up after `patience` failed calls in a row."""
        self.options = options
        self.trace = trace
        self.warnings: list[str] = []
        self.scheduler = scheduler or Scheduler(options.concurrency)
        self._backend = BudgetedBackend(backend, options, trace, self.scheduler)
        self.name = self._backend.name
        self.is_available = True
        own = getattr(backend, "uncertainty_threshold", _DEFAULT_THRESHOLD)
        self.threshold: float = own if options.uncertainty_threshold is None else options.uncertainty_threshold
        self._patience, self._failures = patience, 0
        self._tokens = options.context_tokens
        self._reply_tokens = options.reply_tokens

    @property
    def room_for_news(self) -> int:
        return int(_NEWS_SHARE * self._room)

    @property
    def _room(self) -> int:
        return self._tokens - _TOKENS_FOR_INSTRUCTIONS

    def usage(self) -> ModelUsage:
        return self._backend.usage()

    def warn(self, warning: str) -> None:
        self.warnings.append(mask_secrets(warning))

    def ask(self, question: Question[Shape], sample: int = 0) -> Answer[Shape] | None:
        request, cached = question.request, self.usage().cached_replies
        for _ in range(2):
            reply = self._send(question, request, sample)
            if reply is None:
                return None
            try:
                if reply.stop == "truncated":
                    raise InvalidReply(f"it was cut off at {self._reply_tokens:,} tokens")
                return Answer(parse_reply(reply.text, question.shape), reply)
            except InvalidReply as reason:
                fault, was_cut = str(reason), reply.stop == "truncated"
            request = fill("llm/prompts/correction.txt", request=question.request, fault=fault, was_cut=was_cut)
        advice = " --reply-tokens allows more." * was_cut
        advice += " --no-reply-cache asks anew." * (self.usage().cached_replies > cached)
        self.warn(f"The model was asked twice for {question.purpose}, and its reply is unusable: {fault}.{advice}")
        return None

    def _send(self, question: Question[Shape], request: str, sample: int) -> Reply | None:
        while self.is_available:
            tokens = self._tokens
            try:
                reply = self._backend.send(self._prompt(question, request, sample), question.purpose)
                if reply and reply.stop == "refused":
                    raise BackendError(f"it refused to give {question.purpose}")
                self._failures = 0
                return reply
            except BackendError as error:
                if error.kind == "too-long" and tokens > LEAST_CONTEXT_TOKENS:
                    self._tokens = min(self._tokens, max(tokens // 2, LEAST_CONTEXT_TOKENS))
                    self._reply_tokens = min(self._reply_tokens, self._tokens)  # servers count both
                    self.warn(
                        "A prompt was too long for the model, so less was sent. "
                        "--context-tokens and --reply-tokens together must fit its window."
                    )
                elif self._failures + 1 < self._patience and not isinstance(error, BudgetSpent):
                    self._failures += 1
                    self.warn(f"The model {self.name} did not give {question.purpose}: {error}.")
                    return None
                elif self.is_available:
                    self.is_available = False
                    self.warn(f"The model {self.name} is not asked any further: {error}.")
        return None

    def _prompt(self, question: Question[Shape], request: str, sample: int) -> Prompt:
        """Masking comes before clipping, which could make a secret unrecognisable."""
        room = int(_CONTEXT_SHARE * self._room)
        news = clipped(_sendable(question.news), self.room_for_news)
        return Prompt(
            system=fill("llm/prompts/system.txt", language=question.language),
            context=as_material(clipped(_sendable(question.context(room)), room)),
            request=(f"{as_material(news)}\n\n" if news else "") + _sendable(request),
            schema=strict_schema(question.shape, self._reply_tokens, sorted(map(_sendable, question.paths()))),
            max_tokens=self._reply_tokens,
            sample=sample,
            timeout=self.options.max_seconds,
        )


def _sendable(text: str) -> str:
    return masked_source(text).encode("utf-8", "replace").decode()
