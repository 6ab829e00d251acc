"""HOST:PORT in a flag. Apart from the other options, since it imports the HTTP server."""

import click

from extender.server.listener import Address
from extender.util.errors import BadInput


def parse_address(_context: click.Context, _parameter: click.Parameter, text: str | None) -> Address | None:
    try:
        return None if text is None else Address.parse(text)
    except BadInput as error:
        raise click.BadParameter(str(error)) from error
