import pytest

from extender.model.pod import TEMPLATE_HASH, pod_from
from extender.simulate.workloads.built_in import workload_from
from extender.simulate.workloads.pace import Pace
from extender.simulate.workloads.shapes import RawWorkload
from extender.util.codec import read_shape
from extender.util.errors import BadInput
from tests.lab.objects import deployment, pod
from tests.lab.records import record
from tests.lab.volumes import claim


def workload(kind, document, **spec):
    document["spec"] |= spec
    return workload_from(kind, read_shape(document, RawWorkload)).placed_in("other")


@pytest.mark.parametrize(
    ("replicas", "surge", "unavailable", "pace"),
    [
        (3, None, None, Pace(1, 0)),
        (10, None, None, Pace(3, 2)),
        (3, 0, "10%", Pace(0, 1)),
        (3, "100%", 9, Pace(3, 3)),
    ],
)
def test_surge_rounds_up_and_unavailable_down(replicas, surge, unavailable, pace):
    assert (
        workload("Deployment", deployment("web", replicas, surge=surge, unavailable=unavailable)).pace == pace
    )


@pytest.mark.parametrize(
    ("spec", "complaint"),
    [
        ({"strategy": {"rollingUpdate": {"maxSurge": 0, "maxUnavailable": "0%"}}}, "may not both be 0"),
        ({"strategy": {"rollingUpdate": {"maxSurge": "half"}}}, "maxSurge: 'half' is not a count"),
        ({"replicas": 10**9}, "spec.replicas: must be from 0 to the limit"),
        ({"selector": None}, "spec.selector: is required"),
        ({"selector": {"matchLabels": {"app": "other"}}}, "does not match"),
    ],
)
def test_bad_deployments(spec, complaint):
    with pytest.raises(BadInput, match=complaint):
        workload("Deployment", deployment("web", 1), **spec)


def test_a_stateful_set_names_and_labels_each_pod_and_gives_it_claims():
    made = workload(
        "StatefulSet", deployment("db", 2), ordinals={"start": 5}, volumeClaimTemplates=[claim("data")]
    )
    names = [(p.metadata.name, p.metadata.labels["statefulset.kubernetes.io/pod-name"]) for p in made.pods]
    assert names == [("db-5", "db-5"), ("db-6", "db-6")]
    assert [pod_from(each).claims for each in made.pods] == [("default/data-db-5",), ("default/data-db-6",)]


@pytest.mark.parametrize(
    ("spec", "count"), [({}, 1), ({"parallelism": 5}, 5), ({"parallelism": 5, "completions": 2}, 2)]
)
def test_a_job_runs_its_parallelism(spec, count):
    pods = workload("Job", deployment("j", None), **spec).pods
    assert [each.metadata.labels["job-name"] for each in pods] == ["j"] * count


def test_a_deployment_owns_neither_bare_pods_nor_a_siblings():
    web = workload("Deployment", deployment("web", 1))
    labels = {"app": "web", TEMPLATE_HASH: "5d8"}
    assert web.owns(record(pod("web-5d8-x7k2p", labels)))
    assert not web.owns(record(pod("web-5d8-x7k2p", labels, namespace="ops")))
    assert not web.owns(record(pod("web-canary-5d8-x7k2p", labels)))
    assert not web.owns(record(pod("web", {"app": "web"})))
