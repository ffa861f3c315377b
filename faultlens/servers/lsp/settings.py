"""What the user has set in the editor."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from faultlens.base.errors import FaultlensError
from faultlens.execution.options import RunOptions

_TYPES = {"python": str, "runner": str, "pytestArgs": list, "runOnSave": bool}


@dataclass(frozen=True)
class EditorSettings:
    """How tests are run, and whether a save runs them."""

    python: str = ""
    runner: str = ""
    arguments: list[str] = field(default_factory=list)
    runs_on_save: bool = False

    def testing(self, root: Path) -> RunOptions:
        """A relative path of an interpreter starts at the project's root."""
        python = root / self.python if self.python and (root / self.python).exists() else self.python
        return RunOptions(self.arguments, python or None, runner=self.runner or None)


def read_settings(sent: Any) -> EditorSettings | None:
    """Some editors put them under the name `faultlens`. None if there are none of ours. Raises FaultlensError."""
    sent = sent.get("faultlens", sent) if isinstance(sent, dict) else None
    given = (
        {name: value for name, value in sent.items() if name in _TYPES and value is not None}
        if isinstance(sent, dict)
        else {}
    )
    for name, value in given.items():
        if not isinstance(value, _TYPES[name]):
            raise FaultlensError(f"The editor's setting {name} is not a {_TYPES[name].__name__}.", "Correct it.")
    if not given:
        return None
    arguments = list(map(str, given.get("pytestArgs", ())))
    return EditorSettings(given.get("python", ""), given.get("runner", ""), arguments, given.get("runOnSave", False))
