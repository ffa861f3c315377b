"""Gets one reply to one prompt: from the cache, or from the backend within the budgets."""

import contextlib
import hashlib
import json
import threading
import time
from collections import Counter
from dataclasses import asdict, replace

from faultlens.base.trace import Trace
from faultlens.engine.cache import store
from faultlens.llm.backend import Backend, BackendError, Prompt, Reply, prompt_key, saved_reply
from faultlens.llm.backends.replay import ReplayBackend
from faultlens.llm.options import Model
from faultlens.llm.prompting import count_tokens
from faultlens.llm.scheduler import Scheduler
from faultlens.results.diagnoses import ModelUsage

_PAUSES = (0.5, 2.0)  # before each retry
_LONGEST_PAUSE = 20.0


class BudgetSpent(BackendError):
    """A budget is used up."""


class BudgetedBackend:
    def __init__(self, backend: Backend | None, options: Model, trace: Trace, scheduler: Scheduler) -> None:
        named = backend or options.backend
        self.name = named if isinstance(named, str) else str(named.name)
        self._backend = backend
        self._options = options
        self._trace = trace
        self._scheduler = scheduler
        self._keeps_replies = options.reply_cache and not isinstance(backend, ReplayBackend)
        self._counts: Counter[str] = Counter()
        self._reserved = 0  # the tokens that calls under way may yet use
        self._seconds = 0.0
        self._unsent: dict[str, None] = {}

    def usage(self) -> ModelUsage:
        names = ("calls", "cached_replies", "input_tokens", "cached_input_tokens", "output_tokens")
        counts = {name: self._counts[name] for name in names}
        return ModelUsage(model=self.name, seconds=round(self._seconds, 1), unsent=tuple(self._unsent), **counts)

    def send(self, prompt: Prompt, purpose: str) -> Reply | None:
        """None in a dry run. Raises BackendError, but never a transient one."""
        if self._backend is None:
            self._unsent[f"{prompt.system}\n\n{prompt.context}\n\n{prompt.request}"] = None
            self._note("unsent", prompt, purpose)
            return None
        key = hashlib.sha256(ascii(("reply", self.name, prompt.max_tokens, prompt_key(prompt))).encode()).digest()
        if self._keeps_replies and (saved := store.load([key]).get(key)):
            with contextlib.suppress(KeyError, TypeError, ValueError):  # saved by another version
                reply = saved_reply(json.loads(saved))
                self._counts["cached_replies"] += 1
                self._note("ask", prompt, purpose, reply=asdict(reply), cached=True)
                return reply
        reply = self._with_retries(prompt, purpose)
        if self._keeps_replies and reply.stop != "refused":
            store.save({key: json.dumps(asdict(reply)).encode()})
        return reply

    def _with_retries(self, prompt: Prompt, purpose: str) -> Reply:
        pauses = iter(_PAUSES)
        while True:
            try:
                reply = self._call(prompt)
            except BackendError as error:
                self._note("ask", prompt, purpose, error=str(error), kind=error.kind)
                if error.kind != "transient":
                    raise
                self._pause(error, next(pauses, None))
            else:
                self._note("ask", prompt, purpose, reply=asdict(reply), cached=False)
                return reply

    def _pause(self, error: BackendError, usual: float | None) -> None:
        if usual is None:
            raise BackendError(f"{error}, {len(_PAUSES) + 1} times in a row")
        seconds = max(usual, error.retry_after or 0.0)
        if seconds > _LONGEST_PAUSE:
            raise BackendError(f"{error}, and asks for a wait of {seconds:.0f} seconds")
        if seconds >= self._options.max_seconds - self._seconds:
            raise BackendError(f"{error}, and --max-model-seconds leaves no time to try again")
        self._seconds += seconds
        self._scheduler.wait(threading.Event(), seconds)

    def _call(self, prompt: Prompt) -> Reply:
        options, counts = self._options, self._counts
        estimate = count_tokens(prompt.system + prompt.context + prompt.request)
        needed, seconds = estimate + prompt.max_tokens, options.max_seconds - self._seconds
        if counts["calls"] >= options.max_calls:
            raise BudgetSpent(f"its {options.max_calls:,} calls are spent; --max-calls allows more")
        if counts["input_tokens"] + counts["output_tokens"] + self._reserved + needed > options.max_tokens:
            raise BudgetSpent(f"another call could pass {options.max_tokens:,} tokens; --max-tokens allows more")
        if seconds <= 0:
            raise self._out_of_time()
        counts["calls"] += 1
        self._reserved += needed
        started = time.monotonic()
        try:
            reply = self._within(replace(prompt, timeout=seconds))
        finally:
            self._reserved -= needed
            self._seconds += time.monotonic() - started
        counts["input_tokens"] += reply.input_tokens or estimate
        counts["cached_input_tokens"] += reply.cached_input_tokens
        counts["output_tokens"] += reply.output_tokens or count_tokens(reply.text)
        return reply

    def _within(self, prompt: Prompt) -> Reply:
        """In a thread that can be left behind: an SDK's timeout starts anew with every byte that trickles in."""
        outcome: list[Reply | BackendError] = []
        done = threading.Event()

        def complete() -> None:
            assert self._backend is not None
            try:
                outcome.append(saved_reply(asdict(self._backend.complete(prompt))))
            except BackendError as error:
                outcome.append(error)
            except Exception as error:  # a plug-in's fault, or a server that speaks another protocol
                outcome.append(BackendError(f"its answer cannot be read ({type(error).__name__}: {error!s:.200})"))
            finally:
                done.set()

        threading.Thread(target=complete, daemon=True).start()
        self._scheduler.wait(done, prompt.timeout)
        if not outcome:
            raise self._out_of_time()
        if isinstance(outcome[0], BackendError):
            raise outcome[0]
        return outcome[0]

    def _out_of_time(self) -> BackendError:
        return BudgetSpent(f"its {self._options.max_seconds:g} seconds are spent; --max-model-seconds allows more")

    def _note(self, action: str, prompt: Prompt, purpose: str, error: str | None = None, **outcome: object) -> None:
        if self._trace.is_kept:
            sent = {name: getattr(prompt, name) for name in ("system", "context", "request", "sample")}
            details = {"model": self.name, "purpose": purpose, "key": prompt_key(prompt), "prompt": sent, **outcome}
            self._trace.note("model", action, error=error, **details)
