"""What the backends that speak HTTP through an SDK share."""

import contextlib
import os
import re
import time
from collections.abc import Iterator, Mapping
from email.utils import parsedate_to_datetime
from importlib import import_module
from typing import Any
from urllib.parse import urlsplit

from faultlens.base.errors import FaultlensError
from faultlens.base.secrets import mask_secrets
from faultlens.llm.backend import BackendError

_TOO_LONG = re.compile(r"context[ _](?:length|size|window|limit)|too long|too many tokens|maximum context", re.I)
_MAX_MESSAGE = 300


def load_sdk(name: str) -> Any:
    try:
        return import_module(name)
    except ImportError:
        raise FaultlensError(
            f"The {name} backend needs the package {name}, which is not installed.",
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
        status, said = error.status_code, " ".join(mask_secrets(_message(error.body)).split())
        message = f"the server answered {status}" + (f" ({said[:_MAX_MESSAGE]})" if said else "")
        if status == 413 or (status != 429 and _TOO_LONG.search(said)):
            raise BackendError(message, kind="too-long") from None
        if status in (408, 409, 429) or status >= 500:
            raise BackendError(message, kind="transient", retry_after=_retry_after(error.response.headers)) from None
        raise BackendError(message) from None


def _message(body: object) -> str:
    while isinstance(body, dict) and ("error" in body or "message" in body):
        body = body.get("error", body.get("message"))
    return str(body or "")


def _retry_after(headers: Mapping[str, str]) -> float | None:
    given = headers.get("retry-after", "")
    with contextlib.suppress(ValueError):
        return float(given)
    with contextlib.suppress(ValueError, OverflowError):
        return parsedate_to_datetime(given).timestamp() - time.time()
    return None
