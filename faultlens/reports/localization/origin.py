"""The origin of a wrong value as plain lines, for the terminal and for Markdown."""

from collections.abc import Sequence

from faultlens.base.text import printable
from faultlens.results.origins import Origin, OriginStep


def origin_lines(origin: Origin) -> list[str]:
    """What the test got, and then one line for each step back. Of a conclusive origin, only its chain."""
    lines = [_heading(origin), *step_lines(origin.chain or origin.steps)]
    if origin.limit:
        lines.append(f"   {origin.limit}")
    return list(map(printable, lines))


def step_lines(steps: Sequence[OriginStep]) -> list[str]:
    places = [f"{step.path}:{step.line}" for step in steps]
    width = max(map(len, places), default=0)
    return [f"   ← {place:{width}}   {step_text(step)}" for place, step in zip(places, steps, strict=True)]


def _heading(origin: Origin) -> str:
    name, bracket, parameters = origin.test.partition("[")
    test = name.rpartition("::")[2] + bracket + parameters
    if origin.got is None:
        return f"Where the value came from in {test}"
    return f"{test} got {origin.got}" + (f", and expects {origin.expected}" if origin.expected is not None else "")


def step_text(step: OriginStep) -> str:
    said = f"{step.name} = {step.value}" if step.value else step.name
    return f"{said}   ({step.note})" if step.note else said
