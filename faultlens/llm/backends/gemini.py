"""Google's Gemini models, through the route on which they speak OpenAI's protocol."""

from faultlens.llm.backends.http import api_key, backend_name
from faultlens.llm.backends.openai import OpenAIBackend

_ADDRESS = "https://generativelanguage.googleapis.com/v1beta/openai/"


class GeminiBackend(OpenAIBackend):
    """A Gemini model."""

    def __init__(self, model: str, base_url: str | None) -> None:
        key = api_key("GEMINI_API_KEY", base_url)
        self.name = backend_name("gemini", model, base_url)
        self._connect(model, key, base_url or _ADDRESS)
        self._left_out = frozenset({"seed", "logprobs"})  # the route refuses fields that it does not know
