"""`kube-extender capacity`"""

import sys
from functools import partial
from pathlib import Path

import click

from extender.cli.applying import read_input
from extender.cli.named import read_workload
from extender.cli.options import Source, files_option, question_options
from extender.cli.progress import progress_bar, starting_point, what_if
from extender.cli.reading import read_cluster
from extender.cli.terminal import respond
from extender.config import Settings
from extender.explain.capacity.headroom import headroom_of
from extender.explain.capacity.overview import overview
from extender.model.kinds import AUTOSCALER_EVENTS, WHAT_IF_KINDS
from extender.render.json import headroom_json, overview_json
from extender.render.text.capacity import headroom_text, overview_text


@click.command("capacity")
@click.argument("workload", required=False, metavar="[KIND/NAME]")
@files_option(required=False)
@click.option(
    "-n", "--namespace", help="Of the workload, or for manifests that have none. Default: the context's."
)
@question_options
def command(
    *,
    workload: str | None,
    files: tuple[Path, ...],
    namespace: str | None,
    output: str,
    source: Source,
    settings: Settings,
) -> None:
    """Show how full each pool is, and which nodes could go together.

    With a workload such as deploy/web, or with -f, show how many more replicas fit. Exits 1 if none does.
    """
    if workload and files:
        raise click.UsageError("Give either a KIND/NAME or -f FILE.")
    if not (workload or files):
        if namespace:
            raise click.UsageError("-n goes with a KIND/NAME or -f FILE.")
        reading = read_cluster(source, settings, also=(*WHAT_IF_KINDS, AUTOSCALER_EVENTS))
        with progress_bar("Trying drains") as show:
            whole = overview(starting_point(reading.cluster, settings), show)
        respond(whole, reading, output, partial(overview_text, bars=sys.stdout.isatty()), overview_json)
    reading, bundle = (
        read_workload(workload, namespace, source, settings)
        if workload
        else read_input(files, namespace, source, settings, scales=False)
    )
    with what_if(reading.cluster, settings) as start:
        result = headroom_of(bundle, start)
    respond(result, reading, output, headroom_text, headroom_json)
