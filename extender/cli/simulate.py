"""`kube-extender simulate`"""

from contextlib import suppress
from functools import wraps
from pathlib import Path
from typing import Any

import click

from extender.cli.applying import Input, read_input
from extender.cli.options import (
    Command,
    Source,
    files_option,
    question_options_with,
)
from extender.cli.progress import what_if
from extender.cli.terminal import respond
from extender.config import Settings
from extender.explain.forecast import forecast_apply, forecast_drain, forecast_outage
from extender.model.quantity import Share, parse_share
from extender.model.selector_text import parse_selector_text
from extender.render.json import simulate_json
from extender.render.junit import simulate_junit
from extender.render.text.simulate import simulate_text
from extender.simulate.pools.growth import MOST_NODES
from extender.simulate.scenarios import Upgrade
from extender.util.errors import BadInput
from extender.util.text import listed, quoted


@click.group("simulate")
def command() -> None:
    """Play a change on a copy of the cluster. Nothing is written.

    Exits 1 if the change would not go through, and 3 if we cannot tell.
    """


_namespace_option = click.option(
    "-n", "--namespace", help="For manifests that have none. Default: the context's."
)


@command.command("apply")
@files_option(required=True)
@_namespace_option
@question_options_with("junit")
def apply(
    files: tuple[Path, ...], namespace: str | None, output: str, source: Source, settings: Settings
) -> None:
    """Apply the whole input together."""
    reading, bundle = read_input(files, namespace, source, settings)
    with what_if(reading.cluster, settings) as start:
        forecast = forecast_apply(bundle, start)
    respond(forecast, reading, output, simulate_text, simulate_json, junit=simulate_junit)


def _nodes_options(action: Command) -> Command:
    """Passes `given: Input` and `names: list[str]`, in place of `source`."""

    @click.argument("nodes", nargs=-1, metavar="[NODE]...")
    @click.option("-l", "--selector", help="The nodes with these labels, as for kubectl.")
    @files_option(required=False)
    @_namespace_option
    @wraps(action)
    def with_nodes(
        *,
        nodes: tuple[str, ...],
        selector: str | None,
        files: tuple[Path, ...],
        namespace: str | None,
        source: Source,
        settings: Settings,
        **others: Any,
    ) -> Any:
        if bool(nodes) == (selector is not None):
            raise click.UsageError("Give either NODEs or -l SELECTOR.")
        wanted = None if selector is None else parse_selector_text(selector)
        given = read_input(files, namespace, source, settings)
        known = given.reading.cluster.nodes
        if wanted:
            names = sorted(name for name, node in known.items() if wanted.matches(node.labels))
        else:
            # `kubectl get -o name` writes node/NAME.
            names = list(dict.fromkeys(name.removeprefix("node/") for name in nodes))
        if not names:
            raise BadInput(f"no node matches {quoted(selector)}")
        if unknown := [name for name in names if name not in known]:
            raise BadInput(f"there is no node {listed(unknown, 5)}")
        return action(given=given, names=names, settings=settings, **others)

    return with_nodes


def _batch(_context: click.Context, _parameter: click.Parameter, text: str | None) -> Share | None:
    with suppress(BadInput):
        share = parse_share(text, "--batch")
        if share is None or (share.number and not (share.percent and share.number > 100)):
            return share
    raise click.BadParameter("must be a number of nodes from 1, or a percentage from 1% to 100%")


@command.command("drain")
@click.option("--batch", metavar="N|P%", callback=_batch, help="Drain so many at a time, then uncordon them.")
@click.option(
    "--surge",
    metavar="N",
    type=click.IntRange(0, MOST_NODES),
    default=0,
    help="First add so many nodes like them.",
)
@click.option("--replace", is_flag=True, help="Each comes back as a new node, without its local volumes.")
@question_options_with("junit")
@_nodes_options
def drain(
    *,
    given: Input,
    names: list[str],
    batch: Share | None,
    surge: int,
    replace: bool,
    output: str,
    settings: Settings,
) -> None:
    """Cordon these nodes and evict their pods. With -f, apply that first."""
    upgrade = Upgrade(batch.rounded_up(len(names)) if batch else None, surge, replace)
    with what_if(given.reading.cluster, settings) as start:
        forecast = forecast_drain(names, upgrade, given.bundle, start)
    respond(forecast, given.reading, output, simulate_text, simulate_json, junit=simulate_junit)


@command.command("outage")
@click.option("--deleted", is_flag=True, help="Their Node objects are deleted too.")
@question_options_with("junit")
@_nodes_options
def outage(given: Input, names: list[str], deleted: bool, output: str, settings: Settings) -> None:
    """Have these nodes stop answering, all at once. With -f, apply that first."""
    with what_if(given.reading.cluster, settings) as start:
        forecast = forecast_outage(names, deleted, given.bundle, start)
    respond(forecast, given.reading, output, simulate_text, simulate_json, junit=simulate_junit)
