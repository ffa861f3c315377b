import sys

import pytest


@pytest.fixture(scope="session")
def python(environment):
    """An environment with pytest and no plug-ins, which starts quickly."""
    return environment(sys.executable)
