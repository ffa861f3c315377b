"""The origins of foreign text that is made from other values."""

from collections.abc import Iterator, Mapping, Sequence

from faultlens.engine.languages import forms as f
from faultlens.engine.languages.forms import Form
from faultlens.engine.languages.mentions import FORMAT_FIELD
from faultlens.rules.foreign import vocabulary as words
from faultlens.rules.taint import vocabulary as marks
from faultlens.rules.taint.origins import Origins, marked, merged


def joined(parts: Sequence[Form], values: Sequence[Origins], known: Mapping[str, str], between: str = "") -> Origins:
    """`known` are the variables that hold a literal."""
    if not any(values):
        return ()
    texts = [one.text if one.kind == f.TEXT else known.get(one.place or "", "?") for one in parts]
    whole = "".join(texts)
    around = marks.IN_MARKUP * bool(words.HTML.search(whole)) | marks.IN_SQL_TEXT * bool(marks.SQL_TEXT.search(whole))
    found = []
    for number, (part, value) in enumerate(zip(parts, values, strict=True)):
        is_under = number > 0 and parts[number - 1].kind == f.TEXT and f"{texts[number - 1]}{between}".endswith("/")
        is_spliced = number > 0 and part.kind != f.TEXT
        found.append(marked(value, around | marks.SPLICED * is_spliced | marks.UNDER_A_FOLDER * is_under))
    return merged(found)


def formatted(parts: Sequence[Form], values: Sequence[Origins], known: Mapping[str, str]) -> Origins:
    """The first part is the format."""
    if not parts or parts[0].kind != f.TEXT:
        return merged(values[:1])
    fields, texts = FORMAT_FIELD.findall(parts[0].text), FORMAT_FIELD.split(parts[0].text)
    if any("*" in field for field in fields):
        return ()
    pieces: list[tuple[Form, Origins]] = []
    for text, field, part, value in zip(texts, fields, parts[1:], values[1:], strict=False):
        kept = marked(value, marks.OVERFLOW * ("." in field)) if field.endswith(("s", "}")) else ()
        pieces += [(Form(f.TEXT, text), ())] * bool(text) + [(part, kept)]
    pieces.append((Form(f.TEXT, texts[-1]), ()))
    return joined([part for part, _ in pieces], [value for _, value in pieces], known)


def scanned_texts(call: Form) -> Iterator[tuple[Form, str]]:
    """The arguments that `scanf`, `fscanf` or `sscanf` fills with text, each with its width if it has one."""
    rest = call.arguments[call.text != "scanf" :]
    fields = words.SCANNED_FIELD.finditer(rest[0].text if rest and rest[0].kind == f.TEXT else "")
    stored = (field for field in fields if field[0] != "%%" and not field["skipped"])
    yield from ((target, field["width"]) for field, target in zip(stored, rest[1:], strict=False) if field["text"])
