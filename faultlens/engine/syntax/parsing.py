"""Parses source files the way Python does."""

import ast
import contextlib
import re
import threading
import warnings
from collections.abc import Iterator

from faultlens.project.sources import Source, UnusableSource

_MAYBE_NEWER = r"""(?i)\btype\s+\w+\s*[=\[]|\b(?:def|class)\s+\w+\s*\[|\b(?:r?[ft]|[ft]r)["']|\bexcept\b.*,"""
_WARNING_FILTERS = threading.Lock()


@contextlib.contextmanager
def without_warnings() -> Iterator[None]:
    """The filters belong to the whole process, and two threads that swap them at once would lose the user's."""
    with _WARNING_FILTERS, warnings.catch_warnings(action="ignore"):
        yield


def parse(source: Source) -> ast.Module:
    """The file's syntax tree, even if it is written for a newer Python than this one.

    Raises SyntaxError, or UnusableSource where it is nested too deeply.
    """
    try:
        with without_warnings():
            try:
                return ast.parse(source.text, source.path)
            except SyntaxError as error:
                if error.msg.startswith(("too many nested", "too many levels")):
                    raise RecursionError from None
                return _parse_as_newer(source, error)
    except (RecursionError, MemoryError):
        raise UnusableSource("it is nested too deeply") from None
    except ValueError:  # a lone surrogate, which some declared encodings can analyse
        raise UnusableSource("it is not valid text") from None


def _parse_as_newer(source: Source, error: SyntaxError) -> ast.Module:
    if not re.search(_MAYBE_NEWER, source.text):
        raise error
    from faultlens.engine.syntax.newer import parse_newer

    return parse_newer(source.text, error)
