"""What a foreign file starts, reads and writes."""

import re
from collections.abc import Iterator

from faultlens.engine.languages import forms as f
from faultlens.engine.languages.forms import Form
from faultlens.engine.languages.mentions import FORMAT_FIELD, HOLE, MAX_TEXT, READS, STARTS, WRITES, Mention, mention
from faultlens.engine.languages.parsing import parsed
from faultlens.engine.languages.routines import routines_of
from faultlens.engine.languages.shell_lowering import READ, WRITE
from faultlens.project.sources import Source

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
PATH_MAKERS = ("new File", "Paths.get", "Path.of", "path.join", "path.resolve")


def foreign_mentions(source: Source) -> list[Mention]:
    file = parsed(source)
    known: dict[str, str] = {}
    found: list[Mention] = []
    for routine in routines_of(file):
        known = {name: text for name, text in known.items() if name.isupper() or not routine.name or HOLE not in text}
        known.update(dict.fromkeys((one.text for one in routine.parameters), HOLE))
        for form in routine.body.walk():
            if form.kind == f.SET and (place := form.parts[0].place):
                known[place] = _spelled(form.parts[1], known)[:MAX_TEXT]
            elif form.kind == f.CALL:
                found += _of_call(form, known, is_a_command=file.language.family == "shell")
    return found


def _of_call(call: Form, known: dict[str, str], *, is_a_command: bool) -> Iterator[Mention]:
    name, line = call.last_name, call.span[0]
    if not (is_a_command or name in STARTERS or name in READERS or name in WRITERS or name in ("fopen", *FORMAT_AT)):
        return
    texts = [_spelled(one, known) for one in call.arguments]
    if texts and (name in READERS or name in WRITERS):
        yield from mention(READS if name in READERS else WRITES, line, texts[0])
    elif is_a_command:
        yield from mention(STARTS, line, " ".join([_spelled(call.parts[0], known), *texts]))
    elif name in STARTERS:
        yield from mention(STARTS, line, " ".join(texts[name.startswith("execl") :]))
    elif name == "fopen" and len(texts) > 1:
        yield from mention(WRITES if re.search("[wa]", texts[1]) else READS, line, texts[0])
    elif name in FORMAT_AT and len(texts) > FORMAT_AT[name] and (place := call.arguments[0].place):
        known[place] = _filled(texts[FORMAT_AT[name] :])


def _filled(texts: list[str]) -> str:
    values = iter(texts[1:])
    return FORMAT_FIELD.sub(lambda _: next(values, HOLE), texts[0])[:MAX_TEXT]


def _spelled(form: Form, known: dict[str, str]) -> str:
    if form.kind == f.TEXT:
        return form.text
    if form.kind in (f.JOIN, f.LIST):
        return ("" if form.kind == f.JOIN else " ").join(_spelled(one, known) for one in form.parts)
    if form.kind == f.CALL and form.last_name in ("c_str", "toString"):
        return _spelled(form.parts[0], known)
    if form.kind == f.CALL and form.arguments and form.text in (*PATH_MAKERS, "string", "String.format"):
        texts = [_spelled(one, known) for one in form.arguments]
        return _filled(texts) if form.text == "String.format" else "/".join(texts)
    return known.get(form.place or "", HOLE)
