"""Analyses: plain data computed from one file, and computed again only when the file or our code changes."""

import functools
import hashlib
import importlib.util
import marshal
import os
import sys
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from faultlens.engine.cache import store
from faultlens.engine.cache.building import CRASH, VALUE, FileFailure, Job, ParsedFile
from faultlens.engine.cache.workers import build_files
from faultlens.project.snapshot import Snapshot
from faultlens.project.sources import UnusableSource

__all__ = ["AnalysedFiles", "Analysis", "FileFailure", "ParsedFile", "analyse", "cached", "summarize", "versioned_key"]

_T = TypeVar("_T")
_CLOCK_GRAIN_NS = 2_000_000_000  # a file this young could change again and keep its times


@dataclass(frozen=True, eq=False)
class Analysis:
    """A function that computes plain data from one parsed file, with its options."""

    build: Callable[[ParsedFile, Any], object]  # at module level, so that a worker can import it
    options: Any = None  # plain data with a stable repr; passed to `build`
    plug_ins: tuple[str, ...] = ()  # modules outside faultlens, besides its own, that decide what `build` returns

    @property
    def version(self) -> bytes:
        return _key(_code_version(self.build.__module__, *self.plug_ins), self.build.__qualname__, self.options)


class _Values(Mapping[str, Any]):
    """One analysis's results by path. Each is unpacked only when it is asked for."""

    def __init__(self, outcomes: dict[str, bytes]) -> None:
        self._outcomes = outcomes

    def __getitem__(self, path: str) -> Any:
        return marshal.loads(memoryview(self._outcomes[path])[1:])

    def __contains__(self, path: object) -> bool:
        return path in self._outcomes

    def __iter__(self) -> Iterator[str]:
        return iter(self._outcomes)

    def __len__(self) -> int:
        return len(self._outcomes)

    def replacing(self, paths: Collection[str], later: "_Values") -> "_Values":
        return _Values({path: one for path, one in self._outcomes.items() if path not in paths} | later._outcomes)


@dataclass(frozen=True)
class AnalysedFiles:
    """The results of some analyses for some files: `analysed[analysis][path]`."""

    values: dict[Analysis, Mapping[str, Any]]
    failures: dict[str, FileFailure]
    digests: dict[str, bytes]
    built: tuple[str, ...]  # the files that the cache did not answer for

    def __getitem__(self, analysis: Analysis) -> Mapping[str, Any]:
        return self.values[analysis]

    def replacing(self, paths: Collection[str], later: "AnalysedFiles") -> "AnalysedFiles":
        """With the `later` results for these files. An analysis that only one of the two has is dropped."""
        values: dict[Analysis, Mapping[str, Any]] = {
            analysis: old.replacing(paths, new)
            for analysis, new in later.values.items()
            if isinstance(old := self.values.get(analysis), _Values) and isinstance(new, _Values)
        }
        failures = {path: one for path, one in self.failures.items() if path not in paths} | later.failures
        return AnalysedFiles(values, failures, self.digests | later.digests, later.built)

    @property
    def warnings(self) -> list[str]:
        return [failure.warning(path) for path, failure in self.failures.items()]


def analyse(
    snapshot: Snapshot, paths: Iterable[str], analyses: Sequence[Analysis], *, keeps_results: bool = True
) -> AnalysedFiles:
    """Run every analysis on every file, but for those whose result is in the cache.

    Without `keeps_results` the cache is left alone, as suits text that is being typed.
    """
    files = _Files(snapshot, uses_cache=keeps_results)
    files.identify(paths)
    versions = [analysis.version for analysis in analyses]

    def keys_of(path: str) -> list[bytes]:
        file = files.digests[path] + os.fsencode(path)
        return [_digest(version + file) for version in versions]

    keys = {path: keys_of(path) for path in files.digests}
    outcomes = store.load([key for row in keys.values() for key in row]) if keeps_results else {}
    jobs: list[Job] = []
    for path, row in list(keys.items()):
        if all(key in outcomes for key in row):
            continue
        if (data := files.read(path)) is None:
            del keys[path]
            continue
        keys[path] = row = keys_of(path)  # the file may have changed since it was identified
        jobs.append((path, data, [number for number, key in enumerate(row) if key not in outcomes]))

    built = build_files(jobs, [(analysis.build, analysis.options) for analysis in analyses])
    fresh = {keys[path][n]: outcome for path, _, wanted in jobs for n, outcome in zip(wanted, built[path], strict=True)}
    if keeps_results:
        store.save(
            {key: outcome for key, outcome in fresh.items() if not outcome.startswith(CRASH)} | files.new_stamps()
        )
    outcomes |= fresh

    columns: list[dict[str, bytes]] = [{} for _ in analyses]
    for path, row in keys.items():
        for column, key in zip(columns, row, strict=True):
            if outcomes[key].startswith(VALUE):
                column[path] = outcomes[key]
            else:
                files.failures[path] = FileFailure(*marshal.loads(outcomes[key][1:]))
    values: dict[Analysis, Mapping[str, Any]] = dict(zip(analyses, map(_Values, columns), strict=True))
    return AnalysedFiles(values, dict(sorted(files.failures.items())), files.digests, tuple(job[0] for job in jobs))


def summarize(
    snapshot: Snapshot, paths: Iterable[str], summary_of: Callable[[str, bytes], _T]
) -> tuple[dict[str, _T], dict[str, FileFailure]]:
    """A few plain values for each file, from its path and bytes, and the files that cannot be read. None is parsed."""
    files = _Files(snapshot)
    files.identify(paths)
    key = _key(_code_version(), summary_of.__qualname__, os.path.abspath(snapshot.root))
    saved = store.load([key]).get(key)
    known: dict[str, tuple[bytes, _T]] = marshal.loads(saved) if saved else {}
    outdated = [path for path, digest in files.digests.items() if path not in known or known[path][0] != digest]
    for path in outdated:
        if (data := files.read(path)) is not None:
            known[path] = files.digests[path], summary_of(path, data)
    store.save(({key: marshal.dumps(known)} if outdated else {}) | files.new_stamps())
    return {path: known[path][1] for path in files.digests}, files.failures


class _Files:
    """The digests of a snapshot's files. A file whose size, times and inode are as in the last run is not read."""

    def __init__(self, snapshot: Snapshot, *, uses_cache: bool = True) -> None:
        self.digests: dict[str, bytes] = {}
        self.failures: dict[str, FileFailure] = {}
        self._snapshot = snapshot
        self._contents: dict[str, bytes] = {}
        self._key = _key("stamps", os.path.abspath(snapshot.root), sys.version)
        saved = store.load([self._key]).get(self._key) if uses_cache else None
        self._stamps: dict[str, tuple[tuple[int, ...], bytes]] = marshal.loads(saved) if saved else {}
        self._stamps_changed = False

    def identify(self, paths: Iterable[str]) -> None:
        settled = time.time_ns() - _CLOCK_GRAIN_NS
        root = os.fspath(self._snapshot.root)
        for path in paths:
            stamp = None if path in self._snapshot.edits else _stamp(os.path.join(root, path))
            known = self._stamps.get(path)
            if known and known[0] == stamp:
                self.digests[path] = known[1]
            elif self.read(path) is not None and stamp and max(stamp[:2]) < settled:
                self._stamps[path] = (stamp, self.digests[path])
                self._stamps_changed = True

    def read(self, path: str) -> bytes | None:
        if path not in self._contents:
            try:
                self._contents[path] = self._snapshot.read_bytes(path)
            except UnusableSource as reason:
                self.failures[path] = FileFailure(str(reason))
                self.digests.pop(path, None)
                return None
        self.digests[path] = _digest(self._contents[path])
        return self._contents[path]

    def new_stamps(self) -> dict[bytes, bytes]:
        return {self._key: marshal.dumps(self._stamps)} if self._stamps_changed else {}


def _stamp(file: str) -> tuple[int, ...] | None:
    try:
        status = os.stat(file)
    except OSError:
        return None
    return status.st_mtime_ns, status.st_ctime_ns, status.st_size, status.st_ino


def cached(key: tuple[object, ...], compute: Callable[[], _T]) -> _T:
    """Plain data from the cache, or else from `compute`. The key names all the input that it depends on."""
    digest = versioned_key(*key)
    if saved := store.load([digest]).get(digest):
        value: _T = marshal.loads(saved)
    else:
        value = compute()
        store.save({digest: marshal.dumps(value)})  # type: ignore[arg-type]
    return value


def versioned_key(*parts: object) -> bytes:
    """A key for the cache that no other version of faultlens or of Python shares."""
    return _key(_code_version(), *parts)


def _code_version(*modules: str) -> bytes:
    """Changes with Python's version, with these modules or packages, and with any of faultlens's own source.

    Taking all of faultlens costs a few milliseconds, and leaves no list of dependencies to keep right.
    """
    others = [name for name in modules if not name.startswith("faultlens.")]
    return _key(sys.version, modules, *map(_module_digest, ["faultlens", *others]))


@functools.cache
def _module_digest(name: str) -> bytes:
    loaded = sys.modules.get(name)
    spec = None if loaded else importlib.util.find_spec(name)
    origin = getattr(loaded, "__file__", None) or (spec and spec.origin)
    try:
        file = Path(origin or "")
        return _digest(b"\0".join(_sources_in(str(file.parent))) if file.name == "__init__.py" else file.read_bytes())
    except OSError:
        return os.urandom(16)  # code that cannot be identified shares nothing with other runs


def _sources_in(folder: str) -> Iterator[bytes]:
    for name in sorted(os.listdir(folder)):
        if name.endswith(".py"):
            with open(f"{folder}/{name}", "rb", buffering=0) as file:
                yield file.readall()
        elif "." not in name and name != "__pycache__" and os.path.isdir(f"{folder}/{name}"):
            yield from _sources_in(f"{folder}/{name}")


def _key(*parts: object) -> bytes:
    return _digest(ascii(parts).encode())


def _digest(data: bytes) -> bytes:
    return hashlib.sha256(data).digest()[:20]
