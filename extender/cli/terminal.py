"""Lines for people. Text is made harmless here, as it is printed."""

import os
from collections.abc import Iterable
from typing import NamedTuple

import click

from extender.util.codec import dump_for_terminal
from extender.util.text import printable

GOOD, BAD, CAUTION = "green", "red", "yellow"


class Line(NamedTuple):
    text: str = ""
    colour: str | None = None
    bold: bool = False


def show(lines: Iterable[Line], *, err: bool = False) -> None:
    """click drops the colours unless the output is a terminal."""
    plain = False if os.environ.get("NO_COLOR") else None
    for text, colour, bold in lines:
        text = printable(text)
        click.echo(
            click.style(text, fg=colour, bold=bold or None) if colour or bold else text, color=plain, err=err
        )


def show_json(document: object) -> None:
    click.echo(dump_for_terminal(document))
