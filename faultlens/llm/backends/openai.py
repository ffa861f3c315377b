"""OpenAI's Chat Completions API, which llama.cpp, Ollama and vLLM also speak."""

import os
from typing import Any, Literal

from faultlens.llm.backend import Prompt, Reply
from faultlens.llm.backends.http import api_key, backend_name, load_sdk, translated_errors

_STOPS: dict[str, Literal["truncated", "refused"]] = {"length": "truncated", "content_filter": "refused"}
_OPTIONAL = ("logprobs", "temperature", "seed", "response_format")
_TEMPERATURE_OF_A_DRAW = 0.7


class OpenAIBackend:
    """A model behind OpenAI's protocol."""

    def __init__(self, model: str, base_url: str | None) -> None:
        base_url = base_url or os.environ.get("OPENAI_BASE_URL") or None
        key = api_key("OPENAI_API_KEY", base_url)
        self.name = backend_name("openai", model, base_url)
        self._model = model
        self._sdk = load_sdk("openai")
        self._client = self._sdk.OpenAI(api_key=key, base_url=base_url, max_retries=0)
        # OpenAI's newer models take only the second name, and some other servers only the first.
        self._limit = "max_tokens" if base_url else "max_completion_tokens"
        self._unsupported: frozenset[str] = frozenset()

    def complete(self, prompt: Prompt) -> Reply:
        with translated_errors(self._sdk):
            completion = self._create(prompt)
        choice, usage = completion.choices[0], completion.usage
        tokens = getattr(choice.logprobs, "content", None) or ()
        return Reply(
            text=choice.message.content or "",
            stop="refused" if choice.message.refusal else _STOPS.get(choice.finish_reason, "done"),
            input_tokens=getattr(usage, "prompt_tokens", 0) or 0,
            cached_input_tokens=getattr(getattr(usage, "prompt_tokens_details", None), "cached_tokens", 0) or 0,
            output_tokens=getattr(usage, "completion_tokens", 0) or 0,
            logprobs=tuple((one.token, one.logprob) for one in tokens if one.logprob is not None),
        )

    def _create(self, prompt: Prompt) -> Any:
        """Servers differ in what they accept, so an option that one refuses by name is left out from then on."""
        while True:
            options = {name: value for name, value in self._options(prompt).items() if name not in self._unsupported}
            try:
                return self._client.chat.completions.create(**options)
            except self._sdk.APIStatusError as error:
                said = str(error) if error.status_code in (400, 403, 422) else ""
                if "max_tokens" in options and "max_completion_tokens" in said and "context" not in said:
                    self._limit = "max_completion_tokens"
                elif named := {name for name in _OPTIONAL if name in options and name in said}:
                    self._unsupported |= named
                else:
                    raise

    def _options(self, prompt: Prompt) -> dict[str, Any]:
        schema = {"name": "reply", "strict": True, "schema": prompt.schema}
        return {
            "model": self._model,
            "messages": [
                {"role": "system", "content": prompt.system},
                {"role": "user", "content": f"{prompt.context}\n\n{prompt.request}"},
            ],
            "response_format": {"type": "json_schema", "json_schema": schema},
            "temperature": _TEMPERATURE_OF_A_DRAW if prompt.sample else 0.0,
            "seed": prompt.sample,
            "logprobs": True,
            "timeout": prompt.timeout,
            self._limit: prompt.max_tokens,
        }
