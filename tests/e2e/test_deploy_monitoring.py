"""The dashboard and the alert rules, against what the extender exports and under a real Prometheus."""

import json
import re
from urllib.parse import urlencode

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.lab import chart
from tests.lab.binaries import binary
from tests.lab.chart import NAME
from tests.lab.objects import node, pod
from tests.lab.process import Process, free_port
from tests.lab.read_only import is_allowed
from tests.lab.scheduler_config import KUBE_EXTENDER
from tests.lab.waiting import wait_for

MONITORED = {"monitoring": {"serviceMonitor": True, "alerts": True, "dashboard": True}}
SUFFIXES = {"counter": ["_total"], "gauge": [""], "histogram": ["_bucket", "_count", "_sum"]}


@pytest.fixture(scope="module")
def manifests():
    return chart.render(MONITORED)


@pytest.fixture
def rule_groups(manifests):
    return chart.one(manifests, "PrometheusRule")["spec"]["groups"]


@pytest.fixture
def dashboard(manifests):
    (holder,) = (each for each in manifests if "grafana_dashboard" in each["metadata"]["labels"])
    return json.loads(holder["data"]["kube-extender.json"])


def start_prometheus(lab, rule_groups, jobs):
    """Returns a function that runs a query."""
    config = {
        "global": {"scrape_interval": "250ms", "evaluation_interval": "250ms"},
        "rule_files": [str(lab.write("rules", {"groups": rule_groups}))],
        "scrape_configs": jobs,
    }
    address = f"127.0.0.1:{free_port()}"
    command = [
        binary("prometheus"),
        f"--config.file={lab.write('prometheus', config)}",
        f"--storage.tsdb.path={lab.path('tsdb')}",
        f"--web.listen-address={address}",
    ]
    prometheus = lab.run(
        Process(command, lab.path("prometheus.log"), f"http://{address}", ready_path="/-/ready")
    )

    def query(expression):
        expression = expression.replace("$job", NAME).replace("$__rate_interval", "1m")
        reply = prometheus.post(f"/api/v1/query?{urlencode({'query': expression})}", None)
        assert reply["status"] == "success", (expression, reply)
        return reply["data"]["result"]

    return query


def test_the_report_alone_finds_a_weakness_and_alerts_on_it(lab, plane, api):
    values = {"scheduler": {"enabled": False}, "report": {"enabled": True, "intervalSeconds": 1}}
    rendered, name = chart.render(values | MONITORED), f"{NAME}-report"
    assert {each["metadata"]["name"] for each in rendered} == {name, NAME, f"{NAME}-dashboard"}
    chart.install(plane.kubeconfig(), values)
    assert [each["metadata"]["name"] for each in api.list("Deployment")] == [name]
    [container] = chart.one(rendered, "Deployment")["spec"]["template"]["spec"]["containers"]
    address, token = f"127.0.0.1:{free_port()}", api.token(name, NAME)
    arguments = [each.replace("0.0.0.0:8889", address) for each in container["args"]]
    api.create_all([node("n1"), node("n2")])
    wait_for(lambda: is_allowed(plane, token))
    command = [KUBE_EXTENDER, *arguments, "--kubeconfig", plane.kubeconfig(token=token)]
    monitor = lab.run(Process(command, lab.path("report.log"), f"http://{address}", ready_path="/healthz"))
    targets = [{"targets": [address], "labels": {"namespace": NAME}}]
    groups = chart.one(rendered, "PrometheusRule")["spec"]["groups"]
    query = start_prometheus(
        lab, groups, [{"job_name": name, "honor_labels": True, "static_configs": targets}]
    )

    def alerts():
        return {
            tuple(map(each["metric"].get, ("alertname", "check", "namespace"))) for each in query("ALERTS")
        }

    wait_for(lambda: query("kube_extender_report_findings == 0") and not alerts())
    api.create(pod("bare", node="n1"))
    wait_for(
        lambda: alerts() == {("KubeExtenderReportFindings", each, "default") for each in ("drain", "outage")}
    )
    panels = json.loads(chart.one(rendered, "ConfigMap")["data"]["kube-extender.json"])["panels"]
    assert all(query(each["targets"][0]["expr"]) for each in panels[-3:])
    api.delete("Pod", "bare")
    wait_for(lambda: not alerts())
    assert (monitor.terminate(), "WARNING" in monitor.log()) == (0, False)
    wait_for(lambda: {alert for alert, *_ in alerts()} == {"KubeExtenderReportStale"})


def test_dashboard_and_alerts_name_only_metrics_that_exist(lab, dashboard, rule_groups):
    families = text_string_to_metric_families(lab.extender().metrics())
    exported = {family.name + suffix for family in families for suffix in SUFFIXES.get(family.type, [])}

    for source in (dashboard, rule_groups):
        named = set(re.findall(r"\w+_\w+(?=\{|, job\))", json.dumps(source)))
        assert len(named) > 5
        assert named - {"scheduler_schedule_attempts_total"} <= exported


def test_prometheus_runs_every_query_and_alerts_when_the_extender_dies(
    lab, manifests, dashboard, rule_groups
):
    extender, scheduler = lab.start(podMaxBackoffSeconds=1)
    lab.api.create_all([node("n1"), pod("placed"), pod("too-big", cpu=1000)])
    wait_for(lambda: lab.api.node_of("placed") and lab.api.why_pending("too-big"))

    def job(name, process, **access):
        scheme, _, address = process.url.partition("://")
        targets = [{"targets": [address], "labels": {"namespace": NAME}}]
        return {"job_name": name, "scheme": scheme, "static_configs": targets, **access}

    [relabeling] = chart.one(manifests, "ServiceMonitor")["spec"]["endpoints"][1]["relabelings"]
    access = {"tls_config": {"ca_file": str(lab.plane.ca)}}
    query = start_prometheus(
        lab, rule_groups, [job(NAME, extender), job(relabeling["replacement"], scheduler, **access)]
    )

    def alerts():
        return {series["metric"]["alertname"] for series in query("ALERTS")}

    wait_for(lambda: len(query("up == 1")) == 2 and not alerts())
    answered = [
        t["expr"] for panel in dashboard["panels"] for t in panel.get("targets", ()) if query(t["expr"])
    ]
    assert any("cache_objects" in expression for expression in answered)

    extender.kill()
    wait_for(lambda: alerts() == {"KubeExtenderNotScheduling"})
    lab.api.create(pod("stuck"))
    wait_for(lambda: alerts() == {"KubeExtenderNotScheduling", "KubeExtenderSchedulerErrors"})


@pytest.mark.parametrize(
    ("stopped", "leader", "by_batch", "raised"),
    [
        (1, 1, 0, ["KubeExtenderBatchesStopped", "KubeExtenderSchedulerErrors"]),
        (0, 1, 100, []),
        (1, 0, 100, []),
    ],
)
def test_alerts_allow_for_batches(lab, rule_groups, stopped, leader, by_batch, raised):
    """Half of the scheduler's own attempts fail, which matters only if batches place few pods."""

    def series(name, value, job=NAME, **labels):
        return {
            "record": name,
            "expr": f"vector({value})",
            "labels": {"job": job, "namespace": NAME, **labels},
        }

    made_up = [
        series("kube_extender_batches_stopped", stopped),
        series("kube_extender_leader", leader),
        series("kube_extender_placed_pods_total", f"time() * {by_batch}", by="batch"),
        *(
            series("scheduler_schedule_attempts_total", "time()", f"{NAME}-scheduler", result=result)
            for result in ("error", "scheduled")
        ),
    ]
    [group] = rule_groups
    query = start_prometheus(lab, [group | {"rules": made_up + group["rules"]}], [])
    wait_for(lambda: query("count_over_time(kube_extender_leader[1m]) > 3"))  # rates need two rounds
    found = {each["metric"]["alertname"] for each in query("ALERTS")}
    assert found - {"KubeExtenderNotScheduling"} == set(raised)
