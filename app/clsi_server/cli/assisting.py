"""`clsi mcp`."""

from typing import Annotated

import typer

from clsi_client import Client
from clsi_server.cli.options import DEFAULT_COLLECTION, DEFAULT_URL, Collection, Key, Url
from clsi_server.errors import Misconfigured
from clsi_server.extras import install_command


def mcp(
    url: Url = DEFAULT_URL,
    key: Key = None,
    collection: Collection = DEFAULT_COLLECTION,
    about: Annotated[str, typer.Option(help="What the collection holds, for the model to read.")] = "",
) -> None:
    """Serve a collection's search to an MCP client, on standard input and output."""
    try:
        from clsi_server.cli.mcp_tools import tool_server
    except ImportError as error:
        message = f"This needs {error.name}. Run: {install_command('mcp')}"
        raise Misconfigured("missing_extra", message) from None
    with Client(url, key) as client:
        tool_server(client.collection(collection), about).run("stdio")
