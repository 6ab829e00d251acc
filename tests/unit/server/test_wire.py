import asyncio
import copy

import orjson
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from extender.server.wire import MAX_BODY_BYTES, MAX_FIELDS, MAX_NAMES_BYTES, MAX_NODES, MAX_POD_BYTES
from extender.util.metrics import REGISTRY
from tests.lab.objects import expression, node, pod, preferred, term, toleration

NAMES = {"NodeNames": ["a"]}
TERM = "Pod.spec.affinity.podAntiAffinity.requiredDuringSchedulingIgnoredDuringExecution[0]"
PLAIN = {"Pod": pod("new")}


def with_term(*args, **fields):
    return {"Pod": pod("new", apart=[term(*args, **fields)]), **NAMES}


@pytest.mark.parametrize(
    ("verb", "body", "named"),
    [
        ("filter", b"", "body: is not JSON"),
        ("filter", b"{nope", "body: is not JSON"),
        ("filter", b'{"\xff": 1}', "body: is not JSON"),
        ("filter", b"[]", "body: expected `object"),
        ("filter", b"null", "Pod: is required"),
        ("filter", b'{"Pod":' + b"[" * 100_000, "nested too deeply"),
        ("filter", NAMES, "Pod: is required"),
        ("filter", {"Pod": {}, **NAMES}, "metadata"),
        ("filter", {"Pod": "web", **NAMES}, "Pod: expected `object`"),
        ("filter", {"Pod": {"pad": "x" * MAX_POD_BYTES}, **NAMES}, "Pod: is larger than the limit"),
        ("filter", {"Pod": pod("new", {"rev": 1}), **NAMES}, "Pod.metadata.labels"),
        ("filter", {"Pod": pod("new", cpu="lots"), **NAMES}, "Pod.spec.containers[0].resources.requests.cpu"),
        ("filter", PLAIN, "NodeNames: is required"),
        ("filter", PLAIN | {"NodeNames": "a"}, "NodeNames: expected `array"),
        ("filter", PLAIN | {"NodeNames": ["a", 1]}, "NodeNames[1]: expected `str`"),
        ("filter", PLAIN | {"Nodes": {"items": [{"metadata": {}}]}}, "Nodes.items[0].metadata.name"),
        ("filter", PLAIN | {"NodeNames": ["a"] * (MAX_NODES + 1)}, "NodeNames: has more than the limit"),
        ("filter", PLAIN | {"NodeNames": ["a" * MAX_NAMES_BYTES]}, "NodeNames: is larger than the limit"),
        (
            "filter",
            PLAIN | {"Nodes": {"items": [{}] * (MAX_NODES + 1)}},
            "Nodes.items: has more than the limit",
        ),
        ("filter", PLAIN | {f"k{index}": 0 for index in range(MAX_FIELDS)}, "body: has more than the limit"),
        ("filter", with_term({}, ""), f"{TERM}.topologyKey: must not be empty"),
        (
            "filter",
            with_term({}, expressions=[expression("a", "Near")]),
            "matchExpressions[0].operator: 'Near'",
        ),
        ("prioritize", with_term({}, expressions=[expression("a", "In")]), "matchExpressions[0].values"),
        ("preempt", {"NodeNameToMetaVictims": {}}, "Pod: is required"),
        ("preempt", PLAIN | {"NodeNameToMetaVictims": []}, "NodeNameToMetaVictims: expected"),
        ("preempt", PLAIN | {"NodeNameToMetaVictims": {"a": {"Pods": [{"UID": 1}]}}}, "a.Pods[0].UID"),
        ("preempt", PLAIN | {"NodeNameToVictims": {"a": {"NumPDBViolations": "1"}}}, "a.NumPDBViolations"),
        ("bind", {"PodName": "new", "PodNamespace": "default", "PodUID": "1"}, "Node: is required"),
        ("bind", {"PodName": 1}, "PodName: expected `str"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_a_bad_request_gets_an_error_that_names_the_field(serve, verb, body, named):
    verbs = await serve(node("a"))
    reply = await verbs.client.post(f"/{verb}", data=body if isinstance(body, bytes) else orjson.dumps(body))
    assert reply.status == (200 if verb in ("filter", "bind") else 400)
    answer = await reply.json()
    assert list(answer) == ["Error"]
    assert named in answer["Error"]


async def test_top_level_keys_match_in_any_case(serve):
    verbs = await serve(node("a"))
    assert (await verbs.post("filter", {"pod": pod("new"), "NODENAMES": ["a"]}))["NodeNames"] == ["a"]
    binding = {"podName": "new", "podnamespace": "default", "podUID": "default/new", "node": "a"}
    assert await verbs.post("bind", binding) == {"Error": ""}


async def test_an_oversized_body_is_refused_before_it_is_sent(serve):
    server = (await serve()).client.server
    reader, writer = await asyncio.open_connection(server.host, server.port)
    writer.write(b"POST /filter HTTP/1.1\r\nHost: x\r\nContent-Length: %d\r\n\r\n" % (MAX_BODY_BYTES + 1))
    assert b"larger than the limit of 256 MiB" in await reader.readuntil(b"}")
    writer.close()


RICH = pod(
    "new",
    {"app": "web"},
    cpu=1,
    priority=5,
    near=[preferred(term({"app": "db"}))],
    apart=[term({"app": "web"}, expressions=[expression("a", "NotIn", "b")], matchLabelKeys=["app"])],
    tolerations=[toleration("a")],
    claims=["data"],
    annotations={"kube-extender.dev/max-per-domain": "1"},
    status={"conditions": [{"type": "PodScheduled", "lastTransitionTime": "2026-01-01T00:00:00Z"}]},
)
GOOD_REQUESTS = [
    ("filter", {"Pod": RICH, "NodeNames": ["a", "b"]}),
    ("filter", {"Pod": pod("new", apart=[term({})], claims=["data"]), "Nodes": {"items": [node("b")]}}),
    ("prioritize", {"Pod": RICH, "Nodes": {"items": [node("a")]}}),
    ("preempt", {"Pod": pod("new", cpu=4, priority=5), "NodeNameToVictims": {"a": {"Pods": [RICH]}}}),
    ("preempt", {"Pod": RICH, "NodeNameToMetaVictims": {"a": {"Pods": [{"UID": "default/old"}]}}}),
    ("bind", {"PodName": "new", "PodNamespace": "default", "PodUID": "default/new", "Node": "a"}),
]
JSON = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**63), 2**64 - 1) | st.floats() | st.text(max_size=6),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=3), inner, max_size=2),
    max_leaves=4,
)


def places(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from places(value[key])


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow])
@given(st.sampled_from(GOOD_REQUESTS), JSON, st.data())
async def test_no_mutation_of_a_good_request_makes_a_verb_fail(serve, good, junk, data):
    verb, body = good[0], copy.deepcopy(good[1])
    found = list(places(body))
    holder, key = found[data.draw(st.integers(0, len(found) - 1))]
    holder[key] = junk
    verbs = await serve(node("a"), pod("old", {"app": "web"}, node="a", cpu=1))
    reply = await verbs.client.post(f"/{verb}", data=orjson.dumps(body))
    assert reply.status in (200, 400)
    assert "kube-extender failed" not in await reply.text()
    await verbs.client.close()


async def test_a_call_to_an_unknown_route_is_an_error_and_logged_once(serve, caplog):
    def errors():
        return REGISTRY.get_sample_value(
            "kube_extender_requests_total", {"verb": "unknown", "outcome": "error"}
        )

    client, before = (await serve(node("a"))).client, errors()
    replies = [
        await client.post("/next/filter%0A"),
        await client.post("/next/filter%0A"),
        await client.get("/"),
    ]
    assert [reply.status for reply in replies] == [404] * 3
    assert errors() == before + 2
    assert ["no verb at '/next/filter\\n'" in message for message in caplog.messages] == [True]
