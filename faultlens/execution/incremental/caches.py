"""Finds the tests that may have got a changed function's result from a cache, and so did not run it themselves.

The code and the earlier run give the caches. Only the next run shows whether the function is called to fill one.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from faultlens.engine.parts.splitting import Part
from faultlens.execution.incremental.coverage import PartCoverage
from faultlens.execution.incremental.readers import NameReaders

_CACHING = re.compile(r"cache|memo|lazy|once|reify|singleton", re.IGNORECASE)


class Cache(NamedTuple):
    """Some lines of a function that compute a value for later calls, and the tests that may have been given it."""

    body: Part
    first: int
    last: int
    served: set[str]


def caches_filled_by(tests: set[str], coverage: PartCoverage, readers: NameReaders) -> Iterator[Cache]:
    """Those that one of these tests has filled, and that some other test has read."""
    wrapping = (one for one in coverage.all_parts if one.kind == "assignment" and any(map(_CACHING.search, one.calls)))
    wrapped = {name for part in wrapping for name in part.names | part.words}  # as in `get = lru_cache(compute)`
    for body in coverage.bodies_run_by(tests):
        caches = [*_written_out(body, tests, coverage), *_run_only_once(body, tests, coverage)]
        decorator = next(filter(_CACHING.search, body.decorators), "")
        if decorator or body.name in wrapped:
            users = coverage.tests_that_ran(readers.through_other_names(body.name))
            own = coverage.tests_that_ran([body]) if decorator.endswith("property") else set()
            caches.append(Cache(body, body.lines[0], body.lines[-1], users - own))
        yield from (cache._replace(served=served) for cache in caches if (served := cache.served - tests))


def _written_out(body: Part, tests: set[str], coverage: PartCoverage) -> Iterator[Cache]:
    for asking_line, filling_line, last_line, has_keys, is_of_an_object in body.cache_writes:
        asking, filling = (coverage.tests_that_ran_line(body.path, line) for line in (asking_line, filling_line))
        if filling.isdisjoint(tests):
            continue
        # An object's own cache outlives a test only if the first test fills it and a later one finds it filled.
        if is_of_an_object and (asking <= filling or coverage.first_of(asking) not in filling):
            continue
        # With keys, a test may fill one entry and find another.
        yield Cache(body, asking_line, last_line, asking if has_keys else asking - filling)


def _run_only_once(body: Part, tests: set[str], coverage: PartCoverage) -> Iterator[Cache]:
    """However it is written, set-up shows as lines that the first test to call a function runs, and no later one."""
    first_test, lines = coverage.lines_of_first_test_only(body)
    if lines and first_test in tests:
        callers = coverage.tests_that_ran([body])
        yield from (Cache(body, line, line, callers) for line in lines)
