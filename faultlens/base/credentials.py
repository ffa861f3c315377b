"""Tells a credential written into source code from a label, a path or a placeholder."""

import re

from faultlens.base.secrets import MASK, is_secret_name, mask_secrets

PLACEHOLDER = re.compile(
    r"example|dummy|fake|sample|placeholder|change.?me|replace|redacted|masked|your|todo|unused|xxx|\*\*\*|\.\.\."
    r"|^(?:none|null|true|false|test|pass|pwd|passw(?:or)?d|required|optional|default|hidden|string)$"
    r"|^[<\[$]|\{.*\}|%[s(]",
    re.IGNORECASE,
)
_LOCATOR = re.compile(r"://|^[/~^]|^\.+/|^[A-Za-z_]\w*(?:[.:/][A-Za-z_]\w*)+$|^[A-Z]+(?:_[A-Z0-9]+)+$")
_SOUNDS_SECRET = re.compile("pass|pwd|secret|key|token|credential", re.IGNORECASE)
_TOKEN_NAME = re.compile(r"(?:token|(?:signing|encryption|license)_?key)$", re.IGNORECASE)
_SHORT_NAME = re.compile(r"(?:^|_)(?:pwd|(?:db|admin|smtp|ftp|user)_pass)$", re.IGNORECASE)
_NOT_A_VALUE = re.compile(r"(?:^|_)(?:is|has|use|ask|show|reset|change|forgot|invalid|missing|wrong|no)_", re.I)
_NAMED_VALUES = (
    re.compile(
        r"""(?<![\w-])([\w-]{3,80})["']?(?:\[\w*)?\]?(?:\s?:\s?[\w.\[\]| ]{1,40})?"""
        r"""\s{0,20}(?:[=!]={0,2}|[:,({])\s{0,4}b?["'`]([^"'`]+)"""
    ),
    re.compile(r'#\s*define\s+(\w+)\s+"([^"]+)'),
    re.compile(r"""(?:(?<![^\s;"'])(?=[A-Z])|\b(?:export|local|readonly) )(\w+)=([^\s"'`$(),;\[]+)(?![^\s;"'])"""),
    re.compile(r"""--([\w-]{3,80})[= ]["']?([^\s"'`$-][^\s"'`]*)"""),
)
_IN_A_COMMAND = re.compile(
    r"""(\b(?:mysql\w*\b.{0,200}? -p|sshpass -p ?|curl\b.{0,200}? (?:-u|--user) ["']?[^\s:]{1,80}:)["']?)[^\s"'$]{4,}"""
)


def masked_source(text: str) -> str:
    """Every line stays in its place."""
    return "\n".join(_without_literals(line) for line in mask_secrets(text).split("\n"))


def without_secrets(line: str) -> str:
    """A line of source with its credentials, and whatever the general masking takes for a secret, left out."""
    return mask_secrets(_without_literals(line))


def _without_literals(line: str) -> str:
    def masked(found: re.Match[str]) -> str:
        return found[0].removesuffix(found[2]) + MASK if is_credential(found[1], found[2]) else found[0]

    for pattern in _NAMED_VALUES if _SOUNDS_SECRET.search(line) else ():
        line = pattern.sub(masked, line)
    return _IN_A_COMMAND.sub(rf"\1{MASK}", line)


def is_credential(name: str, value: str) -> bool:
    if not _SOUNDS_SECRET.search(name) or _NOT_A_VALUE.search(name) or not is_plausible(value):
        return False
    if is_secret_name(name) or _SHORT_NAME.search(name):
        # A value made of words, one of them from the name, is a label: `PASSWORD = "new_password"`.
        is_label = re.fullmatch(r"[A-Za-z_-]+\d?", value) and not _words(name).isdisjoint(_words(value))
        return not is_label
    is_random = len(value) >= 16 and len(re.findall(r"\d\D|\D\d", value)) >= 3
    return is_random and _TOKEN_NAME.search(name) is not None


def is_plausible(value: str) -> bool:
    is_varied = value.isascii() and len(set(value)) > 3 and any(character.isalnum() for character in value)
    return is_varied and " " not in value and not PLACEHOLDER.search(value) and not _LOCATOR.search(value)


def _words(text: str) -> set[str]:
    return {word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", text)}
