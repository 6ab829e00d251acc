"""A manifest is judged as the real API server stores it."""

import json

import pytest
from msgspec.structs import asdict

from extender.model.kinds import PRIORITY_CLASSES
from extender.util.errors import BadInput
from tests.lab.api import ApiError
from tests.lab.objects import IMAGE, pod, priority_class, runtime_class, term
from tests.lab.random_objects import Dice
from tests.lab.records import admitted, cluster_in, record

# The API server validates much else, which has no bearing on where a pod fits.
NOT_MODELLED = (
    "Duplicate value",
    "less than or equal to pod limits",
    "must be greater than or equal to aggregate container limits",
)


def theirs(api, manifest):
    try:
        return asdict(record(api.create(manifest, dryRun="All")).spec)
    except ApiError as error:
        assert error.status in (403, 422)  # noqa: PT017 - a rejection is one of the two outcomes
        return error.message


def ours(cluster, manifest):
    try:
        return asdict(admitted(manifest, cluster).spec)
    except BadInput as error:
        return str(error)


@pytest.mark.parametrize("seed", range(3))
def test_random_manifests(api, seed):
    dice = Dice(seed)
    api.create_all(dice.surroundings())
    cluster = cluster_in(api)
    stored = rejected = 0
    for index in range(200):
        manifest = dice.pod(f"p{index}")
        expected, got = theirs(api, manifest), ours(cluster, manifest)
        if isinstance(expected, dict):
            assert got == expected, json.dumps(manifest)
            stored += 1
        elif not any(words in expected for words in NOT_MODELLED):
            assert isinstance(got, str), expected
            rejected += 1
    assert stored > 50
    assert rejected > 10


HUGE = {"hugepages-2Mi": "4Mi", "memory": "1Gi"}
ACCEPTED = {
    "built-in class": {"priorityClassName": "system-node-critical"},
    "the class's own priority and policy": {
        "priorityClassName": "meek",
        "priority": 7,
        "preemptionPolicy": "Never",
    },
    "the class's own overhead": {"runtimeClassName": "kata", "overhead": {"cpu": "0.25"}},
    "pod-level huge pages": {"resources": {"limits": HUGE}},
    "container huge pages under a pod-level limit": {
        "resources": {"limits": HUGE | {"hugepages-2Mi": "8Mi"}},
        "containers": [{"name": "c", "image": IMAGE, "resources": {"limits": HUGE}}],
    },
}
REJECTED = {
    "PriorityClass 'absent' does not exist": {"priorityClassName": "absent"},
    "RuntimeClass 'absent' does not exist": {"runtimeClassName": "absent"},
    "spec.priority: is 3": {"priority": 3},
    "spec.preemptionPolicy: is Never": {"preemptionPolicy": "Never"},
    "spec.overhead": {"overhead": {"cpu": "1"}},
    "conflicts with the pod's pool=b": {"runtimeClassName": "kata", "nodeSelector": {"pool": "b"}},
    "needs a labelSelector": {"apart": [term(None, mismatchLabelKeys=["app"])]},
    "in both": {"apart": [term({}, matchLabelKeys=["x"], mismatchLabelKeys=["x"])]},
    "also in the labelSelector": {"apart": [term({"app": "web"}, matchLabelKeys=["app"])]},
    "spec.containers: is required": {"containers": []},
}


def test_chosen_manifests(api):
    api.create(runtime_class("kata", overhead={"cpu": "250m"}, nodeSelector={"pool": "a"}))
    api.create(priority_class("meek", 7, preemptionPolicy="Never"))
    cluster = cluster_in(api)
    cluster.delete(PRIORITY_CLASSES, "system-node-critical")  # as in a snapshot without PriorityClasses
    for what, spec in ACCEPTED.items():
        manifest = pod("p", **spec)
        assert ours(cluster, manifest) == theirs(api, manifest), what
    for words, spec in REJECTED.items():
        manifest = pod("p", {"app": "web"}, **spec)
        assert isinstance(theirs(api, manifest), str), words
        assert words in ours(cluster, manifest)
