"""OpenAI's Chat Completions API, which llama.cpp, vLLM and many other servers also speak."""

import os
import re
from typing import Any, Literal

from faultlens.llm.backend import BackendError, Prompt, Reply
from faultlens.llm.backends.http import (
    api_key,
    backend_name,
    is_too_long,
    load_sdk,
    message_of,
    smaller_reply_limit,
    translated_errors,
)

_STOPS: dict[str, Literal["truncated", "refused"]] = {"length": "truncated", "content_filter": "refused"}
# The options that a request can do without, by the words in which servers refuse them.
_OPTIONAL = {
    "logprobs": re.compile(r"log_? ?prob", re.I),
    "temperature": re.compile(r"temperature", re.I),
    "seed": re.compile(r"\bseed\b", re.I),
    "response_format": re.compile(r"response_?(?:format|mime)|schema|grammar|guided|structured|json mode", re.I),
}
_BAD_REQUEST = (400, 422)
_MAY_REFUSE_AN_OPTION = (*_BAD_REQUEST, 403, 500, 501)  # vLLM reports a schema that it cannot compile as its own fault
_TEMPERATURE_OF_A_DRAW = 0.7
_MOST_CHARACTERS_PER_TOKEN = 6


def messages_of(prompt: Prompt) -> list[dict[str, str]]:
    user = f"{prompt.context}\n\n{prompt.request}"
    return [{"role": "system", "content": prompt.system}, {"role": "user", "content": user}]


def temperature_of(prompt: Prompt) -> float:
    return _TEMPERATURE_OF_A_DRAW if prompt.sample else 0.0


class OpenAIBackend:
    """A model behind OpenAI's protocol. Servers differ in what they accept, and it keeps to what has worked."""

    def __init__(self, model: str, base_url: str | None) -> None:
        base_url = base_url or os.environ.get("OPENAI_BASE_URL") or None
        self.name = backend_name("openai", model, base_url)
        self._connect(model, api_key("OPENAI_API_KEY", base_url), base_url)

    def _connect(self, model: str, key: str, base_url: str | None) -> None:
        self._model = model
        self._sdk = load_sdk("openai")
        self._client = self._sdk.OpenAI(api_key=key, base_url=base_url, max_retries=0)
        # OpenAI's newer models take only the second name, and some other servers only the first.
        self._limit_name = "max_tokens" if base_url else "max_completion_tokens"
        self._largest_limit: int | None = None
        self._left_out: frozenset[str] = frozenset()

    def complete(self, prompt: Prompt) -> Reply:
        with translated_errors(self._sdk):
            completion = self._create(prompt)
        choice, usage = completion.choices[0], completion.usage
        read, written, total = (getattr(usage, f"{part}_tokens", 0) or 0 for part in ("prompt", "completion", "total"))
        is_short = 0 < read * _MOST_CHARACTERS_PER_TOKEN < len(prompt.context + prompt.request)
        if completion.system_fingerprint == "fp_ollama" and is_short:
            raise BackendError("Ollama cut the prompt to its window, which ollama:NAME would enlarge", kind="too-long")
        # Gemini puts the filter's name after the reason, and then leaves the message out.
        stop: Literal["done", "truncated", "refused"] = _STOPS.get(str(choice.finish_reason).partition(":")[0], "done")
        tokens = getattr(choice.logprobs, "content", None) or ()
        return Reply(
            text=getattr(choice.message, "content", None) or "",
            stop="refused" if getattr(choice.message, "refusal", None) else stop,
            input_tokens=read,
            cached_input_tokens=getattr(getattr(usage, "prompt_tokens_details", None), "cached_tokens", 0) or 0,
            output_tokens=max(written, total - read),  # Gemini counts thinking only in the total
            logprobs=tuple((one.token, one.logprob) for one in tokens if one.logprob is not None),
        )

    def _create(self, prompt: Prompt) -> Any:
        """Asks again without what the server refuses. Only a success shows that the right option was left out."""
        left_out = self._left_out
        while True:
            options = {name: value for name, value in self._options(prompt).items() if name not in left_out}
            try:
                completion = self._client.chat.completions.create(**options)
            except self._sdk.APIStatusError as error:
                status, said = error.status_code, message_of(error)
                if status not in _MAY_REFUSE_AN_OPTION:
                    raise
                limit = options.get("max_tokens") or options["max_completion_tokens"]
                if smaller := smaller_reply_limit(said, limit):
                    self._largest_limit = smaller
                elif is_too_long(status, said):
                    raise
                elif "max_tokens" in options and "max_completion_tokens" in said:
                    self._limit_name = "max_completion_tokens"
                elif refused := _refused_options(status, said, options):
                    left_out |= refused
                else:
                    raise
            else:
                self._left_out |= left_out
                return completion

    def _options(self, prompt: Prompt) -> dict[str, Any]:
        schema = {"name": "reply", "strict": True, "schema": prompt.schema}
        return {
            "model": self._model,
            "messages": messages_of(prompt),
            "response_format": {"type": "json_schema", "json_schema": schema},
            "temperature": temperature_of(prompt),
            "seed": prompt.sample,
            "logprobs": True,
            "timeout": prompt.timeout,
            self._limit_name: min(prompt.max_tokens, self._largest_limit or prompt.max_tokens),
        }


def _refused_options(status: int, said: str, sent: dict[str, Any]) -> set[str]:
    """Those that the error names. If a bad request names none, the schema is the last to be given up."""
    optional = _OPTIONAL.keys() & sent.keys()
    named = {name for name in optional if _OPTIONAL[name].search(said)}
    if named or status not in _BAD_REQUEST or re.search(r"api[ _]key", said, re.I):
        return named
    return optional - {"response_format"} or optional
