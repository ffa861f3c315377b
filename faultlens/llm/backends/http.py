"""What the backends that speak HTTP through an SDK share."""

import contextlib
import os
import re
import time
from collections.abc import Iterator
from email.utils import parsedate_to_datetime
from importlib import import_module
from typing import Any
from urllib.parse import urlsplit

from faultlens.base.errors import FaultlensError
from faultlens.base.secrets import mask_secrets
from faultlens.llm.backend import BackendError

_TOO_LONG = re.compile(
    r"context[ _](?:length|size|window|limit)|too long|too many tokens|maximum context|input token count", re.I
)
_REPLY_LIMIT = re.compile(r"max_?(?:completion_?|output_?)?tokens", re.I)
_TOO_LARGE = re.compile(r"too large|at most|less than|maximum allowed|supported range|exceed|\d > \d", re.I)
_LEAST_REPLY_LIMIT = 2000
_RETRY_DELAY = re.compile(r"retryDelay\W+(\d+(?:\.\d+)?)s")  # Google's, in the error's details
_MAX_MESSAGE = 300


def load_sdk(name: str) -> Any:
    try:
        return import_module(name)
    except ImportError:
        raise FaultlensError(
            f"This backend needs the package {name}, which is not installed.",
            f"Install it beside faultlens: pip install {name}",
        ) from None


def api_key(variable: str, base_url: str | None) -> str:
    """A server of one's own seldom wants a key, though the SDKs insist on one."""
    key = os.environ.get(variable, "").strip()
    if not key and base_url is None:
        raise FaultlensError(f"{variable} is not set.", "Set it, or name a server that needs no key with --base-url.")
    if not re.fullmatch(r"[!-~]*", key):
        raise FaultlensError(f"{variable} holds a space or a character that no key has.", "Copy the key again.")
    return key or "none"


def backend_name(kind: str, model: str, base_url: str | None) -> str:
    """With the server, since two of them may have different models of one name; without its password."""
    return f"{kind}:{model}" + (f" at {urlsplit(base_url).netloc.rpartition('@')[2]}" if base_url else "")


@contextlib.contextmanager
def translated_errors(sdk: Any) -> Iterator[None]:
    try:
        yield
    except sdk.APITimeoutError:
        raise BackendError("the server did not answer in time", kind="transient") from None
    except sdk.APIConnectionError as error:
        raise BackendError(f"the server cannot be reached ({error.__cause__ or error})", kind="transient") from None
    except sdk.APIStatusError as error:
        status, said = error.status_code, message_of(error)
        message = f"the server answered {status}" + (f" ({said[:_MAX_MESSAGE]})" if said else "")
        if is_too_long(status, said):
            raise BackendError(message, kind="too-long") from None
        if (status in (408, 409, 429) or status >= 500) and "insufficient_quota" not in str(error.body):
            raise BackendError(message, kind="transient", retry_after=_retry_after(error)) from None
        raise BackendError(message) from None


def message_of(error: Any) -> str:
    """What the server said, on one line. Google puts its error into a list."""
    body = error.body[0] if isinstance(error.body, list) and error.body else error.body
    while isinstance(body, dict) and ("error" in body or "message" in body):
        body = body.get("error", body.get("message"))
    return " ".join(mask_secrets(str(body or "")).split())


def is_too_long(status: int, said: str) -> bool:
    return status == 413 or (status != 429 and _TOO_LONG.search(said) is not None)


def smaller_reply_limit(said: str, limit: int) -> int | None:
    """The limit to try next, if the server says that this one is more than the model can write."""
    is_about_it = _REPLY_LIMIT.search(said) and _TOO_LARGE.search(said)
    return limit // 2 if is_about_it and limit // 2 >= _LEAST_REPLY_LIMIT else None


def _retry_after(error: Any) -> float | None:
    headers = error.response.headers
    with contextlib.suppress(ValueError):
        return float(headers.get("retry-after-ms", "")) / 1000
    delay = _RETRY_DELAY.search(str(error.body))
    given = headers.get("retry-after", delay[1] if delay else "")
    with contextlib.suppress(ValueError):
        return float(given)
    with contextlib.suppress(ValueError, OverflowError):
        return parsedate_to_datetime(given).timestamp() - time.time()
    return None
