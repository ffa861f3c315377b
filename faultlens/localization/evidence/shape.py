"""How often statements of this size and kind are wrong, whatever the tests say."""

import re

import numpy as np

from faultlens.localization.case import Case, Evidence, Scene
from faultlens.localization.formulas import Vector

_LARGEST_STATEMENT = 60  # in syntax nodes. Only a table's risk keeps growing beyond that
_LARGEST_VALUE, _SMALLEST_TABLE = 3, 6
_PRIVATE = re.compile(r"(?:^|\.)_[^\W_]\w*$")


def shape(case: Case) -> Evidence:
    spectrum = case.spectrum
    features = {
        # A function's score is a sum, and this keeps sheer length from winning.
        "function_length": np.log(np.maximum(spectrum.sum_of_unit(case.candidates.astype(float)), 1)),
        "shared_definition": ~spectrum.was_executed * (spectrum.passed > 0) * 1.0,
    }
    return Evidence(features | case.scene.once(_shapes))


def _shapes(scene: Scene) -> dict[str, Vector]:
    sites = scene.spectrum.sites
    size = np.array([site.size for site in sites], float)
    is_constant = np.array([not site.unit.is_function for site in sites])
    return {
        "size": np.log(np.minimum(size, _LARGEST_STATEMENT)),
        "single_value": (~scene.spectrum.was_executed & (size <= _LARGEST_VALUE)).astype(float),
        "table_size": np.log(np.maximum(size / _SMALLEST_TABLE, 1)) * is_constant,
        "pattern": np.array(["pattern" in site.traits for site in sites], float) * is_constant,
        "makes_a_call": np.array([bool(site.calls) for site in sites], float),  # the callee shares the blame
        "header": np.array([site.is_definition or site.kind == "ClassDef" for site in sites], float),
        "private": np.array([_PRIVATE.search(site.unit.name) is not None for site in sites], float) * ~is_constant,
    }
