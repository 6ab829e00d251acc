"""What we keep for a pod goes with the pod."""

import gc
import tracemalloc
import weakref

import pytest

from extender.model.kinds import PODS
from extender.server.in_flight import MAX_OUTSIZED
from extender.util.codec import Raw, dumps
from tests.lab.growth import SOURCE
from tests.lab.objects import ZONE, expression, node, node_affinity, pod, spread, term, toleration
from tests.lab.records import record

WEB, ROUNDS, SIZE = {"app": "web"}, 6, 30_000
CLUSTER = [
    *(node(name, zone=name) for name in "ab"),
    *(pod(f"old-{index}", WEB, node="a") for index in range(30)),
]


def padding(serial):
    return [f"{serial}-{index}".ljust(60, "x") for index in range(SIZE // 60)]


def wide_term(serial, operator):
    return term(WEB, expressions=[expression("rev", operator, *padding(serial))])


def long_quantity(serial):
    return {"cpu": "0" * SIZE + f"{serial}m"}


def on_nodes(serial, operator):
    return node_affinity([expression(ZONE, operator, *padding(serial))])


SHAPES = {
    "tally": lambda serial: {"near": [term(WEB, namespaces=["default", *padding(serial)])]},
    "difference": lambda serial: {"apart": [wide_term(serial, "NotIn")]},
    "small count": lambda serial: {"apart": [wide_term(serial, "In")]},
    "node set": lambda serial: {
        "affinity": on_nodes(serial, "NotIn"),
        "topologySpreadConstraints": [spread(WEB)],
    },
    "verdicts": lambda serial: {
        "tolerations": list(map(toleration, padding(serial))),
        "near": [term({"a": "b"})],
    },
    "annotation": lambda serial: {"annotations": {"kube-extender.dev/note": "".join(padding(serial))}},
    "quantity": long_quantity,
}


async def come_and_go(verbs, manifest):
    verbs.cluster.put(PODS.parse(Raw(dumps(manifest))))
    if passing := await verbs.passing(manifest):
        await verbs.post("full/prioritize", {"Pod": manifest, "NodeNames": passing})
    await verbs.post("full/filter", {"Pod": manifest, "NodeNames": ["a"]})
    verbs.cluster.delete(PODS, f"default/{manifest['metadata']['name']}")


@pytest.mark.parametrize("shape", SHAPES)
async def test_deleted_pods_leave_nothing_of_their_size_behind(serve, shape):
    verbs = await serve(*CLUSTER, *(node(f"spare-{index}", zone="b") for index in range(100)))
    await come_and_go(verbs, pod("first", **SHAPES[shape](0)))
    tracemalloc.start()
    try:
        for serial in range(1, ROUNDS + 1):
            await come_and_go(verbs, pod(f"big-{serial}", **SHAPES[shape](serial)))
        await come_and_go(verbs, pod("ordinary"))
        gc.collect()
        ours = tracemalloc.take_snapshot().filter_traces([tracemalloc.Filter(True, f"{SOURCE}/*")])
    finally:
        tracemalloc.stop()
    assert sum(each.size for each in ours.traces) < 2 * SIZE


async def test_only_a_few_outsized_pods_are_kept_that_the_cache_never_shows(serve):
    verbs, specs = await serve(*CLUSTER), weakref.WeakSet()
    for serial in range(3 * MAX_OUTSIZED):
        manifest = pod(f"big-{serial}", WEB, **SHAPES["tally"](serial))
        assert await verbs.passing(manifest) == ["a"]
        specs.add(record(manifest).spec)
    gc.collect()
    assert len(specs) == MAX_OUTSIZED
