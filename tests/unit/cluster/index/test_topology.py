"""Every shortcut from nodes to domains gives what looking each node up would."""

from hypothesis import given
from hypothesis import strategies as st

from extender.cluster.index.topology import Topology
from extender.model.node import Node

NAMES = [f"n{index}" for index in range(12)]
OWN_NAME, ABSENT = "own name", "absent"
PLACES = [["a", "b", "c", "d"], ["a", "b", None, ABSENT], [OWN_NAME, None], [OWN_NAME, "n0", None]]


@given(st.data(), st.sampled_from(PLACES))
def test_within_follows_nodes_as_they_change(data, places):
    topology = Topology()
    for changed in (NAMES, NAMES[:4], NAMES):
        for name in changed:
            place = data.draw(st.sampled_from(places))
            labels = {} if place is None else {"key": name if place == OWN_NAME else place}
            topology.set(name, None if place == ABSENT else Node(name, labels, (), False, {}))
        domain_of, names = topology.domains("key"), list(topology.nodes)[1:]
        every = sorted(set(domain_of.values()))
        for count in range(len(every) + 1):
            expected = {name for name in names if domain_of.get(name) in every[:count]}
            assert topology.within(names, "key", dict.fromkeys(every[:count])) == expected
