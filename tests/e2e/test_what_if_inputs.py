"""What the read-only commands assume of the API server, the controllers and kubectl."""

import subprocess

from extender.files.fields import stray_fields
from extender.simulate.workloads.shapes import (
    RawCronJob,
    RawPodManifest,
    RawReplicationController,
    RawWorkload,
)
from tests.lab.api import ApiError
from tests.lab.binaries import binary
from tests.lab.command_line import answer, run
from tests.lab.objects import (
    IMAGE,
    daemon_set,
    deployment,
    expression,
    limit_range,
    manifest,
    namespace,
    node,
    node_affinity,
    pod,
    priority_class,
    quota,
    taint,
    term,
    toleration,
)
from tests.lab.waiting import wait_for

WEB = {"app": "web"}


def asking(requests=None, limits=None, count=1, **spec):
    resources = {"requests": requests or {}, "limits": limits or {}}
    return pod(
        "p",
        containers=[{"name": f"c{i}", "image": IMAGE, "resources": resources} for i in range(count)],
        **spec,
    )


ASKS = [
    asking(),
    asking({"cpu": "100m"}),
    asking({"cpu": 1, "memory": "1Gi"}),
    asking({"cpu": 1}, {"cpu": 3}),
    asking(None, {"cpu": 2, "memory": "1Gi"}),
    asking({"cpu": 1}, {"cpu": 1}, count=3),
    asking({"cpu": 3}, priorityClassName="high"),
    asking({"cpu": 3}, activeDeadlineSeconds=9),
    asking({"example.com/gpu": 2}, {"example.com/gpu": 2}),
    asking(apart=[term(WEB, namespaces=["other"])]),
]
HIGH = {"matchExpressions": [{"scopeName": "PriorityClass", "operator": "In", "values": ["high"]}]}
POLICIES = [
    limit_range("r", {"type": "Container", "default": {"cpu": 2}, "defaultRequest": {"cpu": "500m"}}),
    limit_range("r", {"type": "Container", "min": {"cpu": "200m"}, "max": {"cpu": 2}}),
    limit_range("r", {"type": "Container", "maxLimitRequestRatio": {"cpu": 2}}),
    limit_range("r", {"type": "Pod", "max": {"cpu": 2}}),
    quota("q", {"cpu": 2}),
    quota("q", {"limits.memory": "1Gi", "requests.cpu": 2}),
    quota("q", {"requests.example.com/gpu": 1}),
    quota("q", {"pods": 0}, scopes=["BestEffort"]),
    quota("q", {"requests.cpu": 2}, scopes=["Terminating"]),
    quota("q", {"count/pods": 0}, scopeSelector=HIGH),
    quota("q", {"pods": 0}, scopes=["CrossNamespacePodAffinity"]),
]


def test_limit_ranges_and_quotas_refuse_the_same_pods_as_the_api_server(plane, api):
    api.create_all(
        [node("n1"), priority_class("high", 9), *(namespace(f"ns{i}") for i in range(len(POLICIES)))]
    )

    def placed(obj, index):
        return obj | {"metadata": obj["metadata"] | {"namespace": f"ns{index}"}}

    def is_refused(obj):
        try:
            return not api.create(obj, dryRun="All")
        except ApiError as error:
            assert error.status in (403, 422), error  # noqa: PT017
            return True

    for index, policy in enumerate(POLICIES):
        api.create(placed(policy, index))
        if hard := policy["spec"].get("hard"):  # as its controller would
            status = {"status": {"hard": hard, "used": dict.fromkeys(hard, 0)}}
            api.patch("ResourceQuota", "q", status, f"ns{index}", subresource="status")
    pods = [placed(each, index) for index in range(len(POLICIES)) for each in ASKS]
    told = [
        bool(each["cause"])
        for each in answer("explain", "--kubeconfig", plane.kubeconfig(), manifests=pods)["pods"]
    ]

    def agrees():  # admission reads from a cache
        assert [
            (i // len(ASKS), i % len(ASKS)) for i, each in enumerate(pods) if is_refused(each) != told[i]
        ] == []
        return True

    wait_for(agrees, timeout=10)
    assert all(
        0 < sum(told[start : start + len(ASKS)]) < len(ASKS) for start in range(0, len(pods), len(ASKS))
    )


def test_no_field_of_the_api_is_taken_for_a_stray_one(api):
    schemas = {}
    for group in ("api/v1", "apis/apps/v1", "apis/batch/v1"):
        schemas |= api.request("GET", f"/openapi/v3/{group}")["components"]["schemas"]

    def example(schema):
        if reference := schema.get("$ref") or schema.get("allOf", [{}])[0].get("$ref"):
            return example(schemas[reference.rpartition("/")[2]])
        if schema.get("type") == "array":
            return [example(schema["items"])]
        return {name: example(each) for name, each in schema.get("properties", {}).items()}

    shapes = {"core.v1.Pod": RawPodManifest, "core.v1.ReplicationController": RawReplicationController}
    shapes |= {"batch.v1.CronJob": RawCronJob, "batch.v1.Job": RawWorkload}
    shapes |= {
        f"apps.v1.{kind}": RawWorkload for kind in ("Deployment", "StatefulSet", "DaemonSet", "ReplicaSet")
    }
    for name, shape in shapes.items():
        document, kind = example(schemas[f"io.k8s.api.{name}"]), name.rpartition(".")[2]
        assert stray_fields(document, shape, kind) == []
        assert stray_fields(document | {"nodeSelector": {}}, shape, kind)


def test_a_daemon_set_gets_the_nodes_and_the_deadlock_that_were_foreseen(lab, api):
    troubles = ("unschedulable", "network-unavailable", "disk-pressure")
    api.create_all([node(each, taints=[taint(f"node.kubernetes.io/{each}")]) for each in troubles])
    api.create_all(
        [node("gpu", taints=[taint("gpu")]), node("spot", taints=[taint("spot")]), node("old", {"old": ""})]
    )
    ports = [{"name": "main", "image": IMAGE, "ports": [{"containerPort": 80}]}]
    spec = {"containers": ports, "hostNetwork": True, "tolerations": [toleration("spot")]}
    edge = daemon_set(
        "edge", surge=1, unavailable=0, affinity=node_affinity([expression("old", "DoesNotExist")]), **spec
    )

    def foresee():
        return answer("explain", "--kubeconfig", lab.plane.kubeconfig(), manifests=[edge])

    nodes = [each["placedOn"] for each in foresee()["pods"]]
    api.create(edge)
    lab.scheduler()
    lab.controller_manager("daemonset")
    wait_for(lambda: sorted(api.placements().values()) == nodes == sorted([*troubles, "spot"]))
    for name in api.placements():
        api.mark_ready(name)
    assert not foresee()["workloads"][0]["rollout"]["finishes"]
    api.patch("DaemonSet", "edge", {"spec": {"template": {"metadata": {"annotations": {"revision": "2"}}}}})
    wait_for(
        lambda: any("free ports" in api.why_pending(each["metadata"]["name"]) for each in api.list("Pod"))
    )


def test_kubectls_cluster_info_dump_in_both_forms(plane, api, tmp_path):
    api.create_all([namespace("shop"), node("n1")])
    api.create_all([pod("web", WEB, namespace="shop", apart=[term(WEB)]), deployment("idle", 0)])
    api.create(pod("old", WEB, namespace="shop"))
    api.request(
        "POST",
        "/api/v1/namespaces/shop/pods/old/binding",
        manifest("v1", "Binding", "old", target={"name": "n1"}),
    )
    kubeconfig = plane.kubeconfig()
    live = run("explain", "shop/web", "--kubeconfig", kubeconfig).stdout
    assert "n1  shop/old" in live

    def dumped(name, *flags):
        command = [
            binary("kubectl"),
            "--kubeconfig",
            kubeconfig,
            "--cache-dir",
            tmp_path / "cache",
            "cluster-info",
            "dump",
        ]
        (tmp_path / name).write_bytes(
            subprocess.run([*command, *flags], capture_output=True, check=True).stdout
        )
        return tmp_path / name

    for form in ("json", "yaml"):
        dumped("notice", "-A", "-o", form, "--output-directory", tmp_path / form)
        for dump in (dumped("stream", "-A", "-o", form), tmp_path / form):
            result = run("explain", "shop/web", "--snapshot", dump)
            assert (result.stdout, result.stderr) == (live, "")
    assert b"==== START logs for" in (tmp_path / "stream").read_bytes()
    assert "two namespaces at most" in run("audit", "--snapshot", dumped("narrow", "-n", "shop")).stderr


def test_an_older_role_leaves_quotas_unchecked_and_says_so(plane, api):
    kinds = ["nodes", "namespaces", "pods", "runtimeclasses", "priorityclasses", "poddisruptionbudgets"]
    rbac = "rbac.authorization.k8s.io"
    role = manifest(
        f"{rbac}/v1",
        "ClusterRole",
        "reader",
        rules=[{"apiGroups": ["*"], "resources": kinds, "verbs": ["list"]}],
    )
    grant = {
        "roleRef": {"apiGroup": rbac, "kind": "ClusterRole", "name": "reader"},
        "subjects": [{"kind": "User", "name": "reader"}],
    }
    api.create_all([node("n1"), role, manifest(f"{rbac}/v1", "ClusterRoleBinding", "reader", **grant)])
    kubeconfig = plane.kubeconfig(user="reader")
    wait_for(lambda: run("audit", "--kubeconfig", kubeconfig).exit_code == 0)
    result = run("simulate", "apply", "--kubeconfig", kubeconfig, manifests=[deployment("web", 1)])
    assert (result.exit_code, result.stderr) == (
        0,
        "warning: unchecked: limit ranges, quotas. To the role, add list on limitranges, resourcequotas\n",
    )
