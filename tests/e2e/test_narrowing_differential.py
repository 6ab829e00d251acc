"""Our verdict on a change to a pod, against the real API server's."""

import copy
import random
from collections import Counter

from extender.model.pod import parse_pod
from extender.model.spec import PREFERRED, REQUIRED
from extender.scheduling.flavors.narrowing import narrowing_problem
from tests.lab.api import ApiError, path_of
from tests.lab.objects import pod
from tests.lab.random_placement import (
    random_expression,
    random_field,
    random_labels,
    random_node_term,
    random_toleration,
    random_tolerations,
)

PODS, CHANGES_EACH = 80, 12


def random_terms(rng):
    return {"nodeSelectorTerms": [random_node_term(rng) for _ in range(rng.randint(1, 2))]}


def random_pod(rng, name):
    required = {"nodeAffinity": {REQUIRED: random_terms(rng)}}
    return pod(
        name,
        gates=rng.sample(["a/one", "a/two", "a/three"], rng.choice([0, 1, 1, 2, 3])),
        nodeSelector=random_labels(rng),
        tolerations=random_tolerations(rng),
        affinity=rng.choice([{}, {"nodeAffinity": {}}, required, required]),
    )


def change_list(rng, items, new):
    how = rng.choice(["append", "append", "prepend", "remove", "reverse"])
    if how == "reverse":
        items.reverse()
    elif how != "remove":
        items.insert(len(items) if how == "append" else 0, new)
    elif items:
        items.pop(rng.randrange(len(items)))


def change_selector(rng, spec):
    selector, key = spec.setdefault("nodeSelector", {}), rng.choice("abcd")
    if rng.random() < 0.7:
        selector[key] = rng.choice("xy")
    else:
        selector.pop(key, None)


def change_gates(rng, spec):
    change_list(rng, spec.setdefault("schedulingGates", []), {"name": f"a/new-{rng.random()}"})


def change_tolerations(rng, spec):
    # Admission puts the default tolerations back, so removing one changes nothing.
    defaults = [each for each in spec["tolerations"] if each.get("key", "").startswith("node.kubernetes.io/")]
    own = [each for each in spec["tolerations"] if each not in defaults]
    change_list(rng, own, random_toleration(rng))
    spec["tolerations"] = own + defaults


def change_one_toleration(rng, spec):
    for each in spec.get("tolerations", []):
        if each.get("effect") == "NoExecute" and rng.random() < 0.5:
            each["tolerationSeconds"] = rng.choice([None, 1, 9000])
        elif "operator" not in each:
            each["operator"] = "Equal"


def node_affinity_of(spec):
    return spec.setdefault("affinity", {}).setdefault("nodeAffinity", {})


def change_terms(rng, spec):
    affinity = node_affinity_of(spec)
    if REQUIRED not in affinity:
        affinity[REQUIRED] = random_terms(rng)
        return
    terms = affinity[REQUIRED]["nodeSelectorTerms"]
    change_list(rng, terms, random_node_term(rng))
    if not terms:
        del affinity[REQUIRED]


def change_one_term(rng, spec):
    if required := spec.get("affinity", {}).get("nodeAffinity", {}).get(REQUIRED):
        term = rng.choice(required["nodeSelectorTerms"])
        name, new = rng.choice([("matchExpressions", random_expression), ("matchFields", random_field)])
        change_list(rng, term.setdefault(name, []), new(rng))


def change_values(rng, spec):
    required = spec.get("affinity", {}).get("nodeAffinity", {}).get(REQUIRED, {})
    for term in required.get("nodeSelectorTerms", []):
        for each in term.get("matchExpressions", []):
            rng.shuffle(each.get("values", []))


def change_preference(rng, spec):
    if spec.get("schedulingGates"):  # our records leave preferences out, and our patches leave them alone
        preference = {"matchExpressions": [random_expression(rng)]}
        node_affinity_of(spec)[PREFERRED] = [{"weight": 1, "preference": preference}]


def drop_affinity(_rng, spec):
    if REQUIRED in spec.get("affinity", {}).get("nodeAffinity", {}):
        del spec["affinity"]


CHANGES = [change_selector, change_gates, change_tolerations, change_one_toleration, change_terms]
CHANGES += [change_one_term, change_one_term, change_values, change_preference, drop_affinity]


def test_our_verdict_equals_the_api_servers(api):
    rng, verdicts = random.Random(6), Counter()
    for stored in api.create_all([random_pod(rng, f"p{index}") for index in range(PODS)]):
        path, before = path_of("Pod", stored["metadata"]["name"], "default"), parse_pod(stored).spec
        for _ in range(CHANGES_EACH):
            changed = copy.deepcopy(stored)
            for change in rng.sample(CHANGES, rng.randint(1, 2)):
                change(rng, changed["spec"])
            ours, theirs = narrowing_problem(before, parse_pod(changed).spec), None
            try:
                api.request("PUT", path, changed, dryRun="All")
            except ApiError as error:
                theirs = error
            assert theirs is None or theirs.status == 422
            assert (ours is None) == (theirs is None), (ours, theirs, stored["spec"], changed["spec"])
            verdicts[before.node_affinity is None, ours is None] += changed != stored
    assert len(verdicts) == 4
    assert min(verdicts.values()) >= 50, verdicts
