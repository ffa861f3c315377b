"""The options that choose a model, and what the commands say about it."""

import functools
import os
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

from faultlens.base.text import printable_lines
from faultlens.cli.console import say
from faultlens.cli.exit_statuses import EXIT_CLEAN
from faultlens.cli.options import Command

if TYPE_CHECKING:
    from faultlens.results.diagnoses import ModelUsage

# By the name of the field of `Model`. An option that is not given is None, and leaves that field's default.
_OPTIONS: dict[str, tuple[str, dict[str, Any]]] = {
    "base_url": ("--base-url", {"metavar": "URL", "help": "The model's server, if it is not the maker's."}),
    "dry_run": ("--show-prompts", {"flag_value": True, "help": "Print what would be sent first, and send nothing."}),
    "max_calls": ("--max-calls", {"type": int, "metavar": "N", "help": "Calls to the model.  [default: 40]"}),
    "max_tokens": ("--max-tokens", {"type": int, "metavar": "N", "help": "Tokens in all.  [default: 500000]"}),
    "max_seconds": (
        "--max-model-seconds",
        {"type": float, "metavar": "SECONDS", "help": "Time to wait for the model in all.  [default: 600]"},
    ),
    "context_tokens": ("--context-tokens", {"type": int, "metavar": "N", "help": "In one prompt.  [default: 16000]"}),
    "reply_tokens": (
        "--reply-tokens",
        {"type": int, "metavar": "N", "help": "In one reply; doubled once if it is cut.  [default: 16000]"},
    ),
    "concurrency": ("--concurrency", {"type": int, "metavar": "N", "help": "Calls at once.  [default: 3]"}),
    "reply_cache": ("--no-reply-cache", {"flag_value": False, "help": "Ask again what has been asked before."}),
    "debug_mode": (
        "--debug-mode",
        {
            "type": click.Choice(["simulated", "real", "off"]),
            "help": "Whether the model predicts values, or gets them.",
        },
    ),
    "examples": ("--examples", {"metavar": "FILE", "help": "Solved examples, in place of the project's own."}),
    "retrieval": (
        "--retrieval",
        {"type": click.Choice(["bm25", "embeddings", "none"]), "help": "How examples are chosen.  [default: bm25]"},
    ),
    "uncertainty_threshold": (
        "--uncertainty-threshold",
        {"type": float, "metavar": "X", "help": "Above it, more samples are drawn.  [default: 0.2]"},
    ),
    "needs_sandbox": ("--no-sandbox", {"flag_value": False, "help": "Run the model's code even with no sandbox."}),
}
FOR_WRITING_CODE = ("examples", "retrieval", "uncertainty_threshold", "needs_sandbox")


def model_options(*, without: tuple[str, ...] = ()) -> Callable[[Command], Command]:
    """Gives the command one argument, `model`. Only the user can name one: never a project's settings."""
    options = {field: option for field, option in _OPTIONS.items() if field not in without}

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def with_model(model: str | None, **arguments: Any) -> int:
            given = {field: value for field in options if (value := arguments.pop(field)) is not None}
            if model in (None, "none"):
                if given and model is None:
                    raise click.UsageError(f"{options[next(iter(given))][0]} needs --model BACKEND:NAME.")
                return command(model=None, **arguments)
            from faultlens.llm.options import Model

            given.setdefault("base_url", os.environ.get("FAULTLENS_BASE_URL") or None)
            return command(model=Model(str(model), **given), **arguments)

        for field, (flag, settings) in reversed(options.items()):
            click.option(flag, field, default=None, **settings)(with_model)
        text = "Ask this model, as anthropic:, gemini:, ollama: or openai:NAME. Code is sent to it."
        return click.option("--model", metavar="BACKEND:NAME", envvar="FAULTLENS_MODEL", help=text)(with_model)

    return decorate


def show_prompts(usage: "ModelUsage | None") -> int:
    prompts = usage.unsent if usage else ()
    for number, prompt in enumerate(prompts, 1):
        sys.stdout.write(f"===== Prompt {number} of {len(prompts)} =====\n{printable_lines(prompt)}\n\n")
    say(
        "Nothing was sent. Further prompts would depend on the replies."
        if prompts
        else "Nothing would be sent: there is nothing left to ask the model."
    )
    return EXIT_CLEAN
