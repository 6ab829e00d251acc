"""Our verdicts against the stock scheduler's on random clusters. DIFFERENTIAL_SEEDS=200 tries more."""

import json
import os

import pytest

from extender.config import Settings, parse_settings
from extender.explain.verdict import judge
from extender.scheduling.choice import scored
from extender.scheduling.registry import SCORES
from extender.scheduling.rule import Cycle
from extender.scheduling.scores.pod_preferences import affinity_scores
from extender.util.steps import result_of
from tests.lab.api import ApiError, concurrently
from tests.lab.objects import ZONE, expression, node_affinity, preferred_nodes
from tests.lab.oracle import Oracle
from tests.lab.random_objects import POD_LABELS, Dice
from tests.lab.random_volumes import VolumeDice
from tests.lab.records import admitted, cluster_in, record

SEEDS = range(int(os.environ.get("DIFFERENTIAL_SEEDS", "3")))
MIXES = [{"affinity": 1, "fit": 0}, {"affinity": 0, "fit": 1}, {"affinity": 0.6, "fit": 0.5}]
PROBES, SCORED = 100, 6


@pytest.mark.parametrize("seed", SEEDS)
def test_verdicts_and_scores_are_stocks(lab, api, seed):
    dice = Dice(seed, **MIXES[seed % len(MIXES)])
    api.create_all(dice.surroundings())
    api.create_all(dice.services())
    add_running_pods(api, dice)
    with Oracle(lab) as oracle:
        add_nominated_pods(api, dice)
        cluster = cluster_in(api)
        probes = create_valid(api, [dice.pod(f"probe-{index}", incoming=True) for index in range(PROBES)])
        assert len(probes) > PROBES / 3
        choosy = []
        for manifest, stored in probes:
            expected = oracle.feasible(stored)
            for pod in (record(stored), admitted(manifest, cluster)):
                verdict = judge(pod, cluster, Settings())
                assert as_stock_would(verdict, pod, cluster) == expected, (
                    f"{json.dumps(manifest)}\n{verdict.rejected}"
                )
                assert all(verdict.rejected.values()), "a node was refused with no reason given"
            # Stock 1.34 leaves a pod's own pod-level requests out of its least-allocated score.
            if len(expected) > 1 and "resources" not in manifest["spec"]:
                choosy.append((manifest, pod, expected))
        assert choosy
        for manifest, pod, nodes in choosy[:SCORED]:
            manifest["metadata"]["name"] += "-scored"
            check_scores(oracle.scores(manifest), pod, cluster, nodes)


@pytest.mark.parametrize("seed", SEEDS)
def test_verdicts_on_volumes_are_stocks(lab, api, seed):
    dice = VolumeDice(seed)
    for each in dice.surroundings():
        if api.create(each)["metadata"]["name"].startswith("free-") and dice.chance(0.9):
            api.patch(
                each["kind"],
                each["metadata"]["name"],
                {"status": {"phase": "Available"}},
                subresource="status",
            )
    api.create_all([dice.pod(f"old-{index}", node=dice.choice(dice.node_names)) for index in range(10)])
    with Oracle(lab) as oracle:
        cluster = cluster_in(api)
        for stored in api.create_all([dice.pod(f"probe-{index}", incoming=True) for index in range(PROBES)]):
            verdict = judge(record(stored), cluster, Settings())
            assert sorted(verdict.scores) == oracle.feasible(stored), f"{stored['spec']}\n{verdict.rejected}"
            assert all(verdict.rejected.values()), "a node was refused with no reason given"


GPU = "example.com/gpu"
WEIGHTED = [{"name": "cpu", "weight": 3}, {"name": "memory"}, {"name": GPU, "weight": 5}]
CURVE = {"shape": [{"utilization": u, "score": s} for u, s in ((10, 0), (45, 9), (90, 2))]}
ADDED = (
    node_affinity([expression("kubernetes.io/hostname", "NotIn", "n1", "n2")])["nodeAffinity"]
    | preferred_nodes(expression(ZONE, "Exists"), weight=30)["nodeAffinity"]
)


@pytest.mark.parametrize(
    "fit",
    [
        {"scoringStrategy": {"type": "MostAllocated", "resources": WEIGHTED}},
        {"scoringStrategy": {"type": "RequestedToCapacityRatio", "requestedToCapacityRatio": CURVE}},
        {"scoringStrategy": {"type": "LeastAllocated", "resources": WEIGHTED}, "ignoredResources": [GPU]},
    ],
    ids=["packed", "curve", "ignored"],
)
def test_a_profiles_arguments_count_as_in_stock(lab, api, fit):
    balanced = [{"name": name} for name in ("cpu", "memory", "ephemeral-storage", GPU)]
    arguments = {
        "NodeResourcesFit": fit,
        "NodeResourcesBalancedAllocation": {"resources": balanced},
        "NodeAffinity": {"addedAffinity": ADDED},
    }
    plugins = [{"name": name, "args": args} for name, args in arguments.items()]
    settings, dice = parse_settings({"profiles": [{"pluginConfig": plugins}]}), Dice(1, affinity=0, fit=0.5)
    api.create_all(dice.surroundings())
    add_running_pods(api, dice)
    with Oracle(lab, plugins) as oracle:
        cluster, choosy, barred = cluster_in(api), [], False
        for manifest, stored in create_valid(
            api, [dice.pod(f"probe-{i}", incoming=True) for i in range(PROBES)]
        ):
            verdict = judge(record(stored), cluster, settings)
            assert sorted(verdict.scores) == oracle.feasible(stored), json.dumps(manifest)
            barred |= any(
                [r.rule for r in reasons] == ["addedAffinity"] for reasons in verdict.rejected.values()
            )
            if len(verdict.scores) > 1 and "resources" not in manifest["spec"]:
                choosy.append((manifest, record(stored), sorted(verdict.scores)))
        assert barred
        assert choosy
        for manifest, pod, nodes in sorted(choosy, key=lambda each: -len(each[1].requests))[:SCORED]:
            manifest["metadata"]["name"] += "-scored"
            check_scores(oracle.scores(manifest), pod, cluster, nodes, settings)


def as_stock_would(verdict, pod, cluster):
    """Stock skips its plugin for a pod with no required term and none against it from a placed pod.

    It then misses nominated pods' anti-affinity, which we honour.
    """
    repelled = any(cluster.repelling.selecting(pod).values())
    skips = not (pod.spec.affinity or pod.spec.anti_affinity or repelled)
    missed = [
        node
        for node, reasons in verdict.rejected.items()
        if skips and all(r.rule == "podAntiAffinity" and not any(p.node for p in r.pods) for r in reasons)
    ]
    return sorted([*verdict.scores, *missed])


def check_scores(stocks, pod, cluster, names, settings=None):
    """A plugin that skips the pod gives no scores, which ranks the nodes as equal ones would."""
    cycle = Cycle(pod, cluster, settings or Settings())
    for score in SCORES:
        ours = [score.weight * each for each in result_of(scored(score, cycle, names))]
        theirs = stocks.get(score.plugin) or dict.fromkeys(names, ours[0])
        assert dict(zip(names, ours, strict=True)) == theirs, score.plugin
    for name, tenths in zip(names, affinity_scores(pod, cluster, Settings().affinity, names), strict=True):
        assert abs(tenths * 20 - stocks.get("InterPodAffinity", {}).get(name, 0)) <= 12


def create_valid(api, manifests):
    """Pairs of a manifest and what was stored, for those that the API server accepts."""

    def create(manifest):
        try:
            return manifest, api.create(manifest)
        except ApiError as error:
            if error.status not in (403, 422):
                raise
            return None

    return list(filter(None, concurrently(create, manifests)))


def add_running_pods(api, dice):
    nodes = [*dice.node_names, "deleted"]
    manifests = [
        dice.pod(f"old-{i}", node=dice.choice(nodes)) for i in range(dice.randint(4, 4 * len(nodes)))
    ]
    for _, stored in create_valid(api, manifests):
        name, namespace, fate = stored["metadata"]["name"], stored["metadata"]["namespace"], dice.random()
        if fate < 0.1:
            api.delete("Pod", name, namespace, gracePeriodSeconds=3600)
        elif fate < 0.2:
            api.patch("Pod", name, {"metadata": {"labels": dice.labels(POD_LABELS)}}, namespace)
        elif fate < 0.45:
            status = (
                {"phase": dice.choice(["Succeeded", "Failed"])} if fate < 0.25 else resizing(stored, dice)
            )
            api.patch("Pod", name, {"status": status}, namespace, subresource="status")


def resizing(stored, dice):
    def statuses(containers):
        return [
            {"name": c["name"], "image": c["image"], "imageID": "", "ready": True, "restartCount": 0}
            | dice.labels(
                {"resources": [{"requests": dice.requests()}], "allocatedResources": [dice.requests()]}
            )
            for c in containers
        ]

    pending = {
        "type": "PodResizePending",
        "status": "True",
        "reason": dice.choice(["Infeasible", "Deferred"]),
    }
    return {
        "containerStatuses": statuses(stored["spec"]["containers"]),
        "initContainerStatuses": statuses(stored["spec"].get("initContainers", ())),
        "conditions": [pending],
    }


def add_nominated_pods(api, dice):
    """Gated, so that the scheduler holds room for them and never tries them."""
    manifests = [dice.pod(f"nominee-{index}") for index in range(dice.randint(0, 5))]
    for manifest in manifests:
        manifest["spec"]["schedulingGates"] = [{"name": "example.com/wait"}]
    for _, stored in create_valid(api, manifests):
        name, namespace = stored["metadata"]["name"], stored["metadata"]["namespace"]
        status = {"nominatedNodeName": dice.choice(dice.node_names)}
        api.patch("Pod", name, {"status": status}, namespace, subresource="status")
