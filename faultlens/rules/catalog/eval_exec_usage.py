"""The rule for text that is run as code."""

from collections.abc import Iterator

from faultlens.rules.rule import Example, Problem, Rule
from faultlens.rules.source.module import SourceModule


def check(module: SourceModule) -> Iterator[Problem]:
    for call, name in module.named_calls.items():
        if name == "builtins.eval":
            yield Problem(call, "`eval` runs its argument as code; for data, use `ast.literal_eval` or `json.loads`")
        elif name == "builtins.exec":
            yield Problem(call, "`exec` runs its argument as code")


RULE = Rule(
    name="eval-exec-usage",
    severity="error",
    summary="Text is run as code with `eval` or `exec`.",
    explanation="""
        Whoever controls the text controls the program. Parse data with `ast.literal_eval` or `json.loads`, and reach
        things by name with `getattr` or a dictionary. Methods and functions that only share the name are left alone.
    """,
    check=check,
    twins=("S307", "S102"),
    examples=[
        Example("""
            def read_setting(text):
                return eval(text)  # flagged
        """),
        Example("""
            import ast

            def read_setting(text, model):
                model.eval()
                return ast.literal_eval(text)
        """),
    ],
)
