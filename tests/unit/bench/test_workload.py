from collections import Counter
from itertools import islice

import orjson
import pytest

from extender.bench.origins import filled, from_snapshot
from extender.bench.synthetic import cluster_objects, probe_manifest, stored
from extender.bench.timing import percentile
from extender.bench.workload import BenchWorkload, cycles
from extender.config import Settings
from extender.controllers.context import Context
from extender.model.pod import NOMINATION, parse_pod
from extender.scheduling.rules.max_per_domain import MAX_PER_DOMAIN
from extender.server.service import VerbService
from extender.server.verbs.filter import filter_nodes
from extender.server.wire import read_nodes_request
from extender.util.errors import BadInput
from tests.lab.objects import node, pod, term


def test_the_synthetic_cluster_is_evenly_full_and_keeps_its_own_rules():
    pods = list(filled(cluster_objects(20, 200)).pods.values())
    assert set(Counter(each.node for each in pods).values()) == {10}
    assert sum(bool(each.spec.anti_affinity) for each in pods) == 40
    assert sum(bool(each.spec.preferences) for each in pods) == 60
    assert len({(each.labels["app"], each.node) for each in pods}) == 200


def test_storing_a_probe_merges_its_label_keys_and_leaves_the_manifest():
    manifest = probe_manifest(0)
    assert b"matchExpressions" in orjson.dumps(stored(manifest)["spec"])
    assert manifest == probe_manifest(0)


def test_cycles_offer_the_nodes_in_rotation():
    planned = islice(cycles(BenchWorkload(["a", "b", "c"], 0, [pod("p")]), 2), 3)
    offers = [orjson.loads(cycle.bodies["filter"])["NodeNames"] for cycle in planned]
    assert offers == [["a", "b"], ["c", "a"], ["b", "c"]]


def test_a_probe_keeps_the_rules_of_its_pod_and_not_its_identity():
    annotations = {MAX_PER_DOMAIN: "2", NOMINATION: "a/1"}
    model = pod(
        "db", {"app": "db"}, node="a", uid="real", annotations=annotations, apart=[term({"app": "db"})]
    )
    probe = parse_pod(orjson.loads(next(cycles(BenchWorkload(["a"], 1, [model]), 1)).bodies["filter"])["Pod"])
    assert (probe.node, probe.labels, probe.annotations) == ("", {"app": "db"}, {MAX_PER_DOMAIN: "2"})
    assert probe.spec.anti_affinity == parse_pod(model).spec.anti_affinity
    assert probe.name != "db"
    assert probe.uid != "real"


async def test_probes_that_pass_or_are_refused_leave_no_reservation_and_no_pending_pod():
    model = pod("db", {"app": "db"}, node="taken", claims=["data"], apart=[term({"app": "db"})])
    cluster = filled([node("taken"), node("free"), model])
    service, revision, passed = VerbService(Context.of_snapshot(cluster, Settings())), cluster.revision, []
    for cycle in islice(cycles(BenchWorkload(["taken", "free"], 1, [model]), 1), 3):
        assert (list(cycle.bodies), cycle.binding) == (["filter", "prioritize"], None)
        reply = await filter_nodes(service, await read_nodes_request(cycle.bodies["filter"]))
        passed.append(reply["NodeNames"])
    assert passed == [[], ["free"], []]
    assert (cluster.revision, cluster.reservations, service.pending.entries) == (revision, {}, {})


@pytest.mark.parametrize(("only", "cause"), [(node("a"), "no pods"), (pod("p"), "no nodes")])
def test_a_snapshot_needs_nodes_and_pods(tmp_path, only, cause):
    (path := tmp_path / "snapshot.json").write_bytes(orjson.dumps(only))
    with pytest.raises(BadInput, match=cause):
        from_snapshot([path])


def test_percentiles_are_by_nearest_rank():
    samples = list(range(200, 0, -1))
    assert [percentile(samples, percent) for percent in (50, 99, 100)] == [100, 198, 200]
    assert percentile([7], 50) == 7
