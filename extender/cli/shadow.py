"""`kube-extender shadow`"""

import sys
from collections import Counter
from collections.abc import Iterator
from math import isnan

import click
import uvloop

from extender.cli.address import parse_address
from extender.cli.options import access_options, config_option, output_option
from extender.cli.terminal import BAD, GOOD, Line, show
from extender.config import Settings
from extender.kube.kubeconfig import Access
from extender.server.listener import Address
from extender.shadow.case import FINDINGS, Decision, Finding, Outcome
from extender.shadow.follower import Follower, ListedStore
from extender.shadow.run import follow
from extender.util.clock import Clock
from extender.util.codec import dump_for_terminal
from extender.util.logs import configure_logs
from extender.util.text import counted, listed

MAX_OTHERS = 3
MAX_SECONDS = 10**9

_NOUNS = {Decision.BINDING: "binding", Decision.UNSCHEDULABLE: "unschedulable pod", Decision.VICTIM: "victim"}
_VERBS = {Decision.BINDING: "refuse", Decision.UNSCHEDULABLE: "place", Decision.VICTIM: "spare"}
_NOT_JUDGED = {
    Outcome.UNCHECKED: "rested on something that we do not check",
    Outcome.GAP: "fell in a gap of the watch",
    Outcome.RACED: "raced with changes that could explain them",
}

Counts = Counter[tuple[Decision, Outcome]]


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
    help="Whom to follow. Repeatable. Default: all.",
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
            click.echo(dump_for_terminal(_json(finding), indent=False))
        else:
            show([_line(finding)])

    def begin(store: ListedStore, clock: Clock) -> Follower:
        follower = Follower(store, settings, clock, schedulers, report)
        size = f"{counted(len(store.nodes), 'node')} and {counted(len(store.pods), 'pod')}"
        click.echo(f"Following decisions on {size}.", err=True)
        return follower

    configure_logs("warning", as_json=False)
    follower = uvloop.run(follow(access, settings, begin, duration, metrics_listen))
    counts = follower.counts if follower else Counts()
    show(_summary(counts), err=output == "json")
    sys.exit(1 if _total(counts, Outcome.DISAGREED) else 0)


def _json(finding: Finding) -> dict[str, object]:
    return {
        "finding": FINDINGS[finding.decision],
        "pod": finding.pod.key,
        "node": finding.node,
        "rule": finding.rule,
        "pods": [other.key for other in finding.others],
        "message": finding.message,
    }


def _line(finding: Finding) -> Line:
    others = listed([other.key for other in finding.others], MAX_OTHERS)
    whose = "preempted by" if finding.decision is Decision.VICTIM else "see"
    what = f"{_VERBS[finding.decision]} {finding.pod.key} on {finding.node}"
    return Line(f"We would {what}: {finding.message}{f'; {whose} {others}' if others else ''}", BAD)


def _total(counts: Counts, *outcomes: Outcome) -> int:
    return sum(counts[decision, outcome] for decision in Decision for outcome in outcomes)


def _summary(counts: Counts) -> Iterator[Line]:
    checked, disagreed = _total(counts, Outcome.AGREED, Outcome.DISAGREED), _total(counts, Outcome.DISAGREED)
    kinds = ", ".join(
        counted(counts[each, Outcome.AGREED] + counts[each, Outcome.DISAGREED], noun)
        for each, noun in _NOUNS.items()
    )
    verdict = f"disagreed with {f'{disagreed:,}' if disagreed else 'none'}"
    yield Line(
        f"Checked {counted(checked, 'decision')} and {verdict}: {kinds}.",
        BAD if disagreed else GOOD,
        bold=True,
    )
    if skipped := [
        f"{_total(counts, each):,} {why}" for each, why in _NOT_JUDGED.items() if _total(counts, each)
    ]:
        yield Line(f"Not judged: {', '.join(skipped)}.")
