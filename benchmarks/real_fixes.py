"""The text of each real bug's files before and after its fix, read from published releases. Nothing is run."""

import json
import tarfile
from pathlib import Path

from real_bugs import CACHE, archive, package_of, undo_fix

HERE = Path(__file__).parent


def bugs_of(split: str) -> list[tuple[dict, dict]]:
    """Each with its project. The 108 bugs of real_bugs.json count as training bugs."""
    found = []
    for name in ("real_bugs.json", "mined_bugs.json"):
        corpus = json.loads((HERE / name).read_text("utf-8"))
        pairs = ((bug, corpus["projects"][bug["project"]]) for bug in corpus["bugs"])
        found += [(bug, project) for bug, project in pairs if project.get("split", "train") == split]
    return found


def _packed_text(name: str, version: str, path: str) -> str:
    with tarfile.open(archive(name, version)) as files:
        member = next(member for member in files if member.name.partition("/")[2] == path)
        return files.extractfile(member).read().decode().replace("\r\n", "\n")


def texts_of(bug: dict, project: dict) -> dict[str, tuple[str, str]]:
    """By path, the faulty text and the fixed one."""
    folder = CACHE / "fixes" / bug["id"]
    paths = sorted({edit["path"] for edit in bug["edits"]})
    if not (folder / "done").exists():
        for path in paths:
            text = _packed_text(package_of(bug["project"]), project["version"], path)
            for side in ("faulty", "fixed"):
                (folder / side / path).parent.mkdir(parents=True, exist_ok=True)
                (folder / side / path).write_text(text, "utf-8")
        undo_fix(bug, folder / "faulty", _packed_text)
        (folder / "done").touch()
    return {path: tuple((folder / side / path).read_text("utf-8") for side in ("faulty", "fixed")) for path in paths}
