"""The files of a project at the time of a run: which have changed since, and what they held."""

import contextlib
import glob
import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from faultlens.base.secrets import is_variables_file
from faultlens.engine.cache import store
from faultlens.execution.runs import FileTable
from faultlens.execution.workspace import FileStamps, file_stamps, stamp_of
from faultlens.project.snapshot import Snapshot
from faultlens.project.sources import UnusableSource, fingerprint

Fingerprints = dict[str, str]  # by path; empty for a file whose content is not kept


class FilesNow:
    """The files just before a run starts."""

    def __init__(self, snapshot: Snapshot, table: FileTable) -> None:
        self.snapshot = snapshot
        self.stamps: FileStamps = {
            path.replace(os.sep, "/"): stamp for path, stamp in file_stamps(snapshot.root).items()
        }
        self._sources = {file.path: file.fingerprint for file in table.files}
        self._kept: Fingerprints = {}

    def changed_since(self, stamps: FileStamps, fingerprints: Fingerprints) -> list[str]:
        """With those outside the project. A file that was only saved again has not changed."""
        touched = (path for path in {*stamps, *self.stamps} if stamps.get(path) != self._stamp(path))
        changed = {path for path in touched if not fingerprints.get(path) or fingerprints[path] != self._read(path)[0]}
        changed.update(path for path, now in self._sources.items() if fingerprints.get(path) != now)
        return sorted(changed)

    def drop_stale_bytecode(self, stamps: FileStamps) -> None:
        """Python goes by size and whole seconds, so it would miss a small edit that quickly follows another."""
        for path in self._sources:
            if path in stamps and stamps[path] != self.stamps.get(path):
                file = self.snapshot.root / path
                for bytecode in file.parent.glob(f"__pycache__/{glob.escape(file.stem)}.*.pyc"):
                    with contextlib.suppress(OSError):
                        status = file.stat()  # on Windows, its ctime is when it was made
                        if bytecode.stat().st_mtime_ns <= max(status.st_ctime_ns, status.st_mtime_ns):
                            bytecode.unlink()

    def edited_meanwhile(self) -> str | None:
        """A source file that no longer holds what it did when the run started."""
        root = os.fspath(self.snapshot.root)
        touched = (path for path in self._sources if stamp_of(os.path.join(root, path)) != self.stamps.get(path))
        return next((path for path in touched if self._read(path)[0] != self._sources[path]), None)

    def keep(self, inputs: Iterable[str]) -> Fingerprints:
        """Put the source and these other files into the cache, unless they have changed since the run started."""
        contents = {}
        for path in {*self._sources, *filter(self.stamps.get, inputs)}:
            if path not in self._kept and not is_variables_file(path):
                found, data = self._read(path)
                is_as_it_was = path in self._sources or stamp_of(self.snapshot.root / path) == self.stamps[path]
                if found and is_as_it_was:
                    self._kept[path], contents[_key(found)] = found, data
        store.save(contents)
        return dict.fromkeys(self.stamps, "") | self._kept

    def take_over(self, stamps: FileStamps, fingerprints: Fingerprints) -> None:
        """What an earlier run has kept need not be read again."""
        self._kept |= {
            path: one for path, one in fingerprints.items() if one and stamps.get(path) == self.stamps.get(path)
        }

    def as_it_was(self, fingerprints: Fingerprints) -> Snapshot | None:
        """The project with the contents that were kept then. None if the cache has lost one."""
        kept = {path: one for path, one in fingerprints.items() if one and one != self._fingerprint(path)}
        contents = store.load(list(map(_key, kept.values())))
        if not all(_key(one) in contents for one in kept.values()):
            return None
        edits: Mapping[str, bytes | None] = {path: contents[_key(one)] for path, one in kept.items()}
        return self.snapshot.with_edits({**dict.fromkeys(self._sources.keys() - fingerprints), **edits})

    def _stamp(self, path: str) -> tuple[int, ...] | None:
        return stamp_of(path) if os.path.isabs(path) else self.stamps.get(path)

    def _fingerprint(self, path: str) -> str:
        return self._sources.get(path) or self._kept.get(path) or self._read(path)[0]

    def _read(self, path: str) -> tuple[str, bytes]:
        with contextlib.suppress(UnusableSource):
            if Path(self.snapshot.root, path).is_file():  # reading a named pipe would wait for ever
                data = self.snapshot.read_bytes(path)
                return fingerprint(data), data
        return "", b""


def kept_content(content_fingerprint: str) -> bytes | None:
    """Of a file that an incremental run has seen, if the cache still has it."""
    return store.load([_key(content_fingerprint)]).get(_key(content_fingerprint))


def _key(content_fingerprint: str) -> bytes:
    return b"content " + content_fingerprint.encode()
