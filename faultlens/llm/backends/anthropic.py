"""Anthropic's Messages API. It has no temperature and no log-probabilities, so every reply is a fresh draw."""

import os
from typing import Literal

from faultlens.llm.backend import BackendError, Prompt, Reply
from faultlens.llm.backends.http import api_key, backend_name, load_sdk, translated_errors

# Any other reason, such as `schema_enforcement_failed`, leaves a text that validation will judge.
_STOPS: dict[str, Literal["truncated", "refused"]] = {
    "max_tokens": "truncated",
    "pause_turn": "truncated",
    "refusal": "refused",
}


class AnthropicBackend:
    """A model behind Anthropic's protocol."""

    def __init__(self, model: str, base_url: str | None) -> None:
        base_url = base_url or os.environ.get("ANTHROPIC_BASE_URL") or None
        key = api_key("ANTHROPIC_API_KEY", base_url)
        self.name = backend_name("anthropic", model, base_url)
        self._model = model
        self._sdk = load_sdk("anthropic")
        # The SDK adds /v1 itself, and its own retries would obey any `retry-after`, however long.
        address = base_url and base_url.rstrip("/").removesuffix("/v1")
        self._client = self._sdk.Anthropic(api_key=key, base_url=address, max_retries=0)

    def complete(self, prompt: Prompt) -> Reply:
        content = [
            {"type": "text", "text": prompt.context, "cache_control": {"type": "ephemeral"}},
            {"type": "text", "text": prompt.request},
        ]
        schema = self._sdk.transform_schema(dict(prompt.schema))
        with translated_errors(self._sdk):
            message = self._client.messages.create(
                model=self._model,
                max_tokens=prompt.max_tokens,
                system=prompt.system,
                messages=[{"role": "user", "content": content}],
                output_config={"format": {"type": "json_schema", "schema": schema}},
                timeout=prompt.timeout,
            )
        if message.stop_reason == "model_context_window_exceeded":
            raise BackendError("the prompt and the reply do not fit in the model's context", kind="too-long")
        fresh, written, cached, output = (
            getattr(message.usage, f"{name}_tokens", 0) or 0
            for name in ("input", "cache_creation_input", "cache_read_input", "output")
        )
        return Reply(
            text="".join(block.text for block in message.content if block.type == "text"),
            stop=_STOPS.get(message.stop_reason, "done"),
            input_tokens=fresh + written + cached,
            cached_input_tokens=cached,
            output_tokens=output,
        )
