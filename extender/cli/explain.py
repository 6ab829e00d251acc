"""`kube-extender explain`"""

import sys
import time
from collections.abc import Iterator
from pathlib import Path

import click

from extender.cli.explain_json import as_json
from extender.cli.explain_text import as_text
from extender.cli.options import Source, config_option, output_option, source_options
from extender.cli.reading import PodName, Reading, read_cluster, warn
from extender.cli.terminal import Line, listed, show, show_json
from extender.config import Settings
from extender.explain import dependence
from extender.explain.explanation import Explanation, admitted, explain
from extender.files.documents import STANDARD_INPUT
from extender.files.manifests import read_manifests
from extender.model.kinds import PODS, AnyKind
from extender.model.pod import Pod, pod_from
from extender.simulate.claims import planned_claims
from extender.simulate.workloads import Workload, stored_pod
from extender.util.errors import BadInput


@click.command("explain")
@click.argument("pod", required=False)
@click.option(
    "-f",
    "--filename",
    "files",
    type=click.Path(path_type=Path, readable=False),
    metavar="FILE",
    multiple=True,
    help="Pods, Deployments, StatefulSets, ReplicaSets or Jobs; - is standard input. Repeatable.",
)
@click.option("-n", "--namespace", help="For POD, and for manifests that have none. Default: the context's.")
@output_option
@source_options
@config_option
def command(
    pod: str | None,
    files: tuple[Path, ...],
    namespace: str | None,
    output: str,
    source: Source,
    settings: Settings,
) -> None:
    """Show where a pod fits, and why not elsewhere.

    POD is NAME or NAMESPACE/NAME. A Deployment that already runs is played as a rollout.
    Exits 1 if some pod does not fit.
    """
    if bool(pod) == bool(files):
        raise click.UsageError("Give either a POD or -f FILE.")
    if list(map(str, (*files, *source.snapshots))).count(STANDARD_INPUT) > 1:
        raise click.UsageError("Standard input can be read only once.")
    if pod:
        reading, workloads = _named_pod(_pod_name(pod, namespace), source, settings)
    else:
        reading, workloads = _manifests(files, namespace, source, settings)

    cluster, now = reading.cluster, time.time()
    explanations: list[Explanation] = []
    needed: set[AnyKind] = set()
    for workload in workloads:
        pods = _admitted(workload, reading)
        explanations.append(explain(workload, pods, cluster, settings, now, thorough=output == "json"))
        if pods:
            needed |= dependence.to_place(pods[0], explanations[-1].outcomes, cluster)

    gap = reading.gap(needed)
    if output == "json":
        show_json(as_json(explanations, [gap] if gap else []))
    else:
        show(_lines(explanations))
    if gap:
        warn(gap)
    sys.exit(0 if all(explanation.fits for explanation in explanations) else 1)


def _pod_name(argument: str, namespace: str | None) -> PodName:
    prefix, _, name = argument.rpartition("/")
    if not name:
        raise click.UsageError("POD is NAME or NAMESPACE/NAME.")
    # `kubectl get -o name` writes pod/NAME.
    return PodName(namespace if prefix in ("", "pod", "pods") else prefix, name)


def _named_pod(wanted: PodName, source: Source, settings: Settings) -> tuple[Reading, list[Workload]]:
    reading = read_cluster(source, settings, wanted)
    key = f"{wanted.namespace or reading.namespace}/{wanted.name}"
    if reading.pod is None:
        namesakes = sorted(pod.key for pod in reading.cluster.pods.values() if pod.name == wanted.name)
        hint = f"did you mean {listed(namesakes, 3)}?" if namesakes else reading.gap({PODS})
        raise BadInput(f"pod {key} not found" + (f"; {hint}" if hint else ""))
    if pod_from(reading.pod).finished:
        raise BadInput(f"pod {key} has finished, and will not be scheduled again")
    return reading, [stored_pod(reading.pod)]


def _manifests(
    files: tuple[Path, ...], namespace: str | None, source: Source, settings: Settings
) -> tuple[Reading, list[Workload]]:
    # First, so that a mistake in a manifest is reported without waiting for a big cluster.
    manifests = read_manifests(files)
    reading = read_cluster(source, settings)
    for kind, record in manifests.supporting:
        if record.key not in reading.cluster.table(kind):
            reading.cluster.put(record)
            if kind.essential:  # one volume in a manifest says nothing of the cluster's others
                reading.cluster.set_read(kind, True)
    namespace = namespace or reading.namespace
    workloads = [workload.placed_in(namespace) for workload in manifests.workloads]
    claims = planned_claims(manifests.claims, workloads, namespace, reading.cluster)
    for made in filter(None, [*claims, *(workload.controller() for workload in workloads)]):
        reading.cluster.put(made)
    return reading, workloads


def _admitted(workload: Workload, reading: Reading) -> list[Pod]:
    try:
        return admitted(workload, reading.cluster)
    except BadInput as error:
        if gap := reading.gap(dependence.to_admit(workload.pods[0].spec)):
            raise BadInput(f"{error}. But {gap}") from error
        raise


def _lines(explanations: list[Explanation]) -> Iterator[Line]:
    for index, explanation in enumerate(explanations):
        if index:
            yield Line()
        yield from as_text(explanation)
