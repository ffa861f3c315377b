"""The known languages, and which one a file is in. Nothing here loads a grammar."""

import functools
import importlib
import pkgutil
import re

from faultlens.project.languages import catalog
from faultlens.project.languages.catalog import Language

_BORROWED = re.compile(
    r"(?:^|/)(?:_?vendor(?:ed|s)?|third_?party|3rdparty|c?extern(?:als?)?|bower_components)/|[.-](?:min|bundle)\.js$"
)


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
