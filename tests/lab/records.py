"""From the dicts of `objects` to the extender's own records."""

from extender.cluster.store import Store
from extender.config import Settings
from extender.model.kinds import ALL_KINDS, KINDS
from extender.model.pod import RawPod
from extender.scheduling.placement import Placement
from extender.simulate.admission.defaults import admit
from extender.util.codec import read_shape

_BY_NAME = {kind.api_name: kind for kind in ALL_KINDS}


def record(obj):
    return _BY_NAME[obj["kind"]].parse(obj)


def put(cluster, *many):
    for obj in many:
        cluster.put(record(obj))


def cluster_of(*many, unread=()):
    cluster = Store()
    cluster.unread.update(unread)
    put(cluster, *many)
    return cluster


def cluster_in(api, but=()):
    kinds = [kind for kind in KINDS if not kind.optional and kind not in but]
    return cluster_of(*(obj for kind in kinds for obj in api.list(kind.name)))


def admitted(manifest, cluster):
    return admit(read_shape(manifest, RawPod), cluster)


def refused_by_filter(incoming, cluster, names, settings=None):
    """Node to refusal."""
    groups = Placement.enforced(record(incoming), cluster, settings or Settings()).first_refused(names)
    return {name: refusal for refusal, refused in groups.items() for name in refused}
