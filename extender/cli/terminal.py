"""Lines for people. Text is made harmless here, as it is printed."""

import os
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import click

from extender.util.codec import dump_for_terminal
from extender.util.text import printable

GOOD, BAD, CAUTION = "green", "red", "yellow"


class Line(NamedTuple):
    text: str = ""
    colour: str | None = None
    bold: bool = False


def show(lines: Iterable[Line]) -> None:
    """click drops the colours unless the output is a terminal."""
    plain = False if os.environ.get("NO_COLOR") else None
    for text, colour, bold in lines:
        text = printable(text)
        click.echo(click.style(text, fg=colour, bold=bold or None) if colour or bold else text, color=plain)


def show_json(document: object) -> None:
    click.echo(dump_for_terminal(document))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(names: Sequence[str], limit: int, *, exact: bool = True) -> str:
    """Unless `exact`, the names are only some of a larger number."""
    shown = ", ".join(names[:limit])
    if len(names) <= limit:
        return shown
    return f"{shown} and {len(names) - limit:,} more" if exact else f"{shown} and more"
