"""`explain` and `audit` as a user runs them."""

import json
import os
import pty
import subprocess
from pathlib import Path

import pytest
import yaml

from extender.model.labels import FLAVOR
from tests.lab.command_line import run
from tests.lab.objects import ZONE, deployment, node, pod, priority_class, stateful_set, taint, term
from tests.lab.scheduler_config import KUBE_EXTENDER
from tests.lab.volumes import bound, claim, storage_class

ROOT = Path(__file__).parents[3]
EXAMPLE = ["--snapshot", str(ROOT / "config/example-cluster.yaml")]
WEB = {"app": "web"}


@pytest.mark.parametrize("name", [("db-1", "-n", "shop"), ("shop/db-1",), ("pod/db-1", "-n", "shop")])
def test_a_pending_pod_as_json(name):
    result = run("explain", *name, *EXAMPLE, "-o", "json")
    [entry] = json.loads(result.stdout)["pods"]
    assert (result.exit_code, entry["pod"], entry["feasible"], entry["unchecked"]) == (1, "shop/db-1", [], [])
    assert entry["rejected"]["n2"][0] == {
        "rule": "podAntiAffinity",
        "message": f"its own anti-affinity to pods with app=db, by {ZONE} (zone=a)",
        "pods": ["shop/db-0"],
    }


def test_a_running_pod_is_not_in_its_own_way():
    result = run("explain", "shop/db-0", *EXAMPLE)
    assert result.exit_code == 0
    assert result.stdout.startswith(
        "shop/db-0 runs on n1. Scheduled again, it fits 2 of 4 nodes.\nFits: n1, n2\n"
    )


def test_pods_in_a_file_are_judged_each_on_its_own_and_other_kinds_passed_over(snapshot):
    first, second = (pod(name, WEB, namespace=None, apart=[term(WEB)], claims=["data"]) for name in "ba")
    manifests = [{"kind": "Service"}, first, priority_class("high", 5), second]
    second["spec"]["priorityClassName"] = "high"
    result = run("explain", *snapshot(node("n1")), "-n", "ops", "-o", "json", manifests=manifests)
    entries = [
        (each["pod"], each["feasible"], each["unchecked"]) for each in json.loads(result.stdout)["pods"]
    ]
    assert (result.exit_code, entries) == (
        3,
        [("ops/b", ["n1"], ["volumes"]), ("ops/a", ["n1"], ["volumes"])],
    )


def test_a_deadlock_as_json():
    result = run("explain", "-f", str(ROOT / "config/example-deployment.yaml"), *EXAMPLE, "-o", "json")
    answer = json.loads(result.stdout)
    rollout = answer["workloads"][0]["rollout"]
    assert (result.exit_code, len(answer["pods"]), rollout["finishes"], rollout["steps"]) == (1, 3, False, 1)


def test_the_answer_stays_on_one_screen(snapshot):
    nodes = [node(f"n{i}", cpu=i % 3, taints=[taint(f"team-{i % 40}")]) for i in range(600)]
    pods = [pod(f"web-{i}", WEB, node=f"n{i}") for i in range(400)]
    result = run("explain", *snapshot(*nodes, *pods), manifests=[pod("new", cpu=2, apart=[term(WEB)])])
    lines = result.stdout.splitlines()
    assert lines[0] == "default/new fits none of 600 nodes."
    assert lines[2].startswith("400 nodes: its own anti-affinity")
    assert len(lines) <= 24


def test_evictions_and_flavors_are_shown(snapshot, tmp_path):
    cluster = snapshot(node("n1", {"pool": "spot"}), pod("filler", node="n1", cpu=4, priority=-1))
    assert (
        "It would evict default/filler from n1."
        in run("explain", *cluster, manifests=[pod("p", cpu=1)]).stdout
    )
    flavors = [{"name": name, "nodeLabels": {"pool": name}} for name in ("reserved", "spot")]
    (config := tmp_path / "config.yaml").write_text(yaml.safe_dump({"flavors": flavors}))
    gated = run("explain", *cluster, "--config", str(config), manifests=[pod("p", gates=[FLAVOR])])
    assert "It would get the flavor spot.\n  not reserved: " in gated.stdout


@pytest.mark.parametrize("output", ["text", "json"])
def test_labels_cannot_act_on_the_terminal(snapshot, output):
    hostile = node("n1", taints=[taint("\x1b]0;title\x07[bold]\x9b\n")])
    printed = run("explain", *snapshot(hostile), "-o", output, manifests=[pod("p")]).stdout
    assert "[bold]" in printed
    assert printed.replace("\n", "").isprintable()


def test_a_snapshot_that_lacks_what_the_answer_needs_says_so(snapshot):
    cluster = snapshot(node("n1"), pod("old", WEB, node="n1"))
    assert run("explain", *cluster, manifests=[pod("p", apart=[term(WEB)])]).stderr == ""
    in_prod = term(WEB, namespaceSelector={"matchLabels": {"env": "prod"}})
    warned = run("explain", *cluster, manifests=[pod("p", apart=[in_prod])])
    assert "no namespaces, and the answer depends on them. Take a full snapshot with `kube" in warned.stderr
    stopped = run("explain", *cluster, manifests=[pod("p", runtimeClassName="kata")])
    assert (stopped.exit_code, "no runtimeclasses" in stopped.stderr) == (2, True)
    assert "has no nodes" in run("audit", *snapshot(pod("old"))).stderr


@pytest.mark.parametrize(
    ("arguments", "manifests", "words"),
    [
        (["db-1"], None, "pod default/db-1 not found; did you mean shop/db-1?"),
        ([], None, "either a POD or -f"),
        (["db-1", "--context", "x"], None, "--snapshot cannot be combined"),
        (["db-1", "--config", "absent.yaml"], None, "absent.yaml: No such file"),
        ([], [], "standard input: is empty"),
        ([], [deployment("web", "many")], "standard input: line 1: Deployment: spec.replicas: expected `int"),
    ],
)
def test_bad_input_exits_2(arguments, manifests, words):
    result = run("explain", *arguments, *EXAMPLE, manifests=manifests)
    assert (result.exit_code, result.stdout) == (2, "")
    assert words in result.stderr


def test_audit(snapshot):
    result = run("audit", *EXAMPLE, "-o", "json")
    [found] = json.loads(result.stdout)["violations"]
    assert (result.exit_code, found["pod"], found["node"], found["pods"]) == (
        1,
        "shop/cache-0",
        "n3",
        ["shop/db-0"],
    )
    clean = run("audit", *snapshot(node("n1"), pod("p", node="n1")))
    assert (clean.exit_code, clean.stdout) == (0, "Every required rule holds for 1 running pod.\n")


def test_a_terminal_gets_colour_and_progress():
    ours, theirs = pty.openpty()
    environment = {name: value for name, value in os.environ.items() if name != "NO_COLOR"} | {
        "TERM": "xterm"
    }
    subprocess.run([KUBE_EXTENDER, "audit", *EXAMPLE], stdout=theirs, stderr=theirs, env=environment)
    shown = os.read(ours, 1 << 16)
    os.close(ours)
    os.close(theirs)
    assert b"Reading the cluster" in shown
    assert b"\x1b[31m\x1b[1mA required rule" in shown


def test_a_reader_that_goes_away_ends_it_quietly():
    reading, writing = os.pipe()
    os.close(reading)
    done = subprocess.run([KUBE_EXTENDER, "audit", *EXAMPLE], stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert (done.returncode, done.stderr) == (141, b"")


def zonal(replicas):
    return stateful_set("db", replicas, apart=[term({"app": "db"})], templates=[claim("data", None)])


def test_a_stateful_set_reuses_the_claims_that_exist_and_gets_the_default_class_for_the_rest(snapshot):
    default = {"storageclass.kubernetes.io/is-default-class": "true"}
    nodes = [node(zone, zone=zone) for zone in "abc"]
    dump = snapshot(*nodes, pod("other"), *bound("data-db-0", on=(ZONE, "c")))
    result = run(
        "explain",
        *dump,
        "-o",
        "json",
        manifests=[zonal(3), storage_class("late", zones="b", annotations=default)],
    )
    pods = json.loads(result.stdout)["pods"]
    assert [(each["placedOn"], each["unchecked"]) for each in pods] == [("c", []), ("b", []), (None, [])]
    assert "its claim default/data-db-2" in pods[2]["rejected"]["a"][0]["message"]


def test_an_ephemeral_volume_and_a_claim_in_the_same_input_count_as_created(snapshot):
    scratch = {"name": "scratch", "ephemeral": {"volumeClaimTemplate": {"spec": claim("x", "west")["spec"]}}}
    shared = {"name": "shared", "persistentVolumeClaim": {"claimName": "shared"}}
    classes = [storage_class("west", zones="ab"), storage_class("east", zones="bc")]
    dump = snapshot(*(node(zone, zone=zone) for zone in "abc"), pod("other"), *classes)
    manifests = [deployment("web", 1, volumes=[scratch, shared]), claim("shared", "east")]
    [entry] = json.loads(run("explain", *dump, "-o", "json", manifests=manifests).stdout)["pods"]
    assert (entry["feasible"], entry["unchecked"]) == (["b"], [])


def test_a_dump_without_storage_leaves_volumes_unchecked_and_says_what_to_add(snapshot):
    result = run("explain", *snapshot(node("a"), pod("other")), manifests=[zonal(1)])
    assert (result.exit_code, "Not checked: volumes" in result.stdout) == (3, True)
    [line] = result.stderr.splitlines()
    assert "has no storageclasses" in line
    assert "`kube-extender snapshot FILE`" in line
