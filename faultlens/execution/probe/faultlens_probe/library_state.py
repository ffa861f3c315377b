"""Holders for the state that libraries keep outside Python's objects: arrays, tables and databases in memory."""

from __future__ import annotations

import sys
from typing import Any

from .holders import Holder
from .objects import module_of, name_of, package_of

_MAX_CELLS, _MAX_ROWS = 1_000_000, 10_000


def library_holder(name: str, value: Any) -> Holder | None:
    kind = type(value)
    if (package_of(kind), name_of(kind)) == ("numpy", "ndarray") and value.size <= _MAX_CELLS:
        return _array(name, value) if value.flags.owndata and not value.dtype.hasobject else None
    if package_of(kind) == "pandas" and name_of(kind) in ("DataFrame", "Series") and value.size <= _MAX_CELLS:
        return _table(name, value)
    if (module_of(kind), name_of(kind)) == ("sqlite3", "Connection"):
        return _database(name, value)
    return None


def _array(name: str, array: Any) -> Holder:
    def as_array(reading: list[Any]) -> Any:
        return sys.modules["numpy"].frombuffer(reading[0], array.dtype).reshape(array.shape)

    return Holder(name, lambda: [array.tobytes()], lambda saved: array.__setitem__(..., as_array(saved)), as_array)


def _table(name: str, table: Any) -> Holder:
    latest = [table.copy()]

    def read() -> list[Any]:
        if not latest[0].equals(table):
            latest[0] = table.copy()
        return list(latest)

    return Holder(name, read, lambda saved: table._update_inplace(saved[0].copy()), lambda reading: reading[0])


def _database(name: str, connection: Any) -> Holder | None:
    """Only one in memory: to put back the rows of another would change a file."""

    def execute(statement: str, row: tuple[Any, ...] = ()) -> Any:
        return sys.modules["sqlite3"].Cursor(connection).execute(statement, row)  # without the project's row factory

    def tables() -> dict[str, str]:
        rows = execute("select name, sql from main.sqlite_master where type = 'table'").fetchall()
        return {'"{}"'.format(table.replace('"', '""')): sql for table, sql in rows}

    latest: list[Any] = [None]

    def read() -> list[Any]:
        now = {
            table: (sql, execute(f"select * from main.{table} limit {_MAX_ROWS}").fetchall())
            for table, sql in tables().items()
        }
        if now != latest[0]:
            latest[0] = now
        return list(latest)

    def write(saved: list[Any]) -> None:
        present = tables()
        execute("pragma defer_foreign_keys = on")
        for table in present:
            is_kept = table in saved[0] or table.startswith('"sqlite_')
            execute(f"delete from main.{table}" if is_kept else f"drop table main.{table}")
        for table, (sql, rows) in saved[0].items():
            if table not in present:
                execute(sql)
            for row in rows:
                execute(f"insert or replace into main.{table} values ({', '.join('?' * len(row))})", row)
        connection.commit()

    def as_value(reading: list[Any]) -> Any:
        return {table[1:-1]: rows for table, (_, rows) in reading[0].items()}

    is_in_memory = execute("pragma database_list").fetchall()[0][2] == ""
    return Holder(f"{name}'s content", read, write, as_value) if is_in_memory else None
