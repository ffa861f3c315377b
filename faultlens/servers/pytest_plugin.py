"""`pytest --faultlens`. Every pytest run loads this file, so until it is switched on it only adds its options."""

import sys
from typing import Any


def pytest_addoption(parser: Any) -> None:
    group = parser.getgroup("faultlens")
    group.addoption("--faultlens", action="store_true", help="If tests fail, show the likeliest faulty statements.")
    group.addoption("--faultlens-top", type=int, default=3, metavar="N", help="How many to show (default: 3).")


def pytest_load_initial_conftests(early_config: Any) -> None:
    # With the probe loaded, `faultlens localize` has started this pytest and is recording it already.
    if early_config.known_args_namespace.faultlens and "faultlens_probe" not in sys.modules:
        from faultlens.servers.pytest_session import start

        start(early_config)
