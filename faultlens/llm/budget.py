"""Gets one reply to one prompt: from the reply cache, or else from the backend, within the budgets."""

import contextlib
import hashlib
import json
import threading
import time
from collections import Counter
from dataclasses import asdict, replace

from faultlens.base.secrets import mask_secrets
from faultlens.base.trace import Trace
from faultlens.engine.cache import store
from faultlens.llm.backend import Backend, BackendError, Prompt, Reply, read_reply
from faultlens.llm.backends.replay import ReplayBackend
from faultlens.llm.options import Model
from faultlens.llm.prompting import count_tokens
from faultlens.llm.scheduler import Scheduler
from faultlens.results.diagnoses import ModelUsage

_PAUSES = (0.5, 2.0, 8.0)  # before each retry, unless the server asks for more
_LEAST_REPLY_TOKENS = 4000  # a call is made with a smaller reply than was asked for, if the budget leaves this much


class BudgetSpent(BackendError):
    """A limit on calls, tokens or time has been reached."""


class Unreachable(BackendError):
    """A failure that may pass has outlasted the retries."""


class _WaitingTime:
    """The time during which at least one call or pause was under way."""

    def __init__(self) -> None:
        self._past, self._since, self._waiting = 0.0, 0.0, 0

    @property
    def seconds(self) -> float:
        return self._past + (time.monotonic() - self._since if self._waiting else 0.0)

    def __enter__(self) -> None:
        self._past, self._since = self.seconds, time.monotonic()
        self._waiting += 1

    def __exit__(self, *_error: object) -> None:
        self._past, self._since = self.seconds, time.monotonic()
        self._waiting -= 1


class BudgetedBackend:
    """A backend with the reply cache, the budgets, retries and the trace around it."""

    def __init__(self, backend: Backend | None, options: Model, trace: Trace, scheduler: Scheduler) -> None:
        named = backend or options.backend
        self.name = named if isinstance(named, str) else str(named.name)
        self._backend = backend
        self._options = options
        self._trace = trace
        self._scheduler = scheduler
        self.keeps_replies = options.reply_cache and not isinstance(backend, ReplayBackend)
        self._counts = Counter(calls=0, cached_replies=0, input_tokens=0, cached_input_tokens=0, output_tokens=0)
        self._reserved = 0  # the tokens that calls under way may yet use
        self._waited = _WaitingTime()
        self._unsent: dict[str, None] = {}

    def usage(self) -> ModelUsage:
        seconds = round(self._waited.seconds, 1)
        return ModelUsage(model=self.name, seconds=seconds, unsent=tuple(self._unsent), **self._counts)

    def send(self, prompt: Prompt) -> Reply | None:
        """None in a dry run. Raises BackendError, but never a transient one."""
        if self._backend is None:
            self._unsent[f"{prompt.system}\n\n{prompt.context}\n\n{prompt.request}"] = None
            self._note("unsent", prompt)
            return None
        key = self._key(prompt)
        if self.keeps_replies and (saved := store.load([key]).get(key)):
            with contextlib.suppress(KeyError, TypeError, ValueError):  # saved by another version
                reply = read_reply(json.loads(saved))
                self._counts["cached_replies"] += 1
                self._note("ask", prompt, reply=asdict(_without_secrets(reply)), cached=True)
                return reply
        reply = self._with_retries(self._backend, prompt)
        masked = _without_secrets(reply)
        self._note("ask", prompt, reply=asdict(masked), cached=False)
        if self.keeps_replies and reply.stop == "done" and masked == reply:
            store.save({key: json.dumps(asdict(reply)).encode()})
        return reply

    def _key(self, prompt: Prompt) -> bytes:
        """Without the reply's limit, since only whole replies are kept."""
        asked = [prompt.system, prompt.context, prompt.request, prompt.schema, prompt.sample]
        return hashlib.sha256(json.dumps(["reply", self.name, *asked], sort_keys=True).encode()).digest()

    def _with_retries(self, backend: Backend, prompt: Prompt) -> Reply:
        pauses = iter(_PAUSES)
        while True:
            try:
                return self._call(backend, prompt)
            except BackendError as error:
                self._note("ask", prompt, error=str(error), kind=error.kind)
                if error.kind != "transient":
                    raise
                self._pause(error, next(pauses, None))

    def _pause(self, error: BackendError, usual: float | None) -> None:
        if usual is None:
            raise Unreachable(f"{error}, {len(_PAUSES) + 1} times in a row")
        seconds = max(usual, error.retry_after or 0.0)
        if seconds >= self._options.max_seconds - self._waited.seconds:
            raise Unreachable(f"{error}, and --max-model-seconds leaves no time to wait {seconds:.0f} seconds")
        with self._waited:
            self._scheduler.wait(threading.Event(), seconds)

    def _call(self, backend: Backend, prompt: Prompt) -> Reply:
        options, counts = self._options, self._counts
        estimate = count_tokens(prompt.system + prompt.context + prompt.request)
        room = options.max_tokens - counts["input_tokens"] - counts["output_tokens"] - self._reserved - estimate
        seconds = options.max_seconds - self._waited.seconds
        if counts["calls"] >= options.max_calls:
            raise BudgetSpent(f"its {options.max_calls:,} calls are spent; --max-calls allows more")
        if room < min(prompt.max_tokens, _LEAST_REPLY_TOKENS):
            raise BudgetSpent(f"another call could pass {options.max_tokens:,} tokens; --max-tokens allows more")
        reply: Reply | BackendError | None = None
        if seconds > 0:
            prompt = replace(prompt, max_tokens=min(prompt.max_tokens, room), timeout=seconds)
            counts["calls"] += 1
            self._reserved += estimate + prompt.max_tokens
            # The limit is our own, since an SDK's timeout starts anew with every byte that trickles in.
            with self._waited:
                reply = self._scheduler.wait_for(lambda: _complete(backend, prompt), seconds)
            self._reserved -= estimate + prompt.max_tokens
        if reply is None:
            raise BudgetSpent(f"its {options.max_seconds:g} seconds are spent; --max-model-seconds allows more")
        if isinstance(reply, BackendError):
            raise reply
        counts["input_tokens"] += reply.input_tokens or estimate
        counts["cached_input_tokens"] += reply.cached_input_tokens
        counts["output_tokens"] += reply.output_tokens or count_tokens(reply.text)
        return reply

    def _note(self, action: str, prompt: Prompt, error: str | None = None, **outcome: object) -> None:
        sent = {name: getattr(prompt, name) for name in ("system", "context", "request", "sample")}
        details = {"model": self.name, "purpose": prompt.purpose, "key": self._key(prompt).hex(), "prompt": sent}
        self._trace.note("model", action, error=error, **details, **outcome)


def _complete(backend: Backend, prompt: Prompt) -> Reply | BackendError:
    try:
        return read_reply(asdict(backend.complete(prompt)))
    except BackendError as error:
        return error
    except Exception as error:  # a plug-in's fault, or a server that speaks another protocol
        said = mask_secrets(str(error))[:200]
        return BackendError(f"its answer cannot be read ({type(error).__name__}: {said})")


def _without_secrets(reply: Reply) -> Reply:
    """A server may echo its key. The tokens of such a reply would spell it out, in pieces too short to recognise."""
    if (text := mask_secrets(reply.text)) == reply.text:
        return reply
    return replace(reply, text=text, logprobs=tuple(("*", logprob) for _, logprob in reply.logprobs))
