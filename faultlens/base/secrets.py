"""What a secret is, and how it is kept out of text that is shown, saved or sent.

A secret is known by its shape, by the name that it stands under, or by its value. Values come from the environment
and from `remember_secrets`. They are kept for the life of the process and never saved, so that every report, trace and
prompt masks them without having to be handed them.
"""

import functools
import json
import os
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any
from urllib.parse import quote, quote_plus, unquote

from faultlens.base.text import shared_start

MASK = "[masked]"

# Every name that can count as a secret's matches this, ignoring case. It spares a closer look at all others.
SECRET_HINT = "pass|pw|secret|key|token|credential|auth|cookie"

_MODEL_PREFIXES = ("ANTHROPIC_", "OPENAI_", "GEMINI_", "OLLAMA_API_KEY")
_HINT = re.compile(SECRET_HINT, re.IGNORECASE)
_LONG_WORD = (
    r"(?:passw(?:or)?d|passphrase|secret|credentials?|(?:api|access|auth|private|secret)[_-]?(?:key|token)"
    r"|(?:bearer|refresh|session)_?token)"
)
_SECRET_WORD = rf"(?:{_LONG_WORD}|(?<![a-z])(?:pwd|(?:db|admin|smtp|ftp|user)_pass))"
# These also name a parser's tokens, a compiler's passes and the like, so the value has to look like a secret too.
_DOUBTFUL_WORD = (
    r"(?:token|(?:signing|encryption|license|master)_?key|(?<![a-z])(?:pass|pw|auth|authorization|cookie|secrets))"
)
# Two sieves for lower-case text, which spare most lines the patterns of `_NAMED_VALUES`.
_QUICK_SIEVE = re.compile(SECRET_HINT)
_FINE_SIEVE = re.compile(
    rf"""(?:{_SECRET_WORD}|{_DOUBTFUL_WORD})(?:_base)?\b(?:=\S{{4}}|.{{0,70}}["'`][^\s"'`]{{4}})"""
)
_ABOUT_A_SECRET = re.compile(
    r"_(?:file(?:name)?|path|dir|url|uri|sock|name|id|user|type|kind|field|label|prompt|message|error|header|env|var"
    r"|len(?:gth)?|count|limit|timeout|ttl|pattern|regex|policy|mode|method|backend|provider|helper|store|command)s?$"
)
_ABOUT_A_CHECK = re.compile(r"(?:^|_)(?:is|has|use|ask|show|reset|change|forgot|invalid|missing|wrong|no)_", re.I)

_PLACEHOLDER = re.compile(
    r"example|dummy|fake|sample|placeholder|change.?me|replace|redacted|masked|your|todo|unused|xxx|\*\*\*|\.\.\."
    r"|^(?:none|null|true|false|test|pass|pwd|passw(?:or)?d|required|optional|default|hidden|string)$"
    r"|^[<\[$]|\{.*\}|%[s(]",
    re.IGNORECASE,
)
_LOCATOR = re.compile(r"://|^[/~^]|^\.+/|^[A-Za-z_]\w*(?:[.:/][A-Za-z_]\w*)+$|^[A-Z]+(?:_[A-Z0-9]+)+$")
# Masking one of these wherever it stands would hide ordinary words, and protect nothing.
_COMMON_VALUE = re.compile(
    r"true|false|none|null|(?:en|dis)abled|default|required|optional|test(?:ing)?|pass(?:w(?:or)?d)?|secret|token"
    r"|admin|root|user|client|guest|postgres|mysql|redis|example|invalid|\d{1,5}|\W*|\[?masked\]?",
    re.IGNORECASE,
)

# Looking for these plain strings first is many times faster than the pattern alone.
_ISSUED_MARKS = (
    *("AKIA", "ASIA", "AIza", "eyJ", "xox", "sk-", "pypi-", "glpat-", "-BEGIN", "_pat_", "k_live_", "k_test_", "hf_"),
    *(f"gh{kind}_" for kind in "pousr"),
)
_ISSUED = re.compile(
    r"""
      \b(?: (?:AKIA|ASIA)[0-9A-Z]{16}\b | gh[pousr]_[A-Za-z0-9]{30,} | github_pat_\w{30,} | glpat-[\w-]{20,}
      | sk-[\w-]{20,} | [sr]k_(?:live|test)_[A-Za-z0-9]{16,} | xox[abeprs]-[\w-]{10,} | AIza[\w-]{35}
      | hf_[A-Za-z0-9]{30,} | pypi-[\w-]{50,} | (?<!-)eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]{8,} )
    | -----BEGIN[ A-Z]{0,30}PRIVATE\ KEY-----(?:[\sA-Za-z0-9+/=]|\\n)*(?:-----END[ A-Z]{0,30}PRIVATE\ KEY-----)?
    """,
    re.VERBOSE,
)
# Worth masking, but too often harmless to report: test keys, signed claims, and names that only start like a key.
_DOUBTFUL_SHAPE = re.compile(r"[sr]k_test|eyJ|xox.-\D|sk-(?:[^A-Z]*|.{,29})$|-----(?![^\n]*-----\s+[A-Za-z0-9+/]{40})")
_URL_PASSWORD = re.compile(r"://[^\s:/@]{0,100}:(?P<value>[^\s/@{}]{1,200})@")
_BY_CONTEXT = (
    _URL_PASSWORD,
    re.compile(
        rf"""(?:{_LONG_WORD}|[_-]token)["']?\]?\s{{0,4}}(?::\s?\w{{1,10}}\s)?(?:==?|:)\s{{0,4}}b?["']"""
        r"""(?P<value>[^"'\s]{4,})""",
        re.IGNORECASE,
    ),
    re.compile(r"\b(?:Bearer|Basic) (?=[A-Za-z]*[\d=])(?P<value>[\w.~+/=-]{16,})"),
    re.compile(
        r"""\b(?:mysql\w*\b.{0,200}? -p|sshpass -p ?|curl\b.{0,200}? (?:-u|--user) ["']?[^\s:]{1,80}:)["']?"""
        r"""(?P<value>[^\s"'$]{4,})"""
    ),
)
# A name and its value: in code, in a C macro, in a shell or `.env` file, as an option, and in a query or DSN.
_NAMED_VALUES = (
    re.compile(
        r"""(?<![\w-])([\w-]{3,80})["']?(?:\[\w*)?\]?(?:\s?:\s?[\w.\[\]| ]{1,40})?"""
        r"""\s{0,20}(?:[=!]={0,2}|[:,({])\s{0,4}b?["'`]([^"'`]+)"""
    ),
    re.compile(r'#\s*define\s+(\w+)\s+"([^"]+)'),
    re.compile(r"""(?:(?<![^\s;"'])(?=[A-Z])|\b(?:export|local|readonly) )(\w+)=([^\s"'`$(),;\[]+)(?![^\s;"'])"""),
    re.compile(r"""--([\w-]{3,80})[= ]["']?([^\s"'`$-][^\s"'`]*)"""),
    re.compile(r"""(?:[?&;]|(?<=[\w.] ))(\w{3,80})=(?=[^\s"'&;]{0,200}\d)([^\s"'`&;,()\[\]{}]+)(?![^\s"'&;])"""),
)
# A string as `repr` writes it, perhaps cut short, with the keyword or key before it. A key itself does not match.
_REPR_STRING = re.compile(
    r"""(?:(?<![\w-])([\w-]+)['"]?(?:=|: )b?)?(['"])(?![\w-]+\2: )(?!: )((?:\\.|(?!\2)[^\\\n])*+)(?:\2|$)"""
)
_ASSIGNMENT = re.compile(r"""(?:[A-Z]=|\w = b?["'])$""")
_ELLIPSES = ("...", "…")
_SHORTEST = 4

_remembered: set[str] = set()


def is_secret_name(name: str) -> bool:
    """Whether a variable, attribute or key of this name holds a secret, whatever its value."""
    words = _snake_case(name)
    return re.search(rf"{_SECRET_WORD}(?![a-z])", words) is not None and not _ABOUT_A_SECRET.search(words)


@functools.cache
def is_secret_variable(name: str) -> bool:
    """Whether an environment variable of this name holds a secret."""
    words = name.lower()
    if words == "pwd" or _ABOUT_A_SECRET.search(words):
        return False
    return (
        is_secret_name(words) or re.search(r"token(?![a-z])|(?:_key|_pw|_pat|(?:_|ssh)pass)_?\d*$", words) is not None
    )


def is_model_setting(name: str) -> bool:
    """Whether an environment variable belongs to a model's provider. Changed code never gets one."""
    return name.startswith(_MODEL_PREFIXES)


def is_variables_file(path: str) -> bool:
    """Whether it is a `.env` file, which tends to hold secrets."""
    name = path.rpartition("/")[2]
    return name.startswith(".env") or name.endswith(".env")


def without_model_keys(dotenv: bytes) -> bytes:
    """The content of a `.env` file, for the copy in which changed code runs."""
    prefixes = "|".join(_MODEL_PREFIXES).encode()
    return re.sub(rb"\b((?:%b)\w*(?:KEY|TOKEN)[ \t]*=)[^\r\n]*" % prefixes, rb"\1withheld", dotenv)


def opens_a_service(name: str) -> bool:
    """Whether changed code gets this variable only when the user allows it.

    These are fewer than the secrets that are masked, since tests commonly need their own database's password.
    """
    return name.endswith(("API_KEY", "APIKEY", "_TOKEN")) or name == "SSH_AUTH_SOCK"


def is_credential(name: str, value: str) -> bool:
    """Whether a literal in source code is a secret, and not a label, a path or a placeholder."""
    if not _HINT.search(name) or _ABOUT_A_CHECK.search(name) or not _is_plausible(value):
        return False
    if re.search(rf"{_SECRET_WORD}(?:_base)?$", name, re.IGNORECASE):
        # A value made of words, one of them from the name, is a label: `PASSWORD = "new_password"`.
        shared_words = set(_snake_case(name).split("_")) & set(_snake_case(value).split("_")) - {""}
        return not (shared_words and re.fullmatch(r"[A-Za-z_-]+\d?", value))
    is_random = len(value) >= 16 and len(re.findall(r"\d\D|\D\d", value)) >= 3
    return is_random and re.search(rf"{_DOUBTFUL_WORD}$", name, re.IGNORECASE) is not None


def has_issued_key(text: str) -> bool:
    """Whether the text holds what looks like a real key of a well-known provider."""
    keys = (found[0] for found in _issued_keys(text) if text[found.start() - 1 : found.start()] != "-")
    return any(len(set(key)) > 10 and not _PLACEHOLDER.search(key) and not _DOUBTFUL_SHAPE.match(key) for key in keys)


def has_url_password(text: str) -> bool:
    """Whether the text is the URL of a real server, with what looks like a real password."""
    found = _URL_PASSWORD.search(text)
    if found is None or " " in text or re.match(r"localhost|127\.|[\w.]*example\.", text[found.end() :]):
        return False
    return _is_plausible(found["value"]) and found["value"] != "secret"


def remember_secrets(name: str, description: str) -> None:
    """Mask from now on the secrets in a value that was seen under `name`. `description` is as `repr` writes it."""
    for key, _, text in _REPR_STRING.findall(description):
        if _holds_secret(key, text) or _holds_secret(name, text):
            plain = re.sub(r"\\(.)", lambda found: {"n": "\n", "t": "\t"}.get(found[1], found[1]), text)
            _remembered.update(re.split(r"\.\.\.|…", text), [plain])
    remember_secrets_in(description)


def remember_secrets_in(text: str) -> None:
    """Mask from now on, under any name, the secrets that a source file, a `.env` file or a message spells out."""
    _remembered.update(_values_in(text))


def names_a_secret(text: str) -> bool:
    """Whether `remember_secrets_in` would find anything in the text."""
    return any(_values_in(text))


def forget_secrets() -> None:
    _remembered.clear()


def mask_secrets(text: str) -> str:
    """The text without its secrets. Every line stays in its place, so a masked file keeps its numbering."""
    spans = [found.span() for found in _issued_keys(text)]
    spans += [found.span("value") for pattern in _BY_CONTEXT for found in pattern.finditer(text)]
    spans += _credentials(text)
    for secret in _remembered.union(_values_in(text), _in_environment()):
        for spelling in _spellings(secret):
            spans += (span for span in _occurrences(spelling, text) if not _names_a_file(text, *span))
    return _masked(text, spans)


def mask_test_id(test: str) -> str:
    """Only its parameters can hold a secret."""
    name, bracket, parameters = test.partition("[")
    return name + bracket + mask_secrets(parameters) if bracket else test


def mask_within(value: Any, mask: Callable[[str], str] = mask_secrets) -> Any:
    """Data for JSON, with each string in it masked."""
    if isinstance(value, dict):
        return {key: mask_within(inner, mask) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [mask_within(inner, mask) for inner in value]
    return mask(value) if isinstance(value, str) else value


def _issued_keys(text: str) -> Iterable[re.Match[str]]:
    return _ISSUED.finditer(text) if any(map(text.__contains__, _ISSUED_MARKS)) else ()


def _snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z\d])|\W", "_", name).lower()


def _is_plausible(value: str) -> bool:
    is_varied = value.isascii() and len(set(value)) > 3 and any(character.isalnum() for character in value)
    return is_varied and " " not in value and not _PLACEHOLDER.search(value) and not _LOCATOR.search(value)


def _has_letters_and_digits(text: str) -> bool:
    return any(map(str.isdigit, text)) and any(map(str.isalpha, text))


def _holds_secret(name: str, value: str) -> bool:
    """For a value seen in a run. Only the last part of `user.password` counts."""
    name = name.rpartition(".")[2]
    if is_secret_name(name):
        return name != "PWD" and not _is_path(value)
    words = _snake_case(name)
    is_doubtful = re.search(rf"{_DOUBTFUL_WORD}$", words) or (name.isupper() and is_secret_variable(name))
    if words.endswith(("pass", "pw")):
        return bool(is_doubtful) and _looks_secret(value, 8)
    # A parser's token may be prose. Of two words, the first may name a scheme, as in "Bearer ...".
    return bool(is_doubtful) and value.count(" ") < 2 and _looks_secret(value.strip().rpartition(" ")[2], 12)


def _looks_secret(value: str, shortest_word: int) -> bool:
    return len(value) >= shortest_word or (len(value) >= 6 and _has_letters_and_digits(value))


def _is_path(value: str) -> bool:
    return os.path.isabs(value) and os.path.exists(value)


def _in_environment() -> tuple[str, ...]:
    """Worked out again only if a variable has changed. Decoding them all would take longer than most masking."""
    return _while_environment_is(tuple(getattr(os.environ, "_data", os.environ).items()))


@functools.lru_cache(maxsize=1)
def _while_environment_is(_variables: object) -> tuple[str, ...]:
    return tuple(_secret_variables())


def _secret_variables() -> Iterator[str]:
    for name, value in os.environ.items():
        is_doubtful = name.upper().endswith("_KEY") and not is_secret_name(name)
        if is_secret_variable(name) and not _is_path(value) and (not is_doubtful or _looks_secret(value, 8)):
            yield value
        if "@" in value or "=" in value:
            yield from _values_in(value)


def _values_in(text: str) -> Iterator[str]:
    """The secrets that the text itself names as such."""
    for start, end in _credentials(text):
        # A plain word may be prose or a label, and masking it everywhere would hide code.
        if not re.fullmatch(r"[A-Za-z_-]+", text[start:end]) or _ASSIGNMENT.search(text, max(start - 8, 0), start):
            yield text[start:end]
    for found in _URL_PASSWORD.finditer(text):
        if _is_plausible(found["value"]):
            yield unquote(found["value"])


def _credentials(text: str) -> Iterator[tuple[int, int]]:
    lowered, end = text.replace("İ", "I").lower() + "\n", 0  # that one letter would grow, and shift the rest
    while hint := _QUICK_SIEVE.search(lowered, end):
        start, end = lowered.rfind("\n", 0, hint.start()) + 1, lowered.index("\n", hint.start())
        if not _FINE_SIEVE.search(lowered, start, end) and lowered.find("--", start, end) < 0:
            continue
        for pattern in _NAMED_VALUES:
            yield from (found.span(2) for found in pattern.finditer(text, start, end) if is_credential(*found.groups()))


@functools.cache
def _spellings(secret: str) -> frozenset[str]:
    """How a value may be written: as it is, or escaped for Python, JSON or a URL. Long lines also count alone."""
    if len(secret) < _SHORTEST or _COMMON_VALUE.fullmatch(secret):
        return frozenset()
    data = secret.encode("utf-8", "replace")
    escaped = {repr(secret)[1:-1], repr(f'{secret}"')[1:-2], ascii(secret)[1:-1], repr(data)[2:-1]}
    escaped.add(json.dumps(secret)[1:-1])
    twice = {text.replace("\\", "\\\\") for text in escaped}
    lines = {line.strip() for line in secret.splitlines() if len(line) >= 16}
    return frozenset(
        {secret, secret.strip().ljust(_SHORTEST), quote(data, safe=""), quote_plus(data), *escaped, *twice, *lines}
    )


def _occurrences(secret: str, text: str) -> Iterator[tuple[int, int]]:
    """Where the secret stands, whole or in part."""
    if len(secret) < 8 and secret.isalnum():
        if secret in text:
            # So short a word could be part of another, and a shorter one could be any word of a sentence.
            pattern = rf"(?<![^\W_]){secret}(?![^\W_])" if len(secret) >= 6 else rf"""(?<=['"]){secret}(?=['"])"""
            yield from (found.span() for found in re.finditer(pattern, text))
        return
    # Any piece worth masking holds one of these few characters, from which it is followed both ways.
    for offset in {*range(0, len(secret) - _SHORTEST, _SHORTEST), len(secret) - _SHORTEST}:
        for at in _positions(secret[offset : offset + _SHORTEST], text):
            before = len(shared_start(secret[:offset][::-1], text[max(at - offset, 0) : at][::-1]))
            after = len(shared_start(secret[offset:], text[at : at + len(secret)]))
            start, end = at - before, at + after
            has_start = before == offset or text.endswith(_ELLIPSES, 0, start)
            has_end = offset + after == len(secret) or text.startswith(_ELLIPSES, end)
            if (has_start and has_end) or _is_telling(text[start:end]):
                yield start, end


def _names_a_file(text: str, start: int, end: int) -> bool:
    """A development database often has the project's name for its password, and paths have to stay readable."""
    return bool(re.fullmatch(r"[a-z_]+", text[start:end]) and re.match(r"/|\.\w", text[end : end + 2]))


def _positions(part: str, text: str) -> Iterator[int]:
    position = text.find(part)
    while position >= 0:
        yield position
        position = text.find(part, position + 1)


def _is_telling(piece: str) -> bool:
    """Whether a piece of a secret is too long to be in a text by chance."""
    return len(piece) >= 20 or (len(piece) >= 8 and _has_letters_and_digits(piece))


def _masked(text: str, spans: Iterable[tuple[int, int]]) -> str:
    parts, done = [], 0
    for start, end in sorted(spans):
        if start >= done:
            parts += [text[done:start], MASK]
        parts.append("\n" * text.count("\n", max(start, done), end))
        done = max(done, end)
    return "".join(parts) + text[done:]
