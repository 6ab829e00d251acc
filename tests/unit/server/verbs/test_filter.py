import asyncio

import pytest

from extender.scheduling.rules.max_per_domain import MAX_PER_DOMAIN
from extender.server import in_flight
from tests.lab.objects import ZONE, expression, node, pod, preferred, runtime_class, taint, term, toleration

WEB = {"app": "web"}
APART = [term(WEB)]


def messages(reply):
    return reply["FailedNodes"] | reply["FailedAndUnresolvableNodes"]


async def test_a_refusal_is_unresolvable_and_worded_the_same_on_every_node(serve):
    verbs = await serve(*map(node, "abc"), pod("one", WEB, node="a"), pod("two", WEB, node="b"))
    message = "node(s) didn't match pod anti-affinity rules (kube-extender)"
    assert await verbs.filter(pod("new", apart=APART)) == {
        "Nodes": None,
        "NodeNames": ["c"],
        "FailedNodes": {},
        "FailedAndUnresolvableNodes": {"a": message, "b": message},
        "Error": "",
    }


@pytest.mark.parametrize(
    ("terminating", "listed_in"), [(True, "FailedNodes"), (False, "FailedAndUnresolvableNodes")]
)
async def test_the_nominated_node_stays_resolvable_only_while_a_victim_leaves_it(
    serve, terminating, listed_in
):
    victim = pod("victim", WEB, node="a")
    victim["metadata"]["deletionTimestamp"] = "2026-01-01T00:00:00Z" if terminating else None
    verbs = await serve(node("a"), victim)
    reply = await verbs.filter(pod("new", apart=APART, priority=1, status={"nominatedNodeName": "a"}))
    assert list(reply[listed_in]) == ["a"]


async def test_an_unknown_node_passes_only_a_pod_under_no_required_rule(serve):
    verbs = await serve(node("a"), pod("old", node="a", apart=[term({"app": "noisy"}, ZONE)]))
    assert await verbs.passing(pod("plain"), ["new"]) == ["new"]
    assert await verbs.passing(pod("picky", apart=APART), ["new"]) == []
    assert await verbs.passing(pod("noisy", {"app": "noisy"}), ["new"]) == []


async def test_whole_nodes_supply_their_own_labels_and_come_back_unchanged(serve):
    verbs = await serve(node("a", zone="x"), node("b", zone="y"), pod("old", WEB, node="a"))
    sent = [node("a", zone="y"), node("b", zone="y"), node("new", zone="x") | {"unknown": [1]}]
    picky = pod("new", apart=[term(WEB, ZONE)])
    reply = await verbs.post("filter", {"Pod": picky, "Nodes": {"items": sent}})
    assert (reply["Nodes"], reply["NodeNames"]) == ({"items": sent[2:]}, None)
    assert await verbs.passing(picky) == ["b"]


async def test_five_thousand_whole_nodes(serve):
    verbs = await serve(pod("old", WEB, node="n7"))
    nodes = [node(f"n{index}", {"padding": "x" * 500}) for index in range(5000)]
    reply = await verbs.post("filter", {"Pod": pod("new", apart=APART), "Nodes": {"items": nodes}})
    assert len(reply["Nodes"]["items"]) == 4999
    assert list(messages(reply)) == ["n7"]


async def test_the_live_runtime_class_selects_and_tolerates(serve):
    kata = runtime_class("kata", nodeSelector={"pool": "kata"}, tolerations=[toleration("sandbox")])
    tainted = [node(key, {"pool": "kata"}, taints=[taint(key)]) for key in ("sandbox", "gpu")]
    verbs = await serve(kata, node("plain"), *tainted)
    assert await verbs.passing(pod("new", runtimeClassName="kata")) == ["sandbox"]
    conflicting = await verbs.filter(pod("new", runtimeClassName="kata", nodeSelector={"pool": "other"}))
    assert set(messages(conflicting).values()) == {
        "node(s) didn't match the node selector of the pod (kube-extender)"
    }
    missing = await verbs.filter(pod("new", runtimeClassName="gone"))
    assert missing["NodeNames"] == []
    assert "RuntimeClass gone does not exist" in messages(missing)["plain"]


async def test_a_cap_counts_the_pod_itself_and_binds_only_its_own_placement(serve):
    capped = {"annotations": {MAX_PER_DOMAIN: "2"}, "apart": [preferred(term(WEB, ZONE))]}
    old = [pod(f"old-{index}", WEB, node=on, **capped) for index, on in enumerate("aab")]
    verbs = await serve(node("a", zone="x"), node("b", zone="y"), node("no-zone"), *old)
    assert await verbs.passing(pod("new", WEB, **capped)) == ["b", "no-zone"]
    assert await verbs.passing(pod("uncapped", WEB)) == ["a", "b", "no-zone"]


@pytest.mark.parametrize(
    ("value", "apart", "cause"),
    [
        *(
            (bad, [preferred(term(WEB))], "not a positive integer")
            for bad in ["0", "-1", "x", "", "1.5", "1_0"]
        ),
        ("\x1b[2J\n", [preferred(term(WEB))], r"'\x1b[2J\n'"),
        ("3", APART, "has no preferred pod anti-affinity term"),
    ],
)
async def test_a_cap_that_cannot_apply_refuses_the_pod_and_says_why(serve, value, apart, cause):
    verbs = await serve(node("a"))
    reply = await verbs.filter(pod("new", WEB, annotations={MAX_PER_DOMAIN: value}, apart=apart))
    assert cause in messages(reply)["a"]


async def test_filter_waits_for_the_bind_of_a_pod_that_it_interacts_with(serve, monkeypatch):
    monkeypatch.setattr(in_flight, "MAX_WAIT", 60)
    monkeypatch.setattr(in_flight, "EXPECTED_FOR", 60)
    verbs = await serve(node("a"), node("b"))
    first = pod("first", WEB, apart=APART)
    await verbs.filter(first)
    second = asyncio.create_task(verbs.passing(pod("second", WEB, apart=APART)))
    assert await verbs.passing(pod("unrelated")) == ["a", "b"]
    assert await verbs.bind(first, "a") == ""
    assert await second == ["b"]


async def test_prioritize_scales_over_the_nodes_offered(serve):
    old = [pod(f"old-{index}", WEB, node=on) for index, on in enumerate("aab")]
    verbs = await serve(*map(node, "abc"), *old)
    request = {"Pod": pod("new", apart=[preferred(term(WEB))]), "NodeNames": ["a", "b", "c"]}
    scores = await verbs.post("prioritize", request)
    assert scores == [{"Host": "a", "Score": 0}, {"Host": "b", "Score": 5}, {"Host": "c", "Score": 10}]


async def test_a_long_list_of_scores_leaves_out_the_zeros(serve):
    names = [f"n{index}" for index in range(101)]
    verbs = await serve(*map(node, names), pod("old", WEB, node="n7"))
    request = {"Pod": pod("new", near=[preferred(term(WEB))]), "NodeNames": names}
    assert await verbs.post("prioritize", request) == [{"Host": "n7", "Score": 10}]


async def test_bind_rechecks_what_filter_passed(serve):
    verbs = await serve(node("a"), node("b"))
    first, second = (pod(name, WEB, apart=APART) for name in ("first", "second"))
    assert await verbs.passing(first) == await verbs.passing(second) == ["a", "b"]
    errors = await asyncio.gather(verbs.bind(first, "a"), verbs.bind(second, "a"))
    assert sorted(map(bool, errors)) == [False, True]
    assert "anti-affinity" in max(errors)
    assert "there is no pod default/stranger" in await verbs.bind(pod("stranger"), "b")


async def test_bind_rechecks_the_cap(serve):
    capped = {"annotations": {MAX_PER_DOMAIN: "1"}, "apart": [preferred(term(WEB))]}
    first, second = (pod(name, WEB, **capped) for name in ("first", "second"))
    verbs = await serve(node("a"), first, second)
    assert await verbs.bind(first, "a") == ""
    assert MAX_PER_DOMAIN in await verbs.bind(second, "a")


async def test_replies_are_timed_and_counted(serve):
    verbs = await serve(node("a"))
    reply = await verbs.client.post("/filter", json={"Pod": pod("new"), "NodeNames": ["a"]})
    stages = [part.partition(";dur=")[0] for part in reply.headers["Server-Timing"].split(", ")]
    assert stages == ["decode", "judge", "encode"]
    metrics = await (await verbs.client.get("/metrics")).text()
    for verb in ("filter", "prioritize", "preempt", "bind"):
        assert f'kube_extender_request_duration_seconds_count{{verb="{verb}"}}' in metrics


async def test_outsized_terms_still_hold(serve):
    many = [f"v{index}" for index in range(1200)]
    wide = term(None, expressions=[expression("app", "In", *many)], namespaces=many)
    verbs = await serve(
        *map(node, "abc"), pod("picky", node="a", apart=[wide]), pod("old", {"k7": "x"}, node="b")
    )
    assert await verbs.passing(pod("new", {"app": "v9"}, namespace="v1100")) == ["b", "c"]
    assert await verbs.passing(pod("new", {"app": "v9"}, namespace="other")) == ["a", "b", "c"]
    assert await verbs.passing(pod("new", apart=[term({f"k{index}": "x"}) for index in range(1100)])) == [
        "a",
        "c",
    ]
