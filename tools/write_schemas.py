#!/usr/bin/env python3
"""Write faultlens/schemas/, the JSON Schema of each command's `--format json`, from the types of its result."""

import json
import sys
from pathlib import Path
from typing import Any, Literal, get_type_hints

from pydantic import create_model
from pydantic.json_schema import GenerateJsonSchema

import faultlens as api

FOLDER = Path(__file__).parents[1] / "faultlens" / "schemas"
# Reports of the first release lack these, and must stay valid.
ADDED_LATER = {
    "localize": {
        "checks_out",
        "runner_failure",
        "suspects",
        "causes",
        "experiments",
        "origin",
        "origin_test",
        "origin_limit",
        "reused",
        "not_cured",
        "why_none_reused",
        "dependencies",
    },
    "check": {"reason"},
    "review": {"reason", "unread"},
    "fix": {
        "confidence",
        "concerns",
        "difference",
        "withheld",
        "added_tests",
        "changes_access_check",
        "checks_out",
        "reason",
        "set_aside",
    },
}
ADDED_TO_SUSPECTS = {"values", "call_path"}  # apart, since the steps of a diagnosis have always had `values`


class _Plain(GenerateJsonSchema):
    def field_title_should_be_set(self, _schema: Any) -> bool:
        return False

    def default_schema(self, schema: Any) -> Any:
        return self.generate_inner(schema["schema"])

    def field_is_required(self, field: Any, total: bool) -> bool:
        """A report spells out the fields that a dataclass could leave to their defaults."""
        return field["type"] == "dataclass-field" or super().field_is_required(field, total)


def fields(kind: type, *, without: tuple[str, ...] = ()) -> dict[str, Any]:
    shown = {name: hint for name, hint in vars(kind).get("__annotations__", {}).items() if not name.startswith("_")}
    is_inherited = not issubclass(kind, tuple) and kind.__base__ is not object
    own = get_type_hints(type("Shown", (), {"__annotations__": shown}), vars(sys.modules[kind.__module__]))
    hints = (fields(kind.__base__) if is_inherited else {}) | own
    return {name: hint for name, hint in hints.items() if name not in ("root", *without)}


def schemas() -> dict[str, str]:
    """A field with a default, `(type, None)`, may be missing."""
    of_a_panel = {"review": (api.PanelView, None), "source_line": (str, None)}
    of_some = {"cell": (int, None), "in_tests": (api.InTests, None)}
    findings = list[create_model("Finding", **fields(api.Finding) | of_a_panel | of_some)]
    statistic = create_model("Statistic", rule=str, count=int, safe_fixes=int, unsafe_fixes=int)
    edge, reference = (create_model(kind.__name__, **fields(kind)) for kind in (api.Edge, api.Reference))
    shown = create_model("ShownSuspect", cause=int, **fields(api.Suspect))
    reports = {
        "localize": {"summary": str, "suspects": list[shown], **fields(api.Localization)},
        "check": fields(api.CheckResult, without=("files", "fixed", "accepted", "refuted"))
        | {"findings": findings, "statistics": (list[statistic], None)},
        "review": fields(api.Review) | {"findings": findings, "weights": dict[str, float]},
        "fix": fields(api.FixResult) | {"findings": findings, "diff": str, "attempts": int},
        "generate": fields(api.Generation),
        "inspect": fields(api.Inspection),
        "document": fields(api.Documentation),
        "graph": {
            "warnings": list[str],
            "symbol": (api.Definition, None),
            "references": (list[reference], None),
            "edges": list[edge],
        },
    }
    texts = {}
    for command, own in reports.items():
        model = create_model(f"faultlens {command}", **{"schema_": Literal[1]} | own)
        schema = {"$schema": _Plain.schema_dialect, **model.model_json_schema(schema_generator=_Plain)}
        for part in (schema, *schema.get("$defs", {}).values()):
            if "required" in part:
                later = {*ADDED_LATER.get(command, ()), *(ADDED_TO_SUSPECTS if "Suspect" in part["title"] else ())}
                part["required"] = [name for name in part["required"] if name not in later]
        texts[f"{command}.json"] = json.dumps(schema, indent=1).replace('"schema_"', '"schema"') + "\n"
    return texts


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    for name, text in schemas().items():
        (FOLDER / name).write_text(text, "utf-8")
