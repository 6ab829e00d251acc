"""`kube-extender shadow`"""

from collections import Counter
from math import isnan

import click
import uvloop

from extender.cli.address import parse_address
from extender.cli.options import access_options, config_option, output_option
from extender.cli.terminal import finish, show, show_json
from extender.config import Settings
from extender.kube.kubeconfig import Access
from extender.render.json import shadow_json
from extender.render.text.shadow import finding_line, shadow_text
from extender.server.listener import Address
from extender.shadow.case import Finding
from extender.shadow.follower import Follower, ListedStore
from extender.shadow.run import follow
from extender.shadow.summary import summarize
from extender.util.clock import Clock
from extender.util.logs import configure_logs
from extender.util.text import counted

MAX_SECONDS = 10**9


@click.command("shadow")
@click.option(
    "--duration",
    type=click.FloatRange(0, MAX_SECONDS),
    metavar="SECONDS",
    help="Counted from when the cluster has been read. Default: until interrupted.",
)
@click.option(
    "--scheduler-name",
    "schedulers",
    metavar="NAME",
    multiple=True,
    help="The scheduler to follow. Repeatable. Default: all.",
)
@click.option("--metrics-listen", metavar="HOST:PORT", callback=parse_address, help="Serve /metrics here.")
@output_option
@access_options
@config_option
def command(
    *,
    duration: float | None,
    schedulers: tuple[str, ...],
    metrics_listen: Address | None,
    output: str,
    access: Access,
    settings: Settings,
) -> None:
    """Follow another scheduler's decisions, and say where we would differ.

    It only reads. Exits 1 if we would have refused a binding, placed an unschedulable pod or spared a victim.
    """

    if duration and isnan(duration):  # it passes every comparison with a bound
        raise click.BadParameter("is not a number", param_hint="--duration")

    def report(finding: Finding) -> None:
        if output == "json":
            show_json(shadow_json(finding), indent=False)
        else:
            show([finding_line(finding)])

    def begin(store: ListedStore, clock: Clock) -> Follower:
        follower = Follower(store, settings, clock, schedulers, report)
        size = f"{counted(len(store.nodes), 'node')} and {counted(len(store.pods), 'pod')}"
        click.echo(f"Following decisions on {size}.", err=True)
        return follower

    configure_logs("warning", as_json=False)
    follower = uvloop.run(follow(access, settings, begin, duration, metrics_listen))
    result = summarize(follower.counts if follower else Counter())
    show(shadow_text(result), err=output == "json")
    finish(result)
