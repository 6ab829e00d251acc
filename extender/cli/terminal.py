"""Prints results and exits. Control characters in text are escaped here, as it is printed."""

import os
import sys
from collections.abc import Callable, Iterable, Mapping
from typing import NoReturn, TypeVar

import click

from extender.cli.reading import Reading
from extender.explain.answer import Answer, CommandResult
from extender.render.text.lines import Line, with_doubts
from extender.util.codec import dump_for_terminal
from extender.util.text import printable

R = TypeVar("R", bound=CommandResult)

EXIT_STATUS = {Answer.YES: 0, Answer.NO: 1, Answer.UNKNOWN: 3}


def respond(
    result: R,
    reading: Reading,
    output: str,
    text: Callable[[R], Iterable[Line]],
    json: Callable[[R], Mapping[str, object]],
    *,
    may_be_unknown: bool = True,
    **documents: Callable[[R], str],
) -> NoReturn:
    """`documents` are the command's other formats."""
    result.notices += reading.warnings(result.depends_on | result.no_depends_on | result.mentions)
    if gaps := reading.sure_gaps(result.no_depends_on):
        result.doubt_the_no(gaps)
    if may_be_unknown:
        result.doubt(reading.doubts(result.depends_on))
    if output == "json":
        show_json({"answer": result.answer.value, "unknown": result.doubts, **json(result)})
    elif output in documents:
        click.echo(documents[output](result).encode())
    else:
        show(with_doubts(result.doubts, text(result)))
        result.notices = [each for each in result.notices if each not in result.doubts]
    finish(result)


def finish(result: CommandResult) -> NoReturn:
    warn(*result.notices)
    sys.exit(EXIT_STATUS[result.answer])


def show(lines: Iterable[Line], *, err: bool = False) -> None:
    """click drops the colours unless the output is a terminal."""
    plain = False if os.environ.get("NO_COLOR") else None
    for text, colour, bold in lines:
        text = printable(text)
        click.echo(
            click.style(text, fg=colour, bold=bold or None) if colour or bold else text, color=plain, err=err
        )


def show_json(document: object, *, indent: bool = True) -> None:
    click.echo(dump_for_terminal(document, indent=indent))


def warn(*warnings: str) -> None:
    show((Line(f"warning: {text}") for text in warnings), err=True)
