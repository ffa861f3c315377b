"""How often statements of this kind and size are wrong, whatever the tests say."""

import numpy as np

from faultlens.localization.case import Case, Evidence, Scene
from faultlens.localization.formulas import Vector


def shape(case: Case) -> Evidence:
    spectrum = case.spectrum
    features = dict(case.scene.once(_shapes))
    features["function_length"] = np.log(np.maximum(spectrum.sum_of_unit(case.candidates * 1.0), 1))
    return Evidence(features)


def _shapes(scene: Scene) -> dict[str, Vector]:
    sites = scene.spectrum.sites

    def f(test):
        return np.array([bool(test(site)) for site in sites], float)

    return {
        "size": np.log([min(site.size, 60) for site in sites]),
        "condition": f(lambda s: s.kind in ("If", "While")),
        "return": f(lambda s: s.kind == "Return"),
        "assign": f(lambda s: s.kind in ("Assign", "AugAssign", "AnnAssign")),
        "expr": f(lambda s: s.kind == "Expr"),
        "inert": f(
            lambda s: (
                s.kind in ("Try", "Pass", "Import", "ImportFrom", "ClassDef", "Global", "Nonlocal", "Break", "Continue")
                or "docstring" in s.traits
            )
        ),
        "header": f(lambda s: s.is_definition),
        "header_with_defaults": f(lambda s: s.traits & {"defaults", "decorated"}),
        "logic": f(lambda s: "logic" in s.traits),
        "arithmetic": f(lambda s: "arithmetic" in s.traits),
        "strings": f(lambda s: s.strings),
        "calls": f(lambda s: s.calls),
        "constant": f(lambda s: not s.unit.is_function),
        "table": f(lambda s: "table" in s.traits and not s.unit.is_function),
        "pattern": f(
            lambda s: not s.unit.is_function and any(t.count("\\") + t.count("[") + t.count("(") > 1 for t in s.strings)
        ),
        "constant_size": np.log([1 if s.unit.is_function else s.size for s in sites]),
        "constructor": f(lambda s: s.unit.name.endswith("__init__")),
        "unit_lines": np.log([min(s.unit.end_line - s.unit.line + 1, 200) for s in sites]),
        "not_executed": (~scene.spectrum.was_executed) * 1.0,
    }
