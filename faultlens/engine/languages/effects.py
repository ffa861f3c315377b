"""A file's effects: the programs that it starts and the files that it reads or writes, where it spells their names."""

import ast
import re
from collections.abc import Iterator
from typing import Any

from faultlens.engine.cache.analyses import Analysis, ParsedFile
from faultlens.engine.languages import forms as f
from faultlens.engine.languages.forms import Form
from faultlens.engine.languages.lowering import READ, WRITE, routines_of
from faultlens.engine.syntax.foreign import parsed
from faultlens.engine.syntax.nodes import dotted
from faultlens.project.languages.language import language_of
from faultlens.project.sources import Source

STARTS, READS, WRITES = "starts", "reads", "writes"
HOLE = "\ufffd"  # stands for what is not known until the program runs
MAX_TEXT = 1000
FORMAT_FIELD = re.compile(r"%[-+ #0]*[\d*]*(?:\.[\d*]+)?[hlz]*[a-zA-Z]|\{\w*\}")

Effect = tuple[str, int, tuple[str, ...]]  # its kind, its line, and the command's words or the file's name

_IN_PYTHON = re.compile(r"subprocess|\bos\.(?:system|exec)|open\(|read_(?:text|bytes|csv)|write_(?:text|bytes)|to_csv")
_PYTHON_STARTERS = frozenset(
    {"run", "call", "check_call", "check_output", "Popen", "system", "popen", "getoutput", "getstatusoutput"}
    | {"create_subprocess_shell", "create_subprocess_exec"}
)
_PATH_METHODS = {"read_text": READS, "read_bytes": READS, "write_text": WRITES, "write_bytes": WRITES}

# The calls of other languages.
STARTERS = frozenset(
    {"system", "popen", "execl", "execlp", "exec", "execSync", "execFile", "execFileSync", "spawn", "spawnSync"}
    | {"ProcessBuilder", "command"}
)
FORMAT_AT = {"sprintf": 1, "snprintf": 2}  # the position of the format, for calls that fill their first argument
READERS = frozenset(
    {"ifstream", "FileReader", "FileInputStream", "readAllLines", "readAllBytes", "readString", "newBufferedReader"}
    | {"newInputStream", "readFile", "readFileSync", "createReadStream", READ}
)
WRITERS = frozenset(
    {"ofstream", "FileWriter", "FileOutputStream", "PrintWriter", "writeString", "newBufferedWriter", "newOutputStream"}
    | {"writeFile", "writeFileSync", "appendFile", "appendFileSync", "createWriteStream", WRITE}
)
_PATH_MAKERS = ("new File", "Paths.get", "Path.of", "path.join", "path.resolve")


def _effect(kind: str, line: int, text: str) -> Iterator[Effect]:
    if kind == STARTS:
        if words := tuple(re.findall(r"""[^\s"'\\]+""", text[:MAX_TEXT])):
            yield kind, line, words
    elif re.fullmatch(r"[\w.-]+\.\w+", name := text.rpartition("/")[2]):
        yield kind, line, (name,)


def read_effects(file: ParsedFile, _options: Any) -> list[Effect]:
    if language_of(file.source.path):
        return _of_foreign_file(file.source)
    if not _IN_PYTHON.search(file.source.text):
        return []
    nodes = [node for node in ast.walk(file.tree) if isinstance(node, ast.Assign | ast.Call)]
    known: dict[str, str] = {}
    found: list[Effect] = []
    for node in sorted(nodes, key=lambda node: node.lineno):
        if isinstance(node, ast.Call):
            found += _of_call(node, known)
        elif name := dotted(node.targets[0]):
            known[name] = _spelled(node.value, known)[:MAX_TEXT]
    return found


EFFECTS = Analysis(read_effects)


def _of_call(call: ast.Call, known: dict[str, str]) -> Iterator[Effect]:
    owner, _, name = (dotted(call.func) or f"?.{getattr(call.func, 'attr', '')}").rpartition(".")
    receiver = getattr(call.func, "value", None)
    if name in _PYTHON_STARTERS and owner in ("", "os", "subprocess", "asyncio"):
        yield from _effect(STARTS, call.lineno, " ".join(_spelled(one, known) for one in call.args))
    elif name in _PATH_METHODS and receiver:
        yield from _effect(_PATH_METHODS[name], call.lineno, _spelled(receiver, known))
    elif name in ("read_csv", "to_csv") and call.args:
        yield from _effect(READS if name == "read_csv" else WRITES, call.lineno, _spelled(call.args[0], known))
    elif name == "open":
        path, *rest = [receiver, *call.args] if receiver and owner not in ("io", "gzip") else call.args or [call]
        mode = "".join(
            _spelled(one, known) for one in [*rest[:1], *(k.value for k in call.keywords if k.arg == "mode")]
        )
        yield from _effect(WRITES if re.search("[wax]", mode) else READS, call.lineno, _spelled(path, known))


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


def _of_foreign_file(source: Source) -> list[Effect]:
    file = parsed(source)
    known: dict[str, str] = {}
    found: list[Effect] = []
    for routine in routines_of(file):
        known = {name: text for name, text in known.items() if name.isupper() or not routine.name or HOLE not in text}
        known.update(dict.fromkeys((one.text for one in routine.parameters), HOLE))
        for form in routine.body.walk():
            if form.kind == f.SET and (place := form.parts[0].place):
                known[place] = _spelled_form(form.parts[1], known)[:MAX_TEXT]
            elif form.kind == f.CALL:
                found += _of_foreign_call(form, known, is_a_command=file.language.family == "shell")
    return found


def _of_foreign_call(call: Form, known: dict[str, str], *, is_a_command: bool) -> Iterator[Effect]:
    name, line = call.last_name, call.span[0]
    if not (is_a_command or name in STARTERS or name in READERS or name in WRITERS or name in ("fopen", *FORMAT_AT)):
        return
    texts = [_spelled_form(one, known) for one in call.arguments]
    if texts and (name in READERS or name in WRITERS):
        yield from _effect(READS if name in READERS else WRITES, line, texts[0])
    elif is_a_command:
        yield from _effect(STARTS, line, " ".join([_spelled_form(call.parts[0], known), *texts]))
    elif name in STARTERS:
        yield from _effect(STARTS, line, " ".join(texts[1:] if name.startswith("execl") else texts))
    elif name == "fopen" and len(texts) > 1:
        yield from _effect(WRITES if re.search("[wa]", texts[1]) else READS, line, texts[0])
    elif name in FORMAT_AT and len(texts) > FORMAT_AT[name] and (place := call.arguments[0].place):
        known[place] = _filled(texts[FORMAT_AT[name] :])


def _filled(texts: list[str]) -> str:
    values = iter(texts[1:])
    return FORMAT_FIELD.sub(lambda _: next(values, HOLE), texts[0])[:MAX_TEXT]


def _spelled_form(form: Form, known: dict[str, str]) -> str:
    if form.kind == f.TEXT:
        return form.text
    if form.kind in (f.JOIN, f.LIST):
        return ("" if form.kind == f.JOIN else " ").join(_spelled_form(one, known) for one in form.parts)
    if form.kind == f.CALL and form.last_name in ("c_str", "toString"):
        return _spelled_form(form.parts[0], known)
    if form.kind == f.CALL and form.arguments and form.text in (*_PATH_MAKERS, "string", "String.format"):
        texts = [_spelled_form(one, known) for one in form.arguments]
        return _filled(texts) if form.text == "String.format" else "/".join(texts)
    return known.get(form.place or "", HOLE)
