"""What Helm renders. test_deploy.py runs it."""

import msgspec
import pytest
import yaml

from extender.config import Settings, parse_settings
from extender.files.settings import read_settings
from tests.lab import chart, scheduler_config
from tests.lab.binaries import binary, run
from tests.lab.chart import NAME, one
from tests.lab.objects import expression, node_affinity, taint

NOTHING_OPTIONAL = {"preemption": {"evictForAffinity": "never"}, "runtimeClasses": {"live": False}}
BY_RACK = {"maxSkew": 1, "topologyKey": "rack", "whenUnsatisfiable": "DoNotSchedule"}
PACKED = {"name": "NodeResourcesFit", "args": {"scoringStrategy": {"type": "MostAllocated"}}}
RATE = {"clientConnection": {"qps": 500, "burst": 1000}}
INLINE_FLAVOR = {"name": "spot", "nodeLabels": {"pool": "spot"}}


def files(manifests):
    return {name: yaml.safe_load(text) for name, text in one(manifests, "ConfigMap")["data"].items()}


def template(manifests):
    return one(manifests, "Deployment")["spec"]["template"]


def permissions(config):
    manifests = chart.render({"config": config})
    rules = one(manifests, "ClusterRole")["rules"] + one(manifests, "Role")["rules"]
    return {(verb, resource) for rule in rules for verb in rule["verbs"] for resource in rule["resources"]}


def test_helm_finds_nothing_to_warn_of():
    assert "0 chart(s) failed" in run(binary("helm"), "lint", "--strict", chart.CHART)


@pytest.mark.parametrize("mode", ["alongside", "offload", "full"])
@pytest.mark.parametrize("spread", [{}, {"defaultingType": "List", "defaultConstraints": [BY_RACK]}])
def test_the_scheduler_configuration_is_what_the_command_prints(mode, spread, tmp_path):
    affinity = {"hardPodAffinityWeight": 7, "ignorePreferredTermsOfExistingPods": True}
    values = {
        "mode": mode,
        "schedulerName": "second",
        "config": {"affinity": affinity, "topologySpread": spread},
        "scheduler": {"pluginConfig": [PACKED] if spread else []},
    }
    rendered = files(chart.render(values, namespace="scheduling"))
    config = tmp_path / "extender.yaml"
    config.write_text(yaml.safe_dump(rendered["extender.yaml"]))

    flags = ["--scheduler-name=second", "--lease-namespace=scheduling", f"--config={config}"]
    assert rendered["scheduler.yaml"] == scheduler_config.ours(mode, "http://127.0.0.1:8888", *flags) | RATE
    assert rendered["extender.yaml"]["schedulerNames"] == ["second"]


def test_the_default_leaves_the_stock_plugin_on():
    assert files(chart.render()) == files(chart.render({"mode": "alongside"}))


def test_the_chart_offers_every_setting_at_the_extenders_default():
    def spelled_out(value):
        if not isinstance(value, msgspec.Struct):
            return value
        return {f.encode_name: spelled_out(getattr(value, f.name)) for f in msgspec.structs.fields(value)}

    offered = yaml.safe_load((chart.CHART / "values.yaml").read_text())["config"]
    assert offered | {"schedulerNames": [NAME], "profiles": []} == spelled_out(
        Settings(scheduler_names=[NAME])
    )
    assert parse_settings(files(chart.render())["extender.yaml"]) == Settings(scheduler_names=[NAME])


def test_the_settings_of_batches_reach_the_extender():
    text = one(chart.render({"config": {"batching": False, "writesPerSecond": 10**6}}), "ConfigMap")["data"]
    settings = read_settings(text["extender.yaml"].encode())
    assert (settings.batching, settings.writes_per_second) == (False, 10**6)


def test_flavors_reach_the_extender():
    flavors = [
        {"name": "reserved"},
        INLINE_FLAVOR | {"nodeTaints": [taint("spot", "true")], "autoscaled": True},
    ]

    rendered = files(chart.render({"config": {"flavors": flavors}}))["extender.yaml"]

    assert parse_settings(rendered).flavors == parse_settings({"flavors": flavors}).flavors


def test_scheduler_settings_join_its_configuration():
    settings = {"clientConnection": {"qps": 200}, "percentageOfNodesToScore": 30}

    rendered = files(chart.render({"scheduler": {"settings": settings}}))

    assert rendered["scheduler.yaml"] == files(chart.render())["scheduler.yaml"] | settings | {
        "clientConnection": {"qps": 200, "burst": 1000}
    }


def test_the_extender_gets_the_plugin_arguments_that_it_follows():
    plugins = [PACKED, {"name": "VolumeBinding", "args": {"bindTimeoutSeconds": 60}}]

    rendered = files(chart.render({"mode": "full", "scheduler": {"pluginConfig": plugins}}))

    assert rendered["scheduler.yaml"]["profiles"][0]["pluginConfig"] == plugins
    assert parse_settings(rendered["extender.yaml"]).profile_of(NAME).strategy == "MostAllocated"


def test_routing_takes_the_stable_api_where_there_is_one():
    manifests = chart.render({"routing": {"enabled": True}}, cluster_version="v1.36.0-eks-1")

    assert one(manifests, "MutatingAdmissionPolicy")["apiVersion"] == "admissionregistration.k8s.io/v1"


@pytest.mark.parametrize(
    ("values", "restarts"),
    [
        ({"mode": "offload"}, True),
        ({"config": {"preemption": {"disruptionBudgets": "strict"}}}, True),
        ({"replicas": 3}, False),
    ],
)
def test_pods_are_replaced_when_their_configuration_changes(values, restarts):
    assert (template(chart.render(values)) != template(chart.render())) == restarts


def test_with_every_feature_off_it_writes_only_what_scheduling_needs():
    granted = permissions(NOTHING_OPTIONAL)

    writes = {(verb, resource) for verb, resource in granted if verb not in {"get", "list", "watch"}}
    assert writes == {
        ("create", "pods/binding"),
        ("create", "events"),
        ("patch", "pods/status"),
        ("update", "leases"),
    }
    assert not {"*", "secrets", "configmaps"} & {resource for _, resource in granted}


@pytest.mark.parametrize(
    ("feature", "gained"),
    [
        ({"preemption": {"evictForAffinity": "sameNode"}}, {("delete", "pods")}),
        ({"runtimeClasses": {"live": True}}, {("patch", "pods")}),
        ({"flavors": [INLINE_FLAVOR]}, {("patch", "pods")}),
        (
            {"flavors": [{"name": "reserved", "autoscaled": True}, INLINE_FLAVOR]},
            {("patch", "pods"), ("list", "resourceflavors"), ("watch", "resourceflavors")},
        ),
    ],
)
def test_each_feature_brings_its_own_permissions(feature, gained):
    assert permissions(NOTHING_OPTIONAL | feature) ^ permissions(NOTHING_OPTIONAL) == gained


@pytest.mark.parametrize(
    ("values", "named"),
    [
        ({"mode": "fast"}, "mode"),
        ({"replica": 3}, "replica"),
        ({"schedulerName": "default-scheduler"}, "schedulerName"),
        ({"config": {"preemption": {"disruptionBudget": "strict"}}}, "disruptionBudget"),
        ({"config": {"writesPerSecond": 0}}, "writesPerSecond"),
        ({"config": {"flavors": [{"nodeLabels": {}}]}}, "name"),
        ({"scheduler": {"settings": {"extenders": []}}}, "extenders"),
        ({"scheduler": {"pluginConfig": [{"name": "InterPodAffinity", "args": {}}]}}, "config.affinity"),
        ({"podLabels": {"app.kubernetes.io/name": "x"}}, "app.kubernetes.io/name"),
        ({"routing": {"enabled": True}}, "needs MutatingAdmissionPolicy"),
        ({"monitoring": {"alerts": True}}, "needs monitoring.serviceMonitor"),
    ],
)
def test_bad_values_are_refused_by_name(values, named):
    with pytest.raises(RuntimeError, match=rf"(?s)Error:.*\b{named}\b"):
        chart.render(values)


@pytest.mark.parametrize(
    "reported", ["v1.33.5", "v1.33.5-eks-113cf36", "v1.33.5-gke.1080000", "v1.33.5+k3s1"]
)
def test_the_scheduler_image_follows_the_clusters_version(reported):
    scheduler = chart.containers(template(chart.render(cluster_version=reported)))["scheduler"]

    assert scheduler["image"].endswith("/kube-scheduler:v1.33.5")


def test_a_version_without_a_patch_number_names_an_image():
    scheduler = chart.containers(template(chart.render(cluster_version="1.34")))["scheduler"]

    assert scheduler["image"].endswith("/kube-scheduler:v1.34.0")


@pytest.mark.parametrize(
    ("cluster", "tag", "path"),
    [
        ("v1.30.9-eks-1", "", "/healthz"),
        ("v1.31.0-eks-1", "", "/readyz"),
        ("v1.31.4", "v1.30.2", "/healthz"),
        ("v1.34.3", "patched", "/readyz"),
    ],
)
def test_the_scheduler_is_probed_at_a_path_that_its_release_has(cluster, tag, path):
    manifests = chart.render({"scheduler": {"image": {"tag": tag}}}, cluster_version=cluster)

    assert chart.containers(template(manifests))["scheduler"]["readinessProbe"]["httpGet"]["path"] == path


def test_a_cluster_without_sidecar_containers_is_refused():
    with pytest.raises(RuntimeError, match="requires kubeVersion"):
        chart.render(cluster_version="v1.28.15")


def test_two_hardened_replicas_stand_behind_a_disruption_budget():
    manifests = chart.render()
    pod, budget = template(manifests), one(manifests, "PodDisruptionBudget")["spec"]

    assert one(manifests, "Deployment")["spec"]["replicas"] == 2
    assert (budget["maxUnavailable"], budget["selector"]["matchLabels"]) == (1, pod["metadata"]["labels"])
    for container in chart.containers(pod).values():
        assert container["securityContext"]["readOnlyRootFilesystem"]
        assert container["resources"]["requests"].keys() == {"cpu", "memory"}


def test_the_extender_starts_first_and_stops_last():
    spec = template(chart.render())["spec"]
    (sidecar,), (main,) = spec["initContainers"], spec["containers"]

    assert (sidecar["name"], sidecar["restartPolicy"], main["name"]) == ("extender", "Always", "scheduler")
    assert sidecar["startupProbe"]["httpGet"]["path"] == "/readyz"


def test_values_saved_with_the_first_chart_still_render():
    later = dict.fromkeys(("affinity", "flowSchema", "podLabels", "routing"))
    later |= {"config": {"topologySpread": None}, "scheduler": {"pluginConfig": None}}
    saved, current = chart.render(later), chart.render()

    assert files(saved)["scheduler.yaml"] == files(current)["scheduler.yaml"]
    assert parse_settings(files(saved)["extender.yaml"]) == parse_settings(files(current)["extender.yaml"])
    assert template(saved)["spec"] == template(current)["spec"]


def test_placement_values_reach_the_pod():
    values = {
        "affinity": node_affinity([expression("pool", "Exists")]),
        "imagePullSecrets": [{"name": "pull"}],
        "nodeSelector": {"pool": "system"},
        "priorityClassName": "system-cluster-critical",
        "tolerations": [{"operator": "Exists"}],
    }

    pod = template(chart.render(values | {"podLabels": {"team": "1"}}))

    assert {key: pod["spec"][key] for key in values} == values
    assert pod["metadata"]["labels"] == template(chart.render())["metadata"]["labels"] | {"team": "1"}


def test_the_service_monitor_leads_to_the_probe_port():
    manifests = chart.render({"monitoring": {"serviceMonitor": True, "labels": {"release": "prometheus"}}})
    monitor, service, pod = one(manifests, "ServiceMonitor"), one(manifests, "Service"), template(manifests)
    extender = chart.containers(pod)["extender"]
    (endpoint, _), (exposed, _), (port,) = (
        monitor["spec"]["endpoints"],
        service["spec"]["ports"],
        extender["ports"],
    )

    assert monitor["metadata"]["labels"]["release"] == "prometheus"
    assert monitor["spec"]["selector"]["matchLabels"] == service["metadata"]["labels"]
    assert service["spec"]["selector"] == pod["metadata"]["labels"]
    assert (endpoint["port"], exposed["targetPort"]) == (exposed["name"], port["containerPort"])
    assert f"--probe-listen=0.0.0.0:{port['containerPort']}" in extender["args"]
    assert service["metadata"]["name"] == NAME  # the job that the alerts select


def test_the_plain_manifests_are_the_charts_defaults():
    def by_identity(manifests):
        return {(each["kind"], each["metadata"]["name"]): each for each in manifests}

    built = by_identity(chart.documents(run(binary("kustomize"), "build", chart.DEPLOY / "manifests")))

    del built["Namespace", NAME]
    assert built == by_identity(chart.render()), "run `make manifests`"
