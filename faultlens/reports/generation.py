"""What `generate` tells people."""

from pathlib import Path

from faultlens.base.text import counted
from faultlens.reports.diagnoses import usage_line
from faultlens.reports.repair.wording import SANDBOXES
from faultlens.results.repairs import Generation

_MAX_LISTED = 5


def summary(result: Generation, output: Path | None) -> str:
    effort = f"{counted(result.attempts, 'attempt')}, run in {SANDBOXES[result.sandbox]}"
    if result.code is not None:
        lines = [f"{result.path} passes {counted(result.passed, 'test')}, after {effort}."]
        if result.uncertain:
            lines.append(f"The model was uncertain ({result.uncertainty:.2f}), so read it closely.")
        if result.written:
            lines.append(f"It is saved as {output}.")
    else:
        outcome = "The model gave no usable code" if result.draft is None else "No module passed the tests"
        lines = [f"{outcome}, after {effort}. Nothing was written."]
        if result.draft is not None and result.failing:
            lines.append(f"The best draft, which --format json gives, passes {result.passed:,} and fails:")
            lines += [f"  {name}" for name in result.failing[:_MAX_LISTED]]
    return "\n".join([*lines, usage_line(result.usage)])
