"""`kube-extender completion`, and the program that kubectl asks to complete `kubectl extender`."""

import sys

import click
from click.shell_completion import ShellComplete, get_completion_class

from extender.cli.main import main

_PROGRAM, _VARIABLE = "kube-extender", "_KUBE_EXTENDER_COMPLETE"
_FILES, _NO_FILES = ":0", ":4"
"""kubectl's last line of an answer: whether the shell should offer file names."""


@click.command("completion")
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
def command(shell: str) -> None:
    """Print a script that completes commands in a shell.

    For bash: source <(kube-extender completion bash). `kubectl extender` needs only kubectl's own script.
    """
    completer = get_completion_class(shell) or ShellComplete
    click.echo(completer(main, {}, _PROGRAM, _VARIABLE).source())


def for_kubectl() -> None:
    *words, begun = sys.argv[1:] or [""]
    items = ShellComplete(main, {}, _PROGRAM, _VARIABLE).get_completions(words, begun)
    for item in items:
        if item.type == "plain":
            click.echo(f"{item.value}\t{item.help}" if item.help else item.value)
    click.echo(_FILES if any(item.type != "plain" for item in items) else _NO_FILES)
