"""Asks a model a question, and gives a valid answer or none. Whatever goes wrong becomes a warning."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic

from faultlens.base.secrets import mask_secrets
from faultlens.base.trace import Trace
from faultlens.llm.backend import Backend, BackendError, Prompt, Reply, Unanswered
from faultlens.llm.backends.replay import ReplayBackend
from faultlens.llm.budget import BudgetedBackend, BudgetSpent, Unreachable
from faultlens.llm.options import LEAST_CONTEXT_TOKENS, Model
from faultlens.llm.prompting import as_material, clipped, fill
from faultlens.llm.replies import InvalidReply, Shape, parse_reply, strict_schema
from faultlens.llm.scheduler import Scheduler

# Of the tokens for a prompt. The context's share is fixed, so that it stays the same from one prompt to the next.
_CONTEXT_SHARE, _NEWS_SHARE = 0.62, 0.38
_TOKENS_FOR_INSTRUCTIONS = 700
_DEFAULT_THRESHOLD = 0.2
_MANY_CALLS = 12
_PATIENCE = 3  # questions in a row for which the server was busy or away, after which it is given up


@dataclass(frozen=True, kw_only=True)
class Question(Generic[Shape]):
    """What a feature asks, before it is cut to the size of a prompt."""

    purpose: str  # for warnings. A replay finds the question by it too, so keep it as it is
    shape: type[Shape]
    context: Callable[[int], str]  # the material, in at most so many tokens
    request: str  # our instructions
    news: str = ""  # more material: look-ups, examples, and what became of earlier answers
    subject: str = ""  # the user's own texts among the material, which a replay requires to be the same
    language: str = "Python"
    paths: Sequence[str] = ()  # the only ones that the answer may name, if there are few


@dataclass(frozen=True)
class Answer(Generic[Shape]):
    """A valid reply, and what was read from it."""

    value: Shape
    reply: Reply


class Client:
    """One command's use of one model. Every prompt is put together here, and masked."""

    def __init__(
        self,
        backend: Backend | None,
        options: Model,
        trace: Trace,
        *,
        scheduler: Scheduler | None = None,
        patience: int = 1,
    ) -> None:
        """Clients that work together share a scheduler. A model is given up after `patience` fatal errors in a row."""
        self.options = options
        self.trace = trace
        self.warnings: list[str] = []
        self.is_available = True
        self.scheduler = scheduler or Scheduler(options.concurrency)
        self._backend = BudgetedBackend(backend, options, trace, self.scheduler)
        self.name, self.usage = self._backend.name, self._backend.usage
        own = getattr(backend, "uncertainty_threshold", _DEFAULT_THRESHOLD)
        self.threshold: float = own if options.uncertainty_threshold is None else options.uncertainty_threshold
        self._replay = backend if isinstance(backend, ReplayBackend) else None
        self._patience, self._failures = patience, 0
        self._tokens, self._reply_tokens = options.context_tokens, options.reply_tokens

    @property
    def room_for_news(self) -> int:
        return int(_NEWS_SHARE * (self._tokens - _TOKENS_FOR_INSTRUCTIONS))

    def warn(self, warning: str) -> None:
        if (warning := mask_secrets(warning)) not in self.warnings:
            self.warnings.append(warning)

    def announce(self, calls: int, say: Callable[[str], None]) -> None:
        """Tell the user of a large job before it starts."""
        most, is_cached = self.options.max_calls, self._backend.keeps_replies
        if calls <= min(most, _MANY_CALLS):
            return
        text = f"This takes {calls:,} calls to {self.name}"
        text += ", less those that are in the reply cache." if is_cached else "."
        if calls > most:
            text += f" --max-calls stops it at {most:,}"
            text += ", and a later run goes on from there." if is_cached else "."
        say(text)

    def ask(self, question: Question[Shape], sample: int = 0) -> Answer[Shape] | None:
        """After an invalid reply, the model is told what was wrong. After a cut one, it gets twice the room."""
        request, cached, factor = question.request, self.usage().cached_replies, 1
        for _ in range(2):
            if (reply := self._send(question, request, sample, factor)) is None:
                return None
            if was_cut := reply.stop == "truncated":
                fault, factor = f"it was cut off at {self._reply_tokens * factor:,} tokens or fewer", 2
                continue
            try:
                return Answer(parse_reply(reply.text, question.shape), reply)
            except InvalidReply as reason:
                fault = str(reason)
            request = fill("llm/prompts/correction.txt", request=question.request, fault=fault)
        warning = f"The model was asked twice for {question.purpose}, and its reply is unusable: {fault}."
        if was_cut:
            warning += " --reply-tokens allows more."
        if self.usage().cached_replies > cached:
            warning += " --no-reply-cache asks anew."
        self.warn(warning)
        return None

    def _send(self, question: Question[Shape], request: str, sample: int, factor: int) -> Reply | None:
        """`factor` multiplies the room for the reply."""
        while self.is_available:
            tokens = self._tokens
            try:
                reply = self._backend.send(self._prompt(question, request, sample, factor))
                if reply and reply.stop == "refused":
                    raise Unanswered("it refused")
            except BackendError as error:
                if error.kind != "too-long" or tokens <= LEAST_CONTEXT_TOKENS:
                    self._note_failure(error, question.purpose)
                    break
                self._tokens = min(self._tokens, max(tokens // 2, LEAST_CONTEXT_TOKENS))
                self._reply_tokens = min(self._reply_tokens, self._tokens)  # servers count both
                self.warn(
                    "A prompt was too long for the model, so less was sent. "
                    "--context-tokens and --reply-tokens together must fit its window."
                )
                continue
            self._failures = 0
            if self._replay and not self._replay.is_exact:
                self.warn(
                    "The trace's prompts differ from this run's, as they do with another version or other options. "
                    "Its replies to the same questions are used."
                )
            return reply
        return None

    def _note_failure(self, error: BackendError, purpose: str) -> None:
        if not isinstance(error, Unanswered):
            self._failures += 1
        patience = _PATIENCE if isinstance(error, Unreachable) else self._patience
        if isinstance(error, Unanswered) or (self._failures < patience and not isinstance(error, BudgetSpent)):
            self.warn(f"The model {self.name} did not give {purpose}: {error}.")
        elif self.is_available:
            self.is_available = False
            self.warn(f"The model {self.name} is not asked any further: {error}.")

    def _prompt(self, question: Question[Shape], request: str, sample: int, factor: int) -> Prompt:
        """Servers cache the schema, system text and context as one prefix, so none depends on earlier replies."""
        room = int(_CONTEXT_SHARE * (self._tokens - _TOKENS_FOR_INSTRUCTIONS))
        context = as_material(clipped(question.context(room), room))
        if question.news:
            request = f"{as_material(clipped(question.news, self.room_for_news))}\n\n{request}"
        return Prompt(
            system=fill("llm/prompts/system.txt", language=question.language),
            context=_sendable(context),
            request=_sendable(request),
            schema=strict_schema(question.shape, self.options.reply_tokens, sorted(map(_sendable, question.paths))),
            max_tokens=self._reply_tokens * factor,
            sample=sample,
            timeout=self.options.max_seconds,
            purpose=_sendable(question.purpose),
            subject=_sendable(question.subject),
        )


def _sendable(text: str) -> str:
    """Without secrets, and without the lone surrogates that stand for bytes which are not text."""
    return mask_secrets(text).encode("utf-8", "replace").decode()
