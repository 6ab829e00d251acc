"""Parses HOST:PORT in a flag. It is not in `options`, since importing the HTTP server is slow."""

import click

from extender.server.listener import Address
from extender.util.errors import BadInput


def parse_address(_context: click.Context, _parameter: click.Parameter, text: str | None) -> Address | None:
    try:
        return None if text is None else Address.parse(text)
    except BadInput as error:
        raise click.BadParameter(str(error)) from error
