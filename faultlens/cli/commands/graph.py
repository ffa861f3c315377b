"""`faultlens graph`."""

import gc
from pathlib import Path

import click

from faultlens.cli.console import deliver, say, warn
from faultlens.cli.exit_statuses import EXIT_CLEAN
from faultlens.cli.options import output_option


@click.command("graph")
@click.argument("symbol", required=False)
@click.option("--depth", type=click.IntRange(1, 100), help="How many calls away from SYMBOL to go.  [default: 1]")
@click.option("--direction", type=click.Choice(["callers", "callees", "both"]), help="[default: both]")
@click.option("--no-guesses", is_flag=True, help="Leave out guessed edges.")
@click.option("--call-graph", "backend", type=click.Choice(["builtin", "pyan"]), default="builtin", show_default=True)
@click.option(
    "--format", "form", type=click.Choice(["tree", "json", "dot", "mermaid"]), default="tree", show_default=True
)
@output_option("Write to this file.")
def command(
    symbol: str | None,
    depth: int | None,
    direction: str | None,
    no_guesses: bool,
    backend: str,
    form: str,
    output: Path | None,
) -> int:
    """Show a symbol's definition, callers and callees, or the whole call graph.

    SYMBOL is a dotted name such as shop.cart.Cart.total, or the end of one. The project is the one that holds the
    working folder. None of its code is run.
    """
    from faultlens.api.graph import call_graph
    from faultlens.engine.lookups import neighbourhood
    from faultlens.reports.graph_data import render_dot, render_json, render_mermaid
    from faultlens.reports.graph_tree import render_tree

    if symbol is None and (depth or direction):
        raise click.UsageError("--depth and --direction count from a symbol. Name one, or leave them out.")
    gc.disable()  # the process is about to end, and collecting the solver's objects would add a quarter to its time
    graph = call_graph(backend=backend, guesses=not no_guesses)
    warn(graph.warnings)
    focus = None if symbol is None else neighbourhood(graph, symbol, depth or 1, direction or "both")
    edges = sorted({*(focus.callers or ()), *(focus.callees or ())}) if focus else graph.edges
    if not edges and form != "tree":
        say("No calls between the project's own functions were found.")
    if form == "json":
        report = render_json(edges, focus, graph.warnings)
    else:
        report = {"tree": render_tree, "dot": render_dot, "mermaid": render_mermaid}[form](edges, focus)
    deliver(report, output, "terminal" if form == "tree" else form)
    return EXIT_CLEAN
