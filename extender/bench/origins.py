"""Where a cluster and its probes come from. Each origin only reads."""

import asyncio
import random
from collections.abc import Iterable
from itertools import chain
from pathlib import Path

from extender.bench.synthetic import (
    PROBE_REPLICAS,
    Json,
    app_manifests,
    cluster_objects,
    node_name,
    probe_manifest,
    stored,
)
from extender.bench.workload import BenchWorkload
from extender.cluster.store import Store
from extender.files.snapshot import load_snapshot
from extender.kube.client import connect
from extender.kube.kubeconfig import Access
from extender.kube.listing import load_once, pages, read_record
from extender.model.kinds import FLAVORS, KINDS, PODS, STORAGE
from extender.util.codec import dump_structs, loads
from extender.util.errors import BadInput

MAX_PROBES = 5000
"""Distinct ones. A longer run goes through them again under new names."""

Loaded = tuple[Store, BenchWorkload]


def filled(documents: Iterable[Json]) -> Store:
    cluster, kinds = Store(), {kind.name: kind for kind in KINDS}
    for document in documents:
        cluster.put(kinds[document["kind"]].parse(document))
    return cluster


def synthetic_workload(nodes: int, pods: int) -> BenchWorkload:
    probes = [stored(probe_manifest(index)) for index in range(MAX_PROBES)]
    return BenchWorkload([node_name(index) for index in range(nodes)], pods, probes)


def from_synthetic(nodes: int, pods: int) -> Loaded:
    return with_probes(cluster_objects(nodes, pods), synthetic_workload(nodes, pods).probes)


def with_probes(documents: Iterable[Json], probes: list[Json]) -> Loaded:
    """The probes are synthetic ones, whose ReplicaSets and Services are added."""
    cluster = filled(chain(documents, *map(app_manifests, probes[::PROBE_REPLICAS])))
    return cluster, BenchWorkload.of(cluster, probes)


def from_snapshot(paths: Iterable[Path]) -> Loaded:
    cluster, sample = Store(), _Sample()
    load_snapshot(paths, cluster, on_pod=sample.offer)
    return cluster, sample.workload(cluster)


def from_live(access: Access) -> Loaded:
    cluster, sample = Store(), _Sample()

    async def read() -> None:
        async with connect(access) as api:
            await load_once(
                api, cluster, [kind for kind in KINDS if kind is not PODS and kind not in (FLAVORS, *STORAGE)]
            )
            async for page in pages(api, PODS):
                for item in page.items:
                    if record := read_record(PODS, item):
                        cluster.put(record)
                        sample.offer(item.copy())

    asyncio.run(read())
    return cluster, sample.workload(cluster)


class _Sample:
    """A uniform sample of the pods, the same on every run."""

    def __init__(self) -> None:
        self._kept: list[object] = []
        self._seen = 0
        self._random = random.Random(0)

    def offer(self, pod: object) -> None:
        self._seen += 1
        if len(self._kept) < MAX_PROBES:
            self._kept.append(pod)
        elif (place := self._random.randrange(self._seen)) < MAX_PROBES:
            self._kept[place] = pod

    def workload(self, cluster: Store) -> BenchWorkload:
        if not cluster.nodes:
            raise BadInput("the cluster has no nodes to offer")
        if not self._kept:
            raise BadInput("the cluster has no pods to use as probes")
        self._random.shuffle(self._kept)
        return BenchWorkload.of(cluster, loads(dump_structs(self._kept)))
