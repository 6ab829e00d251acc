"""`kube-extender bench`"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import asdict
from functools import partial
from itertools import islice
from pathlib import Path

import click
from rich.console import Console
from rich.progress import Progress

from extender.bench.client import Connection
from extender.bench.embedded import embedded_server
from extender.bench.floor import floor_server
from extender.bench.origins import Loaded, from_live, from_snapshot, from_synthetic, synthetic_workload
from extender.bench.plot import check_plot, save_plot
from extender.bench.report import BenchReport, verb_report
from extender.bench.timing import measure
from extender.bench.workload import ProbeCycle, cycles
from extender.cli.options import Source, config_option, output_option, source_options
from extender.cli.terminal import show, show_json, warn
from extender.config import FULL_ROUTES, MODES, Settings
from extender.files.documents import STANDARD_INPUT
from extender.kube.kubeconfig import Access
from extender.render.text.bench import bench_text, title

DEFAULT_NODES, DEFAULT_PODS = 1000, 30_000
WARM_UP_CYCLES = 20
REDRAW_EVERY = 50


@click.command("bench")
@source_options
@config_option
@click.option("--url", help="A running server, which gets only filter and prioritize. Default: embed one.")
@click.option(
    "--nodes", type=click.IntRange(1, 100_000), help=f"Of the synthetic cluster. Default: {DEFAULT_NODES}."
)
@click.option(
    "--pods", type=click.IntRange(0, 1_000_000), help=f"Of the synthetic cluster. Default: {DEFAULT_PODS}."
)
@click.option("--names", type=click.IntRange(1), default=500, show_default=True, help="Nodes in a request.")
@click.option(
    "--requests",
    type=click.IntRange(1, 1_000_000),
    default=1000,
    show_default=True,
    help="For each verb.",
)
@click.option(
    "--mode", type=click.Choice(MODES), default="offload", show_default=True, help="The mode to time."
)
@click.option("--plot", type=click.Path(path_type=Path, dir_okay=False), help="Draw a PNG, SVG or PDF.")
@output_option
def command(
    *,
    source: Source,
    settings: Settings,
    url: str | None,
    nodes: int | None,
    pods: int | None,
    names: int,
    requests: int,
    mode: str,
    plot: Path | None,
    output: str,
) -> None:
    """Profile the latency of a running or embedded server, beside an extender that does nothing.

    The cluster is synthetic unless --snapshot, --kubeconfig or --context names one. That one is only
    read, and copies of its own pods are the probes.
    """
    synthetic, embeds = source == Source(Access()), url is None
    if not synthetic and (nodes, pods) != (None, None):
        raise click.UsageError("--nodes and --pods size the synthetic cluster, but another was named.")
    if embeds and STANDARD_INPUT in map(str, source.snapshots):
        raise click.UsageError("The embedded server cannot read standard input. Save the snapshot to a file.")
    if plot:
        check_plot(plot)
    if url is not None:
        Connection(url).close()  # before the wait for a large snapshot
    size = (nodes or DEFAULT_NODES, DEFAULT_PODS if pods is None else pods)
    console = Console(stderr=True)
    with ExitStack() as stack:
        with console.status("Loading the cluster"):
            if url is None:
                url, workload = stack.enter_context(embedded_server(_origin(source, size), settings))
            else:
                workload = synthetic_workload(*size) if synthetic else _origin(source, size)()[1]
            floor_url = stack.enter_context(floor_server())
        urls = [f"{url.rstrip('/')}/{FULL_ROUTES}" if mode == "full" else url, floor_url]
        planned = cycles(workload, names, binds=embeds, preempts=embeds and bool(workload.victims))
        measure(urls, islice(planned, WARM_UP_CYCLES))
        server, floor = measure(urls, _with_progress(planned, requests, console))
    report = BenchReport(
        server="embedded" if embeds else url,
        mode=mode,
        nodes=len(workload.nodes),
        pods=None if synthetic and not embeds else workload.pods,
        names=min(names, len(workload.nodes)),
        passed=round(server.passed / server.offered, 4),
        verbs={verb: verb_report(verb, server, floor) for verb in server.round_trips},
    )
    if output == "json":
        show_json(asdict(report))
    else:
        show(bench_text(report))
    if server.lacks_nodes:
        warn(
            "the server does not know the nodes offered, so these are the times of refusing them. "
            "Name its cluster with --kubeconfig, --context or --snapshot"
        )
    if plot:
        save_plot(plot, title(report), server, floor)


def _origin(source: Source, size: tuple[int, int]) -> Callable[[], Loaded]:
    if source.snapshots:
        return partial(from_snapshot, source.snapshots)
    if source.access != Access():
        return partial(from_live, source.access)
    return partial(from_synthetic, *size)


def _with_progress(planned: Iterator[ProbeCycle], total: int, console: Console) -> Iterator[ProbeCycle]:
    # Drawn between requests: a drawing thread would delay the client in the middle of one.
    with Progress(
        console=console, auto_refresh=False, transient=True, disable=not console.is_terminal
    ) as bar:
        task = bar.add_task("Measuring", total=total)
        for done, cycle in enumerate(islice(planned, total)):
            if done % REDRAW_EVERY == 0:
                bar.update(task, completed=done, refresh=True)
            yield cycle
