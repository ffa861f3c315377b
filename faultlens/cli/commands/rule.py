"""`faultlens rule`."""

import click

from faultlens.cli.console import deliver, report_errors
from faultlens.cli.exit_statuses import EXIT_CLEAN, EXIT_ERROR


@click.command("rule")
@click.argument("name", required=False)
@click.option("--all", "explains_all", is_flag=True, help="Explain every rule, as one Markdown page.")
def command(name: str | None, explains_all: bool) -> int:
    """Explain a rule of `check`, or list them all."""
    from faultlens.base.text import printable_lines
    from faultlens.reports.rule_reference import reference, rule_list, rule_page
    from faultlens.rules.registry import installed_rules

    if name is not None and explains_all:
        raise click.UsageError("Give a rule's name or --all, not both.")
    registry = installed_rules()
    if name is not None:
        text = rule_page(registry.named(name, "The command"))
    else:
        text = (reference if explains_all else rule_list)(registry.rules.values())
    deliver(printable_lines(text), None)
    report_errors(registry.errors)
    return EXIT_ERROR if registry.errors else EXIT_CLEAN
