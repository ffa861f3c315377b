"""The backend that gives the replies in a trace, so that a run can be repeated with no model."""

import contextlib
import json
from dataclasses import dataclass
from pathlib import Path

from faultlens.base.errors import FaultlensError
from faultlens.base.files import read_at_most
from faultlens.base.secrets import mask_secrets
from faultlens.llm.backend import BackendError, Prompt, Reply, Unanswered, read_reply
from faultlens.llm.prompting import listed_lines

_MAX_BYTES = 200_000_000


@dataclass
class _Exchange:
    """A recorded prompt, and its reply."""

    question: tuple[str, int]  # the prompt's purpose and sample
    text: str
    reply: Reply | None  # None if the prompt was too long
    is_used: bool = False


class ReplayBackend:
    """Answers from a trace.

    Prompts change from one version of faultlens to the next. So one that was not recorded word for word gets the next
    reply to the same question, provided that it is about the same tests, report or task, and the same lines of code.
    """

    def __init__(self, file: str, _base_url: str | None) -> None:
        self.name = f"replay:{file}"
        self.is_exact = True  # every prompt so far was recorded word for word
        self._exchanges: list[_Exchange] = []
        advice = "Give a file that --trace wrote in a run with --model."
        for line in read_at_most(Path(file), _MAX_BYTES, advice).splitlines():
            # Most lines are of other stages, and a run that was killed may have cut the last one short.
            with contextlib.suppress(KeyError, TypeError, ValueError, OverflowError, RecursionError):
                details = json.loads(line)["details"]
                if "reply" in details or details["kind"] == "too-long":
                    sent = details["prompt"]
                    text = "\n\n".join([sent["system"], sent["context"], sent["request"]])
                    reply = read_reply(details["reply"]) if "reply" in details else None
                    self._exchanges.append(_Exchange((details["purpose"], sent["sample"]), text, reply))
        if not any(exchange.reply for exchange in self._exchanges):
            raise FaultlensError(f"{file} holds no reply of a model.", advice)

    def complete(self, prompt: Prompt) -> Reply:
        text = "\n\n".join([prompt.system, prompt.context, prompt.request])
        alike = [one for one in self._exchanges if one.question == (prompt.purpose, prompt.sample)]
        exact = [one for one in alike if one.text == text]
        exchange = next((one for one in exact if not one.is_used), exact[-1]) if exact else None
        if exchange is None:
            exchange = _counterpart(prompt, text, [one for one in alike if not one.is_used])
            self.is_exact = False
        exchange.is_used = True
        if exchange.reply is None:
            raise BackendError("the prompt was too long", kind="too-long")
        return exchange.reply


def _counterpart(prompt: Prompt, text: str, unused: list[_Exchange]) -> _Exchange:
    """The first exchange that asked the same in other words. Raises BackendError, with the reason."""
    subject = [line for line in map(str.strip, prompt.subject.splitlines()) if line in text]
    shown = listed_lines(prompt.context)
    reason = f"the recorded run did not ask for {prompt.purpose} at this point"
    for exchange in unused:
        then = mask_secrets(exchange.text)  # this version may know secrets that the recording one did not
        shown_then = listed_lines(then)
        if missing := [line for line in subject if line not in then]:
            reason = f"the recorded run was not about {missing[0][:80]!r}"
        elif changed := [place for place, line in shown.items() if shown_then.get(place, line) != line]:
            reason = f"line {changed[0][1]} of {changed[0][0]} has changed since the trace was recorded"
        elif shown and shown.keys().isdisjoint(shown_then):
            reason = "the recorded run was about other code"
        else:
            return exchange
    raise Unanswered(f"{reason}, so there is no reply to replay")
