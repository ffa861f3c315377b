"""A model's diagnosis in words that mark it as the model's, and say how much of it was checked."""

import click

from faultlens.base.text import counted, printable
from faultlens.reports.markdown import code, escaped
from faultlens.results.diagnoses import Diagnosis, ModelUsage, Step, StepValue


def title(diagnosis: Diagnosis) -> str:
    return f"The model's diagnosis ({diagnosis.model}, which claims {diagnosis.confidence:.0%} confidence)"


def verdict(diagnosis: Diagnosis) -> str:
    checks = [value.check for step in diagnosis.steps for value in step.values if value.check != "unchecked"]
    strays = sum(step.ran is False for step in diagnosis.steps)
    said = []
    if checks:
        shown = "; the model had been shown real ones" if diagnosis.saw_values else ""
        said.append(f"The real run confirms {checks.count('confirmed')} of {len(checks)} values checked{shown}.")
    if strays:
        said.append(f"{strays} of its {len(diagnosis.steps)} steps never ran.")
    return " ".join(said) or "None of its values could be checked against a real run."


def usage_line(usage: ModelUsage) -> str:
    calls = counted(usage.calls, "call")
    tokens = f"{usage.input_tokens:,} tokens in and {usage.output_tokens:,} out"
    cached = f"; {usage.cached_replies:,} from the reply cache" if usage.cached_replies else ""
    return f"Model {usage.model}: {calls}, {tokens}, {usage.seconds:g} s{cached}."


def remark(value: StepValue) -> str:
    return {"confirmed": " ✓", "contradicted": f" ✗ really {value.actual}", "unchecked": ""}[value.check]


def step_note(diagnosis: Diagnosis, number: int, step: Step) -> str:
    marks = ["the first wrong step"] if number == diagnosis.first_wrong_step else []
    if step.ran is False:
        marks.append("never ran")
    return f"{step.note} [{', '.join(marks)}]".strip() if marks else step.note


def for_a_terminal(diagnosis: Diagnosis) -> str:
    rows = [f"{diagnosis.path}:{diagnosis.line}  {diagnosis.text}"]
    for number, step in enumerate(diagnosis.steps, 1):
        mark = "→" if number == diagnosis.first_wrong_step else " "
        rows.append(f"{mark} {number:>2}. {step.path}:{step.line}  {step_note(diagnosis, number, step)}".rstrip())
        if step.values:
            rows.append("      " + ", ".join(f"{one.name} = {one.value}{remark(one)}" for one in step.values))
    heading = click.style(printable(title(diagnosis)), fg="magenta", bold=True)
    return "\n".join([heading, *(f"   {printable(row)}" for row in (*rows, verdict(diagnosis)))])


def as_markdown(diagnosis: Diagnosis) -> list[str]:
    steps = [
        f"{number}. {code(f'{step.path}:{step.line}')} {escaped(step_note(diagnosis, number, step))}"
        + "".join(f"\n    - {code(f'{one.name} = {one.value}')}{escaped(remark(one))}" for one in step.values)
        for number, step in enumerate(diagnosis.steps, 1)
    ]
    return [
        f"#### {escaped(title(diagnosis))}",
        f"{code(f'{diagnosis.path}:{diagnosis.line}')} {escaped(diagnosis.text)}",
        "\n".join(steps),
        verdict(diagnosis),
    ]
