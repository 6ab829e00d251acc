"""`kube-extender simulate`"""

from functools import wraps
from pathlib import Path
from typing import Any

import click

from extender.cli.applying import read_input
from extender.cli.options import (
    Command,
    Source,
    files_option,
    question_options,
)
from extender.cli.progress import what_if
from extender.cli.reading import Reading, read_cluster
from extender.cli.terminal import respond
from extender.config import Settings
from extender.explain.forecast import forecast_apply, forecast_drain, forecast_outage
from extender.model.kinds import LIMIT_RANGES, QUOTAS
from extender.model.selector_text import parse_selector_text
from extender.render.json import simulate_json
from extender.render.text.simulate import simulate_text
from extender.util.errors import BadInput
from extender.util.text import listed, quoted


@click.group("simulate")
def command() -> None:
    """Play a change on a copy of the cluster. Nothing is written.

    Exits 1 if the change would not go through.
    """


@command.command("apply")
@files_option(required=True)
@click.option("-n", "--namespace", help="For manifests that have none. Default: the context's.")
@question_options
def apply(
    files: tuple[Path, ...], namespace: str | None, output: str, source: Source, settings: Settings
) -> None:
    """Apply the whole input together."""
    given = read_input(files, namespace, source, settings)
    with what_if(given.reading.cluster, settings) as start:
        forecast = forecast_apply(given.releases, given.notes, start)
    respond(forecast, given.reading, output, simulate_text, simulate_json)


def _nodes_options(action: Command) -> Command:
    """Passes `reading: Reading` and `names: list[str]`, in place of `source`."""

    @click.argument("nodes", nargs=-1, metavar="[NODE]...")
    @click.option("-l", "--selector", help="The nodes with these labels, as for kubectl.")
    @wraps(action)
    def with_nodes(
        *, nodes: tuple[str, ...], selector: str | None, source: Source, settings: Settings, **others: Any
    ) -> Any:
        if bool(nodes) == (selector is not None):
            raise click.UsageError("Give either NODEs or -l SELECTOR.")
        wanted = None if selector is None else parse_selector_text(selector)
        reading = read_cluster(source, settings, also=(LIMIT_RANGES, QUOTAS))
        known = reading.cluster.nodes
        if wanted:
            names = sorted(name for name, node in known.items() if wanted.matches(node.labels))
        else:
            # `kubectl get -o name` writes node/NAME.
            names = list(dict.fromkeys(name.removeprefix("node/") for name in nodes))
        if not names:
            raise BadInput(f"no node matches {quoted(selector)}")
        if unknown := [name for name in names if name not in known]:
            raise BadInput(f"there is no node {listed(unknown, 5)}")
        return action(reading=reading, names=names, settings=settings, **others)

    return with_nodes


@command.command("drain")
@click.option(
    "--batch", type=click.IntRange(min=1), metavar="N", help="Drain N at a time, then uncordon them."
)
@question_options
@_nodes_options
def drain(reading: Reading, names: list[str], batch: int | None, output: str, settings: Settings) -> None:
    """Cordon these nodes and evict their pods."""
    with what_if(reading.cluster, settings) as start:
        forecast = forecast_drain(names, batch, start)
    respond(forecast, reading, output, simulate_text, simulate_json)


@command.command("outage")
@question_options
@_nodes_options
def outage(reading: Reading, names: list[str], output: str, settings: Settings) -> None:
    """Lose these nodes at once."""
    with what_if(reading.cluster, settings) as start:
        forecast = forecast_outage(names, start)
    respond(forecast, reading, output, simulate_text, simulate_json)
