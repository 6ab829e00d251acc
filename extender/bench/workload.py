"""The requests to send: one scheduling cycle for each probe pod."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import cycle, islice
from typing import NamedTuple
from uuid import uuid4

from extender.bench.synthetic import Json
from extender.cluster.store import Store
from extender.config import PROBE_SCHEDULER
from extender.scheduling.registry import rule_annotations
from extender.util.codec import dumps

PREEMPTOR_PRIORITY = 1_000_000_000
PREEMPTION_CANDIDATES = 100
"""The fewest that the scheduler collects."""


@dataclass(frozen=True)
class BenchWorkload:
    nodes: list[str]
    pods: int
    probes: list[Json]
    victims: dict[str, str] = field(default_factory=dict)
    """For each node that has one, the UID of a pod to offer for preemption."""

    @classmethod
    def of(cls, cluster: Store, probes: list[Json]) -> "BenchWorkload":
        victims = {
            pod.node: pod.uid
            for pod in cluster.pods.values()
            if pod.node in cluster.nodes and pod.spec.priority < PREEMPTOR_PRIORITY
        }
        return cls(list(cluster.nodes), len(cluster.pods), probes, victims)


class ProbeCycle(NamedTuple):
    bodies: dict[str, bytes]
    """By verb, in the order to send them."""
    offered: int
    binding: Json | None
    """The `bind` request but for its node, which depends on what `filter` says."""


def cycles(
    workload: BenchWorkload, names: int, *, binds: bool = False, preempts: bool = False
) -> Iterator[ProbeCycle]:
    """Endless. Like the scheduler, each cycle offers the nodes that follow the last one's.

    With neither `binds` nor `preempts`, the cycles change nothing in a server's cluster.
    """
    ring, run, uid = cycle(workload.nodes), uuid4().hex[:8], str(uuid4())
    for number, template in enumerate(cycle(workload.probes)):
        # A server briefly awaits the bind of each pod that passed. As one pod, probes await no others.
        uid = str(uuid4()) if binds else uid
        pod = as_probe(template, f"bench-{run}-{number}", uid)
        offered = list(islice(ring, min(names, len(workload.nodes))))
        body = dumps({"Pod": pod, "Nodes": None, "NodeNames": offered})
        bodies = {"filter": body, "prioritize": body}
        if preempts:
            candidates = islice(filter(workload.victims.__contains__, offered), PREEMPTION_CANDIDATES)
            preemptor = pod | {"spec": pod["spec"] | {"priority": PREEMPTOR_PRIORITY}}
            bodies["preempt"] = preempt_body(preemptor, {n: [workload.victims[n]] for n in candidates})
        metadata = pod["metadata"]
        binding = {"PodName": metadata["name"], "PodNamespace": metadata["namespace"], "PodUID": uid}
        yield ProbeCycle(bodies, len(offered), binding if binds else None)


def preempt_body(pod: Json, victims: dict[str, list[str]]) -> bytes:
    offers = {
        node: {"Pods": [{"UID": uid} for uid in uids], "NumPDBViolations": 0}
        for node, uids in victims.items()
    }
    return dumps({"Pod": pod, "NodeNameToVictims": None, "NodeNameToMetaVictims": offers})


def as_probe(pod: Json, name: str, uid: str) -> Json:
    """A new pending replica of the pod, without claims or a gang, for which `filter` would reserve a node."""
    metadata = _without(pod["metadata"], "deletionTimestamp", "annotations")
    metadata |= {"name": name, "uid": uid, "namespace": metadata.get("namespace") or "default"}
    annotations = pod["metadata"].get("annotations", {})
    if read := {name: annotations[name] for name in rule_annotations() if name in annotations}:
        metadata["annotations"] = read
    spec = _without(pod.get("spec", {}), "nodeName", "volumes", "resourceClaims", "schedulingGates")
    spec = _without(spec, "schedulingGroup", "workloadRef")
    spec["schedulerName"] = PROBE_SCHEDULER
    return {"metadata": metadata, "spec": spec, "status": {"phase": "Pending"}}


def _without(fields: Json, *keys: str) -> Json:
    return {key: value for key, value in fields.items() if key not in keys}
