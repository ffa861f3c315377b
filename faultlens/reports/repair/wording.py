"""What the reports for people have in common. A patch "passes the tests"; nothing here calls it correct."""

from difflib import unified_diff

from faultlens.base.secrets import mask_secrets
from faultlens.base.text import counted
from faultlens.project.sources import UnusableSource, decode_source
from faultlens.reports.diagnoses import usage_line
from faultlens.results.repairs import Change, FixResult

STOPS = {
    "clean": "nothing is left to fix",
    "no-improvement": "no candidate improved on the last version",
    "max-iterations": "the last round is over; --max-rounds allows more",
    "budget": "the time is up; --budget allows more",
}
SANDBOXES = {
    "bubblewrap": "a bubblewrap sandbox",
    "unshare": "an unshare sandbox",
    "landlock": "a Landlock sandbox",
    "seatbelt": "a Seatbelt sandbox",
    "guard": "a copy, with no sandbox",
}


def headline(result: FixResult) -> str:
    left = counted(len(result.findings), "finding") if result._found else counted(len(result.failing), "failing test")
    match result.status:
        case "fixed" if result._found:
            return "This patch leaves no targeted finding"
        case "fixed" if result.set_aside:
            return "This patch passes the tests that can run in the sandbox"
        case "fixed":
            return "This patch passes the tests"
        case "partial":
            return f"This patch helps, and leaves {left}"
        case "unfixed" if result.withheld:
            return f"No patch is offered for {left}: what passes is likely to be wrong"
        case "unfixed":
            return f"No patch was found for {left}"
    if result.sandbox is None or result.failing:
        return "Nothing to fix: there are no findings to aim at"
    return "Nothing to fix: no test fails" + (", except by chance" if result.flaky else "")


def evidence(result: FixResult) -> str:
    if result.sandbox is None:
        return "No test ran" + (", so only `check` and the compiler have seen the patch." if result.changes else ".")
    tests = f"{result.passed:,} of {result.passed + len(result.failing):,} tests pass"
    if result.changes:
        tests += " with the patch"
    said = f"{tests}, run in {SANDBOXES[result.sandbox]}."
    if result.set_aside:
        said += f" Set aside for ending differently in the sandbox: {counted(len(result.set_aside), 'test')}."
    return said


def about_the_model(result: FixResult) -> list[str]:
    said = [usage_line(result.usage)] if result.usage else []
    if result.added_tests:
        files = ", ".join(result.added_tests)
        said.append(f"The model added to the tests in {files}. Those pass, and were not counted as evidence.")
    if result.reproducing_test:
        said.append(f"The model wrote {result.reproducing_test}, which fails before the patch and passes after it.")
    return said


def effort(result: FixResult) -> str:
    tried = f"{counted(result.attempts, 'candidate')} tried in {counted(len(result.rounds), 'round')}"
    return f"{tried}. Stopped as {result.stop_reason}: {STOPS[result.stop_reason]}."


def next_step(result: FixResult, to_apply: str = "--apply") -> str:
    if not result.changes:
        return ""
    return "The patch has been applied." if result.applied else f"Nothing was written: {to_apply} writes the patch."


def cautions(change: Change) -> list[str]:
    said = [f"confidence: {change.confidence}"] if change.confidence else []
    said += change.concerns
    if not change.safe and not change.tests:
        said.append("unsafe: it may change what the code does")
    if change.uncertain:
        said.append(f"the model was uncertain ({change.uncertainty:.2f})")
    if change.second_opinion:
        said.append(f"its second opinion: {change.second_opinion}")
    if change.changes_access_check:
        said.append("it changes what looks like a permission or authentication check, and may loosen it")
    if change.removes_code:
        said.append("it removes behaviour, which is also the easiest way to satisfy weak tests")
    if change.alternatives:
        said.append(f"the tests cannot tell it from {counted(len(change.alternatives), 'other edit')}")
    return said


def readable(path: str, content: bytes) -> str:
    """A file's text with its secrets masked."""
    try:
        text = decode_source(path, content).text
    except UnusableSource:
        text = content.decode("utf-8", "replace")
    return mask_secrets(text)


def readable_diff(result: FixResult) -> list[str]:
    """The patch for reading, not for applying."""
    lines: list[str] = []
    for path, versions in result._files.items():
        old, new = (readable(path, content).removesuffix("\n").split("\n") if content else [] for content in versions)
        lines += unified_diff(old, new, "/dev/null" if versions[0] is None else f"a/{path}", f"b/{path}", lineterm="")
    return lines
