"""`doctor` on a real installation."""

import subprocess

import pytest

from extender.config import parse_settings
from extender.doctor.permissions import extenders_needs
from extender.kube.patches import event
from extender.model.event_reasons import BATCHES_RESUMED, BATCHES_STOPPED
from tests.lab import chart, scheduler_config
from tests.lab.binaries import binary
from tests.lab.chart import NAME
from tests.lab.command_line import answer
from tests.lab.fault_proxy import FaultProxy, anything
from tests.lab.local_pod import installed_pod
from tests.lab.objects import node, pod, priority_class
from tests.lab.read_only import reader
from tests.lab.records import record
from tests.lab.waiting import wait_for


def checks(kubeconfig):
    found = answer("doctor", "--kubeconfig", kubeconfig)
    assert found["exit"] == bool(found["problems"])
    return {each["check"]: each["message"] for each in found["problems"]}


def test_a_cluster_without_us_is_healthy_and_only_read(plane, api):
    api.create_all([node("n1"), pod("web", node="n1"), pod("new")])
    with FaultProxy(plane) as proxy:
        found = answer("doctor", "--kubeconfig", proxy.kubeconfig())
        assert {call.method for call in proxy.seen(anything)} == {"GET"}
    assert (found["exit"], found["recommendedMode"], found["unchecked"]) == (0, "alongside", [])
    limited = answer("doctor", "--kubeconfig", reader(plane))
    assert (limited["exit"], limited["problems"]) == (0, [])


def test_an_installation_from_before_it_starts_until_it_breaks(lab, plane, api, tmp_path):
    kubeconfig = plane.kubeconfig()
    api.create_all([node("n1"), pod("early", schedulerName=NAME)])
    chart.install(kubeconfig, {"mode": "full"})
    assert checks(kubeconfig).keys() == {"lease", "unservedScheduler"}

    replica = installed_pod(lab, NAME)
    replica.extender()
    replica.scheduler("scheduler")
    wait_for(lambda: api.node_of("early"))
    healthy = answer("doctor", "--kubeconfig", kubeconfig)
    assert (healthy["problems"], healthy["unchecked"]) == ([], [])
    assert healthy["installations"] == [f"Deployment {NAME}/{NAME}"]

    values = {
        "scheduler": {"image": {"tag": "v1.32.1"}},
        "config": {"preemption": {"disruptionBudgets": "strict"}},
    }
    chart.install(kubeconfig, values, "--reuse-values")
    rules = [
        each for each in api.get("ClusterRole", NAME)["rules"] if "runtimeclasses" not in each["resources"]
    ]
    api.patch("ClusterRole", NAME, {"rules": rules})
    api.create(pod("gated", schedulerName=NAME, gates=["kube-extender.dev/flavor"]))
    found = checks(kubeconfig)
    assert found.keys() == {"permissions", "schedulerVersion", "otherScheduler", "unservedGate"}
    assert found["permissions"].endswith("list runtimeclasses.node.k8s.io, watch runtimeclasses.node.k8s.io.")

    kinds = "nodes,pods,deployments,configmaps,leases,roles,rolebindings,clusterroles,clusterrolebindings"
    with (dump := tmp_path / "dump.yaml").open("w") as file:
        command = [binary("kubectl"), f"--kubeconfig={kubeconfig}", "get", kinds, "-A", "-o", "yaml"]
        subprocess.run(command, stdout=file, check=True)
    from_dump = {each["check"] for each in answer("doctor", "--snapshot", dump)["problems"]}
    assert from_dump == found.keys() - {"schedulerVersion"}  # these nodes have no kubelet to tell the version


def test_batches_that_stop_and_resume(plane, api):
    stored = record(api.create(pod("web", node="n1")))

    def write(reason, second, **changes):
        api.create(
            {"kind": "Event"} | event(stored, reason, "Profile p: why", second, warning=True) | changes
        )

    write(BATCHES_STOPPED, 1.1)
    write(BATCHES_RESUMED, 1.2, source={"component": "another"})
    write("Scheduled", 1.3)
    limited = reader(plane)
    assert checks(limited).keys() == {"batchesStopped"}
    write(BATCHES_RESUMED, 1.4)
    assert not checks(limited)
    write(BATCHES_STOPPED, 1.5)
    assert checks(limited).keys() == {"batchesStopped"}


def test_a_scheduler_that_calls_routes_which_the_extender_lacks(lab, plane, api):
    api.create_all([node("n1"), priority_class("high", 100), pod("low", node="n1", cpu=3)])
    api.create_all([pod("filtered"), pod("preemptor", cpu=3, priorityClassName="high")])
    extender = lab.extender()
    lab.scheduler(scheduler_config.ours("alongside", f"{extender.url}/next"))
    wait_for(lambda: api.why_pending("filtered") and api.why_pending("preemptor"))

    found = checks(plane.kubeconfig())

    assert found.keys() == {"extenderCall"}
    assert "2 pods (default/filtered, default/preemptor)" in found["extenderCall"]
    assert "code 404" in found["extenderCall"]
    assert extender.metric("kube_extender_requests_total", verb="unknown", outcome="error") >= 2


@pytest.mark.parametrize(
    "config",
    [
        {"flavors": [{"name": "spot"}]},
        {"preemption": {"evictForAffinity": "never"}, "runtimeClasses": {"live": False}},
    ],
)
def test_it_asks_for_what_the_chart_grants(config):
    rules = chart.one(chart.render({"config": config}), "ClusterRole")["rules"]
    granted = {
        (v, r, g)
        for each in rules
        for v in each["verbs"]
        for r in each["resources"]
        for g in each["apiGroups"]
    }
    assert {need[:3] for need in extenders_needs(parse_settings(config))} == granted
