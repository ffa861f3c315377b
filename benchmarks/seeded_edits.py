"""One random slip in a tree, for as long as a `with` lasts."""

import ast
import contextlib
import random
from collections.abc import Iterator
from pathlib import Path

from mutations import mutated_line

from faultlens.engine.syntax.outline import build_outline
from faultlens.project.root import is_test_name


def source_files(root: Path, sources: list[str]) -> list[Path]:
    files = (
        file
        for source in sources
        for file in ((root / source).rglob("*.py") if (root / source).is_dir() else [root / source])
    )
    return sorted(file for file in files if not is_test_name(file.name) and "tests" not in file.relative_to(root).parts)


def slips(files: list[Path], rng: random.Random, *, only_in_functions: bool) -> Iterator[tuple[Path, int, str]]:
    """Without end: a file, a line and its new text. Each statement is as likely as any other."""
    texts = {file: file.read_text("utf-8") for file in files}
    statements = [(file, one) for file in files for one in build_outline("", ast.parse(texts[file])).statements]
    statements = [(file, one) for file, one in statements if one.function or not only_in_functions]
    while True:
        file, statement = rng.choice(statements)
        around = ast.walk(statement.function.node) if statement.function else ()
        names = sorted({node.arg for node in around if isinstance(node, ast.arg)})
        is_prose = isinstance(statement.node, ast.Expr) and isinstance(statement.node.value, ast.Constant)
        if not is_prose and (slip := mutated_line(statement, texts[file].split("\n"), names, rng)):
            yield file, *slip


@contextlib.contextmanager
def edited(file: Path, line: int, text: str) -> Iterator[None]:
    original = file.read_bytes()
    lines = original.split(b"\n")
    lines[line - 1] = text.encode()
    file.write_bytes(b"\n".join(lines))
    try:
        yield
    finally:
        file.write_bytes(original)
