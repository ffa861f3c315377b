"""What a language is made of, and which one a file is in. Nothing here loads a grammar."""

import functools
import importlib
import pkgutil
import re
from dataclasses import dataclass

from faultlens.project.languages import catalog

_BORROWED = re.compile(
    r"(?:^|/)(?:_?vendor(?:ed|s)?|third_?party|3rdparty|c?extern(?:als?)?|bower_components)/|[.-](?:min|bundle)\.js$"
)


@dataclass(frozen=True, kw_only=True)
class Language:
    """`query` is for tree-sitter. Its captures:

    - `@function` or `@class`, with `@name`: a definition
    - `@callee`, with `@receiver` if there is one: a call; `@created` is the class in a call of a constructor
    - `@variable`, with `@type`: what a name holds
    - `@import`: text that names another file
    - `@namespace`: a name through which the file's functions may be called
    """

    name: str
    family: str  # languages of one family call each other's functions
    suffixes: tuple[str, ...]
    grammar: str  # the module of the grammar's wheel
    query: str
    comment: str = "//"
    is_a_script: bool = False  # it is started by its file's name, and has no `main`


@functools.cache
def languages() -> dict[str, Language]:
    """By suffix."""
    modules = (f"{catalog.__name__}.{module.name}" for module in pkgutil.iter_modules(catalog.__path__))
    found: list[Language] = [importlib.import_module(module).LANGUAGE for module in modules]
    return {suffix: language for language in found for suffix in language.suffixes}


def language_of(path: str) -> Language | None:
    """None for Python, and for all that is not code."""
    return None if path.endswith(".py") else languages().get(path[path.rfind(".") :])


def language_name(path: str) -> str:
    return language.name if (language := language_of(path)) else "Python"


def is_borrowed(path: str) -> bool:
    return _BORROWED.search(path) is not None
