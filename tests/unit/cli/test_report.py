"""`report`: its findings, its scope, its baseline and its forms."""

import json
from pathlib import Path
from xml.etree import ElementTree

import pytest

from tests.lab.command_line import answer, first_line, run
from tests.lab.objects import ZONE, deployment, disruption_budget, job, node, pod, running, term, unreachable
from tests.lab.pools import ARCH, launched, node_pool, only

NODES = [node(f"n{index}", zone="ab"[index % 2]) for index in range(4)]
WEB = deployment("web", 4)
SOUND = [*NODES, WEB, *running(WEB, "n0", "n1", "n2", "n3")]
BLOCKING = disruption_budget("web", {"app": "web"}, maxUnavailable=0)
HUDDLED = deployment("api", 2, namespace="shop")
WEAK = [*SOUND, BLOCKING, HUDDLED, *running(HUDDLED, "n0", "n2")]


def report(snapshot, cluster, *options):
    return answer("report", *options, *snapshot(*cluster))


def found(*given):
    return [(each["check"], each["subject"], each["severity"]) for each in report(*given)["findings"]]


def test_one_budget_that_blocks_every_drain_is_one_finding_with_a_fix(snapshot):
    [finding] = report(snapshot, [*SOUND, BLOCKING])["findings"]
    assert (finding["kind"], finding["nodes"]) == ("PodDisruptionBudget", ["n0", "n1", "n2", "n3"])
    assert finding["fixes"] == ["In the budget default/web, set maxUnavailable: 1."]
    assert finding["command"] == "kube-extender simulate drain n0"


def test_the_worst_come_first_and_a_huddle_gets_a_fix(snapshot):
    assert found(snapshot, WEAK) == [("outage", "shop/api", "high"), ("drain", "default/web", "medium")]
    assert f"by {ZONE}, with maxSkew: 1" in report(snapshot, WEAK)["findings"][0]["fixes"][0]
    assert first_line("report", *snapshot(*WEAK)) == (1, "No: 2 findings.")


def test_one_zone_is_no_weakness_where_there_is_no_other(snapshot):
    told = report(
        snapshot, [node("n0", zone="a"), node("n2", zone="a"), HUDDLED, *running(HUDDLED, "n0", "n2")]
    )
    assert (told["exit"], told["warnings"]) == (0, ["No zone was lost, as there are not two"])


def test_a_node_that_is_down_already_is_named(snapshot):
    told = report(snapshot, [*SOUND, unreachable(node("gone", zone="a"))])
    assert (told["exit"], told["tried"]) == (0, {"nodes": 4, "zones": 2, "rollouts": 1})
    assert "gone" in told["warnings"][0]


@pytest.mark.parametrize(
    ("options", "subjects"),
    [
        (["-n", "shop"], ["shop/api"]),
        (["-l", "app=web"], ["default/web"]),
        (["-n", "shop", "-l", "app=web"], []),
    ],
)
def test_it_narrows_to_a_team(snapshot, options, subjects):
    assert [subject for _, subject, _ in found(snapshot, WEAK, *options)] == subjects


@pytest.mark.parametrize(
    ("pools", "status"),
    [([], 1), ([node_pool("general")], 0), ([node_pool("general", only(ARCH, "arm64"))], 3)],
)
def test_what_an_autoscaler_would_mend_is_no_finding(snapshot, pools, status):
    full = deployment("web", 2, cpu=3, unavailable=0)
    told = report(snapshot, [launched("n1"), launched("n2"), full, *running(full, "n1", "n2"), *pools])
    assert (told["exit"], len(told["findings"])) == (status, 3 * bool(status))


def test_a_close_call_is_unknown_as_in_simulate(snapshot):
    apps = [pod for i, cpu in enumerate((2, 3)) for pod in running(deployment(f"w{i}", 1, cpu=cpu), "n0")]
    cluster = [node("n0", cpu=5), node("n1", cpu=3), node("n2", cpu=2), *apps]
    assert answer("simulate", "drain", "n0", *snapshot(*cluster))["close"]
    assert ("drain", "default/w1", "unknown") in found(snapshot, cluster)
    assert first_line("report", *snapshot(*cluster))[1].startswith("Cannot tell: ")


def run_of_a_cron_job(minute, home):
    made = job(f"backup-{minute}", 1)
    made["spec"]["backoffLimit"] = 0
    return made, *running(made, home)


def test_a_baseline_outlasts_pods_and_nodes_and_fails_on_what_is_new_or_worse(snapshot, tmp_path):
    baseline = tmp_path / "baseline.json"
    baseline.write_text(
        run("report", "-o", "json", *snapshot(*WEAK, *run_of_a_cron_job(29000001, "n1"))).stdout
    )
    later = (
        json.dumps([*WEAK, *run_of_a_cron_job(29000002, "n3")]).replace('"n0"', '"m0"').replace("5d8", "77f")
    )
    told = report(snapshot, json.loads(later), "--baseline", baseline)
    assert (told["exit"], [each["new"] for each in told["findings"]]) == (0, [False] * 4)

    tied = deployment("api", 2, namespace="shop", nodeSelector={ZONE: "a"})
    worse = [*SOUND, BLOCKING, tied, *running(tied, "n0", "n2"), pod("stuck", cpu=99)]
    told = report(snapshot, worse, "--baseline", baseline)
    assert (told["exit"], {each["subject"] for each in told["findings"] if each["new"]}) == (
        1,
        {"shop/api", "default/stuck"},
    )


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_baseline_of_version_1_is_read(snapshot, tmp_path, encoding):
    (baseline := tmp_path / "baseline.json").write_text(
        Path(__file__).with_name("report-v1.json").read_text(), encoding
    )
    assert first_line("report", "--baseline", baseline, *snapshot(*WEAK)) == (
        0,
        "Yes: nothing new. The baseline has all of the 2 findings.",
    )


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("No: 2 findings.", "report -o json"),
        ('{"answer": "no"}', "is not a report"),
        ('{"reportVersion": 2}', "Upgrade"),
        ('{"reportVersion": 1, "findings": [{"id": "x", "severity": "bad"}]}', "findings[0].severity"),
    ],
)
def test_a_bad_baseline_is_refused(snapshot, tmp_path, text, problem):
    (baseline := tmp_path / "baseline.json").write_text(text)
    status, line = first_line("report", "--baseline", baseline, *snapshot(*SOUND))
    assert (status, problem in line, "baseline.json" in line) == (2, True, True)


def test_a_dump_that_surely_lacks_budgets_gives_no_yes(snapshot):
    contents = {"apiVersion": "kube-extender.dev/v1", "kind": "Snapshot", "version": 1, "namesEveryGap": True}
    cluster = [*SOUND, contents | {"listed": ["Node", "Pod"]}]
    assert "poddisruptionbudgets" in report(snapshot, cluster)["unknown"][0]
    assert junit("report", *snapshot(*cluster)) == (3, 0, 1)


def junit(*arguments):
    result = run(*arguments, "-o", "junit")
    root = ElementTree.fromstring(result.stdout_bytes)
    counts = [len(root.findall(f"testsuite/testcase{each}")) for each in ("", "/failure", "/error")]
    assert counts == [int(root.get(each)) for each in ("tests", "failures", "errors")]
    assert counts[0]
    return result.exit_code, *counts[1:]


def test_junit_fails_where_the_command_does(snapshot):
    odd = deployment("<\x1b&]]>", 2, {"app": "odd"}, apart=[term({"app": "odd"})])
    questions = [("report",), ("simulate", "drain", "n0"), ("audit",)]
    assert [junit(*each, *snapshot(*SOUND)) for each in questions] == [(0, 0, 0)] * 3
    cluster = snapshot(*SOUND, BLOCKING, *running(odd, "n0", "n0"))
    assert [junit(*each, *cluster) for each in questions] == [(1, 3, 0), (1, 1, 0), (1, 2, 0)]
    assert junit("audit", "--fail-on-drift", *cluster) == (1, 3, 0)


def test_metrics_need_a_live_cluster(snapshot):
    result = run("report", "--metrics-listen", "127.0.0.1:0", *snapshot(*SOUND))
    assert (result.exit_code, "live cluster" in result.stderr) == (2, True)
