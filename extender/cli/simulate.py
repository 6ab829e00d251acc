"""`kube-extender simulate`"""

import sys
import time
from collections.abc import Callable
from functools import partial, wraps
from pathlib import Path
from typing import Any

import click

from extender.cli import simulate_text
from extender.cli.applying import read_input
from extender.cli.options import Command, Source, config_option, files_option, output_option, source_options
from extender.cli.progress import counting
from extender.cli.reading import Reading, read_cluster, warn
from extender.cli.simulate_json import as_json
from extender.cli.terminal import Line, show, show_json
from extender.config import Settings
from extender.explain import dependence
from extender.explain.forecast import Forecast, forecast_apply, forecast_drain, forecast_outage
from extender.model.kinds import BUDGETS, LIMIT_RANGES, QUOTAS, AnyKind
from extender.model.selector_text import parse_selector_text
from extender.simulate.release import Release
from extender.simulate.world import StartingPoint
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
@output_option
@source_options
@config_option
def apply(
    files: tuple[Path, ...], namespace: str | None, output: str, source: Source, settings: Settings
) -> None:
    """Apply the whole input together."""
    given = read_input(files, namespace, source, settings)
    latest = {release.workload.title: release for release in given.releases}
    releases = [release for release in latest.values() if not _is_suspended(release)]
    forecast = _played(partial(forecast_apply, releases), given.reading, settings)
    forecast.warnings += given.notes
    forecast.warnings += [
        f"{title} is suspended, and is left out" for title, each in latest.items() if _is_suspended(each)
    ]
    needed = set[AnyKind]().union(*(dependence.to_create(release.workload) for release in releases))
    _answer(forecast, simulate_text.of_apply, given.reading, needed, output)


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
    "--batch", type=click.IntRange(min=1), metavar="N", help="N at a time, each brought back empty."
)
@output_option
@source_options
@config_option
@_nodes_options
def drain(reading: Reading, names: list[str], batch: int | None, output: str, settings: Settings) -> None:
    """Cordon these nodes and evict their pods."""
    forecast = _played(partial(forecast_drain, names, batch), reading, settings)
    _answer(forecast, partial(simulate_text.of_drain, names, batch), reading, {BUDGETS, QUOTAS}, output)


@command.command("outage")
@output_option
@source_options
@config_option
@_nodes_options
def outage(reading: Reading, names: list[str], output: str, settings: Settings) -> None:
    """Lose these nodes at once."""
    forecast = _played(partial(forecast_outage, names), reading, settings)
    _answer(forecast, partial(simulate_text.of_outage, names), reading, {QUOTAS}, output)


def _is_suspended(release: Release) -> bool:
    return bool(release.workload.source and release.workload.source.spec.suspend)


def _played(play: Callable[[StartingPoint], Forecast], reading: Reading, settings: Settings) -> Forecast:
    with counting("Placing") as tick:
        return play(StartingPoint(reading.cluster, settings, time.time(), on_attempt=tick))


def _answer(
    forecast: Forecast,
    text: Callable[[Forecast], list[Line]],
    reading: Reading,
    needed: set[AnyKind],
    output: str,
) -> None:
    if reading.cluster.unread:
        needed |= dependence.to_play(forecast.result, reading.cluster)
    gaps = reading.warnings(needed)
    if output == "json":
        show_json(as_json(forecast, gaps))
    else:
        show(text(forecast))
    warn(*gaps)
    sys.exit(0 if forecast.result.succeeds else 1)
