"""Mutates sound inputs of our own parsers, and seeks crashes and blow-ups: `fuzzing.py TARGET CPU_SECONDS [SEED]`."""

import contextlib
import io
import json
import random
import signal
import sys
import tempfile
import time
import traceback
import zipfile
from pathlib import Path

from faultlens import FaultlensError, localize
from faultlens.base.files import decode_text
from faultlens.engine.syntax.parsing import parse
from faultlens.engine.tracebacks import parse_tracebacks
from faultlens.llm.replies import InvalidReply, parse_reply
from faultlens.project.path_matching import PathMatcher
from faultlens.project.sources import UnusableSource, decode_source
from faultlens.repair.model.patches import read_patch
from faultlens.repair.model.replies import Patch
from faultlens.rules.source.module import SourceModule
from faultlens.rules.suppression import read_suppressions

MAX_CHARACTERS, MAX_CPU_SECONDS = 300_000, 4
TESTS = Path(__file__).parent
PRICE = "def total(count):\n    if count > 100:\n        return count * 4\n    return count * 2  # é\n"
TRACEBACKS = [
    'Traceback (most recent call last):\n  File "C:\\a\\shop\\price.py", line 3, in total\n    return count * 4\n'
    "    ~~~~^^\nKeyError: 'a'\n\nDuring handling of the above exception, another exception occurred:\n",
    "__ test_it __\n    def test_it():\n>       total(1)\nE       assert 1 == 2\n\nshop/price.py:3: AssertionError\n",
    "File ~/shop/price.py:3, in total(count)\n----> 3     return count * 4\n\nValueError: no\nCell In[1], line 2\n",
    'Fatal Python error: Aborted\n\nCurrent thread 0x1 (most recent call first):\n  File "shop/price.py", line 3 in f',
    '{"exc": "Traceback (most recent call last):\\n  File \\"shop/price.py\\", line 3, in total\\nOSError: x"}',
    '  + Exception Group Traceback (most recent call last):\n  |   File "a.py", line 1, in <module>\n  +-+--- 1 ---\n',
]
REPORT = (
    "# `total()` is wrong\n<!-- a -->\nSee https://example.com/blob/main/shop/price.py#L3 and shop.price.total.\n"
    '```python\nfrom shop import price as p\n>>> p.total(6)\n```\nIt says "count is 4".\n## Versions\npassword=hunter2'
)
COMMENTED = (
    '"""Doc."""\n# faultlens: ignore[a, B_C]\n# ruff: noqa: F401\nimport os  # noqa: F401, E5\nx = (\n'
    "    'a # noqa'  # noqa\n    f'{os}'  # faultlens: ignore\n)\n@x\ndef f():\n    # faultlens: ignore[d]\n    pass\n"
)
EDIT = {"path": "shop/price.py", "old": "3| " + PRICE.split("\n")[2], "new": "        return 'a' * count"}
PIECES = [
    *"\n\r\t\0\f\x1b\x85\u2028\ufeff\ud800 \\\"'`#:,.|()[]{}<>*-_=/é٣𝒳",
    "9" * 30,
    "-1",
    "1e999",
    "null",
    "\\ud800",
]
VALUES = [None, True, -1, 0, 1, 3, 10**7, 10**30, 1.5, float("nan"), "", "shop", "a\0", "\ud800", "a::b", [], {}, [[]]]


def mutated(text, rng):
    for _ in range(rng.randint(1, 4)):
        at = rng.randrange(len(text) + 1)
        end = at + rng.choice((1, 2, 5, 20, 80))
        elsewhere = rng.randrange(len(text) + 1)
        new = rng.choice(("", rng.choice(PIECES), text[elsewhere : elsewhere + 30], text[at:end], text[at:end]))
        copies = rng.choices((1, 2, 50, 30_000), (40, 8, 4, 2))[0]
        text = text[:at] + new * min(copies, MAX_CHARACTERS // 2 // (len(new) + 1)) + text[rng.choice((at, end)) :]
    return text[:MAX_CHARACTERS]


def as_bytes(text):
    return text.encode("utf-8", "surrogatepass")


def tracebacks(rng, _root):
    text = mutated("".join(rng.sample(TRACEBACKS, 2)), rng)
    yield text
    matcher = PathMatcher(["shop/price.py", "a.py"])
    for found in parse_tracebacks(text):
        for frame in found.frames:
            matcher.match(frame.path)


def reports(rng, root):
    text = mutated(REPORT + rng.choice(TRACEBACKS), rng)
    yield text
    with contextlib.suppress(FaultlensError):
        localize(root, report=decode_text(as_bytes(text)) or "", run_tests=False)


def runs(rng, root):
    with zipfile.ZipFile(TESTS / "execution/samples/version-1.run") as sample:
        document, lines = json.loads(sample.read("run.json")), bytearray(sample.read("lines.bin"))
    for _ in range(rng.randint(1, 2)):
        holder = document
        while holder:
            key = rng.choice(list(holder) if isinstance(holder, dict) else range(len(holder)))
            if isinstance(holder[key], dict | list) and rng.random() < 0.85:
                holder = holder[key]
            else:
                holder[key] = json.loads(json.dumps(rng.choice(VALUES)))
                break
    lines[rng.randrange(0, len(lines), 4)] = rng.randrange(12)
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr("run.json", json.dumps(document))
        archive.writestr("lines.bin", bytes(lines))
    (root / "fuzz.run").write_bytes(buffer.getvalue())
    yield json.dumps(document)
    with contextlib.suppress(FaultlensError):
        localize(root, runs=[root / "fuzz.run"])


def edits(rng, _root):
    field = rng.choice(list(EDIT))
    text = json.dumps({"explanation": "Mend", "edits": [EDIT | {field: mutated(EDIT[field], rng)}]})
    text = mutated(text, rng) if rng.random() < 0.3 else text
    yield text
    source = decode_source("shop/price.py", PRICE.replace("\n", rng.choice(("\n", "\r\n"))).encode())
    with contextlib.suppress(InvalidReply):
        read_patch(parse_reply(text, Patch), {source.path: source}.get, {}.get)


def suppressions(rng, _root):
    text = mutated(COMMENTED, rng)
    yield text
    try:
        source = decode_source("a.py", as_bytes(text))
        module = SourceModule(source, parse(source), (3, 9))
    except (UnusableSource, SyntaxError):
        return
    read_suppressions(module)


TARGETS = {target.__name__: target for target in (tracebacks, reports, runs, edits, suppressions)}


def fuzz(name, seed, root, keeps_going):
    """The number of inputs, and one of them for each place at which a crash or a blow-up was seen."""

    def blow_up(*_):
        raise KeyboardInterrupt("a blow-up")  # which no handler of the product swallows

    (root / "shop").mkdir()
    for path, text in {"setup.cfg": "", "shop/__init__.py": "", "shop/price.py": PRICE}.items():
        (root / path).write_text(text, "utf-8")
    rng, count, faults = random.Random(seed), 0, {}
    previous = signal.signal(signal.SIGPROF, blow_up)
    while keeps_going(count):
        steps, count = TARGETS[name](rng, root), count + 1
        text = next(steps)
        signal.setitimer(signal.ITIMER_PROF, MAX_CPU_SECONDS)
        try:
            next(steps, None)
        except (Exception, KeyboardInterrupt) as error:
            ours = [one for one in traceback.extract_tb(error.__traceback__) if one.filename != __file__]
            place = [f"{Path(one.filename).name}:{one.lineno}" for one in ours if "faultlens" in one.filename][-2:]
            faults.setdefault(f"{type(error).__name__} at {' '.join(place)}", text)
        signal.setitimer(signal.ITIMER_PROF, 0)
    signal.signal(signal.SIGPROF, previous)
    return count, faults


if __name__ == "__main__":
    end = time.process_time() + float(sys.argv[2])
    with tempfile.TemporaryDirectory() as folder:
        tried, seen = fuzz(sys.argv[1], "".join(sys.argv[3:]), Path(folder), lambda _: time.process_time() < end)
    for fault, given in seen.items():
        print(fault, len(given), ascii(given[:700]))
    print(f"{sys.argv[1]}: {tried} inputs, {len(seen)} kinds of fault")
    sys.exit(bool(seen))
