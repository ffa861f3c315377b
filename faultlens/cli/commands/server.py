"""`faultlens server`."""

import click


@click.command("server")
@click.option("--stdio", is_flag=True, hidden=True, expose_value=False)  # some editors add it unasked
def command() -> int:
    """Serve an editor, by the Language Server Protocol on standard input and output."""
    from faultlens.servers.lsp.server import serve

    serve()
