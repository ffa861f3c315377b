"""`faultlens.generate`: from a task and its tests to a verified module."""

from collections.abc import Sequence

from faultlens.execution.options import quietly
from faultlens.execution.sandbox.permissions import Permissions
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
    allow_ports: Sequence[int] = (),
    allow_sockets: Sequence[StrPath] = (),
    trace: StrPath | None = None,
) -> Generation:
    """Have `model` write a module that does `task`, which is text, and passes the tests in the file `tests`.

    It is saved as `output`, a new file, only if they all pass. Raises FaultlensError if it cannot do its job.
    """
    options = GenerateOptions(
        task=task,
        tests=tests,
        model=model,
        output=output,
        python=python,
        test_timeout=test_timeout,
        max_attempts=max_attempts,
        permissions=Permissions(allow_network, allow_env, allow_ports, allow_sockets),
        trace=trace,
    )
    return write_module(options, quietly)
