"""Which model to ask, and within what limits."""

import math
import os
from dataclasses import KW_ONLY, dataclass
from typing import Literal, get_args

from faultlens.base.errors import FaultlensError, suggestion
from faultlens.llm.backend import Backend
from faultlens.results.diagnoses import DebugMode

Retrieval = Literal["bm25", "embeddings", "none"]

LEAST_CONTEXT_TOKENS = 1000
_LEAST = {"max_calls": 1, "max_tokens": 1, "context_tokens": LEAST_CONTEXT_TOKENS, "reply_tokens": 16, "concurrency": 1}


@dataclass(frozen=True)
class Model:
    """A backend, as `"BACKEND:NAME"` or as an object, with its settings. The budgets hold for one call of the API."""

    backend: str | Backend
    _: KW_ONLY
    base_url: str | None = None
    max_calls: int = 40
    max_tokens: int = 500_000
    max_seconds: float = 600.0
    context_tokens: int = 16_000
    reply_tokens: int = 16_000
    concurrency: int = 3
    reply_cache: bool = True
    dry_run: bool = False
    debug_mode: DebugMode = "simulated"
    examples: str | os.PathLike[str] | None = None
    retrieval: Retrieval = "bm25"
    uncertainty_threshold: float | None = None
    needs_sandbox: bool = True
    capability: float = 1.0  # beside the other models of a review

    def __post_init__(self) -> None:
        if not isinstance(self.backend, str) and not all(hasattr(self.backend, one) for one in ("name", "complete")):
            raise FaultlensError(
                f"{type(self.backend).__name__} is not a backend.",
                'Give "BACKEND:NAME", or an object with `name` and `complete(prompt)`.',
            )
        for name, least in _LEAST.items():
            if not isinstance(value := getattr(self, name), int) or value < least:
                raise FaultlensError(f"--{name.replace('_', '-')} is {value}.", f"Give a whole number from {least}.")
        if not 0 < self.max_seconds < math.inf:
            raise FaultlensError(f"--max-model-seconds is {self.max_seconds}.", "Give a number of seconds above 0.")
        if not 0 < self.capability < math.inf:
            raise FaultlensError(f"A model's capability is {self.capability}.", "Give a number above 0.")
        if self.uncertainty_threshold is not None and not 0 <= self.uncertainty_threshold <= 1:
            raise FaultlensError(f"--uncertainty-threshold is {self.uncertainty_threshold}.", "Give one from 0 to 1.")
        for choice, kind in ((self.debug_mode, DebugMode), (self.retrieval, Retrieval)):
            if choice not in get_args(kind):
                raise FaultlensError(f"There is no mode {choice!r}.", suggestion(str(choice), get_args(kind)))
        if self.base_url is not None and not self.base_url.startswith(("http://", "https://")):
            raise FaultlensError("--base-url is not a web address.", "Give one such as http://127.0.0.1:8080/v1.")


AnyModel = str | Backend | Model
