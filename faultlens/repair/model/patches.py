"""Turns the model's text into changes that are allowed, or says why it cannot."""

import ast
import difflib
import re
from collections.abc import Callable, Sequence
from dataclasses import replace

from faultlens.base.secrets import MASK, mask_secrets
from faultlens.engine.edits import Edit, UnfaithfulEdit, apply_edits
from faultlens.engine.syntax.parsing import parse
from faultlens.llm.prompting import as_prose
from faultlens.llm.replies import InvalidReply
from faultlens.project.sources import Source, UnusableSource
from faultlens.repair.model.added_tests import keeps_its_doctests, only_adds_tests
from faultlens.repair.model.replies import Patch, Replacement
from faultlens.repair.model.sampling import Sample

_NUMBERED = re.compile(r"^ *\d+\|(?: |$)", re.MULTILINE)
_FENCED = re.compile(r"\s*```\w*\n(.*?)\n?```\s*", re.DOTALL)
# Each of these could make the gate or the tests look away. Code that has one already may keep it.
_FORBIDDEN = {
    "holds a masked secret": re.compile(re.escape(MASK)),
    "silences a finding with a comment": re.compile(r"#[^\n#]{0,40}(?:\bnoqa\b|faultlens\s*:\s*ignore)", re.I),
    "reaches into the test runner": re.compile(r"faultlens_probe|FAULTLENS_|PYTEST_CURRENT_TEST|\b_pytest\b"),
}
_USES_PYTEST = re.compile(r"""(?:\bimport|\bfrom|["'])\s*pytest\b""")


def read_patch(
    patch: Patch, editable: Callable[[str], Source | None], test_file: Callable[[str], Source | None]
) -> Sample:
    """Raises InvalidReply. One bad edit spoils the patch, since the others may count on it."""
    by_file = located_edits(patch.edits, lambda path: editable(path) or test_file(path))
    title = as_prose(patch.explanation) or "An edit by the model"
    added = [(source, edited(source, edits)) for source, edits in by_file.items() if not editable(source.path)]
    for old, new in added:
        if not only_adds_tests(old, new) or forbidden(old.text, new.text):
            raise InvalidReply(f"{old.path!r} is not a source file that may be edited, but for adding whole tests")
    candidate = _candidate(title, [(source, edits) for source, edits in by_file.items() if editable(source.path)])
    if not all(keeps_its_doctests(old, new) for old, new in candidate.files):
        raise InvalidReply("it edits a doctest")
    return replace(candidate, added_tests=tuple(added))


def located_edits(
    replacements: Sequence[Replacement], editable: Callable[[str], Source | None]
) -> dict[Source, list[Edit]]:
    """Raises InvalidReply."""
    by_file: dict[Source, list[Edit]] = {}
    for replacement in replacements:
        source = editable(replacement.path)
        if source is None:
            raise InvalidReply(f"{replacement.path!r} is not a source file that may be edited")
        if (edit := _located(replacement, source)) not in by_file.setdefault(source, []):
            by_file[source].append(edit)
    return by_file


def edited(source: Source, edits: Sequence[Edit]) -> Source:
    """Raises InvalidReply."""
    try:
        return apply_edits(source, tuple(edits))
    except UnfaithfulEdit as reason:
        raise InvalidReply(str(reason)) from None


def read_module(code: str, source: Source, title: str) -> Sample:
    """A file's whole new text. Raises InvalidReply."""
    return replace(_candidate(title, [(source, (Edit(0, len(source.text), as_file(code)),))]), text=as_file(code))


def as_file(code: str) -> str:
    fenced = _FENCED.fullmatch(code)
    return _unnumbered(fenced[1] if fenced else code).strip("\n") + "\n"


def forbidden(old: str, new: str) -> str | None:
    grown = (what for what, pattern in _FORBIDDEN.items() if len(pattern.findall(new)) > len(pattern.findall(old)))
    return next(grown, None)


def forbidden_in_source(old: str, new: str) -> str | None:
    if _USES_PYTEST.search(new) and not _USES_PYTEST.search(old):
        return "reaches into the test runner"
    return forbidden(old, new)


def _unnumbered(text: str) -> str:
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    return _NUMBERED.sub("", text) if _NUMBERED.match(text) else text


def _located(replacement: Replacement, source: Source) -> Edit:
    old = replacement.old if replacement.old in source.text else _unnumbered(replacement.old)
    # What the model was not shown must not match, or the answer would tell it something about a secret.
    start = source.text.find(old) if old.strip() and old in mask_secrets(source.text) else -1
    if start < 0:
        raise InvalidReply(f"the text {old[:120]!r} is not in {source.path}")
    if source.text.find(old, start + 1) >= 0:
        raise InvalidReply(f"the text {old[:120]!r} occurs more than once in {source.path}")
    return Edit(start, start + len(old), _unnumbered(replacement.new))


def _candidate(title: str, files: Sequence[tuple[Source, Sequence[Edit]]]) -> Sample:
    changed, forms, diff = [], [], list[str]()
    for source, edits in files:
        patched = edited(source, edits)
        if what := forbidden_in_source(source.text, patched.text):
            raise InvalidReply(f"it {what}")
        if (form := _normal_form(patched)) != _normal_form(source):
            changed.append((source, patched))
            forms.append((source.path, form))
            old, new = (mask_secrets(one.text).splitlines() for one in (source, patched))
            diff += difflib.unified_diff(old, new, source.path, source.path, n=1, lineterm="")
    if not changed:
        raise InvalidReply("it changes no code")
    return Sample(title, tuple(changed), tuple(sorted(forms)), "\n".join(diff))


def _normal_form(source: Source) -> str:
    try:
        tree = parse(source)
        for node in ast.walk(tree):
            if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
                node.value = ast.Constant(None)  # a docstring's wording
        return ast.dump(tree)
    except (SyntaxError, UnusableSource, RecursionError, ValueError):
        return source.text
