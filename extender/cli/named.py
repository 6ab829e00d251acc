"""Finds the pod or the workload that a command is asked about by name."""

from dataclasses import replace

import click

from extender.cli.applying import Input
from extender.cli.options import Source
from extender.cli.reading import PodName, Reading, read_cluster
from extender.cluster.overlay import Overlay
from extender.config import Settings
from extender.model.kinds import AUTOSCALER_EVENTS, CONTROLLERS, PODS, POOL_KINDS, WHAT_IF_KINDS
from extender.model.pod import pod_from
from extender.model.shape import ObjectName
from extender.simulate.applying import Bundle, live_workload
from extender.simulate.release import release_of
from extender.simulate.workloads.built_in import stored_pod
from extender.util.errors import BadInput
from extender.util.text import listed

_SHORT = {"deploy": "Deployment", "sts": "StatefulSet", "ds": "DaemonSet", "cj": "CronJob"}
_KINDS = _SHORT | {word: name for name, kind in CONTROLLERS.items() for word in (name.lower(), kind.plural)}


def read_named(argument: str, namespace: str | None, source: Source, settings: Settings) -> Input:
    """A namespace may be called `job`, so a pod of that name comes before a workload."""
    prefix, _, name = argument.rpartition("/")
    if not name:
        raise click.UsageError("Give a pod as NAME or NAMESPACE/NAME, or a workload as KIND/NAME.")
    kind, wanted = _kind_named(prefix), pod_named(argument, namespace)
    reading = read_cluster(
        source, settings, wanted, also=(*(WHAT_IF_KINDS if kind else POOL_KINDS), AUTOSCALER_EVENTS)
    )
    if kind and reading.pod is None:
        return _workload(
            ObjectName(kind, f"{namespace or reading.namespace}/{name}"), reading, restarted=True
        )
    return _pod(wanted, reading)


def read_workload(argument: str, namespace: str | None, source: Source, settings: Settings) -> Input:
    prefix, _, name = argument.rpartition("/")
    if not (name and (kind := _kind_named(prefix))):
        raise click.UsageError("Give a workload as KIND/NAME, such as deploy/web, sts/db or job/train.")
    reading = read_cluster(source, settings, also=WHAT_IF_KINDS)
    return _workload(ObjectName(kind, f"{namespace or reading.namespace}/{name}"), reading, restarted=False)


def pod_named(argument: str, namespace: str | None) -> PodName:
    prefix, _, name = argument.rpartition("/")
    return PodName(namespace if prefix in ("", "pod", "pods") else prefix, name)


def _kind_named(word: str) -> str | None:
    """`kubectl get -o name` writes pod/NAME and deployment.apps/NAME."""
    return _KINDS.get(word.lower().removesuffix(".apps").removesuffix(".batch"))


def _pod(wanted: PodName, reading: Reading) -> Input:
    key = f"{wanted.namespace or reading.namespace}/{wanted.name}"
    if reading.pod is None:
        namesakes = sorted(key for key, pod in reading.cluster.table(PODS).items() if pod.name == wanted.name)
        hint = f"did you mean {listed(namesakes, 3)}?" if namesakes else reading.gap({PODS})
        raise BadInput(f"pod {key} not found" + (f"; {hint}" if hint else ""))
    if pod_from(reading.pod).finished:
        raise BadInput(f"pod {key} has finished, and will not be scheduled again")
    return Input(reading, Bundle([release_of(stored_pod(reading.pod), reading.cluster)]))


def _workload(subject: ObjectName, reading: Reading, *, restarted: bool) -> Input:
    kind, name = CONTROLLERS[subject.kind], subject.key.partition("/")[2]
    if subject.key not in (table := reading.cluster.table(kind)):
        elsewhere = sorted(key.partition("/")[0] for key in table if key.endswith(f"/{name}"))
        hint = f"did you mean -n {listed(elsewhere, 3)}?" if elsewhere else reading.gap({kind})
        raise BadInput(f"{subject} not found" + (f"; {hint}" if hint else ""))
    cluster = Overlay(reading.cluster)
    return Input(replace(reading, cluster=cluster), live_workload(subject, cluster, restarted=restarted))
