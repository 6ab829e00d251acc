from hypothesis import given
from hypothesis import strategies as st

from extender.config import Settings, parse_settings
from extender.model.kinds import PODS
from extender.scheduling.batches.standings import Scorer
from extender.scheduling.choice import scored
from extender.scheduling.registry import SCORES
from extender.scheduling.rule import Cycle
from extender.util.steps import result_of
from tests.lab.objects import IMAGE, expression, node, pod, preferred, preferred_nodes, spread, taint, term
from tests.lab.records import cluster_of, put, record

NAMES = [f"n{index}" for index in range(6)]
WEB = {"app": "web"}
FIT = {"name": "NodeResourcesFit", "args": {"scoringStrategy": {"type": "MostAllocated"}}}
PACKING = parse_settings({"profiles": [{"pluginConfig": [FIT]}]})
SPECS = [
    {},
    {"cpu": 1},
    {"memory": "3Gi"},
    {"cpu": 1, "apart": [preferred(term(WEB))]},
    {"topologySpreadConstraints": [spread(WEB, hard=False)]},
    {"affinity": preferred_nodes(expression("disk", "Exists"))},
    {"affinity": preferred_nodes(expression("disk", "DoesNotExist"))},
    {"tolerations": [{"operator": "Exists"}]},
]


@st.composite
def nodes(draw, name):
    made = node(
        name,
        draw(st.sampled_from([{}, {"disk": "ssd"}])),
        zone=draw(st.sampled_from("ab")),
        cpu=draw(st.sampled_from([4, 16])),
        taints=draw(st.sampled_from([[], [taint("spot", effect="PreferNoSchedule")]])),
    )
    made["status"]["images"] = draw(st.sampled_from([[], [{"names": [IMAGE], "sizeBytes": 2**30}]]))
    return made


def from_scratch(cycle, names):
    columns = [[each.weight * p for p in result_of(scored(each, cycle, names))] for each in SCORES]
    return above_worst(list(map(sum, zip(*columns, strict=True))))


def above_worst(totals):
    return [each - min(totals) for each in totals]


@given(st.data())
def test_remembered_scores_equal_fresh_ones_whatever_changes(data):
    cluster = cluster_of(*(data.draw(nodes(name)) for name in NAMES))
    scorer = Scorer(cluster)
    for step in range(10):
        incoming = record(pod(f"p{step}", WEB, **data.draw(st.sampled_from(SPECS))))
        names = data.draw(st.lists(st.sampled_from(NAMES), min_size=2, unique=True))
        found = scorer.standings(Cycle(incoming, cluster, Settings()), names, with_rival=True)
        assert above_worst(found.totals) == from_scratch(Cycle(incoming, cluster, Settings()), names)
        assert above_worst(found.rival_totals) == from_scratch(Cycle(incoming, cluster, PACKING), names)
        cluster.put(incoming.on(names[0]))
        if (change := data.draw(st.integers(0, 4))) == 0:
            cluster.delete(PODS, f"default/p{data.draw(st.integers(0, step))}")
        elif change == 1:
            put(cluster, data.draw(nodes(names[-1])))
            scorer.refresh()
