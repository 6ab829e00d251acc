"""`doctor` on snapshots and files."""

import pytest
import yaml

from extender.doctor import advice
from extender.model.priority_class import PREEMPT_AFTER
from tests.lab import scheduler_config
from tests.lab.command_line import answer, run
from tests.lab.flavors import GATE, GROUP_SIZE
from tests.lab.objects import (
    deployment,
    manifest,
    namespace,
    node,
    pod,
    preferred,
    priority_class,
    running,
    term,
)
from tests.unit.cli.conftest import snapshot  # noqa: F401

URL, WEB = "http://127.0.0.1:8888", {"app": "web"}
CAP = "kube-extender.dev/max-per-domain"
SECONDS = "preemption-toleration.scheduling.x-k8s.io/toleration-seconds"
PACKED = {"name": "NodeResourcesFit", "args": {"scoringStrategy": {"type": "MostAllocated"}}}
SPOT = {"name": "spot", "nodeLabels": {"pool": "spot"}}


@pytest.fixture
def doctor(snapshot, tmp_path):  # noqa: F811
    def examine(*objects, config=None, scheduler=None):
        flags = list(snapshot(node("n1"), pod("web", node="n1"), *objects))
        for flag, content in (("--config", config), ("--scheduler-config", scheduler)):
            if content is not None:
                (path := tmp_path / flag.strip("-")).write_text(yaml.safe_dump(content))
                flags += [flag, path]
        found = answer("doctor", *flags)
        assert found["exit"] == bool(found["problems"])
        assert all(each["message"] and each["fix"] for each in found["problems"])
        return found | {"checks": sorted(each["check"] for each in found["problems"])}

    return examine


@pytest.mark.parametrize(
    ("plain", "with_claims", "mode", "reason"),
    [
        (3, 0, "alongside", "no faster than stock"),
        (0, 10, "alongside", "batches place bursts"),
        (20, 2, "alongside", "batches place bursts"),
        (9, 10, "full", "50% of the pods have volumes"),
    ],
)
def test_the_mode_follows_the_size_and_the_volumes(doctor, monkeypatch, plain, with_claims, mode, reason):
    monkeypatch.setattr(advice, "SMALL_CLUSTER_PODS", 5)
    monkeypatch.setattr(advice, "LARGE_CLUSTER_PODS", 20)
    found = doctor(
        *running(deployment("web", 1), *["n1"] * plain),
        *(pod(f"db-{number}", node="n1", claims=[f"data-{number}"]) for number in range(with_claims)),
    )
    assert (found["recommendedMode"], found["exit"]) == (mode, 0)
    assert reason in found["reason"]


@pytest.mark.parametrize("mode", ["alongside", "offload", "full"])
def test_what_we_print_is_sound(doctor, mode, tmp_path):
    config = {"affinity": {"hardPodAffinityWeight": 3}, "profiles": [{"pluginConfig": [PACKED]}]}
    (path := tmp_path / "given.yaml").write_text(yaml.safe_dump(config))
    assert doctor(config=config, scheduler=scheduler_config.ours(mode, URL, "--config", path))["checks"] == []


def off(*names, point="multiPoint"):
    return {"plugins": {point: {"disabled": [{"name": name} for name in names]}}}


@pytest.mark.parametrize(
    ("mode", "extender", "profile", "checks"),
    [
        ("full", {"ignorable": True}, {}, ["ignorable"]),
        ("offload", {"bindVerb": None}, {}, ["bindVerb"]),
        ("offload", {"preemptVerb": ""}, {}, ["preemptVerb"]),
        ("offload", {"prioritizeVerb": None}, {}, ["pluginOff"]),
        ("offload", {}, off("InterPodAffinity", "PodTopologySpread"), ["pluginOff"]),
        ("offload", {}, {"plugins": None}, ["scoredTwice"]),
        ("offload", {}, off("InterPodAffinity", point="score"), []),
        ("offload", {"urlPrefix": f"{URL}/full/", "weight": 1}, {}, ["scoredTwice"]),
        ("alongside", {}, off("*", point="score"), ["pluginOff", "pluginOff"]),
        ("alongside", {}, off("DefaultPreemption"), ["preemptionOff"]),
        ("full", {"bindVerb": "bind"}, {}, ["verbs"]),
        ("full", {"weight": 2}, {}, ["weight"]),
        *(
            ("full", {"httpTimeout": low}, {}, ["httpTimeout"])
            for low in (None, "10s", "39999ms", "0s", 40, "1 m")
        ),
        *(("full", {"httpTimeout": enough}, {}, []) for enough in ("1m0s", "0.75m")),
        ("full", {"nodeCacheCapable": False}, {}, ["nodeCacheCapable"]),
        ("full", {"managedResources": [{"name": "example.com/gpu"}]}, {}, ["managedResources"]),
        ("full", {}, {"schedulerName": "second"}, ["schedulerNames", "schedulerNames"]),
        ("full", {}, {"pluginConfig": [PACKED]}, ["pluginConfig"]),
        (
            "full",
            {},
            {"pluginConfig": [{"name": "PodTopologySpread", "args": {"defaultingType": "List"}}]},
            ["pluginConfig"],
        ),
        ("full", {}, {"pluginConfig": [{"name": "VolumeBinding", "args": {"bindTimeoutSeconds": 60}}]}, []),
    ],
)
def test_a_scheduler_configuration_that_is_wrong(doctor, mode, extender, profile, checks):
    configuration = scheduler_config.ours(mode, URL)
    configuration["extenders"][0] |= extender
    configuration["profiles"][0] |= profile
    configuration["extenders"].insert(
        0, {"urlPrefix": "http://gpus.invalid", "filterVerb": "filter", "ignorable": True}
    )
    assert doctor(scheduler=configuration)["checks"] == checks


def test_a_configuration_without_us(doctor):
    assert doctor(scheduler=scheduler_config.stock(disabled=["InterPodAffinity"]))["checks"] == [
        "extender",
        "pluginOff",
    ]


@pytest.mark.parametrize("flag", ["--config", "--scheduler-config"])
def test_a_file_of_another_sort_is_bad_input(snapshot, tmp_path, flag):  # noqa: F811
    (path := tmp_path / "other.yaml").write_text("kind: Pod")
    result = run("doctor", flag, path, *snapshot(node("n1")))
    assert (result.exit_code, "other.yaml" in result.stderr) == (2, True)


@pytest.mark.parametrize(
    ("objects", "config", "checks"),
    [
        ([pod("lost", schedulerName="ghost")], None, ["unservedScheduler"]),
        ([pod("gated", gates=[GATE])], None, ["unservedGate"]),
        (
            [pod("gated", gates=["kube-extender.dev/flavour"])],
            {"flavors": [SPOT | {"autoscaled": True}]},
            ["unservedGate"],
        ),
        ([pod("gated", gates=[GATE])], {"flavors": [SPOT | {"autoscaled": True}]}, []),
        ([pod("gated", gates=["example.com/quota"])], None, []),
        ([], {"flavors": [SPOT]}, ["flavor"]),
        ([node("n2", {"pool": "spot"})], {"flavors": [SPOT]}, []),
        ([], {"schedulerNames": ["ours"]}, []),
        ([], {"schedulerNames": ["ours"], "preemption": {"protectNonPreempting": True}}, ["otherScheduler"]),
        (
            [priority_class("safe", 1, annotations={SECONDS: "-1"})],
            {"schedulerNames": ["ours"]},
            ["otherScheduler"],
        ),
        ([], {"preemption": {"disruptionBudgets": "strict"}}, []),
        (
            [pod("x", node="n1", schedulerName="batch")],
            {"preemption": {"disruptionBudgets": "strict"}},
            ["otherScheduler"],
        ),
        (
            [pod("x", annotations={CAP: "2"}, apart=[preferred(term(WEB))])],
            {"schedulerNames": ["ours"]},
            ["otherScheduler"],
        ),
        ([pod("x", annotations={CAP: "2"}, apart=[preferred(term(WEB))])], None, []),
        ([pod("x", annotations={CAP: "two"}, apart=[preferred(term(WEB))])], None, ["annotation"]),
        ([pod("x", annotations={CAP: "2"})], None, ["annotation"]),
        ([pod("x", annotations={CAP + "s": "2"})], None, ["annotation"]),
        ([priority_class("safe", 1, annotations={SECONDS: "1h"})], None, ["annotation"]),
        ([priority_class("slow", 1, annotations={PREEMPT_AFTER: "1h"})], None, ["annotation"]),
        ([priority_class("slow", 1, annotations={PREEMPT_AFTER: "60"})], None, []),
        ([pod("x", node="n1", annotations={GROUP_SIZE: "1"})], None, ["annotation"]),
        ([pod("x", node="n1", annotations={GROUP_SIZE: "1", GATE: "a"})], None, []),
        ([pod("x", node="n1", annotations={GROUP_SIZE: "four", GATE: "a"})], None, ["annotation"]),
        ([namespace("shop", {"kube-extender.dev/schedule": "yes"})], None, ["routing"]),
    ],
)
def test_promises_that_cannot_be_kept(doctor, objects, config, checks):
    assert doctor(*objects, config=config)["checks"] == checks


def test_a_scheduler_that_is_merely_busy_is_served(doctor):
    def made(name, at, **spec):
        built = pod(name, schedulerName="batch", **spec)
        built["metadata"]["creationTimestamp"] = f"2026-01-01T00:{at}Z"
        return built

    assert doctor(made("old", "00:00", node="n1"), made("new", "05:00"))["checks"] == []
    assert doctor(made("old", "00:00"), made("new", "05:00", node="n1"))["checks"] == ["unservedScheduler"]


def test_a_newer_release_is_a_problem_only_for_those_who_use_us(doctor):
    newer = node("n2")
    newer["status"]["nodeInfo"] = {"kubeletVersion": "v1.99.0-eks-1"}
    assert doctor(newer, config={})["checks"] == ["untestedRelease"]
    assert (doctor(newer)["exit"], "1.99 is newer" in doctor(newer)["warnings"][0]) == (0, True)


NO_ROOM = "0/1 nodes are available: 1 Insufficient cpu. preemption: "


def failed(name, reason, message, **spec):
    condition = {"type": "PodScheduled", "status": "False", "reason": reason, "message": message}
    return pod(name, **spec) | {"status": {"phase": "Pending", "conditions": [condition]}}


@pytest.mark.parametrize(
    ("reason", "message", "found"),
    [
        ("SchedulerError", f'Post "{URL}/filter": context deadline exceeded', True),
        ("SchedulerError", "kube-extender cannot answer: the cache of pods is stale", True),
        ("SchedulerError", "invalid character '<' looking for beginning of value", True),
        ("Unschedulable", f'{NO_ROOM}Post "{URL}/preempt": EOF', True),
        ("Unschedulable", f"{NO_ROOM}extender: {URL} claims to preempt pod (UID: u) on node: n1", True),
        ("Unschedulable", f"{NO_ROOM}0/1 nodes are available: 1 No preemption victims found.", False),
        (
            "Unschedulable",
            "0/1 nodes are available: 1 node(s) are full (kube-extender), 2 claims are lost.",
            False,
        ),
        ("SchedulerError", 'running PreBind plugin "VolumeBinding": binding volumes: timed out', False),
        ("SchedulerError", 'running Bind plugin "DefaultBinder": Post "https://api/binding": EOF', False),
        ("SchedulingGated", "Scheduling is blocked due to non-empty scheduling gates", False),
    ],
)
def test_a_pod_that_fails_on_an_extender_call(doctor, reason, message, found):
    problems = doctor(failed("stuck", reason, message))["problems"]
    said = f"The scheduler default-scheduler fails on an extender call for 1 pod (default/stuck): {message}"
    assert [(each["check"], each["message"]) for each in problems] == [("extenderCall", said)] * found


def test_an_extenders_error_stays_text(snapshot):  # noqa: F811
    shown = run(
        "doctor", *snapshot(node("n1"), failed("stuck", "SchedulerError", "no\x1b[2J\nFix: this"))
    ).output
    assert "no\\x1b[2J\\nFix: this" in shown


STOPPED, RESUMED = "BatchesStopped", "BatchesResumed"


def event(reason, second, message="Profile a: it chose n2", component="kube-extender"):
    fields = {"reason": reason, "message": message, "source": {"component": component}}
    when = f"2026-01-01T00:00:{second:02}Z"
    return manifest("v1", "Event", f"{reason}.{second}", namespace="default", lastTimestamp=when, **fields)


@pytest.mark.parametrize(
    ("events", "config", "profiles"),
    [
        ([event(STOPPED, 1), event(STOPPED, 2)], None, ["a"]),
        ([event(RESUMED, 2), event(STOPPED, 1)], None, []),
        ([event(STOPPED, 3), event(RESUMED, 2)], None, ["a"]),
        ([event(STOPPED, 1), event(RESUMED, 2, "Profile b: ")], None, ["a"]),
        ([event(STOPPED, 1), event(STOPPED, 2, "Profile b: ")], None, ["a", "b"]),
        ([event(STOPPED, 1), event("Scheduled", 2), event(RESUMED, 3, component="other")], None, ["a"]),
        ([event(STOPPED, 1, "Something else"), event(STOPPED, 2, None)], None, []),
        ([event(STOPPED, 1)], {"schedulerNames": ["a"]}, ["a"]),
        ([event(STOPPED, 1)], {"schedulerNames": ["a"], "batching": False}, []),
    ],
)
def test_batches_have_stopped_if_a_profiles_newest_event_says_so(doctor, events, config, profiles):
    found = doctor(*events, config=config)
    assert found["checks"] == ["batchesStopped"] * len(profiles)
    for problem, profile in zip(found["problems"], profiles, strict=True):
        assert f"the profile {profile}," in problem["message"]
        assert "`batching: false`" in problem["fix"]


@pytest.mark.parametrize(
    ("events", "config", "unchecked"),
    [([], {}, True), ([event("Pulled", 1)], {}, False), ([], {"batching": False}, False), ([], None, False)],
)
def test_without_events_batches_are_unchecked_for_those_who_use_them(doctor, events, config, unchecked):
    assert (
        any("events are unread" in each for each in doctor(*events, config=config)["unchecked"]) is unchecked
    )


def test_an_events_text_is_printable_and_short(doctor):
    [problem] = doctor(event(STOPPED, 1, "Profile \x1b[2J: no\nFix: this" + "\x07" * 10_000))["problems"]
    assert problem["message"].isprintable()
    assert "no\\nFix: this" in problem["message"]
    assert len(problem["message"]) < 500
