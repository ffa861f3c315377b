"""Masking of credentials in text that goes into a report or a run file."""

import os
import re

MASK = "[masked]"

_SECRET_NAME = r"(?:passw(?:or)?d|passphrase|secret|(?:api|access|auth|private|secret)[_-]?(?:key|token)|credentials?)"
_KNOWN_SHAPES = re.compile(
    r"""
      \b(?:AKIA|ASIA)[0-9A-Z]{16}\b
    | \bgh[pousr]_[A-Za-z0-9]{30,} | \bgithub_pat_\w{30,} | \bglpat-[\w-]{20,}
    | \bsk-[\w-]{20,} | \b[sr]k_(?:live|test)_[A-Za-z0-9]{16,}
    | \bxox[abeprs]-[\w-]{10,} | \bAIza[\w-]{35} | \bhf_[A-Za-z0-9]{30,} | \bpypi-[\w-]{50,}
    | (?<![\w-])eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]{8,}
    | -----BEGIN[ A-Z]{0,30}PRIVATE\ KEY-----(?:[\sA-Za-z0-9+/=]|\\n)*(?:-----END[ A-Z]{0,30}PRIVATE\ KEY-----)?
    """,
    re.VERBOSE,
)
# In each, group 1 is kept and the rest of the match is the secret.
_BY_CONTEXT = (
    re.compile(
        rf"""((?:{_SECRET_NAME}|[_-]token)["']?\]?\s{{0,4}}(?::\s?\w{{1,10}}\s)?(?:==?|:)\s{{0,4}}b?["'])[^"'\s]{{4,}}""",
        re.IGNORECASE,
    ),
    re.compile(r"(://[^\s:/@]{0,100}:)[^\s/@{}]{1,200}(?=@)"),
    re.compile(r"(\b(?:Bearer|Basic) )(?=[A-Za-z]*[\d=])[\w.~+/=-]{16,}"),
)
_SECRET_VARIABLE = re.compile(rf"(?:{_SECRET_NAME}|token|_key)$", re.IGNORECASE)


def is_secret_name(name: str) -> bool:
    """Whether a variable with this name is likely to hold a credential."""
    return re.search(rf"(?:{_SECRET_NAME}|(?:bearer|refresh|session)_?token)$", name, re.IGNORECASE) is not None


def mask_secrets(text: str) -> str:
    """Every line stays in its place, so a masked file keeps its numbering."""
    text = _KNOWN_SHAPES.sub(lambda found: _mask_for(found[0]), text)
    for pattern in _BY_CONTEXT:
        text = pattern.sub(rf"\1{MASK}", text)
    for name in filter(_SECRET_VARIABLE.search, os.environ):
        if len(value := os.environ[name]) >= 8:
            text = text.replace(value, _mask_for(value))
    return text


def _mask_for(secret: str) -> str:
    return MASK + "\n" * secret.count("\n")
