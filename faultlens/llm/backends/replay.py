"""Gives the replies that a trace holds, so that a run can be repeated with no model."""

import contextlib
import json
from pathlib import Path

from faultlens.base.errors import FaultlensError
from faultlens.base.files import read_at_most
from faultlens.llm.backend import BackendError, Prompt, Reply, prompt_key, saved_reply

_MAX_BYTES = 200_000_000


class ReplayBackend:
    def __init__(self, file: str, _base_url: str | None) -> None:
        self.name = f"replay:{file}"
        self._replies: dict[str, Reply] = {}
        self._too_long: set[str] = set()
        advice = "Give a file that --trace wrote in a run with --model."
        data = read_at_most(Path(file), _MAX_BYTES, advice)
        for line in data.splitlines():
            # Most lines are of other stages, and a run that was killed may have cut the last one short.
            with contextlib.suppress(KeyError, TypeError, ValueError, OverflowError, RecursionError):
                details = json.loads(line)["details"]
                if "reply" in details:
                    self._replies[details["key"]] = saved_reply(details["reply"])
                elif details["kind"] == "too-long":
                    self._too_long.add(details["key"])
        if not self._replies:
            raise FaultlensError(f"{file} holds no reply of a model.", advice)

    def complete(self, prompt: Prompt) -> Reply:
        key = prompt_key(prompt)
        if key in self._replies:
            return self._replies[key]
        if key in self._too_long:
            raise BackendError("the prompt was too long", kind="too-long")
        raise BackendError("the trace has no reply to this prompt, so the code or the options have changed since")
