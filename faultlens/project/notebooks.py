"""A Jupyter notebook's code cells, read as one Python file that runs from top to bottom."""

import ast
import json
import re
import warnings
from typing import Any

NOTEBOOK_SUFFIX = ".ipynb"
Cells = tuple[tuple[int, int], ...]  # each code cell's first line in the joined text, and its number among all cells

_RUN_THEIR_PYTHON = "time|timeit|prun|capture|debug"
_MAKES_NAMES = "globals().update()"  # stands for a magic after which any name may exist
_MAX_MAGICS_OF_A_CELL = 200  # each costs a parse of the cell
# IPython's own syntax, and the Python that stands in for it. The first pattern that matches a line is used.
_STAND_INS = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (rf"(\s*)(\w+\s*=\s*)?%(?:{_RUN_THEIR_PYTHON})\s+(?:-\w\s*\d*\s+)*(\S.*)", r"\1\2\3"),
        (r"(\s*)%(?:run|store|pylab|load|R)\b.*", rf"\1{_MAKES_NAMES}"),
        (r"([\w\s,.]+=\s*)[%!].*", r"\1get_ipython()"),
        (r"(\s*)(?:[%!?].*|[\w.*]+\?\??\s*|(?:pip|conda|cd|ls|cat|mkdir)\s+[^=(].*)", r"\1pass"),
    )
]


def joined_cells(data: bytes) -> tuple[str, Cells]:
    """Raises ValueError unless it is a notebook. One for another language has no code."""
    try:
        notebook: Any = json.loads(data)
        metadata = notebook.get("metadata", {})
        language = metadata.get("language_info", {}).get("name") or metadata.get("kernelspec", {}).get("language")
        is_python = str(language or "python").lower().startswith("python")
        cells = enumerate(notebook["cells"] if is_python else (), 1)
        texts = {number: "".join(cell["source"]) for number, cell in cells if cell["cell_type"] == "code"}
    except (LookupError, TypeError, AttributeError, RecursionError) as error:
        raise ValueError from error
    lines: list[str] = []
    starts = []
    for number, text in texts.items():
        starts.append((len(lines) + 1, number))
        lines += _as_python(re.split(r"\r\n|\r|\n", text))
    return "".join(line + "\n" for line in lines), tuple(starts)


def _as_python(lines: list[str]) -> list[str]:
    """Line for line. Only a line that Python refuses is replaced, since `%` may also begin a continued one."""
    if lines[0].startswith("%%"):
        is_python = re.match(rf"%%(?:{_RUN_THEIR_PYTHON})\b", lines[0])
        may_make_names = re.match(r"%%capture\s+\w|%%.*\s(?:-o|--out|<<)\s|%%(?:cython|bigquery)", lines[0])
        lines = [_MAKES_NAMES if may_make_names else "", *(line if is_python else "" for line in lines[1:])]
    for _ in range(_MAX_MAGICS_OF_A_CELL):
        if (index := _first_refused(lines)) is None:
            break
        matches = ((pattern.fullmatch(lines[index]), replacement) for pattern, replacement in _STAND_INS)
        if (stand_in := next((found.expand(replacement) for found, replacement in matches if found), None)) is None:
            break
        last = index
        while lines[last].endswith("\\") and last + 1 < len(lines):  # a shell command that goes on
            last += 1
        lines[index : last + 1] = [stand_in, *[""] * (last - index)]
    return lines


def _first_refused(lines: list[str]) -> int | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            ast.parse("\n".join(lines))
    except SyntaxError as error:
        return min(error.lineno or 1, len(lines)) - 1
    except (ValueError, RecursionError, MemoryError):
        pass  # the parse of the whole notebook says why
    return None
