#!/usr/bin/env python3
"""The time from a keystroke to the language server's diagnostics, over that of a cold `check`; and its memory."""

import argparse
import asyncio
import os
import random
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import psutil
from lsprotocol import types
from pygls.lsp.client import LanguageClient

TYPED = "\n\ndef total(lines, rate=None):\n    return sum(line.price for line in lines)\n"


def cold_check(root: Path) -> float:
    with tempfile.TemporaryDirectory() as cache:
        started = time.perf_counter()
        subprocess.run(
            ["faultlens", "check"], cwd=root, env=os.environ | {"FAULTLENS_CACHE_DIR": cache}, capture_output=True
        )
        return time.perf_counter() - started


async def type_into(
    root: Path, files: list[Path], keystrokes: int
) -> tuple[list[tuple[Path, float, bool]], list[float]]:
    """For each keystroke its file, its seconds and whether the file then parses; and the megabytes after each tenth."""
    client, published = LanguageClient("keystrokes", "1"), asyncio.Queue()
    client.feature(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)(lambda params: published.put_nowait(params))
    await client.start_io("faultlens", "server")
    await client.initialize_async(types.InitializeParams(types.ClientCapabilities(), root_uri=root.as_uri()))

    async def diagnostics(file: Path, version: int) -> list[types.Diagnostic]:
        while ((params := await published.get()).uri, params.version) != (file.as_uri(), version):
            pass
        return params.diagnostics

    times, memory, server = [], [], psutil.Process(client._server.pid)
    for file in files:
        text, uri = file.read_text("utf-8"), file.as_uri()
        client.text_document_did_open(types.DidOpenTextDocumentParams(types.TextDocumentItem(uri, "python", 0, text)))
        await diagnostics(file, 0)
    for file in files:
        text = file.read_text("utf-8")
        for count in range(1, keystrokes // len(files) + 1):
            await asyncio.sleep(0.05)
            change = types.TextDocumentContentChangeWholeDocument(text + (TYPED * count)[:count])
            document = types.VersionedTextDocumentIdentifier(count, file.as_uri())
            started = time.perf_counter()
            client.text_document_did_change(types.DidChangeTextDocumentParams(document, [change]))
            parses = all(one.code != "syntax-error" for one in await diagnostics(file, count))
            times.append((file, time.perf_counter() - started, parses))
            if len(times) % (keystrokes // 10) == 0:
                memory.append(server.memory_info().rss / 1e6)
    await client.shutdown_async(None)
    client.exit(None)
    await client.stop()
    return times, memory


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", type=Path)
    parser.add_argument("--keystrokes", type=int, default=1000)
    args = parser.parse_args()
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    root = args.root.resolve()
    every = sorted(root.rglob("*.py"))
    # Where people type: a file is drawn in proportion to its size.
    drawn = random.Random(0).choices(every, [file.stat().st_size for file in every], k=50)
    files = list(dict.fromkeys(drawn))[:10]
    checks = [cold_check(root)]
    times, memory = asyncio.run(type_into(root, files, args.keystrokes))
    cold = statistics.mean([*checks, cold_check(root)])
    print(f"a cold check takes {cold:.2f} s")
    rows = {
        "all keystrokes": [seconds for _, seconds, _ in times],
        "those after which the file parses": [s for _, s, parses in times if parses],
    }
    for file in files:
        rows[f"  {file.name}, {len(file.read_bytes().splitlines())} lines"] = [
            s for one, s, parses in times if parses and one == file
        ]
    for name, seconds in rows.items():
        figures = {"median": statistics.median(seconds), "95% within": statistics.quantiles(seconds, n=20)[-1]}
        print(f"{name}:", *(f"{label} {1000 * one:.0f} ms (1/{cold / one:.0f})" for label, one in figures.items()))
    print("megabytes after each tenth:", *(f"{one:.0f}" for one in memory))


if __name__ == "__main__":
    main()
