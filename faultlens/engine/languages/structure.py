"""What a foreign file defines and calls, as plain data for the cache."""

import re
from bisect import bisect_right
from typing import Any, NamedTuple

from faultlens.engine.cache.analyses import Analysis, ParsedFile
from faultlens.engine.languages.comments import comment_above

_LONGEST_SIGNATURE = 300


class ForeignCall(NamedTuple):
    line: int
    name: str
    receiver: str | None  # the class of the object where it is declared, else its text; `new` for a constructor
    is_typed: bool


class Structure(NamedTuple):
    family: str
    lines: int
    definitions: list[tuple[Any, ...]]  # a Symbol without its name and path
    calls: list[tuple[Any, ...]]
    imports: list[str]  # the words in them
    namespaces: list[str]


def build_structure(parsed_file: ParsedFile, _options: Any) -> tuple[Any, ...]:
    from faultlens.engine.languages.parsing import declared, parsed

    file = parsed(parsed_file.source)
    definitions = []
    for one in file.definitions:
        line, _, end_line, _ = file.span(one.node)
        body = one.node.child_by_field_name("body")
        start = file.data.rfind(b"\n", 0, one.node.start_byte) + 1
        header = file.data[start : body.start_byte if body else one.node.end_byte].decode("utf-8", "replace")
        signature = " ".join(header.split())[:_LONGEST_SIGNATURE]
        definitions.append((one.name, one.kind, line, end_line, signature, comment_above(file.source, line)))
    types: dict[str, list[tuple[int, str]]] = {}
    for match in (match for match in file.matches if "variable" in match):
        entry = (match["variable"].start_byte, _class_named(file.text(match["type"])))
        types.setdefault(file.text(declared(match["variable"])), []).append(entry)
    calls: list[tuple[Any, ...]] = []
    for match in file.matches:
        if created := match.get("created"):
            calls.append((file.span(created)[0], _class_named(file.text(created)), "new", True))
        elif callee := match.get("callee"):
            receiver = file.text(match["receiver"])[:100] if "receiver" in match else None
            known = types.get(re.sub(r"^this(?:\.|->)", "", receiver or ""), [])
            # The nearest declaration above the call, or else the first, which is a field's.
            kind = known[max(bisect_right(known, (callee.start_byte, "")) - 1, 0)][1] if known else "auto"
            is_typed = kind not in ("auto", "var")
            calls.append((file.span(callee)[0], file.text(callee), kind if is_typed else receiver, is_typed))

    def words_in(capture: str) -> list[str]:
        return sorted({word for match in file.matches for word in re.findall(r"[\w-]+", file.text(match.get(capture)))})

    return file.language.family, len(file.source.lines), definitions, calls, words_in("import"), words_in("namespace")


STRUCTURE = Analysis(build_structure)


def _class_named(kind: str) -> str:
    pointed = re.search(r"_ptr<([\w:]+)", kind)
    return re.split(r"::|[. ]", pointed[1] if pointed else kind.partition("<")[0])[-1]
