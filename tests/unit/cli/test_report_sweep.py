"""What `report` finds on random clusters. REPORT_SEEDS=0-99 tries more."""

import shlex

import pytest

from extender.explain.report.screen import Screen
from tests.lab.command_line import answer, run
from tests.lab.objects import deployment, node, running
from tests.lab.seeds import seeds
from tests.lab.weak_cluster import WEAKNESSES, WeakCluster


@pytest.mark.parametrize("seed", seeds("REPORT_SEEDS", "0"))
def test_all_planted_weaknesses_are_found_and_nothing_else(snapshot, seed):
    cluster = WeakCluster(seed, nodes=24, pods=130, weaknesses=len(WEAKNESSES))
    source = snapshot(*cluster.objects)
    findings, found = answer("report", *source)["findings"], {}
    for each in findings:
        found.setdefault(each["subject"], set()).add(each["check"])
    assert found.keys() == cluster.planted.keys()
    assert {name: checks & found[name] for name, checks in cluster.planted.items()} == cluster.planted
    shown = {
        command: run(*shlex.split(command)[1:], *source) for command in {each["command"] for each in findings}
    }
    for each in findings:
        result = shown[each["command"]]
        assert each["subject"] in result.output, each
        if "has all of its" in each["message"]:
            assert f"{each['subject']} loses all of its" in result.output
        elif "would reject" in each["message"]:
            assert result.exit_code == 2
        else:
            assert result.exit_code == {"no": 1, "unknown": 3}[each["answer"]], each


def test_a_sound_cluster_gets_a_short_yes(snapshot):
    result = run("report", *snapshot(*WeakCluster(1, weaknesses=0).objects))
    assert (result.exit_code, len(result.stdout.splitlines())) == (0, 2)
    assert result.stdout.startswith("Yes: ")


@pytest.mark.parametrize("seed", seeds("REPORT_SEEDS", "0-1"))
def test_what_is_screened_out_would_have_passed(snapshot, monkeypatch, seed):
    """Some nodes are nearly full, so that sums clear some pods and not others."""
    cluster = WeakCluster(seed, nodes=21, pods=150, weaknesses=8)
    names = [f"n{index:04}" for index in range(21)]
    large = deployment("large", 0, cpu=11 + seed % 3)
    source = snapshot(*cluster.objects, *running(large, *names[: 9 + seed * 5 % 13]))
    monkeypatch.setattr("extender.explain.chance.MOST_REPLAYS", 2)
    monkeypatch.setattr("extender.explain.report.disruptions.SMALL_ZONE", 0)
    cleared, finds_room = [], Screen.finds_room
    monkeypatch.setattr(
        Screen, "finds_room", lambda *given: cleared.append(finds_room(*given)) or cleared[-1]
    )

    def found():
        return {f["id"]: (f["answer"], f["nodes"], f["zones"]) for f in answer("report", *source)["findings"]}

    screened = found()
    monkeypatch.setattr(Screen, "needs", lambda *_: None)
    assert (screened, set(cleared)) == (found(), {True, False})


def test_room_that_only_just_runs_out_in_a_large_zone_is_found(snapshot):
    def asked(each_node):
        names = [f"n{index}" for index in range(30)]
        nodes = [node(name, zone="abc"[index % 3], cpu=30) for index, name in enumerate(names)]
        apps = [pod for i in range(each_node) for pod in running(deployment(f"w{i}", 0, cpu=1), *names)]
        return answer("report", *snapshot(*nodes, *apps))["answer"]

    assert (asked(19), asked(21)) == ("yes", "no")


@pytest.mark.parametrize("seed", seeds("REPORT_SEEDS", "2"))
def test_whatever_a_single_drain_or_rollout_fails_on_is_found(snapshot, monkeypatch, seed):
    monkeypatch.setattr("extender.explain.chance.MOST_REPLAYS", 2)
    objects, names = WeakCluster(seed, pods=90, weaknesses=8).objects, [f"n{index:04}" for index in range(18)]
    source = snapshot(*objects, *running(deployment("large", 0, cpu=12), *names[: 12 + seed % 7]))
    findings = answer("report", *source)["findings"]
    undrainable = {name for name in names if run("simulate", "drain", name, *source).exit_code}
    assert undrainable == {name for each in findings if each["check"] == "drain" for name in each["nodes"]}
    stuck = set()
    for each in (each for each in objects if each["kind"] in ("Deployment", "StatefulSet", "DaemonSet")):
        name, namespace = each["metadata"]["name"], each["metadata"]["namespace"]
        if run("explain", f"{each['kind']}/{name}", "-n", namespace, *source).exit_code:
            stuck.add(f"{namespace}/{name}")
    assert stuck == {each["subject"] for each in findings if each["check"] == "rollout"}
    assert undrainable | stuck
