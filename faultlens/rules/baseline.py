"""Findings that a project has accepted for now, so that only new ones are reported."""

import hashlib
import json
import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from faultlens.base.errors import FaultlensError
from faultlens.base.files import save_atomically
from faultlens.project.root import Project
from faultlens.results.findings import Finding
from faultlens.rules.linter import LintRun
from faultlens.rules.registry import SYNTAX_ERROR

SCHEMA = 1
MAX_BYTES = 50_000_000

Baseline = Counter[tuple[str, str, str]]  # how many findings are accepted for each path, rule and fingerprint
_FIELDS = ("path", "rule", "fingerprint")


def fingerprint(finding: Finding) -> str:
    """Depends on the text of the line, but not on its number, its spacing or the wording of the message."""
    return hashlib.sha256("".join(finding.source_line.split()).encode(errors="replace")).hexdigest()[:16]


def _key(finding: Finding) -> tuple[str, str, str]:
    return finding.path, finding.rule, fingerprint(finding)


def new_findings(findings: Sequence[Finding], baseline: Baseline) -> list[Finding]:
    if not baseline:
        return list(findings)
    met: Baseline = Counter()
    found = []
    for finding in findings:
        key = _key(finding)
        met[key] += 1
        if met[key] > baseline[key]:
            found.append(finding)
    return found


def baseline_file(project: Project) -> Path | None:
    """The one that its settings name."""
    return None if project.settings.baseline is None else project.root / project.settings.baseline


def accepted_in(project: Project) -> Baseline:
    file = baseline_file(project)
    return read_baseline(file) if file else Counter()


def read_baseline(file: Path) -> Baseline:
    again = "Restore it from version control, or delete it and run with --update-baseline."
    try:
        with open(file, "rb") as stream:
            data = stream.read(MAX_BYTES + 1)
        if len(data) > MAX_BYTES:
            raise FaultlensError(f"The baseline {file} is larger than {MAX_BYTES // 1_000_000} MB.", again)
        document = json.loads(data)
    except FileNotFoundError:
        raise FaultlensError(f"The baseline {file} does not exist.", "Create it with --update-baseline.") from None
    except OSError as error:
        raise FaultlensError(f"Cannot read the baseline {file}: {error.strerror}.", "Check the path.") from None
    except (ValueError, RecursionError) as error:
        raise FaultlensError(f"The baseline {file} is not valid JSON: {error}.", again) from None
    schema = document.get("schema") if isinstance(document, dict) else None
    if type(schema) is int and schema > SCHEMA:
        raise FaultlensError(f"The baseline {file} is in a newer format ({schema}).", "Upgrade faultlens.")
    entries = document.get("accepted") if schema == SCHEMA else None
    if not isinstance(entries, list):
        raise FaultlensError(f"{file} is not a faultlens baseline.", "Name another file.")
    baseline: Baseline = Counter()
    for number, entry in enumerate(entries, 1):
        is_whole = isinstance(entry, dict) and all(isinstance(entry.get(name), str) for name in _FIELDS)
        if not is_whole or type(entry.get("count")) is not int or entry["count"] < 1:
            raise FaultlensError(f"Entry {number} of the baseline {file} is incomplete.", again)
        baseline[entry["path"], entry["rule"], entry["fingerprint"]] += entry["count"]
    return baseline


def write_baseline(file: Path, old: Baseline, run: LintRun) -> Baseline:
    """Accept the run's findings. Entries for files and rules that it did not check stay, unless the file is gone."""
    if run.errors:
        raise FaultlensError(" ".join(run.errors), "The baseline would be incomplete, so it is unchanged.")
    files, rules = set(run.linter.files), {rule.name for rule in run.linter.rules}

    def is_kept(path: str, rule: str) -> bool:
        was_checked = path in files and (rule == SYNTAX_ERROR or (rule in rules and path not in run.failures))
        return not was_checked and os.path.exists(run.snapshot.root / path)

    baseline = Counter({key: count for key, count in old.items() if is_kept(*key[:2])})
    baseline.update(map(_key, run.findings))
    # One entry a line keeps merges and reviews simple.
    entries = [json.dumps(dict(zip(_FIELDS, key, strict=True), count=count)) for key, count in sorted(baseline.items())]
    listed = ",".join(f"\n    {entry}" for entry in entries)
    save_atomically(file, f'{{\n  "schema": {SCHEMA},\n  "accepted": [{listed}\n  ]\n}}\n'.encode())
    return baseline
