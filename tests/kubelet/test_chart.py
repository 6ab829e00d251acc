"""The chart from install to uninstall, with pods that really start and stop."""

import pytest

from tests.lab import chart
from tests.lab.chart import NAME
from tests.lab.command_line import answer
from tests.lab.objects import HOSTNAME, IMAGE, deployment, pod, priority_class, term
from tests.lab.real_cluster import container_status, is_ready
from tests.lab.waiting import wait_for

pytestmark = pytest.mark.usefixtures("restricted_namespace")

SCHEDULE = "kube-extender.dev/schedule"
GRACE_SECONDS = 6
PORT = {"ports": [{"containerPort": 8080, "hostPort": 8080}]}


def scheduler_of_a_new_pod(api, namespace):
    return api.create(pod("trial", namespace=namespace), dryRun="All")["spec"]["schedulerName"]


def running(api, namespace):
    """The scheduler of each pod that is ready, by the pod's name."""
    pods = filter(is_ready, api.list("Pod", namespace))
    return {each["metadata"]["name"]: each["spec"]["schedulerName"] for each in pods}


def test_it_installs_under_the_restricted_standard(cluster, api):
    cluster.deploy({})

    replicas = api.list("Pod", NAME)
    restarts = [
        container_status(each, name)["restartCount"] for each in replicas for name in chart.containers(each)
    ]
    assert restarts == [0] * 4
    found = answer("doctor", "--kubeconfig", cluster.kubeconfig)
    assert (found["installations"], found["problems"]) == ([f"Deployment {NAME}/{NAME}"], [])


def test_a_routed_deployment_runs_and_outlives_the_uninstall(cluster, api, shop):
    cluster.deploy({"mode": "full", "routing": {"enabled": True}})
    cluster.kubectl("label", "namespace", shop, f"{SCHEDULE}=true")
    wait_for(lambda: scheduler_of_a_new_pod(api, shop) == NAME)

    api.create(deployment("web", 3, namespace=shop))
    wait_for(lambda: list(running(api, shop).values()) == [NAME] * 3, timeout=90)
    routed = running(api, shop)

    cluster.helm("uninstall")
    wait_for(lambda: not api.list("Pod", NAME), timeout=25)  # sooner than the kubelet would kill them
    wait_for(lambda: scheduler_of_a_new_pod(api, shop) == "default-scheduler")
    api.patch("Deployment", "web", {"spec": {"replicas": 4}}, shop)
    wait_for(lambda: len(running(api, shop)) == 4, timeout=60)
    assert routed.items() < running(api, shop).items()
    for kind in ("ClusterRole", "ClusterRoleBinding"):
        assert not api.list(kind, labelSelector=f"app.kubernetes.io/instance={NAME}")


@pytest.fixture
def high_priority(api):
    yield api.create(priority_class("kube-extender-test", 1000))["metadata"]["name"]
    api.delete("PriorityClass", "kube-extender-test")


@pytest.mark.parametrize(
    "conflict",
    [{"containers": [{"name": "main", "image": IMAGE, **PORT}]}, {"apart": [term({"app": "slow"})]}],
    ids=["the scheduler evicts for a port", "the extender evicts for anti-affinity"],
)
def test_a_preemptor_starts_only_when_its_victim_has_stopped(cluster, api, shop, high_priority, conflict):
    cluster.deploy({"mode": "offload"})
    ours = {"namespace": shop, "schedulerName": NAME}
    # As a container's first process, `sleep` ignores SIGTERM.
    slow = {"name": "main", "image": chart.image(), "command": ["sleep", "infinity"], **PORT}
    api.create(
        pod("victim", {"app": "slow"}, containers=[slow], terminationGracePeriodSeconds=GRACE_SECONDS, **ours)
    )
    wait_for(lambda: "victim" in running(api, shop), timeout=60)
    node = api.node_of("victim", shop)
    ours["nodeSelector"] = {HOSTNAME: node}
    api.create(pod("bystander", **ours))

    api.create(pod("urgent", priorityClassName=high_priority, **ours, **conflict))

    wait_for(lambda: "deletionTimestamp" in api.get("Pod", "victim", shop)["metadata"])
    wait_for(lambda: api.get("Pod", "urgent", shop)["status"].get("nominatedNodeName") == node)
    assert not api.node_of("urgent", shop)
    wait_for(lambda: api.node_of("urgent", shop))
    victim = api.find("Pod", "victim", shop)
    assert not victim or victim["status"]["phase"] == "Failed"
    wait_for(lambda: running(api, shop).keys() == {"urgent", "bystander"}, timeout=60)
