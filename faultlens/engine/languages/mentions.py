"""The programs that a file starts, and the files that it reads or writes, as far as their names are spelled out."""

import ast
import re
from collections.abc import Iterator
from typing import Any

from faultlens.engine.cache.analyses import Analysis, ParsedFile
from faultlens.engine.syntax.nodes import dotted
from faultlens.project.languages.language import language_of

STARTS, READS, WRITES = "starts", "reads", "writes"
HOLE = "\ufffd"  # stands for what is not known until the program runs
MAX_TEXT = 1000
FORMAT_FIELD = re.compile(r"%[-+ #0]*[\d*]*(?:\.[\d*]+)?[hlz]*[a-zA-Z]|\{\w*\}")

Mention = tuple[str, int, tuple[str, ...]]  # its kind, its line, and the command's words or the file's name

_IN_PYTHON = re.compile(r"subprocess|\bos\.(?:system|exec)|open\(|read_(?:text|bytes|csv)|write_(?:text|bytes)|to_csv")
_STARTERS = frozenset(
    {"run", "call", "check_call", "check_output", "Popen", "system", "popen", "getoutput", "getstatusoutput"}
    | {"create_subprocess_shell", "create_subprocess_exec"}
)
_METHODS = {"read_text": READS, "read_bytes": READS, "write_text": WRITES, "write_bytes": WRITES}


def mention(kind: str, line: int, text: str) -> Iterator[Mention]:
    if kind == STARTS:
        if words := tuple(re.findall(r"""[^\s"'\\]+""", text[:MAX_TEXT])):
            yield kind, line, words
    elif re.fullmatch(r"[\w.-]+\.\w+", name := text.rpartition("/")[2]):
        yield kind, line, (name,)


def build_mentions(file: ParsedFile, _options: Any) -> list[Mention]:
    if language_of(file.source.path):
        from faultlens.engine.languages.foreign_mentions import foreign_mentions

        return foreign_mentions(file.source)
    if not _IN_PYTHON.search(file.source.text):
        return []
    nodes = [node for node in ast.walk(file.tree) if isinstance(node, ast.Assign | ast.Call)]
    known: dict[str, str] = {}
    found: list[Mention] = []
    for node in sorted(nodes, key=lambda node: node.lineno):
        if isinstance(node, ast.Call):
            found += _of_call(node, known)
        elif name := dotted(node.targets[0]):
            known[name] = _spelled(node.value, known)[:MAX_TEXT]
    return found


MENTIONS = Analysis(build_mentions)


def _of_call(call: ast.Call, known: dict[str, str]) -> Iterator[Mention]:
    owner, _, name = (dotted(call.func) or f"?.{getattr(call.func, 'attr', '')}").rpartition(".")
    receiver = getattr(call.func, "value", None)
    if name in _STARTERS and owner in ("", "os", "subprocess", "asyncio"):
        yield from mention(STARTS, call.lineno, " ".join(_spelled(one, known) for one in call.args))
    elif name in _METHODS and receiver:
        yield from mention(_METHODS[name], call.lineno, _spelled(receiver, known))
    elif name in ("read_csv", "to_csv") and call.args:
        yield from mention(READS if name == "read_csv" else WRITES, call.lineno, _spelled(call.args[0], known))
    elif name == "open":
        path, *rest = [receiver, *call.args] if receiver and owner not in ("io", "gzip") else call.args or [call]
        mode = "".join(
            _spelled(one, known) for one in [*rest[:1], *(k.value for k in call.keywords if k.arg == "mode")]
        )
        yield from mention(WRITES if re.search("[wax]", mode) else READS, call.lineno, _spelled(path, known))


def _spelled(node: ast.AST, known: dict[str, str]) -> str:
    match node:
        case ast.Constant(value=str(text)):
            return text
        case ast.JoinedStr(values=parts) | ast.List(elts=parts) | ast.Tuple(elts=parts):
            return ("" if isinstance(node, ast.JoinedStr) else " ").join(_spelled(one, known) for one in parts)
        case ast.FormattedValue(value=value):
            return _spelled(value, known)
        case ast.BinOp(left=text, op=ast.Mod()) | ast.Call(func=ast.Attribute(value=text, attr="format")):
            return FORMAT_FIELD.sub(HOLE, _spelled(text, known))
        case ast.BinOp(left=left, op=operator, right=right):
            between = "/" if isinstance(operator, ast.Div) else " " if isinstance(right, ast.List) else ""
            return f"{_spelled(left, known)}{between}{_spelled(right, known)}"
        case ast.Call(func=function, args=[_, *_] as parts) if (dotted(function) or "").endswith(
            ("path.join", "Path", "str", "shlex.split", "abspath")
        ):
            return "/".join(_spelled(one, known) for one in parts)
    name = dotted(node) if isinstance(node, ast.expr) else None
    return "python" if name == "sys.executable" else known.get(name or "", HOLE)
