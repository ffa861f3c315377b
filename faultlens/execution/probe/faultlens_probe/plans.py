"""What the supervisor wants of one execution. `plugin` and `trials` each list the fields of theirs."""

from __future__ import annotations

import json
import os
from typing import Any


def read_plan(folder: str) -> dict[str, Any]:
    with open(os.path.join(folder, "plan"), "rb") as file:
        plan: dict[str, Any] = json.load(file)
    return plan
