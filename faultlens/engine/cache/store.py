"""Bytes kept by key in one SQLite file. Whatever goes wrong with it counts as a miss."""

import contextlib
import os
import sqlite3
import time
import zlib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

MAX_BYTES = 1_000_000_000
_KEYS_PER_QUERY = 500
_LOCK_WAIT_SECONDS = 2
_SCHEMA = """
    CREATE TABLE IF NOT EXISTS entries (key BLOB PRIMARY KEY, day INTEGER, checksum INTEGER, value BLOB);
    CREATE INDEX IF NOT EXISTS by_day ON entries (day);
"""
_PASSING_TROUBLE = ("SQLITE_BUSY", "SQLITE_LOCKED", "SQLITE_READONLY", "SQLITE_CANTOPEN", "SQLITE_FULL", "SQLITE_IOERR")


def cache_folder() -> Path:
    if chosen := os.environ.get("FAULTLENS_CACHE_DIR"):
        return Path(chosen)
    from platformdirs import user_cache_path

    return user_cache_path("faultlens", appauthor=False)


def load(keys: Sequence[bytes]) -> dict[bytes, bytes]:
    """The intact entries among `keys`."""
    found: dict[bytes, bytes] = {}
    today = _today()
    with _forgiving(), _database() as database:
        aged = []
        for start in range(0, len(keys), _KEYS_PER_QUERY):
            some = keys[start : start + _KEYS_PER_QUERY]
            query = f"SELECT key, day, checksum, value FROM entries WHERE key IN ({','.join('?' * len(some))})"
            for key, day, checksum, value in database.execute(query, some):
                if isinstance(key, bytes) and isinstance(value, bytes) and checksum == _checksum(key, value):
                    found[key] = value
                    if day != today:
                        aged.append((today, key))
        if aged:
            database.executemany("UPDATE entries SET day = ? WHERE key = ?", aged)
    return found


def save(entries: Mapping[bytes, bytes], max_bytes: int = MAX_BYTES) -> None:
    if not entries:
        return
    today = _today()
    rows = ((key, today, _checksum(key, value), value) for key, value in entries.items())
    with _forgiving(), _database() as database:
        database.executemany("INSERT OR REPLACE INTO entries VALUES (?, ?, ?, ?)", rows)
        while _bytes_used(database) > max_bytes and _drop_least_recent(database):
            pass


def _bytes_used(database: sqlite3.Connection) -> int:
    pages, free, size = (
        database.execute(f"PRAGMA {name}").fetchone()[0] for name in ("page_count", "freelist_count", "page_size")
    )
    return int((pages - free) * size)


def _drop_least_recent(database: sqlite3.Connection) -> int:
    oldest = "SELECT rowid FROM entries ORDER BY day, rowid LIMIT (SELECT count(*) / 4 + 1 FROM entries)"
    return database.execute(f"DELETE FROM entries WHERE rowid IN ({oldest})").rowcount


def _file() -> Path:
    return cache_folder() / "entries-1.sqlite"


@contextlib.contextmanager
def _database() -> Iterator[sqlite3.Connection]:
    file = _file()
    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)  # entries quote the user's source
    with contextlib.closing(sqlite3.connect(file, timeout=_LOCK_WAIT_SECONDS)) as database, database:
        database.execute("PRAGMA synchronous = OFF")  # the checksums catch what a power cut tears
        database.executescript(_SCHEMA)
        yield database


@contextlib.contextmanager
def _forgiving() -> Iterator[None]:
    try:
        yield
    except (OSError, RuntimeError):  # RuntimeError: there is no home folder
        pass
    except (sqlite3.Error, UnicodeError, MemoryError) as error:
        if not getattr(error, "sqlite_errorname", "").startswith(_PASSING_TROUBLE):
            with contextlib.suppress(OSError):
                _file().unlink()  # damaged: the next write starts afresh


def _checksum(key: bytes, value: bytes) -> int:
    return zlib.crc32(value, zlib.crc32(key))


def _today() -> int:
    return int(time.time() // 86_400)
