"""Anthropic's Messages API. It has no temperature and no log-probabilities, so every reply is a fresh draw."""

import os
import re
from typing import Any, Literal

from faultlens.llm.backend import BackendError, Prompt, Reply
from faultlens.llm.backends.http import (
    api_key,
    backend_name,
    load_sdk,
    message_of,
    smaller_reply_limit,
    translated_errors,
)

# Any other reason, such as `schema_enforcement_failed`, leaves a text that validation will judge.
_STOPS: dict[str, Literal["truncated", "refused"]] = {
    "max_tokens": "truncated",
    "pause_turn": "truncated",
    "refusal": "refused",
}
_ABOUT_THE_SCHEMA = re.compile(r"output[_ ](?:config|format)|structured output|schema|grammar", re.I)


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
        self._largest_limit: int | None = None
        self._takes_a_schema = True

    def complete(self, prompt: Prompt) -> Reply:
        with translated_errors(self._sdk):
            message = self._create(prompt)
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

    def _create(self, prompt: Prompt) -> Any:
        """Older models write less, and have no structured output. Each says so, and is asked again without it."""
        content = [
            {"type": "text", "text": prompt.context, "cache_control": {"type": "ephemeral"}},
            {"type": "text", "text": prompt.request},
        ]
        shape = {"format": {"type": "json_schema", "schema": self._sdk.transform_schema(dict(prompt.schema))}}
        while True:
            limit = min(prompt.max_tokens, self._largest_limit or prompt.max_tokens)
            optional = {"output_config": shape} if self._takes_a_schema else {}
            try:
                return self._client.messages.create(
                    model=self._model,
                    max_tokens=limit,
                    system=prompt.system,
                    messages=[{"role": "user", "content": content}],
                    timeout=prompt.timeout,
                    **optional,
                )
            except self._sdk.BadRequestError as error:
                if smaller := smaller_reply_limit(message_of(error), limit):
                    self._largest_limit = smaller
                elif optional and _ABOUT_THE_SCHEMA.search(message_of(error)):
                    self._takes_a_schema = False
                else:
                    raise
