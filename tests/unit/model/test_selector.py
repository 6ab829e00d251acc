import pytest

from extender.cluster.index.topology import Topology
from extender.model.selector import RawNodeTerm, RawSelector, parse_node_term, parse_selector
from extender.util.codec import read_shape
from extender.util.errors import BadInput
from tests.lab.objects import expression, node, selector
from tests.lab.records import record


def parsed(document):
    return parse_selector(read_shape(document, RawSelector), "s")


def node_term(**document):
    return parse_node_term(read_shape(document, RawNodeTerm), "t")


def matches(term, name, labels):
    topology = Topology()
    topology.set(name, record(node(name, labels)))
    return bool(topology.matching(term, {name}))


@pytest.mark.parametrize(
    ("operator", "values", "matched"),
    [
        ("In", ["5", ""], ["5", ""]),
        ("NotIn", ["5"], [None, "", "7", "x"]),
        ("Exists", [], ["5", "", "7", "x"]),
        ("DoesNotExist", [], [None]),
        ("Gt", ["5"], ["7"]),
        ("Lt", ["7"], ["5"]),
        ("Gt", ["five"], []),
    ],
)
def test_operators(operator, values, matched):
    term = node_term(matchExpressions=[expression("k", operator, *values)])
    found = {v for v in (None, "5", "", "7", "x") if matches(term, "n1", {} if v is None else {"k": v})}
    assert found == set(matched)


def test_an_empty_selector_matches_everything_and_an_empty_node_term_nothing():
    assert parsed({}).matches({})
    assert not matches(node_term(), "n1", {})


def test_fields_match_the_nodes_name():
    term = node_term(matchFields=[expression("metadata.name", "In", "n1")])
    assert [matches(term, name, {}) for name in ("n1", "n2")] == [True, False]


def test_the_same_selector_written_two_ways_is_one():
    assert parsed(selector({"a": "1", "b": "2"})) == parsed(selector({"b": "2"}, expression("a", "In", "1")))


@pytest.mark.parametrize(
    ("requirement", "complaint"),
    [
        (expression("", "Exists"), "key: must not be empty"),
        (expression("k", "Equals", "v"), "operator: 'Equals' is not one of In, NotIn"),
        (expression("k", "Gt", "1"), "operator: 'Gt' is not one of"),
        (expression("k", "In"), "values: In needs at least one value"),
        (expression("k", "Exists", "v"), "values: Exists takes no values"),
    ],
)
def test_a_bad_requirement_names_its_field(requirement, complaint):
    with pytest.raises(BadInput, match=rf"^s\.matchExpressions\[0\]\.{complaint}"):
        parsed(selector(None, requirement))
