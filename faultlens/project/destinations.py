"""The check that refuses a place for a report where it cannot be saved, or would overwrite source code."""

from pathlib import Path

from faultlens.base.errors import FaultlensError


def check_destination(output: Path | None, advice: str = "Choose another --output.") -> None:
    """Fail before the work is done, not after it."""
    from faultlens.project.languages.language import language_of  # late, since `--help` loads this module

    if output is not None and (output.suffix == ".py" or language_of(output.name)):
        raise FaultlensError(f"The report would overwrite source code, {output}.", advice)
    if output is not None and not output.parent.is_dir():
        raise FaultlensError(f"The folder {output.parent} does not exist.", "Create it, or choose another --output.")
