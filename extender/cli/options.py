"""Options that several commands share."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import wraps
from pathlib import Path
from typing import Any

import click

from extender.explain.scope import Scope
from extender.files.settings import load_settings
from extender.kube.errors import KubeError
from extender.kube.kubeconfig import Access, context_names
from extender.model.selector_text import parse_selector_text

Command = Callable[..., Any]

FILE = click.Path(path_type=Path, readable=False)  # whoever opens it reports what is wrong


@dataclass(frozen=True)
class Source:
    """Where the cluster comes from: the snapshots, if there are any."""

    access: Access
    snapshots: tuple[Path, ...] = ()


def config_option(command: Command) -> Command:
    """Passes `settings: Settings`."""
    return click.option(
        "--config",
        "settings",
        type=FILE,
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
        type=FILE,
        metavar="FILE",
        multiple=True,
        required=required,
        help="Manifests: a file, a folder, or - for standard input. Repeatable.",
    )


def output_option(command: Command, *more: str) -> Command:
    """Passes `output: str`."""
    formats = click.Choice(["text", "json", *more])
    return click.option("-o", "--output", type=formats, default="text", help="The format. Default: text.")(
        command
    )


def _complete_context(context: click.Context, _parameter: click.Parameter, begun: str) -> list[str]:
    try:
        names = context_names(Access(context.params.get("kubeconfig")))
    except KubeError:
        return []
    return [name for name in names if name.startswith(begun) and name.isprintable()]


def access_options(command: Command) -> Command:
    """Passes `access: Access`."""

    @click.option(
        "--kubeconfig", type=FILE, metavar="FILE", help="Default: where kubectl looks, then in-cluster."
    )
    @click.option(
        "--context", metavar="NAME", shell_complete=_complete_context, help="The kubeconfig's context to use."
    )
    @click.option("--as", "as_user", metavar="USER", help="Act as this user or service account.")
    @click.option(
        "--as-group", "as_groups", metavar="GROUP", multiple=True, help="And in this group. Repeatable."
    )
    @click.option("--as-uid", metavar="UID", help="And with this UID.")
    @wraps(command)
    def with_access(*args: Any, **options: Any) -> Any:
        access = Access(**{each.name: options.pop(each.name) for each in fields(Access)})
        return command(*args, access=access, **options)

    return with_access


def source_options(command: Command) -> Command:
    """Passes `source: Source`."""

    @access_options
    @click.option(
        "--snapshot",
        "snapshots",
        type=FILE,
        metavar="FILE",
        multiple=True,
        help="Read the cluster from a dump: a file, a folder or an archive. Repeatable.",
    )
    @wraps(command)
    def with_source(*args: Any, access: Access, snapshots: tuple[Path, ...], **others: Any) -> Any:
        if snapshots and access != Access():
            raise click.UsageError("--snapshot cannot be combined with --kubeconfig, --context or --as.")
        return command(*args, source=Source(access, snapshots), **others)

    return with_source


def question_options_with(*formats: str) -> Callable[[Command], Command]:
    """As `question_options`, with more formats than text and JSON."""
    return lambda command: output_option(source_options(config_option(command)), *formats)


def scope_options(command: Command) -> Command:
    """Passes `scope: Scope`."""

    @click.option("-n", "--namespace", help="Only the workloads in it. Default: all.")
    @click.option("-l", "--selector", help="Only the workloads whose pods have these labels.")
    @wraps(command)
    def with_scope(*args: Any, namespace: str | None, selector: str | None, **others: Any) -> Any:
        return command(
            *args, scope=Scope(namespace, parse_selector_text(selector) if selector else None), **others
        )

    return with_scope


def question_options(command: Command) -> Command:
    """For a command that answers a question about a cluster. Passes `output`, `source` and `settings`."""
    return question_options_with()(command)
