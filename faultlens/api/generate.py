"""`faultlens.generate`: from a task and its tests to a verified module."""

from collections.abc import Sequence

from faultlens.execution.options import quietly
from faultlens.llm.options import AnyModel
from faultlens.project.root import StrPath
from faultlens.repair.generating import MOST_ATTEMPTS, GenerateOptions, write_module
from faultlens.results.repairs import Generation


def generate(
    task: str,
    tests: StrPath,
    *,
    model: AnyModel,
    output: StrPath | None = None,
    python: StrPath | None = None,
    test_timeout: float | None = None,
    max_attempts: int = MOST_ATTEMPTS,
    allow_network: bool = False,
    allow_env: Sequence[str] = (),
    trace: StrPath | None = None,
) -> Generation:
    """Have `model` write a module that does `task`, which is text, and passes the tests in the file `tests`.

    It is saved as `output`, a new file, only if they all pass. Raises FaultlensError if it cannot do its job.
    """
    return write_module(GenerateOptions(**locals()), quietly)
