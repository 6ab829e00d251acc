"""Pods, their specs and their containers."""

import pytest

from extender.model.container import HostPort
from extender.model.labels import FLAVOR
from extender.util.errors import BadInput
from tests.lab.objects import pod, term
from tests.lab.records import record


def container(name, cpu, **more):
    return {"name": name, "resources": {"requests": {"cpu": cpu}}, **more}


def sidecar(name, cpu, **more):
    return container(name, cpu, restartPolicy="Always", **more)


@pytest.mark.parametrize(
    ("spec", "cores"),
    [
        ({"containers": [container("a", 1), container("b", 2)]}, 3),
        ({"cpu": 1, "initContainers": [container("a", 4), container("b", 2)]}, 4),
        ({"cpu": 3, "initContainers": [sidecar("a", 2)]}, 5),
        ({"cpu": 1, "initContainers": [sidecar("a", 2), container("b", 4)]}, 6),
        ({"cpu": 1, "initContainers": [container("b", 4), sidecar("a", 2)]}, 4),
        ({"cpu": 1, "resources": {"requests": {"cpu": 3}}, "overhead": {"cpu": 1}}, 4),
    ],
)
def test_a_pod_requests_the_most_that_it_needs_at_once(spec, cores):
    assert record(pod("p", **spec)).requests == {"cpu": cores * 1000, "pods": 1000}


@pytest.mark.parametrize(
    ("actual", "allocated", "reason", "cores"),
    [(1, 1, "Deferred", 2), (3, 1, "Deferred", 3), (1, 4, "Deferred", 4), (1, 1, "Infeasible", 1)],
)
def test_a_pod_being_resized_counts_at_the_larger_size(actual, allocated, reason, cores):
    status = {
        "containerStatuses": [container("main", actual, allocatedResources={"cpu": allocated})],
        "conditions": [{"type": "PodResizePending", "status": "True", "reason": reason}],
    }
    assert record(pod("p", cpu=2, status=status)).requests["cpu"] == cores * 1000


def test_host_ports_are_those_of_containers_that_keep_running():
    def ports(number):
        return [{"containerPort": 1, "hostPort": number}, {"containerPort": 2}]

    init = [container("a", 1, ports=ports(80)), sidecar("b", 1, ports=ports(81))]
    parsed = record(pod("p", initContainers=init, containers=[container("c", 1, ports=ports(82))]))
    assert parsed.spec.host_ports == (HostPort(81, "TCP", "0.0.0.0"), HostPort(82, "TCP", "0.0.0.0"))


def test_replicas_share_their_spec_and_labels():
    def replica(name, rev):
        token = [{"name": f"token-{name}", "projected": {}}]
        return record(
            pod(name, {"rev": rev}, node=name, volumes=token, apart=[term({}, matchLabelKeys=["rev"])])
        )

    first, second, other_revision = replica("a", "1"), replica("b", "1"), replica("c", "2")
    assert first.spec is second.spec
    assert first.labels is second.labels
    assert first.spec.anti_affinity != other_revision.spec.anti_affinity


@pytest.mark.parametrize(
    ("spec", "unchecked"),
    [
        ({"claims": ["data"], "hostNetwork": True}, ()),
        ({"hostNetwork": True, "hostUsers": False}, ("declaredFeatures",)),
        (
            {"containers": [{"restartPolicyRules": [{"action": "RestartAllContainers"}]}]},
            ("declaredFeatures",),
        ),
        ({"schedulingGroup": {"podGroupName": "job"}}, ("schedulingGroup",)),
    ],
)
def test_what_is_not_modelled_is_listed(spec, unchecked):
    assert record(pod("p", **spec)).spec.unchecked == unchecked


@pytest.mark.parametrize(
    ("actual", "allocated", "reason", "cores"),
    [
        ("2", "2", None, 2),
        ("3", "2", None, 3),
        ("1", "4", None, 4),
        ("1", "1", "Deferred", 2),
        ("1", "1", "Infeasible", 1),
    ],
)
def test_a_pod_level_resize_counts_at_the_largest_size(actual, allocated, reason, cores):
    status = {
        "resources": {"requests": {"cpu": actual}},
        "allocatedResources": {"cpu": allocated},
        "conditions": [{"type": "PodResizePending", "reason": reason}],
    }
    assert (
        record(pod("p", cpu=1, resources={"requests": {"cpu": "2"}}, status=status)).requests["cpu"]
        == cores * 1000
    )


def test_status_and_only_our_annotations_are_kept():
    conditions = [
        {"type": "PodScheduled", "status": "True", "lastTransitionTime": "1970-01-01T00:01:00Z"},
        {"type": "DisruptionTarget", "status": "True", "reason": "PreemptionByScheduler"},
    ]
    document = pod("p", annotations={FLAVOR: "spot", "other": "x"}, status={"conditions": conditions})
    assert not record(document).preempted
    document["metadata"]["deletionTimestamp"] = "2030-01-01T00:00:00Z"
    parsed = record(document)
    assert (parsed.preempted, parsed.scheduled_at, parsed.annotations) == (True, 60, {FLAVOR: "spot"})


def test_versions_compare_as_numbers():
    nine, ten = (
        record({"kind": "Pod", "metadata": {"name": "p", "resourceVersion": v}}) for v in ("9", "10")
    )
    assert ten.is_newer_than(nine)
    assert not nine.is_newer_than(ten)


def test_half_a_surrogate_pair_is_bad_input():
    with pytest.raises(BadInput, match="not valid Unicode"):
        record(pod("p", nodeSelector={"pool": "\ud800"}))
