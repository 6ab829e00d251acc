"""`kube-extender rebalance`"""

import signal
import sys
from dataclasses import replace
from functools import partial
from math import inf, isnan

import click

from extender.cli.named import pod_named
from extender.cli.options import Source, question_options, scope_options
from extender.cli.progress import progress_bar, starting_point
from extender.cli.reading import Reading, read_cluster
from extender.cli.terminal import respond, show
from extender.cluster.store import Store
from extender.config import Settings, kinds_needed
from extender.explain.rebalance.plan import Plan, Wish, plan
from extender.explain.rebalance.roster import Roster
from extender.explain.scope import Scope
from extender.model.kinds import PODS, WHAT_IF_KINDS
from extender.model.pod import Pod
from extender.model.shape import ObjectName
from extender.render.json import rebalance_json
from extender.render.text.lines import Line
from extender.render.text.rebalance import rebalance_text
from extender.util.errors import BadInput

FIRST_LIST_SECONDS = 600
DAY = 24 * 3600


@click.command("rebalance")
@click.option("--for", "wanting", metavar="POD", help="Instead, make room for this pending pod.")
@scope_options
@click.option("--max-moves", type=click.IntRange(0), metavar="N", help="Evict no more pods than this.")
@click.option("--apply", is_flag=True, help="Show the plan, ask, and carry it out.")
@click.option("--yes", is_flag=True, help="With --apply: do not ask.")
@click.option(
    "--timeout",
    type=click.FloatRange(0, DAY, min_open=True),
    default=300,
    metavar="SECONDS",
    help="With --apply: how long a replacement may take to get a node, and then to be ready. Default: 300.",
)
@question_options
def command(
    *,
    wanting: str | None,
    scope: Scope,
    max_moves: int | None,
    apply: bool,
    yes: bool,
    timeout: float,
    output: str,
    source: Source,
    settings: Settings,
) -> None:
    """Plan the fewest evictions that repair what audit finds.

    It writes only with --apply. Exits 1 if something cannot be repaired.
    """
    _check(apply, yes, timeout, source)
    reading = read_cluster(source, settings, also=WHAT_IF_KINDS)
    pod = _pending(wanting, scope.namespace, reading) if wanting else None
    wish = Wish(scope, pod, inf if max_moves is None else max_moves)
    with progress_bar("Planning") as bar:
        result = plan(wish, starting_point(reading.cluster, settings), bar)
    if apply and (result.moves or (yes and result.unsettled)) and not reading.doubts(result.depends_on):
        show([*rebalance_text(result, hints=False), Line()], err=True)
        allowed = None
        if not yes:
            click.confirm("Evict them?", err=True, abort=True)
            allowed = {each.pod.workload for each in result.moves}
            wish = replace(wish, most_moves=len(result.moves))
        reading = Reading(Store(), live=True)  # lets go of the first copy of the cluster
        result = _apply(wish, allowed, timeout, source, settings)
    respond(result, reading, output, rebalance_text, rebalance_json)


def _check(apply: bool, yes: bool, timeout: float, source: Source) -> None:
    if isnan(timeout):  # it passes every comparison with a bound
        raise click.BadParameter("is not a number", param_hint="--timeout")
    if yes and not apply:
        raise click.UsageError("--yes goes with --apply.")
    if apply and source.snapshots:
        raise click.UsageError("--apply needs a live cluster, and takes no --snapshot.")
    if apply and not (yes or sys.stdin.isatty()):
        raise click.UsageError("--apply asks before it evicts, and there is no terminal. Add --yes.")


def _pending(argument: str, namespace: str | None, reading: Reading) -> Pod:
    name = pod_named(argument, namespace)
    key = f"{name.namespace or reading.namespace}/{name.name}"
    if (pod := reading.cluster.table(PODS).get(key)) is None:
        raise BadInput(f"pod {key} not found")
    if pod.node:
        raise BadInput(f"pod {key} has a node already")
    return pod


def _apply(
    wish: Wish, allowed: set[ObjectName] | None, timeout: float, source: Source, settings: Settings
) -> Plan:
    # These take over a second to import, which a snapshot need not wait for.
    import uvloop

    from extender.controllers.rebalance import Rebalancer
    from extender.kube.evictions import LiveEvictions
    from extender.kube.watching import watching
    from extender.util.clock import Clock

    async def run() -> Plan:
        store, clock = Store(), Clock()
        async with watching(
            source.access, store, [*kinds_needed(settings), *WHAT_IF_KINDS], may_idle=False
        ) as cache:

            async def rebalance() -> Plan:
                await cache.fresh(max(timeout, FIRST_LIST_SECONDS))
                return await Rebalancer(
                    Roster(store, settings),
                    wish,
                    allowed=allowed,
                    evictions=LiveEvictions(cache.api, clock),
                    fresh=partial(cache.fresh, timeout),
                    clock=clock,
                    timeout=timeout,
                    tell=lambda text: show([Line(text)], err=True),
                ).run()

            return await cache.until(rebalance())

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # a container's first process would ignore it
    return uvloop.run(run())
