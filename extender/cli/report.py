"""`kube-extender report`"""

from collections.abc import Callable
from math import isnan
from pathlib import Path

import click

from extender.cli.options import FILE, Source, question_options_with, scope_options
from extender.cli.progress import progress_bar, starting_point
from extender.cli.reading import read_cluster
from extender.cli.terminal import respond
from extender.cluster.view import View
from extender.config import Settings
from extender.explain.report.finding import Severity
from extender.explain.report.sweep import Report, sweep
from extender.explain.scope import Scope
from extender.files.baseline import read_baseline
from extender.model.kinds import WHAT_IF_KINDS
from extender.render.json import report_json
from extender.render.junit import report_junit
from extender.render.text.report import report_text

DAY = 24 * 3600


@click.command("report")
@scope_options
@click.option(
    "--baseline", type=FILE, metavar="FILE", help="An earlier report as JSON. Fail only on what is new."
)
@click.option(
    "--metrics-listen", metavar="HOST:PORT", help="Keep running, and serve the findings as /metrics here."
)
@click.option(
    "--interval",
    type=click.FloatRange(0, DAY, min_open=True),
    default=300,
    metavar="SECONDS",
    help="With --metrics-listen: the pause between sweeps. Default: 300.",
)
@question_options_with("html", "junit")
def command(
    *,
    scope: Scope,
    baseline: Path | None,
    metrics_listen: str | None,
    interval: float,
    output: str,
    source: Source,
    settings: Settings,
) -> None:
    """Try every drain, outage and next rollout, and say what would not survive.

    It also audits, and looks at pending pods. Exits 1 if there is a finding, and 3 if we cannot tell.
    """
    known = (
        {name: Severity[each.upper()] for name, each in read_baseline(baseline).items()} if baseline else None
    )

    def sweep_of(view: View, show: Callable[[float], object] = lambda _: None) -> Report:
        return sweep(starting_point(view, settings), scope, known, show)

    if metrics_listen is not None:
        if source.snapshots or output != "text":
            raise click.UsageError("--metrics-listen watches a live cluster, and takes no --snapshot or -o.")
        if isnan(interval):  # it passes every comparison with a bound
            raise click.BadParameter("is not a number", param_hint="--interval")
        _keep_running(source, settings, sweep_of, metrics_listen, interval)
        return
    reading = read_cluster(source, settings, also=WHAT_IF_KINDS)
    with progress_bar("Trying drains, outages and rollouts") as show:
        report = sweep_of(reading.cluster, show)
    respond(report, reading, output, report_text, report_json, html=_as_html, junit=report_junit)


def _as_html(report: Report) -> str:
    from extender.render.html.report import report_html  # Jinja takes a while to import

    return report_html(report)


def _keep_running(
    source: Source, settings: Settings, sweep_of: Callable[[View], Report], address: str, interval: float
) -> None:
    # These take over a second to import, which a snapshot need not wait for.
    import uvloop

    from extender.monitor.run import monitor
    from extender.server.listener import Address
    from extender.util.logs import configure_logs

    configure_logs("info", as_json=False)
    uvloop.run(monitor(source.access, settings, sweep_of, Address.parse(address), interval))
