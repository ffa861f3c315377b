"""What tests depend on outside the project's files: the interpreter, installed packages and environment variables."""

import hashlib
import os
import re
from pathlib import Path
from typing import NamedTuple

from faultlens.execution.interpreter import Interpreter, describe_installation

# These differ from one terminal or editor to the next, and say nothing about the project.
_OF_THE_TERMINAL = re.compile(
    r"(?:_|OLDPWD|PWD|SHLVL|COLUMNS|LINES|PS\d|WINDOWID|STY|LS_COLORS|SECURITYSESSIONID|INVOCATION_ID|JOURNAL_STREAM)$"
    r"|(?:FAULTLENS|TERM|ITERM|TMUX|SSH|XDG_SESSION|VSCODE|ELECTRON|NVIM|KITTY|WEZTERM|ALACRITTY|GNOME|KONSOLE|WT"
    r"|ZELLIJ|STARSHIP|ATUIN|DBUS|GPG)(?:_|$)|PYTEST_(?:CURRENT_TEST|VERSION)$"
)
_METADATA = re.compile(r"(?P<name>[^-]+)-(?P<version>[^-]+?)(?:-py[\d.]+)?\.(?:dist|egg)-info")


class Package(NamedTuple):
    """An installed distribution."""

    version: str
    metadata: str  # the path of its `.dist-info`
    installed_at: int


class Surroundings(NamedTuple):
    """The environment of a run. Of each variable only a short hash is kept, since it may hold a secret."""

    interpreter: tuple[object, ...]
    packages: dict[str, Package]
    variables: dict[str, bytes]

    def difference_from(self, earlier: "Surroundings") -> str | None:
        """As a clause."""
        if self.interpreter != earlier.interpreter:
            return "the interpreter has changed"
        for name in sorted({*self.packages, *earlier.packages}):
            if self.packages.get(name) != earlier.packages.get(name):
                return f"the installed package {name} has changed"
        for name in sorted({*self.variables, *earlier.variables}):
            if self.variables.get(name) != earlier.variables.get(name):
                return f"the environment variable {name} has changed"
        return None


def read_surroundings(python: Interpreter, root: Path) -> Surroundings:
    executable, folders = _installation(python, root)
    packages, path_files = {}, []
    for entry in (entry for folder in reversed(folders) for entry in os.scandir(folder)):
        if found := _METADATA.fullmatch(entry.name):
            packages[found["name"].lower()] = Package(found["version"], entry.path, entry.stat().st_mtime_ns)
        elif entry.name.endswith(".pth"):
            path_files.append((entry.name, entry.stat().st_mtime_ns))
    variables = {
        name: hashlib.sha256(os.fsencode(value)).digest()[:3]
        for name, value in os.environ.items()
        if not _OF_THE_TERMINAL.match(name)
    }
    real = executable.resolve()
    return Surroundings((str(real), real.stat().st_mtime_ns, *sorted(path_files)), packages, variables)


def _installation(python: Interpreter, root: Path) -> tuple[Path, list[Path]]:
    """The interpreter and its folders of packages. Asking it costs a start, which a closed environment spares."""
    home = python.path.parent.parent
    settings = home / "pyvenv.cfg"
    if settings.is_file() and b"include-system-site-packages = true" not in settings.read_bytes():
        return python.path, [*home.glob("lib/*/site-packages"), *home.glob("Lib/site-packages")]
    installation = describe_installation(python, root)
    folders = [one for one in installation.import_path if one.name.endswith("-packages") and one.is_dir()]
    return installation.executable, folders
