"""Spread is enforced and scored on the routes of full mode, and on no others."""

import pytest

from extender.config import parse_settings
from extender.util.errors import BadInput
from tests.lab.objects import ZONE, manifest, node, pod, preferred, service, spread, term

WEB = {"app": "web"}
CLUSTER = [node("a", zone="x"), node("b", zone="y"), pod("old", WEB, node="a")]
SOFT = {"maxSkew": 1, "topologyKey": ZONE, "whenUnsatisfiable": "ScheduleAnyway"}


async def ask(verbs, route, incoming):
    reply = await verbs.post(route, {"Pod": incoming, "NodeNames": ["a", "b"]})
    return reply["NodeNames"] if route.endswith("filter") else [each["Score"] for each in reply]


async def test_filter_and_bind_enforce_it(serve):
    verbs = await serve(*CLUSTER)
    even = pod("new", WEB, topologySpreadConstraints=[spread(WEB)])
    assert [await ask(verbs, route, even) for route in ("filter", "full/filter", "filter")] == [
        ["a", "b"],
        ["b"],
        ["a", "b"],
    ]
    binding = {"PodName": "new", "PodNamespace": "default", "PodUID": "default/new", "Node": "a"}
    assert "topology spread" in (await verbs.post("full/bind", binding))["Error"]
    assert (await verbs.post("bind", binding))["Error"] == ""


async def test_both_scores_are_added_up_in_tens_of_points(serve):
    verbs = await serve(*CLUSTER)
    shy = pod("new", WEB, apart=[preferred(term(WEB))], topologySpreadConstraints=[spread(WEB, hard=False)])
    assert await ask(verbs, "full/prioritize", shy) == [0, 40]
    assert await ask(verbs, "prioritize", shy) == [0, 10]


def owned_by(kind, api_version):
    made = pod("new", WEB)
    made["metadata"]["ownerReferences"] = [
        {"apiVersion": api_version, "kind": kind, "name": "web", "controller": True}
    ]
    selector = WEB if kind == "ReplicationController" else {"matchLabels": WEB}
    return made, manifest(api_version, kind, "web", spec={"selector": selector})


@pytest.mark.parametrize(
    ("incoming", "group", "scores"),
    [
        (*owned_by("ReplicaSet", "apps/v1"), [0, 7]),
        (*owned_by("StatefulSet", "apps/v1"), [0, 7]),
        (*owned_by("ReplicationController", "v1"), [0, 7]),
        (*owned_by("ReplicaSet", "example.com/v1"), [0, 0]),
        (pod("new", WEB), service("web", WEB), [0, 7]),
        (pod("new", WEB), service("web", WEB, namespace="other"), [0, 0]),
        (pod("new", WEB, topologySpreadConstraints=[spread(WEB, skew=9)]), service("web", WEB), [0, 0]),
    ],
)
async def test_the_defaults_use_the_selectors_of_services_and_owners(serve, incoming, group, scores):
    assert await ask(await serve(*CLUSTER, group), "full/prioritize", incoming) == scores


@pytest.mark.parametrize(("listed", "scores"), [([], [0, 0]), ([SOFT], [0, 20])])
async def test_the_settings_replace_the_defaults(serve, listed, scores):
    settings = {"defaultingType": "List", "defaultConstraints": listed}
    verbs = await serve(*CLUSTER, service("web", WEB), topologySpread=settings)
    assert await ask(verbs, "full/prioritize", pod("new", WEB)) == scores


@pytest.mark.parametrize(
    ("section", "cause"),
    [
        ({"defaultConstraints": [SOFT]}, "needs defaultingType: List"),
        ({"defaultingType": "List", "defaultConstraints": [SOFT, SOFT]}, "two have the same topologyKey"),
        ({"defaultingType": "List", "defaultConstraints": [SOFT | {"labelSelector": {}}]}, "labelSelector"),
        ({"defaultingType": "List", "defaultConstraints": [SOFT | {"maxSkew": 0}]}, "maxSkew"),
    ],
)
def test_settings_that_the_plugin_would_refuse_are_refused(section, cause):
    with pytest.raises(BadInput, match=cause):
        parse_settings({"topologySpread": section})
