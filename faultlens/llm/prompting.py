"""The text of prompts: templates, sizes in tokens, and what is done to a project's text before it is sent."""

import re
from pathlib import Path

import jinja2

from faultlens.base.secrets import mask_secrets

# Tokenizers differ. Code takes about 3.5 characters a token in most, so this errs on the safe side.
CHARACTERS_PER_TOKEN = 3
_MATERIAL_TAG = re.compile(r"<(?=/?material>)", re.IGNORECASE)
_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).parents[1]),
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def fill(template: str, **values: object) -> str:
    """`template` is a path in the package, since each feature keeps its prompts in a folder of its own."""
    return _TEMPLATES.get_template(template).render(values).strip()


def as_material(text: str) -> str:
    """Set apart from the instructions, in such a way that the text cannot close the bracket itself."""
    return f"<material>\n{_MATERIAL_TAG.sub('&lt;', text)}\n</material>"


def as_prose(text: str) -> str:
    """A model's words on one line, with secrets masked."""
    return " ".join(mask_secrets(text).split())


def count_tokens(text: str) -> int:
    return -(-len(text) // CHARACTERS_PER_TOKEN)


def clipped(text: str, tokens: int) -> str:
    """Its start and its end, since a report or a message often ends with what matters.

    It is masked first, because a secret that has been cut in two may no longer be recognised.
    """
    text, room = mask_secrets(text), max(tokens, 0) * CHARACTERS_PER_TOKEN
    return text if len(text) <= room else f"{text[: room * 2 // 3]}\n[…]\n{text[len(text) - room // 3 :]}"


def listed_lines(prompt: str) -> dict[tuple[str, int], str]:
    """The source code that the excerpts in a prompt show, by path and line."""
    lines, path = {}, ""
    for row in prompt.split("\n"):
        if row.startswith("### "):
            path = row.removeprefix("### ")
        elif path and (numbered := re.fullmatch(r"(\d{1,9})\| (.*)", row)):
            lines[path, int(numbered[1])] = numbered[2]
    return lines
