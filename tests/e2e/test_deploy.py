"""The shipped manifests on a real API server, and their containers run under the credentials they grant."""

import shutil
import socket

import pytest
import yaml

from tests.lab import chart, scheduler_config
from tests.lab.api import Api
from tests.lab.binaries import binary, run
from tests.lab.chart import NAME
from tests.lab.flavors import gated, install_resource_flavors, pool_node, resource_flavor
from tests.lab.local_pod import SCHEDULER_PORT, installed_pod
from tests.lab.objects import HOSTNAME, node, pod, priority_class, runtime_class, taint, term, toleration
from tests.lab.waiting import wait_for

SERVICE_ACCOUNT = f"system:serviceaccount:{NAME}:{NAME}"
WEB = {"app": "web"}
OLDEST = "1.29"  # as the chart declares


def kubectl(plane, *arguments):
    cache = f"--cache-dir={plane.directory / 'kubectl'}"
    return run(binary("kubectl", plane.version), f"--kubeconfig={plane.kubeconfig()}", cache, *arguments)


def may(api, user, verb, resource, **attributes):
    spec = {"user": user, "resourceAttributes": {"verb": verb, "resource": resource, **attributes}}
    review = api.request("POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews", {"spec": spec})
    return review["status"]["allowed"]


def denied_requests(plane):
    return plane.apiserver.metric("authorization_attempts_total", result="no-opinion")


def exercise(lab, extender, scheduler_name):
    """Make scheduler and extender bind, refuse, report and preempt."""
    api = lab.api

    def web(name, **spec):
        return pod(name, WEB, cpu=3, apart=[term(WEB)], schedulerName=scheduler_name, **spec)

    wait_for(lambda: extender.metric("kube_extender_leader") == 1)
    api.create_all([node("n1"), node("n2"), priority_class("high", 1000)])
    api.create_all([web("web-1"), web("web-2")])
    wait_for(lambda: sorted(api.placements().values()) == ["n1", "n2"])

    api.create(pod("repelled", apart=[term(WEB)], schedulerName=scheduler_name))
    wait_for(lambda: "anti-affinity" in api.why_pending("repelled"))
    wait_for(lambda: api.events("repelled"))
    api.delete("Pod", "repelled")

    api.create(web("urgent", priorityClassName="high", nodeSelector={HOSTNAME: "n1"}))
    wait_for(lambda: api.node_of("urgent") == "n1")

    # There is room, so in offload mode it is the extender that evicts.
    api.create(pod("loner", apart=[term(WEB)], priorityClassName="high", schedulerName=scheduler_name))
    wait_for(lambda: api.placements() == {"urgent": "n1", "loner": "n2"})
    wait_for(lambda: extender.metric("kube_extender_binds_total", outcome="bound") == 4)


@pytest.mark.parametrize(("mode", "kubernetes_version"), [("alongside", "1.34"), ("full", OLDEST)])
def test_the_charts_pod_schedules_under_its_service_account(lab, plane, mode):
    chart.install(plane.kubeconfig(), {"mode": mode})
    replica = installed_pod(lab, NAME)
    denied = denied_requests(plane)

    extender = replica.extender()
    replica.scheduler("scheduler")
    exercise(lab, extender, NAME)

    assert denied_requests(plane) == denied, "a request was forbidden; see the logs"
    assert extender.status("/bind") == 404, "the port that the Service exposes must serve no verb"


def test_the_service_monitor_reaches_the_schedulers_own_metrics(lab, plane, api):
    chart.install(plane.kubeconfig())
    manifests = chart.render({"monitoring": {"serviceMonitor": True}})
    endpoint = chart.one(manifests, "ServiceMonitor")["spec"]["endpoints"][1]
    exposed = {each["name"]: each["targetPort"] for each in api.get("Service", NAME, NAME)["spec"]["ports"]}
    replica = installed_pod(lab, NAME)
    replica.extender()
    scheduler = replica.scheduler("scheduler")
    assert (exposed[endpoint["port"]], scheduler.url.partition(":")[0]) == (
        SCHEDULER_PORT,
        endpoint["scheme"],
    )

    binding = {
        "kind": "ClusterRoleBinding",
        "metadata": {"name": "prometheus"},
        "roleRef": {"kind": "ClusterRole", "name": "system:monitoring"},
        "subjects": [{"kind": "ServiceAccount", "name": "prometheus", "namespace": "default"}],
    }
    api.create_all([{"kind": "ServiceAccount", "metadata": {"name": "prometheus"}}, binding])
    prometheus = Api(scheduler.url, token=api.token("prometheus"), cert_reqs="CERT_NONE")
    assert "scheduler_pending_pods" in prometheus.request("GET", endpoint["path"])["message"]
    assert scheduler.status(endpoint["path"]) == 403


def test_values_saved_with_the_first_release_upgrade_and_take_the_new_ones(plane, api, tmp_path):
    """`--reuse-values` keeps the old chart's defaults, so the later values are absent."""
    first = shutil.copytree(chart.CHART, tmp_path / "chart")
    values = yaml.safe_load((first / "values.yaml").read_text())
    for section, key in [("config", "topologySpread"), ("scheduler", "pluginConfig")]:
        del values[section][key]
    values = {k: v for k, v in values.items() if k not in ("affinity", "flowSchema", "podLabels", "routing")}
    (first / "values.yaml").write_text(yaml.safe_dump(values))
    run(
        binary("helm"),
        "install",
        NAME,
        first,
        "-n",
        NAME,
        "--create-namespace",
        "--kubeconfig",
        plane.kubeconfig(),
        "--set=replicas=3",
    )

    chart.install(plane.kubeconfig(), {}, "--reuse-values", "--set=mode=full,podLabels.team=core")

    spec = api.get("Deployment", NAME, NAME)["spec"]
    assert (spec["replicas"], spec["template"]["metadata"]["labels"]["team"]) == (3, "core")
    assert "qps: 500" in api.get("ConfigMap", NAME, NAME)["data"]["scheduler.yaml"]


def test_the_extenders_own_role_suffices_for_every_feature(lab, plane, api):
    """The scheduler's roles, bound to the same account, would hide a gap in ours."""
    install_resource_flavors(api)
    chart.install(plane.kubeconfig(), {"mode": "offload", "config": {"flavors": [{"name": "spot"}]}})
    for binding in (f"{NAME}-scheduler", f"{NAME}-volumes"):
        assert api.delete("ClusterRoleBinding", binding)
    wait_for(lambda: not may(api, SERVICE_ACCOUNT, "list", "endpoints"))
    replica = installed_pod(lab, NAME, hostname=socket.gethostname())
    denied = denied_requests(plane)

    extender = replica.extender()
    configuration = yaml.safe_load(replica.read("config", "scheduler.yaml"))
    lab.scheduler(configuration, leader_elect=True)
    exercise(lab, extender, NAME)

    api.create_all([pool_node("n3", "spot"), resource_flavor("spot", nodeLabels={"pool": "spot"})])
    api.create(gated("flavored", schedulerName=NAME))
    wait_for(lambda: api.node_of("flavored") == "n3")

    api.create_all(
        [pool_node("n4", "box", taints=[taint("box")]), runtime_class("box", nodeSelector={"pool": "box"})]
    )
    api.create(pod("boxed", runtimeClassName="box", schedulerName=NAME))
    api.patch("RuntimeClass", "box", {"scheduling": {"tolerations": [toleration("box")]}})
    wait_for(lambda: api.node_of("boxed") == "n4")

    assert denied_requests(plane) == denied, "a request was forbidden; see the logs"


def test_the_plain_manifests_apply_and_meet_the_restricted_pod_security_standard(plane, api):
    # Pod security reports on a Deployment as a warning.
    kubectl(plane, "apply", "--warnings-as-errors", "--kustomize", chart.DEPLOY / "manifests")

    template = api.get("Deployment", NAME, NAME)["spec"]["template"]
    replica = {"kind": "Pod", "metadata": {"name": "replica", "namespace": NAME}, "spec": template["spec"]}
    assert api.create(replica)
    wait_for(lambda: may(api, SERVICE_ACCOUNT, "create", "pods", subresource="binding"))
    assert not may(api, SERVICE_ACCOUNT, "get", "secrets", namespace=NAME)


def test_the_flow_schemas_give_it_the_default_schedulers_share(plane, api):
    chart.install(plane.kubeconfig(), {"flowSchema": True})
    account = Api(plane.url, token=api.token(NAME, NAME), ca_certs=str(plane.ca))

    def served(schema, level):
        name = "apiserver_flowcontrol_dispatched_requests_total"
        return plane.apiserver.metric(name, flow_schema=schema, priority_level=level)

    wait_for(
        lambda: may(
            api, SERVICE_ACCOUNT, "get", "leases", group="coordination.k8s.io", name=NAME, namespace=NAME
        )
    )
    wait_for(lambda: account.list("Namespace") and served(NAME, "workload-high"))
    wait_for(
        lambda: not account.find("Lease", NAME, NAME) and served(f"{NAME}-leader-election", "leader-election")
    )


@pytest.mark.parametrize("kubernetes_version", [OLDEST])
def test_the_kubeadm_recipe_grants_what_the_extender_needs(lab, plane):
    """On the oldest release, whose scheduler may do the least. tests/kubelet runs the static pod."""
    kubectl(plane, "apply", "--filename", chart.DEPLOY / "kubeadm" / "rbac.yaml")
    user, lease = "system:kube-scheduler", {"name": "kube-scheduler", "namespace": "kube-system"}
    wait_for(lambda: may(lab.api, user, "list", "runtimeclasses", group="node.k8s.io"))
    assert may(lab.api, user, "watch", "leases", group="coordination.k8s.io", **lease)
    assert may(lab.api, user, "create", "events")
    assert may(lab.api, user, "create", "pods", subresource="binding")
    assert may(lab.api, user, "patch", "pods", subresource="status")
    denied = denied_requests(plane)

    follow = ["--leader-lease=kube-system/kube-scheduler"]
    extender = lab.extender(kubeconfig=plane.kubeconfig(user=user), flags=follow)
    lab.scheduler(scheduler_config.ours("alongside", extender.url), leader_elect=True, wait=False)
    exercise(lab, extender, "default-scheduler")

    assert denied_requests(plane) == denied, "a request was forbidden; see the logs"
