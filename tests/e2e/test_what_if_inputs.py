"""What the read-only commands assume of the API server, the controllers and kubectl."""

import subprocess

from extender.files.fields import stray_fields
from extender.simulate.workloads.shapes import (
    RawCronJob,
    RawPodManifest,
    RawReplicationController,
    RawWorkload,
)
from tests.lab import volumes
from tests.lab.api import ApiError
from tests.lab.binaries import binary
from tests.lab.change_player import WITHOUT_HEARTBEATS
from tests.lab.command_line import answer, run
from tests.lab.kubelets import Kubelets
from tests.lab.objects import (
    IMAGE,
    daemon_set,
    deployment,
    expression,
    job,
    limit_range,
    manifest,
    namespace,
    node,
    node_affinity,
    pod,
    priority_class,
    quota,
    requesting,
    revised,
    stateful_set,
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
    assert foresee()["workloads"][0]["unchanged"]
    edge = revised(edge)
    assert not foresee()["workloads"][0]["rollout"]["finishes"]
    api.patch("DaemonSet", "edge", edge)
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
    narrow = answer("audit", "--snapshot", dumped("narrow", "-n", "shop"))
    assert (narrow["exit"], "two namespaces at most" in narrow["unknown"][0]) == (3, True)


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
    assert result.exit_code == 3
    assert result.stdout.startswith("Cannot tell: unchecked: ")
    assert "To the role, add list on " in result.stdout.splitlines()[0]


def is_stored(api, obj):
    try:
        return bool(api.create(obj, dryRun="All"))
    except ApiError as error:
        if error.status != 422:
            raise
        return False


def test_the_names_and_labels_that_the_api_server_refuses(plane, api, tmp_path):
    names = ["a", "1a", "a.b", "a-", "A", "a_b", "a..b", "é", "a" * 63, "a" * 64, "a" * 253, "a" * 254]
    makers = [lambda n, make=make: make(n, 1, WEB) for make in (deployment, stateful_set, job)]
    makers += [
        pod,
        lambda name: manifest("v1", "ConfigMap", name),
        lambda name: pod("p", {name: "x"}),
        lambda name: pod("p", {f"{name}/key": "x"}),
        lambda name: deployment("d", 1, {"app": name}),
        lambda name: pod("p", nodeSelector={"key": name}),
        lambda name: pod("p", containers=[{"name": name, "image": IMAGE}]),
        lambda name: pod("p", volumes=[{"name": name, "emptyDir": {}}]),
        lambda name: pod("p", containers=requesting({}, ports=[{"name": name, "containerPort": 80}])),
        lambda name: pod(
            "p", affinity=node_affinity([expression("a", "In", name)], [expression("b", "DoesNotExist")])
        ),
    ]
    made = node("n1")
    made["status"]["nodeInfo"] = {"kubeletVersion": api.request("GET", "/version")["gitVersion"]}
    api.create(made)
    run("snapshot", file := tmp_path / "cluster.json", "--kubeconfig", plane.kubeconfig())
    verdicts = {}
    for index, make in enumerate(makers):
        for name in names:
            result = run("simulate", "apply", "--snapshot", file, manifests=[make(name)])
            goes = result.exit_code != 2 and "the API server" not in result.stdout
            verdicts[index, name] = is_stored(api, make(name)), goes
    assert [case for case, (stored, goes) in verdicts.items() if stored != goes] == [(1, "a" * 63)], "no pods"
    assert 40 < sum(goes for _, goes in verdicts.values()) < len(verdicts) - 40


PROBE = {"httpGet": {"port": 80}}
DEFAULTED = [
    {},
    {"containers": [{"name": "a", "image": "a", "ports": [{"containerPort": 80}], "readinessProbe": PROBE}]},
    {"containers": [{"name": "a", "image": "a@sha256:" + "0" * 64, "livenessProbe": {"grpc": {"port": 80}}}]},
    {"containers": requesting({"cpu": 0.5, "memory": "1024Mi"}), "serviceAccountName": "web"},
    {
        "containers": requesting(
            {}, env=[{"name": "A", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}]
        )
    },
    {
        "containers": requesting(
            {}, env=[{"name": "A", "valueFrom": {"resourceFieldRef": {"resource": "limits.cpu"}}}]
        )
    },
    {"containers": requesting({}, env=[{"name": "A", "value": ""}], lifecycle={"preStop": PROBE}, tty=False)},
    {"volumes": [{"name": "a", "configMap": {"name": "a"}}, {"name": "b", "secret": {"secretName": "b"}}]},
    {
        "volumes": [
            {"name": "a", "hostPath": {"path": "/a"}},
            {"name": "b", "emptyDir": {"sizeLimit": "1024Mi"}},
        ]
    },
    {
        "volumes": [
            {"name": "a", "projected": {"sources": [{"serviceAccountToken": {"path": "t"}}]}},
            {"name": "b"},
        ]
    },
    {
        "volumes": [volumes.ephemeral("a", "fast")],
        "securityContext": {},
        "nodeSelector": {},
        "tolerations": [],
    },
    {"hostNetwork": True, "containers": requesting({}, ports=[{"containerPort": 80}])},
]


def test_a_template_is_unchanged_by_the_api_servers_defaults(plane, api):
    makers = (deployment, stateful_set, job, lambda name, _, **spec: daemon_set(name, **spec))
    manifests = [make(f"w{i}", 1, **spec) for make in makers for i, spec in enumerate(DEFAULTED)]
    api.create_all([node("n1"), *manifests])
    for given, unchanged in ((manifests, True), (list(map(revised, manifests)), False)):
        found = answer("simulate", "apply", "--kubeconfig", plane.kubeconfig(), manifests=given)["workloads"]
        assert len(found) == len(manifests)
        assert [(each["kind"], each["name"]) for each in found if each["unchanged"] != unchanged] == []


def test_the_node_controller_stops_evicting_when_most_of_a_small_zone_is_down(lab, api):
    names = [f"n{index}" for index in range(4)]
    for made in (node("other", zone="b"), *(node(name, zone="a") for name in names)):
        api.create(made | {"status": made["status"] | {"conditions": [{"type": "Ready", "status": "True"}]}})
    Kubelets(lab).lose_contact(names[:3])
    manager = lab.controller_manager("nodelifecycle", flags=[*WITHOUT_HEARTBEATS, "--node-eviction-rate=2"])

    def evicting():
        return sum("NoExecute" in str(each["spec"].get("taints")) for each in api.list("Node"))

    wait_for(lambda: manager.metric("node_collector_update_all_nodes_health_duration_seconds_count") > 10)
    assert evicting() <= 1, "one may slip through before it has looked at the zone"
    Kubelets(lab).lose_contact(names[3:])
    wait_for(lambda: evicting() == 4)
