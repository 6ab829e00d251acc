"""`kube-extender explain`"""

import sys
import time
from collections.abc import Iterator
from pathlib import Path

import click

from extender.cli.applying import Input, read_input
from extender.cli.explain_json import as_json
from extender.cli.explain_text import as_text
from extender.cli.options import Source, config_option, files_option, output_option, source_options
from extender.cli.pending import explain_pending
from extender.cli.progress import counting
from extender.cli.reading import PodName, read_cluster, warn
from extender.cli.terminal import CAUTION, Line, show, show_json
from extender.config import Settings
from extender.explain import dependence
from extender.explain.explanation import Explanation, explain
from extender.model.kinds import PODS, AnyKind
from extender.model.pod import pod_from
from extender.simulate.release import release_of
from extender.simulate.workloads import stored_pod
from extender.simulate.world import StartingPoint
from extender.util.errors import BadInput
from extender.util.text import listed


@click.command("explain")
@click.argument("pod", required=False)
@files_option(required=False)
@click.option("--pending", is_flag=True, help="Every pending pod, grouped by cause.")
@click.option("-n", "--namespace", help="Also for manifests that have none. Default: the context's.")
@click.option("-A", "--all-namespaces", is_flag=True, help="With --pending.")
@output_option
@source_options
@config_option
def command(
    *,
    pod: str | None,
    files: tuple[Path, ...],
    pending: bool,
    namespace: str | None,
    all_namespaces: bool,
    output: str,
    source: Source,
    settings: Settings,
) -> None:
    """Show where a pod fits, and why not elsewhere.

    POD is NAME or NAMESPACE/NAME. A workload that already runs is played as a rollout.
    Exits 1 if some pod does not fit.
    """
    if bool(pod) + bool(files) + pending != 1:
        raise click.UsageError("Give either a POD or -f FILE, or --pending.")
    if all_namespaces and not pending:
        raise click.UsageError("-A goes with --pending.")
    if pending:
        reading = read_cluster(source, settings)
        sys.exit(
            explain_pending(
                reading, None if all_namespaces else namespace or reading.namespace, settings, output
            )
        )
    given = (
        _named_pod(_pod_name(pod, namespace), source, settings)
        if pod
        else read_input(files, namespace, source, settings)
    )

    cluster = given.reading.cluster
    with counting("Placing") as tick:
        start = StartingPoint(cluster, settings, time.time(), on_attempt=tick)
        explanations = [explain(release, start, thorough=output == "json") for release in given.releases]
    needed: set[AnyKind] = set()
    for release, explanation in zip(given.releases, explanations, strict=True):
        needed |= dependence.to_create(release.workload)
        if release.pods:
            needed |= dependence.to_place(release.pods[0], explanation.outcomes, cluster)

    gaps = given.reading.warnings(needed)
    if output == "json":
        show_json(as_json(explanations, [*gaps, *given.notes]))
    else:
        show(_lines(explanations, given.notes))
    warn(*gaps)
    sys.exit(0 if all(explanation.fits for explanation in explanations) else 1)


def _pod_name(argument: str, namespace: str | None) -> PodName:
    prefix, _, name = argument.rpartition("/")
    if not name:
        raise click.UsageError("POD is NAME or NAMESPACE/NAME.")
    # `kubectl get -o name` writes pod/NAME.
    return PodName(namespace if prefix in ("", "pod", "pods") else prefix, name)


def _named_pod(wanted: PodName, source: Source, settings: Settings) -> Input:
    reading = read_cluster(source, settings, wanted)
    key = f"{wanted.namespace or reading.namespace}/{wanted.name}"
    if reading.pod is None:
        namesakes = sorted(pod.key for pod in reading.cluster.pods.values() if pod.name == wanted.name)
        hint = f"did you mean {listed(namesakes, 3)}?" if namesakes else reading.gap({PODS})
        raise BadInput(f"pod {key} not found" + (f"; {hint}" if hint else ""))
    if pod_from(reading.pod).finished:
        raise BadInput(f"pod {key} has finished, and will not be scheduled again")
    return Input(reading, [release_of(stored_pod(reading.pod), reading.cluster)])


def _lines(explanations: list[Explanation], notes: list[str]) -> Iterator[Line]:
    for index, explanation in enumerate(explanations):
        if index:
            yield Line()
        yield from as_text(explanation)
    if notes:
        yield Line()
        yield from (Line(f"Warning: {note}", CAUTION) for note in notes)
