"""Pods that wait for a scheduler or a gate that nobody serves."""

from collections.abc import Collection, Iterable, Iterator

from extender.cluster.view import View
from extender.doctor.report import MAX_NAMES, Problem
from extender.model.kinds import PODS
from extender.model.labels import ANNOTATION_PREFIX, FLAVOR
from extender.model.pod import Pod
from extender.model.spec import DEFAULT_SCHEDULER
from extender.util.text import counted, listed

PATIENCE = 60.0
"""A scheduler that has handled other pods gets this long to look at a new one."""


def some(pods: Iterable[Pod]) -> str:
    keys = sorted(pod.key for pod in pods)
    return f"{counted(len(keys), 'pod')} ({listed(keys, MAX_NAMES)})"


def check_schedulers(view: View, leading: Collection[str], now: float) -> Iterator[Problem]:
    """`leading`: the schedulers that are known to run."""
    pods = view.table(PODS).values()
    active = {p.spec.scheduler for p in pods if p.node or (p.scheduling_failure and not p.spec.gates)}
    waiting: dict[str, list[Pod]] = {}
    for pod in view.pending():
        name = pod.spec.scheduler
        untried = not (pod.terminating or pod.spec.gates or pod.scheduling_failure)
        if not untried or name in (DEFAULT_SCHEDULER, *leading):
            continue
        if name not in active or not pod.created_at or now - pod.created_at > PATIENCE:
            waiting.setdefault(name, []).append(pod)
    for name, ignored in sorted(waiting.items()):
        yield Problem(
            "unservedScheduler",
            f"Nobody serves the scheduler {name}: it has never looked at {some(ignored)}.",
            "Start that scheduler, or take schedulerName out of the templates and delete these pods.",
        )


def check_gates(view: View, flavored: Collection[str]) -> Iterator[Problem]:
    """`flavored`: the schedulers whose extender has flavors, or may have."""
    unserved: dict[tuple[str, str], list[Pod]] = {}
    for pod in (each for each in view.pending() if not each.terminating):
        for gate in pod.spec.gates:
            if gate.startswith(ANNOTATION_PREFIX) and not (gate == FLAVOR and pod.spec.scheduler in flavored):
                unserved.setdefault((gate, pod.spec.scheduler), []).append(pod)
    for (gate, scheduler), pods in sorted(unserved.items()):
        why = f"no extender of {scheduler} has flavors" if gate == FLAVOR else f"our only gate is {FLAVOR}"
        yield Problem(
            "unservedGate",
            f"Nobody serves the gate {gate} on {some(pods)}: {why}.",
            "Give the pods a scheduler whose extender has flavors, or remove the gate (see docs/flavors.md).",
        )


def others_gates(view: View, now: float) -> Iterator[str]:
    gated: dict[str, list[Pod]] = {}
    for pod in (each for each in view.pending() if now - each.created_at > PATIENCE):
        for gate in (each for each in pod.spec.gates if not each.startswith(ANNOTATION_PREFIX)):
            gated.setdefault(gate, []).append(pod)
    for gate, pods in sorted(gated.items()):
        yield f"The gate {gate} blocks {some(pods)}. We cannot tell whether anything will remove it."
