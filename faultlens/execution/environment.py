"""The variables with which a runner starts."""

import os

from faultlens.execution.interpreter import Interpreter
from faultlens.execution.probe.faultlens_probe import OWNER_VARIABLE
from faultlens.execution.sandbox.confining import PROBE_FOLDER

DEFAULT_HASH_SEED = 0  # without a fixed one, sets would be in another order when a test runs again


def probe_environment(python: Interpreter, hash_seed: int | None = None) -> dict[str, str]:
    env = {"PYTHONHASHSEED": str(DEFAULT_HASH_SEED), **os.environ}
    if hash_seed is not None:
        env["PYTHONHASHSEED"] = str(hash_seed)
    env.pop(OWNER_VARIABLE, None)
    env["PYTHONPATH"] = os.pathsep.join(filter(None, (str(PROBE_FOLDER), env.get("PYTHONPATH"))))
    # On Windows, conda's packages find their libraries through PATH, and the environment may not be the active one.
    libraries = python.path.parent / "Library" / "bin"
    if libraries.is_dir() and str(libraries) not in env.get("PATH", "").split(os.pathsep):
        env["PATH"] = os.pathsep.join(filter(None, (str(libraries), env.get("PATH"))))
    return env
