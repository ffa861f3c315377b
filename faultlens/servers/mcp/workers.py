"""The processes in which tools run. A thread could not be stopped when its call is cancelled, and a process can.

A call is one line of JSON. The worker answers with lines of progress, and then with one that has the reply.
"""

import asyncio
import contextlib
import json
import os
import pickle
import signal
import sys
import time
from collections.abc import Awaitable, Callable
from typing import Any

from pydantic import validate_call
from pydantic_core import to_json

from faultlens.base.errors import FaultlensError
from faultlens.base.secrets import mask_secrets
from faultlens.base.text import printable_lines
from faultlens.project.discovery import without_outside_links
from faultlens.servers.mcp.tools import ServerOptions, Tools

_START = "import sys; sys.path[:] = sys.argv[1:]; from faultlens.servers.mcp.workers import work; work()"
_LONGEST_LINE = 16_000_000
_SECONDS_TO_CLEAN_UP = 15
_SECONDS_BETWEEN_MESSAGES = 0.5
_SECONDS_OF_SILENCE = 5  # then the last message is repeated, since clients give up on a call that shows no progress


class Worker:
    """The server's side of one process, which is started when it is needed."""

    def __init__(self, options: ServerOptions) -> None:
        self._options = options
        self._process: asyncio.subprocess.Process | None = None
        self._stopping: asyncio.Task[None] | None = None
        self._turn = asyncio.Lock()

    async def call(
        self, tool: str, arguments: dict[str, Any], report: Callable[[str], Awaitable[None]]
    ) -> tuple[bool, str]:
        """Whether it is an error, and the reply."""
        async with self._turn:
            try:
                return await self._exchange(tool, arguments, report)
            except (OSError, ValueError):
                self._stop()
                return (
                    True,
                    f"The process that ran {tool} has died. Try again, or run the command in a shell to see why.",
                )
            except asyncio.CancelledError:
                self._stop()
                raise

    async def close(self) -> None:
        self._stop()
        if self._stopping is not None:
            await asyncio.shield(self._stopping)

    async def _exchange(
        self, tool: str, arguments: dict[str, Any], report: Callable[[str], Awaitable[None]]
    ) -> tuple[bool, str]:
        said = f"Running {tool}"
        await report(said)
        process = self._process or await self._start()
        assert process.stdin is not None and process.stdout is not None
        process.stdin.write(to_json([tool, arguments]) + b"\n")
        while True:
            with contextlib.suppress(TimeoutError):
                kind, said = json.loads(await asyncio.wait_for(process.stdout.readline(), _SECONDS_OF_SILENCE))
                if kind != "progress":
                    return kind == "error", said
            await report(said)

    async def _start(self) -> asyncio.subprocess.Process:
        await self.close()  # the tests of a cancelled call must be gone before others begin
        pipe = asyncio.subprocess.PIPE
        self._process = await asyncio.create_subprocess_exec(
            sys.executable, "-c", _START, *sys.path, stdin=pipe, stdout=pipe, limit=_LONGEST_LINE
        )
        assert self._process.stdin is not None
        self._process.stdin.write(pickle.dumps(self._options))
        return self._process

    def _stop(self) -> None:
        if self._process is not None:
            self._stopping, self._process = asyncio.create_task(_end(self._process)), None


async def _end(process: asyncio.subprocess.Process) -> None:
    with contextlib.suppress(ProcessLookupError):
        process.terminate()
        try:
            await asyncio.wait_for(process.wait(), _SECONDS_TO_CLEAN_UP)
        except TimeoutError:
            process.kill()


def work() -> None:
    """The worker's side. It ends with its input, and on SIGTERM it cleans up as a command does on Ctrl-C."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    replies = open(os.dup(1), "w", encoding="ascii")  # noqa: SIM115 - for as long as the process lives
    os.dup2(2, 1)  # what a plug-in prints must not be taken for a reply
    last_message = 0.0

    def send(kind: str, text: str) -> None:
        print(json.dumps([kind, printable_lines(mask_secrets(text)).rstrip()]), file=replies, flush=True)

    def progress(message: str) -> None:
        nonlocal last_message
        if time.monotonic() - last_message > _SECONDS_BETWEEN_MESSAGES:
            last_message = time.monotonic()
            send("progress", message)

    with contextlib.suppress(KeyboardInterrupt, BrokenPipeError), without_outside_links():
        options = pickle.load(sys.stdin.buffer)  # from the server, and before any call
        with contextlib.closing(Tools(options, progress)) as tools:
            for line in sys.stdin.buffer:
                tool, arguments = json.loads(line)
                try:
                    send("reply", validate_call(getattr(tools, tool))(**arguments))
                except (FaultlensError, OSError) as error:
                    send("error", str(error))
