"""The synthetic cluster on a real control plane, growing from one size to the next."""

import contextlib
import heapq
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

from extender.bench import synthetic
from tests.lab.api import concurrently
from tests.lab.control_plane import ControlPlane
from tests.lab.lab import Lab

SCARCE_LABEL, SCARCE_ONE_IN = "example.com/scarce", 50
LARGE_IMAGE, IMAGE_ONE_IN = "example.com/large:1", 5


class Cluster:
    def __init__(self, plane):
        self.plane, self.api = plane, plane.api
        self.nodes = {}
        """Manifests, by name."""
        self.running = Counter()
        """Pods, by node."""
        self.namespaces_on = defaultdict(set)
        """Of the running pods, by node."""
        self._owned = set()
        self.api.create_all(synthetic.namespace_manifests())

    def __str__(self):
        return f"{len(self.nodes):,} nodes, {self.running.total():,} pods"

    def grow(self, nodes, pods):
        """Each new pod goes to the emptiest node, so that every size is evenly filled."""
        added = [_node(index) for index in range(len(self.nodes), nodes)]
        self.api.create_all(added)
        self.nodes |= {node["metadata"]["name"]: node for node in added}
        emptiest = sorted((self.running[name], name) for name in self.nodes)

        def place(index):
            count, node = emptiest[0]
            heapq.heapreplace(emptiest, (count + 1, node))
            pod = synthetic.running_manifest(index, nodes)
            pod["spec"]["nodeName"] = node
            self.running[node] += 1
            self.namespaces_on[node].add(pod["metadata"]["namespace"])
            return pod

        for first in range(self.running.total(), pods, 5000):
            some = [place(index) for index in range(first, min(first + 5000, pods))]
            self.add_owners(some)
            self.api.create_all(some)

    def add_owners(self, pods):
        """The ReplicaSets and Services that these pods lack.

        A real controller leaves them alone: they ask for no replicas, and the pods name another owner's UID.
        """
        by_app = {pod["metadata"]["labels"]["app"]: pod for pod in pods}

        def create(app):
            replica_set, service = synthetic.app_manifests(by_app[app])
            replica_set["spec"]["replicas"] = 0
            self.api.create(replica_set)
            self.api.create(service)

        concurrently(create, by_app.keys() - self._owned)
        self._owned |= by_app.keys()

    def lab(self):
        return Lab(self.plane, Path(tempfile.mkdtemp(dir=self.plane.directory)))


@contextlib.contextmanager
def empty_cluster():
    with tempfile.TemporaryDirectory() as folder, ControlPlane(Path(folder)) as plane:
        yield Cluster(plane)


def parse_sizes(text):
    return [tuple(map(int, size.split(":"))) for size in text.split(",") if size]


def _node(index):
    node = synthetic.node_manifest(index)
    if index % SCARCE_ONE_IN == 1:
        node["metadata"]["labels"][SCARCE_LABEL] = "yes"
    if index % IMAGE_ONE_IN == 0:
        node["status"]["images"] = [{"names": [LARGE_IMAGE], "sizeBytes": 2 << 30}]
    return node
