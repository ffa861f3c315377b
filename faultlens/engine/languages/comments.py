"""The comment that documents a definition in a foreign file."""

from faultlens.project.sources import Source

_MAX_LINES = 60


def comment_above(source: Source, line: int) -> str:
    marks = ("#",) if source.path.endswith("sh") else ("//", "/*", "* ", "*/")
    rows: list[str] = []
    for text in map(str.strip, reversed(source.lines[max(line - 1 - _MAX_LINES, 0) : line - 1])):
        if not f"{text} ".startswith(marks) or text.startswith("#!"):
            break
        rows.insert(0, text.removesuffix("*/").lstrip("/*#").strip())
    return "\n".join(rows).strip()
