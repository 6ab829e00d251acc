"""With default settings, offload evicts whom stock evicts."""

import os
import random

import pytest

from tests.lab.api import concurrently
from tests.lab.objects import disruption_budget, node, pod, priority_class, term
from tests.lab.waiting import wait_for

POOLS = 30
APPS = ["a", "b", "c", "d"]
PRIORITIES = [1, 2, 3, 500]


def random_pool(rng, pool):
    """Nodes, residents and one preemptor that can use no other pool. Pools share no label value."""

    def app():
        return {"app": f"{pool}-{rng.choice(APPS)}"}

    def port():
        return [{"name": "main", "image": "pause", "ports": [{"containerPort": 80, "hostPort": 80}]}]

    nodes = [node(f"{pool}-n{index}", {"pool": pool}, cpu=8) for index in range(rng.choice([1, 1, 2, 3]))]
    residents = []
    for each in nodes:
        name, spare = each["metadata"]["name"], rng.choice([8, 8, 8, 3])
        while spare > 0:
            cpu = min(spare, rng.randint(1, 3))
            spare -= cpu
            spec = {
                "cpu": cpu,
                "memory": f"{rng.randint(1, 2)}Gi",
                "apart": [term(app())] * (rng.random() < 0.2),
            }
            if rng.random() < 0.1:
                spec["initContainers"] = [port()[0] | {"name": "side", "restartPolicy": "Always"}]
            priority = f"p{rng.choices(PRIORITIES, [4, 4, 4, 1])[0]}"
            residents.append(
                pod(f"{name}-{len(residents)}", app(), node=name, priorityClassName=priority, **spec)
            )
    spec = {"cpu": rng.randint(1, 6), "memory": f"{rng.randint(1, 12)}Gi", "nodeSelector": {"pool": pool}}
    if rng.random() < 0.2:
        spec["initContainers"] = [port()[0] | {"name": "side", "restartPolicy": "Always"}]
    preemptor = pod(
        f"{pool}-urgent", app(), priorityClassName="p100", apart=[term(app()), term(app())], **spec
    )
    budget = disruption_budget(pool, app(), minAvailable=1), rng.randint(0, 1)
    return nodes, residents, preemptor, budget


def play(api, start, pools):
    """Set up the residents, start a scheduler and create the preemptors. Returns what `start` does."""
    residents = [resident for _, some, _, _ in pools for resident in some]
    api.create_all(residents)

    def started(numbered):
        # Distinct start times leave stock no tie to break at random.
        index, resident = numbered
        status = {"startTime": f"2026-01-01T00:{index * 37 % 3600 // 60:02}:{index * 37 % 60:02}Z"}
        api.patch("Pod", resident["metadata"]["name"], {"status": status}, subresource="status")

    concurrently(started, list(enumerate(residents)))
    processes = start()
    api.create_all([preemptor for _, _, preemptor, _ in pools])
    return processes


def survivors(api):
    return {each["metadata"]["name"] for each in api.list("Pod") if "nodeName" in each["spec"]}


@pytest.mark.parametrize("seed", range(int(os.environ.get("DIFFERENTIAL_SEEDS", "1"))))
def test_we_pick_stocks_victims(lab, api, seed):
    rng = random.Random(seed)
    pools = [random_pool(rng, f"pool{index}") for index in range(POOLS)]
    api.create_all([priority_class(f"p{value}", value) for value in [*PRIORITIES, 100]])
    api.create_all([each for nodes, _, _, _ in pools for each in nodes])
    for _, _, _, (budget, allowed) in pools:
        api.create(budget)
        status = {"status": {"disruptionsAllowed": allowed, "observedGeneration": 1}}
        api.patch("PodDisruptionBudget", budget["metadata"]["name"], status, subresource="status")
    preemptors = [preemptor["metadata"]["name"] for _, _, preemptor, _ in pools]

    def all_tried():
        return all(map(api.why_pending, set(preemptors) - survivors(api)))

    # Synchronous preemption has evicted by the time that it nominates. A nomination is enough for
    # stock, which at times does not wake a preemptor when its victims have gone.
    synchronous = ["--feature-gates=SchedulerAsyncPreemption=false"]
    scheduler = play(api, lambda: lab.scheduler(flags=synchronous), pools)
    wait_for(all_tried, timeout=90)
    scheduler.kill()
    nominated = {p["metadata"]["name"] for p in api.list("Pod") if p["status"].get("nominatedNodeName")}
    expected = survivors(api) | nominated
    evicted = sum(len(residents) for _, residents, _, _ in pools) - len(expected - set(preemptors))
    assert evicted >= POOLS
    api.request("DELETE", "/api/v1/namespaces/default/pods")

    play(api, lab.start, pools)
    wait_for(lambda: expected & set(preemptors) <= survivors(api) and all_tried(), timeout=90)
    assert survivors(api) == expected
