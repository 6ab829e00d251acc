import pytest

from extender.util.errors import BadInput
from tests.lab.objects import expression, pod, preferred, term
from tests.lab.records import record


def selector_of(labels, affinity_term):
    return record(pod("p", labels, namespace="shop", apart=[affinity_term])).spec.anti_affinity[0].selector


def test_label_keys_take_the_pods_own_values_and_skip_what_it_lacks():
    keyed = term({"app": "web"}, matchLabelKeys=["rev", "absent"], mismatchLabelKeys=["tenant"])
    assert str(selector_of({"rev": "1", "tenant": "a"}, keyed).labels) == "app=web, rev=1, tenant NotIn (a)"


def test_a_relabelled_pod_is_not_merged_a_second_time():
    stored = term({}, expressions=[expression("rev", "In", "1")], matchLabelKeys=["rev"])
    assert str(selector_of({"rev": "2"}, stored).labels) == "rev=1"


def test_a_stored_pod_is_never_merged_although_a_manifest_of_the_same_spec_is():
    keyed = term({"app": "web"}, matchLabelKeys=["rev"], mismatchLabelKeys=["tenant"])
    manifest, stored = (
        pod(name, {"rev": "1", "tenant": "a"}, apart=[keyed, preferred(keyed)]) for name in "ab"
    )
    stored["metadata"]["resourceVersion"] = "7"
    specs = [record(each).spec for each in (manifest, stored)]
    assert [{str(t.selector.labels) for t in spec.anti_affinity + spec.preferences} for spec in specs] == [
        {"app=web, rev=1, tenant NotIn (a)"},
        {"app=web"},
    ]


@pytest.mark.parametrize(
    ("affinity_term", "words"),
    [
        (term({"app": "web"}), "pods with app=web"),
        (term(None), "no pods"),
        (term({}, namespaces=["ops", "lab"]), "all pods in lab or ops"),
        (term({}, namespaceSelector={}), "all pods in any namespace"),
        (
            term({}, namespaces=["shop"], namespaceSelector={"matchLabels": {"env": "prod"}}),
            "all pods in shop or namespaces with env=prod",
        ),
    ],
)
def test_scope(affinity_term, words):
    assert selector_of({}, affinity_term).describe("shop") == words


@pytest.mark.parametrize(
    ("spec", "complaint"),
    [
        ({"near": [term({}, "")]}, r"podAffinity\.required\w+\[0\]\.topologyKey: must not be empty"),
        ({"apart": [preferred(term({}), 101)]}, r"preferred\w+\[0\]\.weight: must be from 1 to 100"),
        (
            {"topologySpreadConstraints": [term({}, maxSkew=0)]},
            r"Constraints\[0\]\.maxSkew: must be at least 1",
        ),
        ({"near": [term({"rev": 1})]}, r"labelSelector\.matchLabels.*: expected `str`, got `int`"),
    ],
)
def test_a_bad_term_names_its_field(spec, complaint):
    with pytest.raises(BadInput, match=complaint):
        record(pod("p", **spec))
