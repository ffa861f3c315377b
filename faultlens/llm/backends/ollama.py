"""Ollama's own chat route. On its OpenAI route the window cannot be set, and a long prompt is cut silently."""

import os
from typing import Any

from faultlens.llm.backend import Prompt, Reply
from faultlens.llm.backends.http import backend_name, load_sdk, translated_errors
from faultlens.llm.backends.openai import messages_of, temperature_of
from faultlens.llm.prompting import count_tokens

_HOST, _PORT = "127.0.0.1", 11434
_LEAST_WINDOW = 8192


class OllamaBackend:
    """A model that Ollama serves. OpenAI's SDK sends the requests, since Ollama's cannot switch the cutting off."""

    def __init__(self, model: str, base_url: str | None) -> None:
        address = (base_url or _address_in(os.environ.get("OLLAMA_HOST") or _HOST)).rstrip("/").removesuffix("/v1")
        self.name = backend_name("ollama", model, address)
        self._model = model
        self._sdk = load_sdk("openai")
        key = os.environ.get("OLLAMA_API_KEY") or "none"
        self._client = self._sdk.OpenAI(api_key=key, base_url=address, max_retries=0)
        self._window = _LEAST_WINDOW

    def complete(self, prompt: Prompt) -> Reply:
        # It only grows, and in large steps, because Ollama loads the model again for each new size.
        while self._window < count_tokens(prompt.system + prompt.context + prompt.request) + prompt.max_tokens:
            self._window *= 2
        sampling = {"temperature": temperature_of(prompt), "seed": prompt.sample}
        body = {
            "model": self._model,
            "messages": messages_of(prompt),
            "format": prompt.schema,
            "stream": False,
            "logprobs": True,
            "truncate": False,
            "shift": False,
            "options": {"num_ctx": self._window, "num_predict": prompt.max_tokens, **sampling},
        }
        with translated_errors(self._sdk):
            answer: Any = self._client.post("/api/chat", body=body, cast_to=object, options={"timeout": prompt.timeout})
        return Reply(
            text=answer["message"]["content"],
            stop="truncated" if answer.get("done_reason") == "length" else "done",
            input_tokens=answer.get("prompt_eval_count", 0),
            output_tokens=answer.get("eval_count", 0),
            logprobs=tuple((one["token"], one["logprob"]) for one in answer.get("logprobs") or ()),
        )


def _address_in(host: str) -> str:
    """OLLAMA_HOST may lack the scheme, and then also the port."""
    if "://" in host:
        return host
    return f"http://{host}" if host.rpartition(":")[2].isdigit() else f"http://{host}:{_PORT}"
