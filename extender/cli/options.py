"""Options that several commands share."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import Any

import click

from extender.files.settings import load_settings

Command = Callable[..., Any]

_FILE = click.Path(path_type=Path, readable=False)  # whoever opens it reports what is wrong


@dataclass(frozen=True)
class Source:
    """Where the cluster comes from. With nothing set: where kubectl looks, then in-cluster."""

    kubeconfig: Path | None = None
    context: str | None = None
    snapshots: tuple[Path, ...] = ()


def config_option(command: Command) -> Command:
    """Passes `settings: Settings`."""
    return click.option(
        "--config",
        "settings",
        type=_FILE,
        metavar="FILE",
        callback=lambda _context, _parameter, path: load_settings(path),
        help="The extender's configuration.",
    )(command)


def files_option(*, required: bool) -> Callable[[Command], Command]:
    """Passes `files: tuple[Path, ...]`."""
    return click.option(
        "-f",
        "--filename",
        "files",
        type=_FILE,
        metavar="FILE",
        multiple=True,
        required=required,
        help="Manifests of pods and workloads; - is standard input. Repeatable.",
    )


def output_option(command: Command) -> Command:
    """Passes `output: str`."""
    formats = click.Choice(["text", "json"])
    return click.option("-o", "--output", type=formats, default="text", help="The format. Default: text.")(
        command
    )


def source_options(command: Command) -> Command:
    """Passes `source: Source`."""

    @click.option(
        "--kubeconfig", type=_FILE, metavar="FILE", help="Default: where kubectl looks, then in-cluster."
    )
    @click.option("--context", metavar="NAME", help="The kubeconfig's context to use.")
    @click.option(
        "--snapshot",
        "snapshots",
        type=_FILE,
        metavar="FILE",
        multiple=True,
        help="Read the cluster from a dump: a file, a folder or an archive. Repeatable.",
    )
    @wraps(command)
    def with_source(
        *args: Any, kubeconfig: Path | None, context: str | None, snapshots: tuple[Path, ...], **others: Any
    ) -> Any:
        if snapshots and (kubeconfig or context):
            raise click.UsageError("--snapshot cannot be combined with --kubeconfig or --context.")
        return command(*args, source=Source(kubeconfig, context, snapshots), **others)

    return with_source
