"""`kube-extender explain`"""

from pathlib import Path

import click

from extender.cli.applying import Input, read_input
from extender.cli.options import (
    Source,
    files_option,
    question_options,
)
from extender.cli.progress import what_if
from extender.cli.reading import PodName, read_cluster
from extender.cli.terminal import respond
from extender.config import Settings
from extender.explain.explanation import explain_releases
from extender.explain.pending import explain_pending
from extender.model.kinds import PODS
from extender.model.pod import pod_from
from extender.render.json import explain_json, pending_json
from extender.render.text.explain import explain_text
from extender.render.text.pending import pending_text
from extender.simulate.release import release_of
from extender.simulate.workloads import stored_pod
from extender.util.errors import BadInput
from extender.util.text import listed


@click.command("explain")
@click.argument("pod", required=False)
@files_option(required=False)
@click.option("--pending", is_flag=True, help="Every pending pod, grouped by cause.")
@click.option("-n", "--namespace", help="Also for manifests that have none. Default: the context's.")
@click.option("-A", "--all-namespaces", is_flag=True, help="With --pending: look in every namespace.")
@question_options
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
        with what_if(reading.cluster, settings, "Judging") as start:
            grouped = explain_pending(None if all_namespaces else namespace or reading.namespace, start)
        respond(grouped, reading, output, pending_text, pending_json)
    given = (
        _named_pod(_pod_name(pod, namespace), source, settings)
        if pod
        else read_input(files, namespace, source, settings)
    )
    with what_if(given.reading.cluster, settings) as start:
        result = explain_releases(given.releases, given.notes, start, thorough=output == "json")
    respond(result, given.reading, output, explain_text, explain_json)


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
        namesakes = sorted(key for key, pod in reading.cluster.table(PODS).items() if pod.name == wanted.name)
        hint = f"did you mean {listed(namesakes, 3)}?" if namesakes else reading.gap({PODS})
        raise BadInput(f"pod {key} not found" + (f"; {hint}" if hint else ""))
    if pod_from(reading.pod).finished:
        raise BadInput(f"pod {key} has finished, and will not be scheduled again")
    return Input(reading, [release_of(stored_pod(reading.pod), reading.cluster)])
