"""The temporary folders in which tests are recorded and projects are copied."""

import contextlib
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

from faultlens.base.paths import without_length_limit

SCRATCH_PREFIX = "faultlens-"  # of our folders in the temporary one

_MACOS_TEMPORARY = "/private/var/folders/"


@contextlib.contextmanager
def scratch_folder() -> Iterator[Path]:
    """With no link in its path, since tests and sandboxes see the real one."""
    parent = os.path.realpath(tempfile.gettempdir())
    # Tests make sockets below it, and macOS's own folder would take over half of the 104 bytes of a socket's path.
    if parent.startswith(_MACOS_TEMPORARY) and os.access("/tmp", os.W_OK):
        parent = os.path.realpath("/tmp")
    anywhere = without_length_limit(Path(parent))
    with tempfile.TemporaryDirectory(prefix=SCRATCH_PREFIX, dir=anywhere, ignore_cleanup_errors=True) as folder:
        yield Path(parent, os.path.basename(folder))
