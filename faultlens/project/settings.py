"""The `[tool.faultlens]` table of `pyproject.toml`.

Settings come with the repository, so none of them may name an interpreter, a command or an endpoint.
"""

import functools
import math
import tomllib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import Any

from faultlens.base.errors import FaultlensError, suggestion


@dataclass(frozen=True)
class Settings:
    """The settings of one project. docs/settings.md explains each."""

    source: tuple[str, ...] = ()
    tests: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    test_timeout: float = 60.0
    select: tuple[str, ...] = ("default",)
    ignore: tuple[str, ...] = ()
    per_file_ignores: tuple[tuple[str, tuple[str, ...]], ...] = ()  # a pattern and its rules
    builtins: tuple[str, ...] = ()
    baseline: str | None = None
    requires_python: str = ""  # from `[project]`, so that a fix uses no newer syntax


def _strings(value: object) -> tuple[str, ...]:
    if not isinstance(value, list) or not all(isinstance(item, str) for item in value):
        raise ValueError('a list of strings, such as ["src"]')
    return tuple(value)


def _seconds(value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 < value < math.inf:
        raise ValueError("a number of seconds above 0")
    return float(value)


def _rules_by_pattern(value: object) -> tuple[tuple[str, tuple[str, ...]], ...]:
    expected = ValueError('a table of patterns and rules, such as {"tests/" = ["eval-exec-usage"]}')
    if not isinstance(value, dict):
        raise expected
    try:
        return tuple((pattern, _strings(rules)) for pattern, rules in value.items())
    except ValueError:
        raise expected from None


def _identifiers(value: object) -> tuple[str, ...]:
    if not isinstance(value, list) or not all(isinstance(item, str) and item.isidentifier() for item in value):
        raise ValueError('a list of Python names, such as ["_", "display"]')
    return tuple(value)


def _file_in_project(value: object) -> str:
    # The file gets written, so a repository may not point it at anything outside itself.
    if isinstance(value, str) and value.isprintable() and value.endswith(".json"):
        path = PureWindowsPath(value)  # knows both kinds of separator and of root
        if not path.anchor and ".." not in path.parts:
            return value
    raise ValueError('the path of a .json file inside the project, such as "faultlens-baseline.json"')


# Each reader returns the value to keep, or raises ValueError with a description of what it expects.
_READERS: dict[str, Callable[[object], Any]] = {
    "source": _strings,
    "tests": _strings,
    "exclude": _strings,
    "test-timeout": _seconds,
    "select": _strings,
    "ignore": _strings,
    "per-file-ignores": _rules_by_pattern,
    "builtins": _identifiers,
    "baseline": _file_in_project,
}


def load_settings(root: Path) -> Settings:
    file = root / "pyproject.toml"
    document = _document(file)
    values = {}
    for key, value in _table(file, document).items():
        if key not in _READERS:
            raise FaultlensError(f"{file}: [tool.faultlens] has an unknown key {key!r}.", suggestion(key, _READERS))
        try:
            values[key.replace("-", "_")] = _READERS[key](value)
        except ValueError as expected:
            raise FaultlensError(f"{file}: {key} in [tool.faultlens] is {value!r}.", f"Make it {expected}.") from None
    project = document.get("project")
    requirement = project.get("requires-python") if isinstance(project, dict) else None
    return Settings(**values, requires_python=requirement if isinstance(requirement, str) else "")


@functools.cache
def oldest_python(requirement: str) -> tuple[int, int] | None:
    """The oldest minor version that a `requires-python` allows. None if it is not valid, or sets no lower bound."""
    if not requirement:
        return None
    from packaging.specifiers import SpecifierSet  # late, since it is slow to load
    from packaging.version import Version

    try:
        bounds = [one.version for one in SpecifierSet(requirement) if one.operator in (">", ">=", "~=", "==")]
        oldest = max(Version(bound.removesuffix(".*")) for bound in bounds)
    except ValueError:
        return None
    return oldest.major, oldest.minor


def _document(file: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(file.read_bytes().decode("utf-8-sig"))
    except FileNotFoundError:
        return {}
    except OSError as error:
        raise FaultlensError(f"Cannot read {file}: {error.strerror}.", "Check its permissions.") from None
    except UnicodeDecodeError:
        raise FaultlensError(f"{file} is not UTF-8 text.", "Save it as UTF-8, which TOML requires.") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise FaultlensError(f"{file} is not valid TOML: {error}.", "Correct it and run again.") from None


def _table(file: Path, document: dict[str, Any]) -> dict[str, object]:
    tools = document.get("tool", {})
    table = tools.get("faultlens", {}) if isinstance(tools, dict) else {}
    if not isinstance(table, dict):
        raise FaultlensError(f"{file}: tool.faultlens is not a table.", "Write it as a [tool.faultlens] section.")
    return table
