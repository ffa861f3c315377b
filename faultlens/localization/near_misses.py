"""An import of a name that does not exist raises in the importer, though the fault may be a misspelt definition."""

import re
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path

from faultlens.engine.tracebacks import Frame, Traceback
from faultlens.execution.runs import Run, TestRecord
from faultlens.project.sources import UnusableSource, read_source

NEAR_MISS = "NearMiss"  # stands in for an exception's name

_MISSING = re.compile(r"cannot import name '(?P<name>\w+)' from '(?P<module>[\w.]+)'")
_DEFINITION = re.compile(r"(?:(?:async )?def |class )(\w+)|(\w+)\s*[:=]")


def with_near_misses(run: Run, root: Path) -> Run:
    """Adds the closest definition to each such failure, as if it had raised."""
    return replace(run, tests=tuple(_extended(test, run, root) if test.failure else test for test in run.tests))


def _extended(test: TestRecord, run: Run, root: Path) -> TestRecord:
    assert test.failure is not None
    missing = _MISSING.search(test.failure.raised[0].message)
    if missing is None:
        return test
    stem = "/" + missing["module"].replace(".", "/")
    for path in run.table.offsets:
        if f"/{path}".endswith((f"{stem}.py", f"{stem}/__init__.py")):
            try:
                lines = read_source(root, path).lines
            except UnusableSource:
                continue
            defined = {m[1] or m[2]: n for n, line in enumerate(lines, 1) if (m := _DEFINITION.match(line))}
            for name in get_close_matches(missing["name"], defined.keys() - {missing["name"]}, n=1):
                message = f"defines {name}, where {missing['name']} is imported"
                near = Traceback((Frame(path, defined[name], name),), NEAR_MISS, message)
                return replace(test, failure=replace(test.failure, raised=(*test.failure.raised, near)))
    return test
