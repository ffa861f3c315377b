"""Writing a file so that a reader, or a kill, meets either the old content or the new."""

import contextlib
import os
import stat
from pathlib import Path

from faultlens.base.errors import FaultlensError


def save_atomically(path: Path, data: bytes) -> None:
    """Replace the file's content, keeping its mode. A link is followed, and stays a link."""
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".faultlens-{os.urandom(6).hex()}.tmp")
    try:
        mode = path.stat().st_mode if path.exists() else None
        if mode is not None and not stat.S_ISREG(mode):  # a pipe or a device cannot be replaced
            path.write_bytes(data)
            return
        with open(draft, "xb") as file:
            if mode is not None:
                os.chmod(draft, stat.S_IMODE(mode))
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, target)
    except OSError as error:
        raise FaultlensError(
            f"Cannot write {path}: {error.strerror}.", "Check the folder, its permissions and the disk's free space."
        ) from None
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()
