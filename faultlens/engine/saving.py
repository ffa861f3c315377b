"""Writing a file so that a reader, or a kill, meets either the old content or the new."""

import contextlib
import os
import stat
from pathlib import Path

from faultlens.engine.errors import FaultlensError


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


def check_destination(output: Path | None) -> None:
    """Fail before the work is done, not after it."""
    from faultlens.engine.languages.language import language_of  # late, since `--help` loads this module

    if output is not None and (output.suffix == ".py" or language_of(output.name)):
        raise FaultlensError(f"The report would overwrite source code, {output}.", "Choose another --output.")
    if output is not None and not output.parent.is_dir():
        raise FaultlensError(f"The folder {output.parent} does not exist.", "Create it, or choose another --output.")
