"""Where a name that is not defined could be imported from, and where in the file the import goes."""

import ast
import importlib
import sys
from collections import Counter

from faultlens.engine.edits import Edit
from faultlens.engine.index.resolution import Index
from faultlens.repair.parsed_source import ParsedSource

# faultlens imports these itself to see their members, so they are standard modules whose import does nothing.
_STANDARD = """collections typing itertools functools math dataclasses pathlib datetime heapq bisect enum abc copy
    decimal fractions contextlib string random statistics textwrap io time operator os.path os sys re json""".split()  # noqa: SIM905
_CONSTANTS = ("inf", "nan", "pi", "ascii_letters", "ascii_lowercase", "ascii_uppercase", "datetime", "deque")
_USED_ONLY_WITH_A_DOT = ("os", "sys", "re", "json")


def standard_members(module: str) -> list[str]:
    if module not in _STANDARD:
        return []
    loaded = importlib.import_module(module)
    return [name for name in getattr(loaded, "__all__", dir(loaded)) if not name.startswith("_")]


def misspelt_modules(name: str) -> list[str]:
    """The standard modules that the name is a slip of the hand for: two letters swapped, or an inner one left out.

    Any other near miss may well be a dependency, as `ujson`, `regex` and `tomli` are.
    """
    swapped = {name[:at] + name[at + 1] + name[at] + name[at + 2 :] for at in range(1, len(name) - 1)}
    return [
        module
        for module in sorted(sys.stdlib_module_names - {name})
        if len(name) > 3
        and (module in swapped or name in (module[:at] + module[at + 1 :] for at in range(1, len(module) - 1)))
    ]


def imports_for(use: ast.Name, text: ParsedSource, index: Index) -> list[str]:
    """Best first: as the project's other files import it, from where it defines it, from the standard library."""
    name, path, parent = use.id, text.source.path, text.parents[use]
    is_dotted = isinstance(parent, ast.Attribute)
    habits: Counter[str] = Counter()
    homes = []
    for module in (one for one in index.modules.values() if one.path != path):
        for one in module.imports:
            if one.bound == name and not one.level:
                plain = f"from {one.module} import {one.member}" if one.member else f"import {one.module}"
                habits[f"{plain} as {name}" if one.is_aliased else plain] += 1
        if any(symbol.local_name == name for symbol in module.symbols):
            homes.append(f"from {module.name} import {name}")
    is_module = name in sys.stdlib_module_names or index.module_named(name) is not None
    whole = [f"import {name}"] if is_module and is_dotted else []
    # An undefined `count` or `product` is far more often a variable than something from itertools.
    is_called = use is getattr(parent, "func", None) or use in getattr(parent, "decorator_list", ())
    is_no_variable = is_called or name in _CONSTANTS or (name[0].isupper() and len(name) > 1)
    standard = [
        f"from {module} import {name}"
        for module in _STANDARD
        if module not in _USED_ONLY_WITH_A_DOT and name in standard_members(module) and is_no_variable
    ]
    return list(dict.fromkeys([*(statement for statement, _ in habits.most_common()), *whole, *homes, *standard]))


def import_edit(text: ParsedSource, statement: str) -> Edit:
    """After the imports at the top of the file, or else after its docstring and leading comments."""
    body = text.tree.body
    count = int(ast.get_docstring(text.tree) is not None)
    while count < len(body) and isinstance(body[count], ast.Import | ast.ImportFrom):
        count += 1
    if count:
        start = text.line_start((body[count - 1].end_lineno or 0) + 1)
        is_after_imports = not isinstance(body[count - 1], ast.Expr)
        return Edit(start, start, f"{statement}\n" if is_after_imports else f"\n{statement}\n")
    start = text.line_start(text.outline.statements[0].first_line)
    return Edit(start, start, f"{statement}\n\n\n" if hasattr(body[0], "name") else f"{statement}\n\n")
