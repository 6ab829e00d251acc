"""From the dicts of `objects` to the extender's own records."""

from extender.cluster.store import Cluster
from extender.model.kinds import KINDS
from extender.model.pod import RawPod
from extender.simulate.admission import admit
from extender.util.codec import read_shape

_BY_NAME = {kind.name: kind for kind in KINDS}


def record(obj):
    return _BY_NAME[obj["kind"]].parse(obj)


def put(cluster, *many):
    for obj in many:
        cluster.put(record(obj))


def cluster_of(*many):
    cluster = Cluster()
    put(cluster, *many)
    return cluster


def cluster_in(api):
    return cluster_of(*(obj for kind in KINDS if not kind.optional for obj in api.list(kind.name)))


def admitted(manifest, cluster):
    return admit(read_shape(manifest, RawPod), cluster)
