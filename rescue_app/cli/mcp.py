"""`rescue mcp`."""

from datetime import timedelta
from importlib.util import find_spec
from pathlib import Path

import click

from rescue_app.cli.agents.backend import OfServer
from rescue_app.cli.options import CouldNotRun, config_option, read_settings, server_option, timeout_option
from rescue_app.cli.remote import NoAnswer, Remote


@click.command()
@config_option
@server_option
@timeout_option
def mcp(config: Path, server: str | None, timeout: int) -> None:
    """Serve tools to an agent, over MCP on standard input and output."""
    if find_spec("mcp") is None:
        raise CouldNotRun("This needs the mcp extra. In the checkout, run: pip install '.[mcp]'")
    from rescue_app.cli.agents.tools import tool_server

    if server is not None:
        try:
            remote = Remote(server)
        except NoAnswer as error:
            raise CouldNotRun(str(error)) from None
        tool_server(OfServer(remote, timedelta(seconds=timeout))).run()
        return

    from rescue_app.cli.agents.of_settings import OfSettings
    from rescue_app.services.application import Application

    with Application(read_settings(config)).start() as app:
        app.following.start()
        tool_server(OfSettings(app)).run()
