"""Bursts of preemptors that each have one free node, which the scheduler's sample mostly misses."""

from tests.lab.api import concurrently
from tests.lab.objects import node, pod, priority_class, term
from tests.lab.waiting import wait_for

BURST, FULL = 20, 100


def evictions_beside_free_nodes(lab, *, nodes, bursts, mode="offload"):
    """How many pods were evicted. Each preemptor has affinity to its own free node and to every full one."""
    api, names = lab.api, [f"n{index:04}" for index in range(nodes)]
    step = nodes // BURST
    free = names[::step][:BURST]
    full = [name for name in names if name not in free][:: (nodes - BURST) // FULL][:FULL]
    api.create_all([priority_class("high", 1000), priority_class("higher", 2000), *map(node, names)])
    keys = {name: f"friend-{index}" for index, name in enumerate(free)}
    anchors = [(name, {key: "yes"}) for name, key in keys.items()]
    anchors += [(name, dict.fromkeys(keys.values(), "yes")) for name in full]
    api.create_all([pod(f"anchor-{n}", labels, node=n, priorityClassName="higher") for n, labels in anchors])
    api.create_all([pod(f"filler-{name}", {"role": "filler"}, node=name, cpu=4) for name in full])
    # A batch would take most of a burst straight to the free nodes, past the cycles that might evict.
    extender, _ = lab.start(mode, {"batching": False})
    for burst in range(bursts):
        spec = {"cpu": 1, "priorityClassName": "high"}
        pods = [
            pod(f"{k}-{burst}", {"role": "urgent"}, near=[term({k: "yes"})], **spec) for k in keys.values()
        ]
        api.create_all(pods)
        wait_for(lambda: len(api.placements(labelSelector="role=urgent")) == BURST, timeout=90)
        concurrently(lambda each: api.delete("Pod", each["metadata"]["name"]), pods)
    assert extender.metric("kube_extender_requests_total", verb="preempt"), "no victims were ever proposed"
    return FULL - len(api.placements(labelSelector="role=filler"))
