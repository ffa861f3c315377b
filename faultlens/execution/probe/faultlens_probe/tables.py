"""Describes the arrays and tables of numpy, pandas and similar libraries by their shape, columns and types.

Only the library's own code runs, and only what copies little and computes nothing. No library is imported here.
"""

from __future__ import annotations

import sys
from typing import Any, Callable

from .objects import MISSING, fields_of, module_of, mro_of, name_of, package_of

Describe = Callable[[Any], str]
ListItems = Callable[[list[Any], int], str]  # the first items, and how many there are in all

_MAX_ITEMS = 12
_MAX_LABELS = 1000
# Their public `shape`, and `dtype` or `schema`, are known to be cheap. Those of a lazy table, such as Dask's, are not.
_WITH_DTYPE = {("polars", "Series"), ("torch", "Tensor"), ("torch", "Parameter"), ("xarray", "DataArray")}
LIBRARIES = ("numpy", "pandas", "polars", "pyarrow", "scipy", "torch", "xarray")


def describe_table(value: Any, describe: Describe, list_items: ListItems) -> str | None:
    """None for any other value."""
    kind = type(value)
    bases = {(package_of(base), name_of(base)) for base in mro_of(kind)}
    exact = (package_of(kind), name_of(kind))
    if ("numpy", "ndarray") in bases:
        return _array(value, describe, list_items)
    if ("pandas", "DataFrame") in bases:
        manager = fields_of(value)["_mgr"]  # a subclass can replace all that is public
        columns, rows = manager.axes
        types = map(_dtype_name, manager.get_dtypes()[:_MAX_ITEMS])
        return _table(kind, (len(rows), len(columns)), list(zip(map(describe, _first(columns)), types)))
    if ("pandas", "Series") in bases:
        return _series(value, describe, list_items)
    if exact[0] == "pandas" and ("pandas", "Index") in bases:
        return f"{exact[1]}({list_items(_first(value), len(value))}, dtype={_dtype_name(value.dtype)})"
    if exact == ("polars", "DataFrame"):
        return _table(kind, value.shape, [(repr(name), str(dtype)) for name, dtype in value.schema.items()])
    if exact == ("pyarrow", "Table"):
        return _table(kind, value.shape, [(repr(field.name), str(field.type)) for field in value.schema])
    if exact in _WITH_DTYPE or (module_of(kind).startswith("scipy.sparse") and "_shape" in fields_of(value)):
        return f"{exact[1]}(shape={tuple(value.shape)}, dtype={value.dtype})"
    return None


def labelled_item(value: Any, label: Any) -> Any:
    """A column of a DataFrame, or a field of one of its rows. MISSING for all else."""
    kind = type(value)
    if type(label) is not str or package_of(kind) != "pandas" or name_of(kind) not in ("DataFrame", "Series"):
        return MISSING
    labels = fields_of(value)["_mgr"].axes[0]
    if len(labels) > _MAX_LABELS or not all(type(one) is str for one in labels) or label not in list(labels):
        return MISSING
    return value[label] if name_of(kind) == "DataFrame" or _is_ours(value.dtype) else MISSING


def _array(value: Any, describe: Describe, list_items: ListItems) -> str:
    ndarray = sys.modules["numpy"].ndarray
    plain = ndarray.view(value, ndarray)
    facts = f"shape={plain.shape}, dtype={plain.dtype}"
    if type(value) is not ndarray:  # the numbers alone may mislead, as those under a mask do
        return f"{name_of(type(value))}({facts})"
    if plain.size <= _MAX_ITEMS and max(plain.shape, default=0) <= _MAX_ITEMS and plain.dtype.kind not in "mM":
        return f"array({describe(plain.tolist())}, {facts})"
    first = plain.flat[:_MAX_ITEMS]
    return (
        f"array({list_items((first.astype(str) if plain.dtype.kind in 'mM' else first).tolist(), plain.size)}, {facts})"
    )


def _series(value: Any, describe: Describe, list_items: ListItems) -> str:
    fields = fields_of(value)
    manager, label = fields["_mgr"], fields.get("_name")
    size = len(manager.axes[0])
    parts = [list_items(_first(manager.array), size)] if _is_ours(manager.dtype) else []
    if label is not None:
        parts.append(f"name={describe(label)}")
    return f"{name_of(type(value))}({', '.join([*parts, f'shape={(size,)}', f'dtype={_dtype_name(manager.dtype)}'])})"


def _table(kind: type, shape: tuple[int, int], columns: list[tuple[str, str]]) -> str:
    parts = [f"{label}: {dtype}" for label, dtype in columns[:_MAX_ITEMS]]
    if shape[1] > len(parts):
        parts.append(f"… {shape[1] - len(parts)} more")
    return f"{name_of(kind)}(shape={shape}, columns={{{', '.join(parts)}}})"


def _first(values: Any) -> list[Any]:
    return list(values[:_MAX_ITEMS].tolist()) if _is_ours(values) and _is_ours(values.dtype) else []


def _dtype_name(dtype: Any) -> str:
    return str(dtype) if _is_ours(dtype) else name_of(type(dtype))


def _is_ours(value: Any) -> bool:
    """A project can bring its own kinds of column."""
    return package_of(type(value)) in LIBRARIES
