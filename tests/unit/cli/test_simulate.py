"""`simulate` as a user runs it."""

import json

import pytest

from extender.explain import chance
from extender.model.owner import MIRROR
from extender.model.storage import IS_DEFAULT
from tests.lab import volumes
from tests.lab.command_line import answer, first_line, run
from tests.lab.flavors import GATE, GROUP_SIZE, flavor, pool_node
from tests.lab.objects import (
    IMAGE,
    ZONE,
    daemon_set,
    deployment,
    disruption_budget,
    job,
    node,
    pod,
    priority_class,
    quota,
    running,
    stateful_set,
    term,
)

WEB, CACHE = {"app": "web"}, {"app": "cache"}
NODES = node("n1", zone="a"), node("n2", zone="b"), node("n3", zone="b")
APART = deployment("web", 3, apart=[term(WEB)])


def moves(found):
    return [(each["pod"].removeprefix("default/"), each["from"], each["to"]) for each in found["moves"]]


def names(entries):
    return [each["pod"].removeprefix("default/") for each in entries]


def test_two_deployments_that_fit_alone_and_not_together(snapshot):
    cluster, both = snapshot(*NODES), [deployment(name, 3, cpu=3) for name in ("api", "worker")]
    assert run("explain", *cluster, manifests=both).exit_code == 0
    found = answer("simulate", "apply", *cluster, manifests=both)
    assert (found["exit"], found["succeeds"], found["close"], len(found["pending"])) == (1, False, False, 3)
    assert found["pending"][0]["rejected"]["n1"][0]["rule"] == "resources"
    assert found["missing"] == {"cpu": "9", "pods": "3"}
    assert found["remedy"] == {"changes": ["Add 3 nodes of 4 cpu, 16Gi memory in zone b."], "enough": True}
    text = run("simulate", "apply", *cluster, manifests=both).stdout
    assert text.startswith("It cannot all be applied: 3 of 6 pods would not run.\n")
    assert "Room is missing for 3 pods, 9 cpu. We see no autoscaler" in text


def test_a_replica_goes_where_its_image_is(snapshot):
    having = node("n4")
    having["status"]["images"] = [{"names": [IMAGE], "sizeBytes": 2**32}]
    found = answer("simulate", "apply", *snapshot(*NODES, having), manifests=[deployment("web", 1)])
    assert [to for _, _, to in moves(found)] == ["n4"]


def test_a_tier_finds_the_cache_that_comes_later_in_the_file(snapshot):
    chart = [deployment("web", 2, near=[term(CACHE)]), deployment("cache", 1)]
    assert run("explain", *snapshot(*NODES), manifests=chart).exit_code == 1
    found = answer("simulate", "apply", *snapshot(*NODES), manifests=chart)
    assert (found["exit"], len({to for _, _, to in moves(found)})) == (0, 1)


def test_apply_plays_rollouts_and_their_fixes(snapshot):
    cluster = snapshot(*NODES, *running(APART, "n1", "n2", "n3"))
    found = answer("simulate", "apply", *cluster, manifests=[APART, job("web", 1, {"app": "migrate"})])
    assert [(each["placed"], len(each["oldPodsLeft"])) for each in found["workloads"]] == [(0, 3), (1, 0)]
    assert found["fixes"][0].startswith("Deployment default/web: Set maxUnavailable: 1")


def test_what_an_applied_pod_preempts_needs_room_too(snapshot):
    urgent = [
        priority_class("high", 9),
        deployment("urgent", 1, cpu=4, priorityClassName="high", nodeSelector={ZONE: "a"}),
    ]
    filler = running(deployment("filler", 1, cpu=3), "n1")
    found = answer("simulate", "apply", *snapshot(*NODES, *filler), manifests=urgent)
    assert (found["exit"], names(found["preempted"])) == (0, ["filler-5d8-0"])
    found = answer("simulate", "apply", *snapshot(NODES[0], *filler), manifests=urgent)
    assert (found["exit"], names(found["pending"])) == (1, ["filler-5d8-0"])


def test_a_drain_moves_replicas_leaves_daemons_and_loses_bare_pods(snapshot):
    mirror = pod("etcd", node="n1", annotations={"kubernetes.io/config.mirror": "x"})
    staying = [*NODES, mirror, *running(daemon_set("agent"), "n1"), *running(APART, "n1", "n2")]
    found = answer("simulate", "drain", "node/n1", *snapshot(*staying))
    assert (found["exit"], moves(found), found["lost"]) == (0, [("web-5d8-0", "n1", "n3")], [])
    found = answer("simulate", "drain", "n1", *snapshot(*staying, pod("bare", node="n1")))
    assert (found["exit"], found["succeeds"], found["lost"]) == (1, False, ["default/bare"])


@pytest.mark.parametrize(("room", "blocked", "pending"), [(4, 0, 0), (1, 1, 1)])
def test_a_budget_frees_up_only_when_a_replacement_lands(snapshot, room, blocked, pending):
    pods = running(deployment("web", 3, cpu=1), "n1", "n1", "n1")
    cluster = snapshot(
        node("n1"), node("n2", cpu=room), *pods, disruption_budget("web", WEB, maxUnavailable=1)
    )
    found = answer("simulate", "drain", "n1", *cluster)
    assert (len(found["blocked"]), len(found["pending"])) == (blocked, pending)
    assert found["remedy"] == (
        {"changes": ["Add 1 node of 4 cpu, 16Gi memory."], "enough": True} if blocked else None
    )


BUDGETS = {
    "In the budget default/web, set minAvailable: 1.": [{"minAvailable": 2}],
    "In the budget default/web, set maxUnavailable: 1.": [{"maxUnavailable": 0}],
    "In the budget default/web, set minAvailable: 1.  ": [{"minAvailable": "51%"}],
    "Delete the budget default/web1, which overlaps default/web.": [
        {"minAvailable": 0},
        {"maxUnavailable": 2},
    ],
}


@pytest.mark.parametrize("change", BUDGETS)
def test_a_budget_that_blocks_is_named_with_the_least_change(snapshot, change):
    budgets = [
        disruption_budget(f"web{index or ''}", WEB, **spec) for index, spec in enumerate(BUDGETS[change])
    ]
    cluster = snapshot(*NODES, *running(APART, "n1", "n2"), *budgets)
    found = answer("simulate", "drain", "n1", *cluster)
    [blocked] = found["blocked"]
    assert (blocked["pod"], blocked["budgets"][0], len(blocked["budgets"])) == (
        "default/web-5d8-0",
        "default/web",
        len(budgets),
    )
    assert found["remedy"] == {"changes": [change.strip()], "enough": True}
    assert first_line("simulate", "drain", "n1", *cluster) == (
        1,
        "Draining n1 hangs: 1 pod cannot be evicted.",
    )


@pytest.mark.parametrize(
    ("spec", "goes"),
    [
        ({"minAvailable": 1}, True),
        ({"minAvailable": 2}, False),
        ({"minAvailable": 2, "unhealthyPodEvictionPolicy": "AlwaysAllow"}, True),
    ],
)
def test_an_unhealthy_pod_goes_if_its_budget_is_met_or_lets_it(snapshot, spec, goes):
    pods = running(APART, "n1", ready=False) + running(APART, "n1", "n2")[1:]
    found = answer("simulate", "drain", "n1", *snapshot(*NODES, *pods, disruption_budget("web", WEB, **spec)))
    assert found["succeeds"] == goes
    assert goes or "unhealthyPodEvictionPolicy: AlwaysAllow" in found["remedy"]["changes"][0]


@pytest.mark.parametrize(("disrupted", "goes"), [("web-5d8-0", True), ("web-5d8-1", False)])
def test_a_drain_counts_the_evictions_that_a_budget_has_granted(snapshot, disrupted, goes):
    status = {"disruptedPods": {disrupted: "2026-01-01T00:00:00Z"}}
    budget = disruption_budget("web", WEB, minAvailable=1, status=status)
    found = answer("simulate", "drain", "n1", *snapshot(*NODES, *running(APART, "n1", "n2"), budget))
    assert found["succeeds"] == goes


def test_a_relative_budget_cannot_count_the_pods_of_a_job(snapshot):
    cluster = snapshot(
        *NODES, *running(job("web", 2), "n1", "n2"), disruption_budget("web", WEB, maxUnavailable=1)
    )
    assert "controller has none" in answer("simulate", "drain", "n1", *cluster)["blocked"][0]["cause"]


def database(ordered=False):
    made = stateful_set("db", 2)
    made["spec"]["podManagementPolicy"] = "OrderedReady" if ordered else "Parallel"
    pinned = running(stateful_set("db", 2, claims=["disk"]), "n1")
    return [made, *volumes.bound("disk", on=(ZONE, "a")), *pinned, *running(made, "n1", "n1")[1:]]


def test_a_volume_pins_its_pod_and_an_ordered_set_waits_for_it(snapshot):
    found = answer("simulate", "drain", "n1", *snapshot(*NODES, *database()))
    assert (names(found["pending"]), found["pending"][0]["rejected"]["n2"][0]["rule"]) == (
        ["db-0"],
        "volumes",
    )
    assert found["remedy"]["changes"] == ["Add 1 node of 4 cpu, 16Gi memory in zone a."]
    found = answer("simulate", "drain", "n1", *snapshot(*NODES, *database(ordered=True)))
    assert any("first waits for default/db-0" in each["cause"] for each in found["pending"])


@pytest.mark.parametrize("asked", ["fast", None])
@pytest.mark.parametrize(("zones", "goes"), [("ab", True), ("a", False)])
def test_a_replacement_gets_a_new_ephemeral_claim_from_its_class(snapshot, asked, zones, goes):
    pods = running(deployment("web", 1, volumes=[volumes.ephemeral("tmp", asked)]), "n1")
    fast = volumes.storage_class("fast", zones=zones, annotations={IS_DEFAULT[0]: str(not asked).lower()})
    storage = *volumes.bound("web-5d8-0-tmp", on=(ZONE, "a")), fast
    assert answer("simulate", "drain", "n1", *snapshot(*NODES, *pods, *storage))["exit"] == (0 if goes else 1)


def test_a_replacement_may_preempt_and_must_pass_its_quota(snapshot):
    pods = *running(deployment("web", 1, cpu=3, priority=9), "n1"), pod("bare", node="n2", cpu=3)
    found = answer("simulate", "drain", "n1", *snapshot(*NODES[:2], *pods))
    assert (moves(found), found["lost"]) == ([("web-5d8-0", "n1", "n2")], ["default/bare"])
    found = answer("simulate", "drain", "n1", *snapshot(*NODES, *pods, quota("late", {"limits.cpu": "9"})))
    assert "every container must set limits.cpu" in found["pending"][0]["cause"]


def test_a_replacement_is_the_youngest_pod_and_so_the_first_victim(snapshot):
    moved, settled = (
        running(deployment("moved", 1, cpu=2), "n1"),
        running(deployment("settled", 1, cpu=2), "n2"),
    )
    for [each], day in ((moved, 1), (settled, 2)):
        each["status"]["startTime"] = f"2020-01-0{day}T00:00:00Z"
    high = running(deployment("high", 1, cpu=2, priority=9, nodeSelector={ZONE: "b"}), "n3")
    others = (
        pod("a", node="n1", cpu=2, annotations={MIRROR: ""}),
        pod("b", node="n3", cpu=2, annotations={MIRROR: ""}),
    )
    found = answer(
        "simulate", "drain", "n1", "n3", "--batch", 1, *snapshot(*NODES, *moved, *settled, *high, *others)
    )
    assert names(found["preempted"]) == ["moved-5d8-0"]


def test_a_pod_that_is_pending_already_takes_its_share_and_is_no_failure(snapshot):
    cluster = [*NODES[:2], *running(deployment("web", 1, cpu=3), "n1"), pod("hopeless", cpu=9)]
    assert answer("simulate", "drain", "n1", *snapshot(*cluster))["succeeds"]
    assert not answer("simulate", "drain", "n1", *snapshot(*cluster, pod("ahead", cpu=3, priority=1)))[
        "succeeds"
    ]


def test_a_rolling_upgrade_brings_each_batch_back(snapshot):
    cluster = [*NODES, *running(APART, "n1", "n2", "n3")]
    assert len(answer("simulate", "drain", "-l", ZONE, *snapshot(*cluster))["pending"]) == 3
    found = answer("simulate", "drain", "-l", ZONE, "--batch", 1, *snapshot(*cluster))
    assert (found["exit"], [to for _, _, to in moves(found)]) == (0, ["n1", "n2", "n3"])
    assert any("down until a drained node is back" in each for each in found["warnings"])
    guarded = snapshot(*cluster, disruption_budget("web", WEB, maxUnavailable=1))
    found = answer("simulate", "drain", "-l", ZONE, "--batch", 2, *guarded)
    assert (len(found["blocked"]), found["unreached"]) == (1, ["n3"])


def test_an_outage_says_who_loses_what(snapshot):
    others = (
        *running(deployment("api", 2), "n1", "n2"),
        *running(deployment("cron", 1), "n1"),
        *running(daemon_set("agent"), "n1"),
    )
    cluster = snapshot(
        *NODES, *database(), *others, disruption_budget("api", {"app": "api"}, maxUnavailable=0)
    )
    result = run("simulate", "outage", "-l", f"{ZONE} in (a)", *cluster)
    assert (result.exit_code, result.stdout.splitlines()[:4]) == (
        1,
        [
            "Losing n1 takes replicas from 3 workloads, and every replica from 2. "
            "Below its budget: default/api. After that, 1 pod would find no place.",
            "  StatefulSet default/db loses all of its 2 replicas; 1 cannot come back",
            "  Deployment default/cron loses all of its 1 replica; all come back",
            "  Deployment default/api loses 1 of its 2 replicas, which leaves 1 "
            "where the budget default/api needs 2; all come back",
        ],
    )
    assert "Add " not in result.stdout, "no node can be added to the zone that is gone"


def test_a_rollout_that_needs_to_get_ahead_of_another_workload_is_a_close_call(snapshot):
    # Its first step only removes an old pod. By its second, the other workload has taken the one SSD node.
    old = running(deployment("web", 3, cpu=1), "n2", "n2", "n2")
    cluster = snapshot(node("n1", {"disk": "ssd"}, cpu=4), node("n2", cpu=6), *old)
    rollout = deployment("web", 1, cpu=3, unavailable=0, nodeSelector={"disk": "ssd"})
    assert answer("simulate", "apply", *cluster, manifests=[rollout, deployment("api", 1, cpu=2)])["close"]


def test_a_result_that_rests_on_ties_is_called_close(snapshot, monkeypatch):
    # The small pod may take the one node that the other could use.
    pods = (
        *running(deployment("any", 1, cpu=3), "n1"),
        *running(deployment("picky", 1, cpu=3, nodeSelector={"disk": "ssd"}), "n1"),
    )
    cluster = snapshot(node("n1", {"disk": "ssd"}, cpu=6), node("n2", {"disk": "ssd"}), node("n3"), *pods)
    assert answer("simulate", "drain", "n1", *cluster)["close"]
    status, line = first_line("simulate", "drain", "n1", *cluster)
    assert (status, line.startswith("Cannot tell: it is a close call.")) == (3, True)
    monkeypatch.setattr(chance, "WORK", 0)
    assert "too large to play in other orders" in run("simulate", "drain", "n1", *cluster).stdout


@pytest.mark.parametrize(
    ("selector", "drained"),
    [
        (f"{ZONE}==b", 2),
        (f"{ZONE}!=b", 1),
        (f"{ZONE} notin (a, c),!gpu", 2),
        (f" {ZONE} in (a,b) , kubernetes.io/hostname=n1", 1),
    ],
)
def test_selectors_are_kubectls(snapshot, selector, drained):
    pods = running(deployment("web", 3), "n1", "n2", "n3")
    assert len(answer("simulate", "outage", "-l", selector, *snapshot(*NODES, *pods))["moves"]) == drained


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["drain"], "either NODEs or -l"),
        (["drain", "n9"], "there is no node n9"),
        (["outage", "-l", "pool=spot"], "no node matches 'pool=spot'"),
        (["outage", "-l", ""], "is not a selector"),
        (["drain", "-l", "zone in a"], "'zone in a' is not a selector"),
        (["drain", "n1", "--batch", "0"], "--batch"),
        (["apply"], "Missing option '-f'"),
    ],
)
def test_bad_input_exits_2(snapshot, arguments, words):
    result = run("simulate", *arguments, *snapshot(*NODES))
    assert (result.exit_code, result.stdout, words in result.stderr) == (2, "", True)


@pytest.mark.parametrize(
    "rules",
    [
        {"apart": [term(WEB, ZONE)], "nodeSelector": {ZONE: "a"}},
        {"cpu": 3, "nodeSelector": {"kubernetes.io/hostname": "n1"}},
    ],
    ids=["a departure", "a node that comes back"],
)
def test_a_pending_pod_that_was_tried_in_vain_takes_what_a_later_move_opens(snapshot, rules):
    """It is first tried when n0 is drained, and competes with the replacement that needs the same place."""
    nodes = [node("n0", zone="b"), node("n1", zone="a"), node("n2", zone="a"), node("n3", zone="b")]
    pods = [*running(deployment("early", 1), "n0"), *running(deployment("web", 2, **rules), "n1", None)]
    found = answer("simulate", "drain", "n0", "n1", "--batch", 1, *snapshot(*nodes, *pods))
    assert (found["exit"], found["pending"], len(moves(found))) == (0, [], 1), "its sibling stands in for it"
    rival = running(deployment("rival", 1, WEB, **rules), None)
    found = answer("simulate", "drain", "n0", "n1", "--batch", 1, *snapshot(*nodes, *pods[:2], *rival))
    assert (found["close"], len(found["pending"])) == (True, 1)


def grouped(made, size):
    made["spec"]["template"]["metadata"]["annotations"] = {GROUP_SIZE: str(size)}
    return made


@pytest.mark.parametrize(
    ("pods", "size", "placed", "said"),
    [
        (2, 2, ["a1"] * 2, ""),
        (4, 4, ["b1"] * 4, ""),
        (4, 3, ["b1"] * 4, ""),
        (3, 4, [], "stays gated: its group default/Job/train is missing 1 of 4 pods"),
        (5, 5, [], "stays gated: no flavor suits its group"),
        (2, "two", [], "is 'two', not a whole number"),
    ],
)
def test_a_group_gets_the_controllers_answer(snapshot, tmp_path, pods, size, placed, said):
    (config := tmp_path / "config.json").write_text(json.dumps({"flavors": [flavor("a"), flavor("b")]}))
    reading = *snapshot(pool_node("a1", "a", cpu=2), pool_node("b1", "b", cpu=4)), "--config", config
    manifests = [grouped(job("train", pods, gates=[GATE], cpu=1), size)]
    assert [to for *_, to in moves(answer("simulate", "apply", *reading, manifests=manifests))] == placed
    explained = answer("explain", *reading, manifests=manifests)["pods"]
    assert [each["placedOn"] for each in explained] == (placed or [None] * pods)
    text = run("simulate", "apply", *reading, manifests=manifests).stdout
    assert said in text
    assert "while they have gates" not in text
    assert said in run("explain", *reading, manifests=manifests).stdout


def test_pending_pods_at_our_gate_get_the_controllers_answer(snapshot, tmp_path):
    config = {"flavors": [flavor("a")], "schedulerNames": ["default-scheduler"]}
    (path := tmp_path / "config.json").write_text(json.dumps(config))

    def members(name, pods, size):
        return running(grouped(job(name, pods, gates=[GATE], cpu=1), size), *[None] * pods)

    cluster = snapshot(
        pool_node("a1", "a", cpu=2), *members("big", 4, 4), *members("short", 3, 5), *members("small", 2, 2)
    )
    found = answer("explain", "--pending", *cluster, "--config", path)
    held = f"is held by the scheduling gate {GATE}"
    assert [(len(each["pods"]), each["fits"], each["cause"]) for each in found["groups"]] == [
        (4, False, f"{held}, and stays gated: no flavor suits its group"),
        (3, False, f"{held}, and stays gated: its group default/Job/short is missing 2 of 5 pods"),
        (2, True, held),
    ]
    assert first_line("explain", "--pending", *cluster, "--config", path) == (
        1,
        "9 pending pods in default, for 3 causes. There is no flavor for 7.",
    )


def test_a_patient_pod_is_said_to_wait(snapshot):
    patient = priority_class("patient", 9, annotations={"kube-extender.dev/preempt-after-seconds": "90"})
    reading = snapshot(node("n1"), pod("low", node="n1", cpu=4), patient)
    said = run("explain", *reading, manifests=[pod("new", cpu=1, priorityClassName="patient")]).stdout
    assert "It waits until it has been unschedulable for 90s, as PriorityClass patient asks, and then" in said
