"""The chart's admission policies, installed by Helm on the real API server."""

import pytest

from tests.lab import chart
from tests.lab.chart import NAME
from tests.lab.command_line import answer
from tests.lab.control_plane import ControlPlane
from tests.lab.flavors import pool_node
from tests.lab.lab import Lab
from tests.lab.local_pod import installed_pod
from tests.lab.objects import daemon_set, deployment, namespace, pod, running
from tests.lab.waiting import wait_for

SCHEDULE, FLAVOR = "kube-extender.dev/schedule", "kube-extender.dev/flavor"
DEFAULT = "default-scheduler"
POLICIES = "/apis/admissionregistration.k8s.io/v1beta1/mutatingadmissionpolicies"
FLAVORED = {
    "routing": {"enabled": True},
    "config": {"flavors": [{"name": "spot", "nodeLabels": {"pool": "spot"}}]},
}


def with_policies(tmp_path, version, api_version):
    flags = [
        "--feature-gates=MutatingAdmissionPolicy=true",
        f"--runtime-config=admissionregistration.k8s.io/{api_version}=true",
    ]
    return ControlPlane(tmp_path / "plane", version, flags=flags)


def admitted(api, where, made=None, **spec):
    made = made or pod("trial", namespace=where, **spec)
    stored = api.create(made, dryRun="All")["spec"]
    return stored["schedulerName"], [gate["name"] for gate in stored.get("schedulingGates", [])]


@pytest.mark.parametrize(("release", "api_version"), [("1.34", "v1beta1"), ("1.33", "v1alpha1")])
def test_labels_route_new_pods_and_removing_them_is_the_way_back(tmp_path, release, api_version):
    with with_policies(tmp_path, release, api_version) as plane:
        api, both = plane.api, {SCHEDULE: "true", FLAVOR: "true"}
        labelled = {
            "routed": {SCHEDULE: "true"},
            "gated": {FLAVOR: "true"},
            "both": both,
            "off": {SCHEDULE: "false"},
        }
        api.create_all([namespace(name, labels) for name, labels in labelled.items()])
        chart.install(plane.kubeconfig(), FLAVORED)
        for name in (NAME, "kube-system"):
            api.patch("Namespace", name, {"metadata": {"labels": both}})
        wait_for(lambda: admitted(api, "both") == (NAME, [FLAVOR]))
        wait_for(lambda: admitted(api, "gated", schedulerName=NAME) == (NAME, [FLAVOR]))

        assert admitted(api, "routed") == admitted(api, "routed", schedulerName=DEFAULT) == (NAME, [])
        for where in ("default", "off", "gated", NAME, "kube-system"):
            assert admitted(api, where) == (DEFAULT, []), where
        assert admitted(api, "both", schedulerName="other") == ("other", [])
        assert admitted(api, "both", node="n1") == (DEFAULT, [])
        assert admitted(api, "both", schedulerName=NAME, node="n1") == (NAME, [])
        assert admitted(api, "both", gates=["example.com/quota"]) == (NAME, ["example.com/quota", FLAVOR])
        assert admitted(api, "both", gates=[FLAVOR]) == (NAME, [FLAVOR])
        [daemon] = running(daemon_set("agent", namespace="both"), None)
        daemon["metadata"]["ownerReferences"][0]["uid"] = "1"
        assert admitted(api, "both", daemon) == (NAME, [])

        api.patch("Namespace", "routed", {"metadata": {"labels": {SCHEDULE: None}}})
        wait_for(lambda: admitted(api, "routed") == (DEFAULT, []))
        chart.install(plane.kubeconfig(), {"config": {"flavors": []}}, "--reuse-values")
        wait_for(lambda: admitted(api, "both") == (NAME, []))  # a gate that nobody serves would strand it


def test_the_gate_does_not_depend_on_the_order_of_the_policies(tmp_path):
    """The API server's order cannot be set, so one policy must do, whether the pod is routed yet or not."""
    with with_policies(tmp_path, "1.34", "v1beta1") as plane:
        api = plane.api
        api.create(namespace("both", {SCHEDULE: "true", FLAVOR: "true"}))
        chart.install(plane.kubeconfig(), FLAVORED)
        wait_for(lambda: admitted(api, "both")[0] == NAME)
        for other in ("flavor", "schedule"):
            api.request("DELETE", f"{POLICIES}/{NAME}-{other}")
        wait_for(lambda: admitted(api, "both") == (DEFAULT, [FLAVOR]))
        assert admitted(api, "both", schedulerName=NAME) == (NAME, [FLAVOR])


def test_the_road_from_a_label_to_a_flavor(tmp_path):
    with with_policies(tmp_path, "1.34", "v1beta1") as plane, Lab(plane, tmp_path / "lab") as lab:
        api = plane.api
        api.create_all(
            [
                namespace("shop", {SCHEDULE: "true", FLAVOR: "true"}),
                pool_node("n1", "spot"),
                pool_node("n2", "x"),
            ]
        )
        [problem] = answer("doctor", "--kubeconfig", plane.kubeconfig())["problems"]
        assert problem["check"] == "routing"
        chart.install(plane.kubeconfig(), FLAVORED)
        replica = installed_pod(lab, NAME)
        replica.extender()
        replica.scheduler("scheduler")
        wait_for(lambda: admitted(api, "shop") == (NAME, [FLAVOR]))
        lab.controller_manager("deployment", "replicaset")
        api.create(deployment("web", 3, namespace="shop"))
        wait_for(lambda: list(api.placements("shop").values()) == ["n1"] * 3)
        assert answer("doctor", "--kubeconfig", plane.kubeconfig())["problems"] == []


def test_the_install_fails_clearly_where_there_are_no_policies(plane, api):
    with pytest.raises(
        RuntimeError, match="needs MutatingAdmissionPolicy, which this cluster does not serve"
    ):
        chart.install(plane.kubeconfig(), {"routing": {"enabled": True}})
    assert not api.list("Deployment")
