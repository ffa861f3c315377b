"""Reads the outcomes of tests from a JUnit XML file."""

from dataclasses import dataclass, replace
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import iterparse

from faultlens.base.errors import FaultlensError
from faultlens.base.secrets import mask_secrets
from faultlens.engine.tracebacks import Frame, Traceback, parse_tracebacks
from faultlens.execution.runs import Failure, Outcome
from faultlens.project.path_matching import PathMatcher

_MAX_MESSAGE = 4000
_HOW = "Write one with `pytest --junitxml=FILE`."


@dataclass(frozen=True)
class JunitCase:
    """One test of a JUnit file."""

    name: str  # dotted: `tests.test_cart.Totals.test_many[6]`
    outcome: Outcome
    failure: Failure | None


def read_junit(path: Path, files: PathMatcher) -> list[JunitCase]:
    cases: dict[str, JunitCase] = {}
    try:
        for _, element in iterparse(path):
            if _tag(element) == "testcase":
                case = _case(element, files)
                if case.name not in cases or case.failure:  # an error in teardown makes a second entry
                    cases[case.name] = case
                element.clear()
    except OSError as error:
        raise FaultlensError(f"Cannot read {path}: {error.strerror}.", _HOW) from None
    except (ParseError, DefusedXmlException, ValueError, LookupError) as error:
        raise FaultlensError(f"{path} is not a JUnit XML file: {error}.", _HOW) from None
    if not cases:
        raise FaultlensError(f"{path} lists no tests.", _HOW)
    return list(cases.values())


def _tag(element: Element) -> str:
    return element.tag.rpartition("}")[2]


def _case(element: Element, files: PathMatcher) -> JunitCase:
    name = ".".join(filter(None, (element.get("classname"), element.get("name"))))
    for child in element:
        if _tag(child) in ("failure", "error"):
            return JunitCase(name, "failed", _failure(child, files))
    return JunitCase(name, "skipped" if any(_tag(child) == "skipped" for child in element) else "passed", None)


def _failure(element: Element, files: PathMatcher) -> Failure:
    headline = element.get("message", "")
    raised = [
        replace(one, frames=_in_project(one.frames, files), message=mask_secrets(one.message)[:_MAX_MESSAGE])
        for one in reversed(parse_tracebacks(element.text or ""))
    ]
    fallback = Traceback((), "Failed", mask_secrets(headline)[:_MAX_MESSAGE])
    return Failure("collect" if headline == "collection failure" else "call", tuple(raised) or (fallback,))


def _in_project(frames: tuple[Frame, ...], files: PathMatcher) -> tuple[Frame, ...]:
    return tuple(Frame(path, f.line, f.function) for f in frames if f.line and (path := files.match(f.path)))
