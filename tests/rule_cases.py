"""Running one rule over code in which the lines to report end in `  # flagged`."""

from faultlens.rules.harness import example_fault
from faultlens.rules.registry import built_in_rules
from faultlens.rules.rule import Example


def expect(rule, code, *, fixed=None, path="example.py", files=None):
    example = Example(code, fixed=fixed, path=path, other_files=files or {})
    fault = example_fault(built_in_rules().rules[rule], example)
    assert fault is None, fault
