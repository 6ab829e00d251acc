"""The plan of `rebalance`."""

from collections import Counter

import pytest

from extender.model.staying import DO_NOT_DISRUPT, SAFE_TO_EVICT
from extender.scheduling.rules.max_per_domain import MAX_PER_DOMAIN
from tests.lab import volumes
from tests.lab.command_line import answer, first_line, run
from tests.lab.fewest_moves import compare
from tests.lab.objects import (
    ZONE,
    daemon_set,
    deployment,
    disruption_budget,
    job,
    node,
    pod,
    preferred,
    priority_class,
    quota,
    running,
    runtime_class,
    spread,
    stateful_set,
    taint,
    term,
    toleration,
    unreachable,
)
from tests.lab.pools import node_pool

WEB, SSD = {"app": "web"}, {"disk": "ssd"}
NODES = node("a", zone="a"), node("b", zone="b"), node("c", SSD, zone="c")
SLOWLY = {"terminationGracePeriodSeconds": 30}


def skewed(*homes, name="web", kind=deployment, **spec):
    made = kind(name, len(homes), topologySpreadConstraints=[spread({"app": name})], **spec)
    return running(made, *homes)


def misplaced(kind=deployment, annotations=None, **spec):
    """One pod on a, which belongs on c."""
    [made] = running(kind("web", *[1] * (kind is not daemon_set), nodeSelector=SSD, **spec), "a")
    return with_metadata(made, annotations=annotations or {})


def with_metadata(made, **fields):
    return made | {"metadata": made["metadata"] | fields}


def ending(made):
    return with_metadata(made, deletionTimestamp="2026-01-01T00:00:00Z")


def routes(told):
    return sorted(each["from"] + each["to"] for each in told["moves"])


@pytest.mark.parametrize(
    ("objects", "expected"),
    [
        (skewed(*"aaabbb"), ["ac", "bc"]),
        (skewed(*"aaaaaa", kind=stateful_set), ["ab", "ab", "ac", "ac"]),
        (skewed(*"aabc"), []),
        (running(deployment("web", 3, apart=[term(WEB)]), *"aab"), ["ac"]),
        (
            [
                pod("db", {"app": "db"}, node="b"),
                *running(deployment("web", 1, near=[term({"app": "db"})]), "a"),
            ],
            ["ab"],
        ),
        ([misplaced()], ["ac"]),
        ([misplaced(annotations={SAFE_TO_EVICT: "true"}, volumes=[{"name": "tmp", "emptyDir": {}}])], ["ac"]),
        (
            [
                runtime_class("rc", nodeSelector=SSD),
                *running(deployment("web", 1, runtimeClassName="rc"), "a"),
            ],
            ["ac"],
        ),
        (
            [
                with_metadata(each, annotations={MAX_PER_DOMAIN: "1"})
                for each in running(deployment("web", 3, apart=[preferred(term(WEB, ZONE))]), *"aab")
            ],
            ["ac"],
        ),
    ],
)
def test_each_kind_of_drift_is_repaired_in_the_fewest_moves(snapshot, objects, expected):
    told = answer("rebalance", *snapshot(*NODES, *objects))
    assert (routes(told), told["unrepaired"], told["exit"]) == (expected, [], 0)


def test_one_pod_that_many_shun_is_the_one_to_go(snapshot):
    shunning = running(deployment("web", 3, apart=[term({"app": "noisy"})]), *"aaa")
    told = answer("rebalance", *snapshot(*NODES, *shunning, *running(deployment("noisy", 1), "a")))
    assert [each["pod"] for each in told["moves"]] == ["default/noisy-5d8-0"]


def test_a_move_may_use_the_room_that_a_later_workload_frees(snapshot):
    first = running(deployment("first", 1, cpu=3, nodeSelector=SSD), "a")
    second = running(deployment("second", 1, cpu=3, nodeSelector={ZONE: "b"}), "c")
    told = answer("rebalance", *snapshot(*NODES, *first, *second))
    assert [each["from"] + each["to"] for each in told["moves"]] == ["cb", "ac"]


def test_among_equals_it_takes_the_least_important_and_then_the_youngest(snapshot):
    def made(name, priority, year):
        [each] = running(deployment(name, 1, WEB | {"name": name}, apart=[term(WEB)], priority=priority), "a")
        return with_metadata(each, creationTimestamp=f"{year}-01-01T00:00:00Z")

    told = answer(
        "rebalance", *snapshot(*NODES, made("old", 0, 2020), made("vip", 9, 2025), made("new", 0, 2022))
    )
    assert [each["pod"] for each in told["moves"]] == ["default/new-5d8-0", "default/old-5d8-0"]


OTHER = deployment("other", 1, cpu=4)
PINNED_DISK = volumes.bound("data", on=(ZONE, "a"))


@pytest.mark.parametrize(
    ("objects", "cause"),
    [
        ([pod("web", node="a", nodeSelector=SSD)], "has no controller"),
        ([misplaced(job)], "belongs to a Job"),
        ([misplaced(daemon_set)], "belongs to a DaemonSet"),
        ([misplaced(volumes=[{"name": "tmp", "emptyDir": {}}])], "would lose the data in its volume tmp"),
        ([misplaced(volumes=[{"name": "logs", "hostPath": {"path": "/x"}}])], "would lose the data"),
        ([misplaced(priorityClassName="system-cluster-critical")], "system-critical"),
        ([misplaced(annotations={DO_NOT_DISRUPT: "true"})], DO_NOT_DISRUPT),
        ([misplaced(annotations={SAFE_TO_EVICT: "false"})], SAFE_TO_EVICT),
        (
            [misplaced(priorityClassName="gone"), priority_class("other", 1)],
            "PriorityClass gone does not exist",
        ),
        ([misplaced(), deployment("web", 1, gates=["example.com/queue"])], "has a scheduling gate"),
        ([misplaced(), disruption_budget("web", WEB, minAvailable=1)], "is under the budget default/web"),
        ([misplaced(), *(disruption_budget(name, WEB, maxUnavailable=1) for name in "xy")], "two budgets"),
        ([misplaced(), quota("few", {"pods": "0"}, used={"pods": "1"})], "would not come back"),
        ([misplaced(cpu=1), *running(OTHER, "c")], "then fits nowhere"),
        ([misplaced(cpu=1, priority=9), *running(OTHER, "c")], "then fits nowhere"),
        ([misplaced(claims=["data"]), *PINNED_DISK], "then fits nowhere"),
        (
            [misplaced(cpu=1), pod("rival", cpu=4)],
            "could lose its next place to the pending pod default/rival",
        ),
        (
            [*running(deployment("web", 2, nodeSelector=SSD), "a", "c", ready=False)],
            "must wait, as default/web-5d8-0 is not ready",
        ),
        (
            [ending(pod("leaving", {"app": "x"}, node="c")), misplaced(near=[term({"app": "x"})])],
            "must wait, as default/leaving is ending",
        ),
        (
            [misplaced(), pod("fan", node="a", near=[term(WEB)])],
            "could land on c, which would leave no less broken",
        ),
        (
            [unreachable(node("d", SSD)), misplaced(tolerations=[toleration(None)])],
            "could land on d, which is not ready",
        ),
    ],
)
def test_what_must_stay_is_listed_with_its_cause(snapshot, objects, cause):
    told = answer("rebalance", *snapshot(*NODES, *objects))
    assert (told["moves"], told["exit"]) == ([], 1)
    assert cause in told["unrepaired"][0]["cause"]


@pytest.mark.parametrize(
    ("others", "cause"),
    [
        ([], None),
        ([pod("lesser", node="b", priority=-1)], "could have others preempted"),
        ([node_pool("general")], "could have a node added"),
    ],
)
def test_a_replacement_that_must_wait_for_the_old_pod_may_set_nothing_else_off(snapshot, others, cause):
    nodes = node("a", zone="a"), node("b", SSD, zone="a")
    told = answer("rebalance", *snapshot(*nodes, misplaced(apart=[term(WEB, ZONE)], **SLOWLY), *others))
    assert routes(told) == ([] if cause else ["ab"])
    assert all(cause in each["cause"] for each in told["unrepaired"])


def test_a_protected_class_stays(snapshot, tmp_path):
    (config := tmp_path / "config.yaml").write_text("preemption: {protectNonPreempting: true}")
    cluster = snapshot(*NODES, misplaced(preemptionPolicy="Never"))
    assert routes(answer("rebalance", *cluster)) == ["ac"]
    assert "is protected" in answer("rebalance", *cluster, "--config", config)["unrepaired"][0]["cause"]


def test_a_zone_that_takes_no_pods_is_not_evicted_towards(snapshot):
    nodes = *NODES[:2], node("c", zone="c", taints=[taint("special")])
    told = answer("rebalance", *snapshot(*nodes, *skewed(*"aaabbb")))
    assert (told["moves"], len(told["unrepaired"])) == ([], 1)


def test_it_can_be_narrowed_and_bounded(snapshot):
    cluster = snapshot(*NODES, *skewed(*"aaa"), *skewed(*"bbb", name="api", namespace="shop"))
    for flags, origins in {("-n", "shop"): "bb", ("-l", "app=web"): "aa", (): "aabb"}.items():
        told = answer("rebalance", *cluster, *flags)
        assert (Counter(each["from"] for each in told["moves"]), told["exit"]) == (Counter(origins), 0)
    told = answer("rebalance", *cluster, "--max-moves", 1)
    assert (len(told["moves"]), told["exit"]) == (1, 1)
    assert {each["cause"] for each in told["unrepaired"]} == {"no more moves are allowed"}


def test_audit_and_report_point_to_it(snapshot):
    cluster = snapshot(*NODES, *skewed(*"aaab"))
    assert all("kube-extender rebalance" in run(name, *cluster).stdout for name in ("audit", "report"))


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--yes"], "--yes goes with --apply"),
        (["--apply", "--yes"], "--apply needs a live cluster"),
        (["--timeout", "nan"], "is not a number"),
        (["--for", "absent"], "pod default/absent not found"),
        (["--for", "web-5d8-0"], "has a node already"),
    ],
)
def test_bad_input_is_named(snapshot, flags, words):
    result = run("rebalance", *snapshot(*NODES, *skewed("a")), *flags)
    assert (result.exit_code, words in result.stderr) == (2, True)


def test_without_a_terminal_or_a_yes_it_refuses_before_it_reads_a_kubeconfig(tmp_path):
    (empty := tmp_path / "kubeconfig").touch()
    result = run("rebalance", "--apply", "--kubeconfig", empty)
    assert (result.exit_code, "there is no terminal. Add --yes." in result.stderr) == (2, True)


def test_small_plans_are_within_a_tenth_of_exhaustive_search(tmp_path):
    sums = compare(range(40), tmp_path / "cluster.json")
    assert 30 < sums["moves"] <= 1.1 * sums["fewest"]


def tenants(*sizes, on="a", kind=deployment, **spec):
    made = (kind(f"{on}{at}", 1, cpu=cpu, **SLOWLY | spec) for at, cpu in enumerate(sizes))
    return [each for workload in made for each in running(workload, on)]


ON_A = {"nodeSelector": {ZONE: "a"}}
LARGE = pod("large", cpu=3, **ON_A)


def test_room_is_made_by_the_fewest_moves(snapshot):
    asked = "rebalance", "--for", "large", *snapshot(*NODES, *tenants(2, 1, "500m", "500m"), LARGE)
    assert [each["pod"] for each in answer(*asked)["moves"]] == ["default/a1-5d8-0", "default/a0-5d8-0"]
    assert first_line(*asked) == (0, "2 evictions would make room for default/large.")
    half = answer(*asked, "--max-moves", 1)
    assert (half["moves"], half["exit"]) == ([], 1)


def test_room_is_made_for_one_of_several_pending_replicas(snapshot):
    cluster = snapshot(*NODES, *tenants(3), *running(deployment("large", 2, cpu=3, **ON_A), None, None))
    assert len(answer("rebalance", "--for", "pod/large-5d8-1", *cluster)["moves"]) == 1


@pytest.mark.parametrize(
    ("objects", "cause"),
    [
        ([*tenants(3), *tenants(2, on="b"), *tenants(2, on="c"), LARGE], "then fits nowhere"),
        ([*tenants(2), *tenants(2, on="b"), *tenants(2, on="c"), LARGE], "could come back to a"),
        ([*tenants(3), pod("large", cpu=5)], "on no node would moving other pods be enough"),
        ([*tenants(3), pod("large", cpu=3, gates=["example.com/wait"])], "not being scheduled"),
        ([*tenants(3), LARGE, pod("rival", cpu=2, **ON_A)], "default/rival could take the room"),
        ([*tenants(3, kind=job), LARGE], "belongs to a Job"),
    ],
)
def test_no_pod_is_moved_for_room_that_would_not_serve(snapshot, objects, cause):
    told = answer("rebalance", "--for", "large", *snapshot(*NODES, *objects))
    assert (told["moves"], told["exit"]) == ([], 1)
    assert cause in told["unrepaired"][0]["cause"]
