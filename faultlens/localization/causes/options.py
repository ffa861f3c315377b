"""What the caller says about experiments."""

import math
from dataclasses import dataclass, field

from faultlens.base.errors import FaultlensError
from faultlens.execution.sandbox.permissions import Permissions

_SECONDS_FOR_CHANGES, _SECONDS_FOR_HISTORY = 30.0, 300.0


@dataclass(frozen=True)
class ExperimentOptions:
    """Which experiments to make, and within what limits."""

    bisect: bool = False
    budget: float | None = None
    permissions: Permissions = field(default_factory=Permissions)

    def __post_init__(self) -> None:
        if self.budget is not None and not 0 < self.budget < math.inf:
            raise FaultlensError(f"The budget for experiments is {self.budget}.", "Give a number of seconds above 0.")

    @property
    def seconds(self) -> float:
        return self.budget or (_SECONDS_FOR_HISTORY if self.bisect else _SECONDS_FOR_CHANGES)


def experiment_options(
    *, wanted: bool, bisect: bool, budget: float | None, permissions: Permissions
) -> ExperimentOptions | None:
    if bisect and not wanted:
        raise FaultlensError("--bisect is an experiment, and --no-experiments turns those off.", "Leave one out.")
    return ExperimentOptions(bisect, budget, permissions) if wanted else None
