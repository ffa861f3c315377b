"""Which of the project's files a path means, wherever it was printed."""

import re
import sys
from collections.abc import Iterable

_BYTECODE = re.compile(r"(?:__pycache__[\\/]+)?(\w+)(?:\.[\w.-]+)?\.py[co]$")


class PathMatcher:
    """A finder of the project's file for a path that was printed on another machine, or by an installed copy."""

    def __init__(self, files: Iterable[str]) -> None:
        self._by_name: dict[str, list[tuple[str, list[str]]]] = {}
        self._packages: set[str] = set()
        for file in sorted(files):
            parts = file.lower().split("/")
            self._by_name.setdefault(parts[-1], []).append((file, parts))
            if parts[-1] == "__init__.py":
                self._packages.add("/".join(parts[:-1]))

    def match(self, foreign_path: str) -> str | None:
        """The file that shares the longest ending with the path; None if it is ambiguous or another package's."""
        frozen = re.fullmatch(r"<frozen ((\w+)[\w.]*)>", foreign_path)
        if frozen and frozen[2] not in sys.stdlib_module_names:
            module = frozen[1].replace(".", "/")
            return self._match(f"{module}.py") or self._match(f"{module}/__init__.py")
        return self._match(_BYTECODE.sub(r"\1.py", foreign_path))

    def _match(self, foreign_path: str) -> str | None:
        spelled = [part for part in re.split(r"[\\/]+", foreign_path.strip()) if part not in ("", ".", "..")]
        parts = [part.lower() for part in spelled]  # Windows prints paths in any case
        if not parts:
            return None
        installed = _installed_depth(parts)
        is_absolute = re.match(r"[\\/~]|[A-Za-z]:", foreign_path) is not None
        scored = []
        for file, own in self._by_name.get(parts[-1], []):
            shared = 0
            while shared < min(len(own), len(parts)) and own[-1 - shared] == parts[-1 - shared]:
                shared += 1
            # All of the import path must agree, or `other/utils.py` would pass for `shop/utils.py`.
            whole_module = shared >= self._import_depth(own) and (shared > 1 or len(own) <= 2)
            if installed:
                fits = shared >= installed and installed >= self._import_depth(own)
            else:
                fits = whole_module or (shared == len(parts) and not is_absolute)
            if fits:
                scored.append((shared, shared == len(own), file.endswith("/".join(spelled[-shared:])), file))
        scored.sort(reverse=True)
        if not scored or (len(scored) > 1 and scored[0][:3] == scored[1][:3]):
            return None
        return scored[0][3]

    def _import_depth(self, parts: list[str]) -> int:
        depth = 1
        while depth < len(parts) and "/".join(parts[:-depth]) in self._packages:
            depth += 1
        return depth


def _installed_depth(parts: list[str]) -> int:
    """How many parts of a path lie below an interpreter's library folder; 0 if it is not in one."""
    for index in range(len(parts) - 2, -1, -1):
        part = parts[index]
        versioned = re.fullmatch(r"(?:python|pypy)[\d.]+t?", part) and index and parts[index - 1].startswith("lib")
        on_windows = part == "lib" and index and re.match(r"python\d|(?:ana|mini)conda", parts[index - 1])
        if part in ("site-packages", "dist-packages") or part.endswith(".egg") or versioned or on_windows:
            return len(parts) - 1 - index
    return 0
