"""Speaks the Model Context Protocol, and hands each call to a worker process."""

import asyncio
import contextlib
import inspect
import os
import signal
from collections.abc import Awaitable, Callable, Iterable
from importlib.metadata import version
from itertools import count
from pathlib import Path
from typing import Any

from mcp.server.mcpserver import Context, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations

from faultlens.servers.mcp.tools import ServerOptions, Tools
from faultlens.servers.mcp.workers import Worker

# A worker takes one call at a time. Two test runs in one folder would disturb each other, and a look-up waits for none.
_TOOLS_BY_WORKER = {
    "tests": ("localize", "inspect", "calls", "origin", "verify_patch"),
    "linter": ("check",),
    "look-ups": ("source", "symbol", "callers", "callees"),
}


def serve(options: ServerOptions) -> None:
    """Until the input ends or a signal comes. Either way, running tests are stopped and cleaned up after."""
    instructions = Path(__file__).with_name("instructions.txt").read_text("utf-8")
    server = MCPServer("faultlens", instructions=instructions, version=version("faultlens"), log_level="WARNING")
    workers = {name: Worker(options) for name in _TOOLS_BY_WORKER}
    for job, names in _TOOLS_BY_WORKER.items():
        hints = ToolAnnotations(read_only_hint=job != "tests", destructive_hint=False, open_world_hint=False)
        for name in names:
            server.tool(annotations=hints, structured_output=False)(_sent_to(workers[job], name))
    asyncio.run(_run(server, workers.values()))


async def _run(server: MCPServer, workers: Iterable[Worker]) -> None:
    loop, is_signalled = asyncio.get_running_loop(), asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: loop.call_soon_threadsafe(is_signalled.set))
    serving, waiting = asyncio.create_task(server.run_stdio_async()), asyncio.create_task(is_signalled.wait())
    await asyncio.wait([serving, waiting], return_when=asyncio.FIRST_COMPLETED)
    await asyncio.gather(*(worker.close() for worker in workers))
    if is_signalled.is_set():
        os._exit(0)  # the SDK reads its input in a thread that cannot be stopped, and would wait for a line
    waiting.cancel()
    await serving


def _sent_to(worker: Worker, name: str) -> Callable[..., Awaitable[str]]:
    """A function with the tool's signature and docstring, from which the SDK makes the tool's schema."""
    tool = getattr(Tools, name)

    async def call(context: Context, **arguments: Any) -> str:
        steps = count(1)

        async def report(message: str) -> None:
            with contextlib.suppress(OSError):
                await context.report_progress(next(steps), message=message)

        is_error, text = await worker.call(name, arguments, report)
        if is_error:
            raise ToolError(text)
        return text

    _, *parameters = inspect.signature(tool).parameters.values()
    context = inspect.Parameter("context", inspect.Parameter.KEYWORD_ONLY, annotation=Context)
    vars(call).update(__signature__=inspect.Signature([*parameters, context], return_annotation=str))
    call.__name__, call.__doc__ = name, inspect.getdoc(tool)
    call.__annotations__ = {**tool.__annotations__, "context": Context}
    return call
