"""The `[tool.faultlens]` table of `pyproject.toml`.

Settings come with the repository, so none of them may name an interpreter, a command or an endpoint.
"""

import math
import tomllib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from faultlens.engine.errors import FaultlensError, suggestion


@dataclass(frozen=True)
class Settings:
    source: tuple[str, ...] = ()
    tests: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    test_timeout: float = 60.0


def _strings(value: object) -> tuple[str, ...]:
    if not isinstance(value, list) or not all(isinstance(item, str) for item in value):
        raise ValueError('a list of strings, such as ["src"]')
    return tuple(value)


def _seconds(value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 < value < math.inf:
        raise ValueError("a number of seconds above 0")
    return float(value)


# Each reader returns the value to keep, or raises ValueError with a description of what it expects.
_READERS: dict[str, Callable[[object], Any]] = {
    "source": _strings,
    "tests": _strings,
    "exclude": _strings,
    "test-timeout": _seconds,
}


def load_settings(root: Path) -> Settings:
    file = root / "pyproject.toml"
    values = {}
    for key, value in _table(file).items():
        if key not in _READERS:
            raise FaultlensError(f"{file}: [tool.faultlens] has an unknown key {key!r}.", suggestion(key, _READERS))
        try:
            values[key.replace("-", "_")] = _READERS[key](value)
        except ValueError as expected:
            raise FaultlensError(f"{file}: {key} in [tool.faultlens] is {value!r}.", f"Make it {expected}.") from None
    return Settings(**values)


def _table(file: Path) -> dict[str, object]:
    try:
        document = tomllib.loads(file.read_bytes().decode("utf-8-sig"))
    except FileNotFoundError:
        return {}
    except OSError as error:
        raise FaultlensError(f"Cannot read {file}: {error.strerror}.", "Check its permissions.") from None
    except UnicodeDecodeError:
        raise FaultlensError(f"{file} is not UTF-8 text.", "Save it as UTF-8, which TOML requires.") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise FaultlensError(f"{file} is not valid TOML: {error}.", "Correct it and run again.") from None
    tools = document.get("tool", {})
    table = tools.get("faultlens", {}) if isinstance(tools, dict) else {}
    if not isinstance(table, dict):
        raise FaultlensError(f"{file}: tool.faultlens is not a table.", "Write it as a [tool.faultlens] section.")
    return table
