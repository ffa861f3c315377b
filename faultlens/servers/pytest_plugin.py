"""`pytest --faultlens`. Every pytest run loads this file, so until it is switched on it only adds its options."""

import sys
from typing import Any


def pytest_addoption(parser: Any) -> None:
    group = parser.getgroup("faultlens")
    group.addoption("--faultlens", action="store_true", help="If tests fail, show the likeliest faulty statements.")
    group.addoption(
        "--faultlens-causes",
        action="store_true",
        help="As --faultlens, and run failing tests again, for the change to blame and the wrong value's origin.",
    )
    group.addoption(
        "--faultlens-incremental",
        action="store_true",
        help="As --faultlens, and leave out the tests that passed last time and that no edit since may have changed.",
    )
    group.addoption("--faultlens-top", type=int, default=3, metavar="N", help="How many to show (default: 3).")


def pytest_load_initial_conftests(early_config: Any) -> None:
    # With the probe loaded, `faultlens localize` has started this pytest and is recording it already.
    options = early_config.known_args_namespace
    is_wanted = options.faultlens or options.faultlens_causes or options.faultlens_incremental
    if is_wanted and "faultlens_probe" not in sys.modules:
        from faultlens.servers.pytest_session import start

        start(early_config)
