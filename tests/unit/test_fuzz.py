"""Damaged input gives an answer or BadInput, never a crash. `--hypothesis-profile=thorough` tries more."""

import json
from copy import deepcopy

import pytest
import yaml
from click.testing import CliRunner
from hypothesis import example, given
from hypothesis import strategies as st

from extender.cli.main import main
from extender.model.quantity import MAX_DIGITS, thousandths
from extender.model.selector import RawSelector, parse_selector
from extender.util.codec import read_shape
from extender.util.errors import BadInput
from tests.lab.objects import deployment, disruption_budget, expression
from tests.lab.random_objects import Dice
from tests.lab.records import record

AWKWARD = [
    "",
    "\ud800",
    "\0",
    "In",
    "Gt",
    "-1",
    "9" * 5000,
    "1e99",
    "nan",
    "100%",
    "0001-01-01T00:00:00+23:59",
]
SCALARS = st.sampled_from([None, True, 0, -1, 2**64, 1e400, 0.5, *AWKWARD]) | st.text(max_size=4)
VALUES = st.recursive(
    SCALARS,
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(["key", "items", "\ud800"]), inner, max_size=2)
    ),
    max_leaves=3,
)
SEEDS = st.integers(0, 50)


def slots(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from slots(value[key])


def damaged(data, document):
    document = deepcopy(document)
    for _ in range(data.draw(st.integers(1, 2))):
        places = list(slots(document))
        holder, key = places[data.draw(st.integers(0, len(places) - 1))]
        holder[key] = deepcopy(data.draw(VALUES))
    return document


def or_refused(function, *arguments):
    try:
        return function(*arguments)
    except BadInput as error:
        assert 0 < len(str(error)) < 600  # noqa: PT017 - a refusal is one of the two outcomes
        return None


@given(st.text("0123456789.+-eEinumkKMGi_ ", max_size=12) | st.sampled_from(AWKWARD))
@example("9" * 40 + "e99")
def test_quantities(text):
    amount = or_refused(thousandths, text)
    assert amount is None or abs(amount) <= 10**MAX_DIGITS


@given(st.data())
def test_selectors(data):
    sound = {
        "matchLabels": {"a": "1"},
        "matchExpressions": [expression("b", "NotIn", "2"), expression("c", "Exists")],
    }
    selector = or_refused(lambda: parse_selector(read_shape(damaged(data, sound), RawSelector), "s"))
    assert selector is None or selector.matches({"a": "1", "c": ""}) in (True, False)


@given(st.data(), SEEDS)
def test_pods(data, seed):
    sound = Dice(seed, affinity=2, fit=2).pod("p")
    sound["metadata"]["creationTimestamp"] = "2030-01-01T00:00:00Z"
    pod = or_refused(record, damaged(data, sound) | {"kind": "Pod"})
    assert pod is None or min(pod.requests.values()) > 0


def files(seed):
    dice = Dice(seed)
    pods = [dice.pod(f"p{index}", node=dice.choice(dice.node_names)) for index in range(3)]
    items = [*dice.surroundings()[:10], disruption_budget("b", {}), *pods]
    return {"kind": "List", "items": items}, [
        dice.pod("new"),
        deployment("web", 2, surge="50%", unavailable=1),
    ]


@pytest.fixture(scope="module")
def explain(tmp_path_factory):
    path = tmp_path_factory.mktemp("fuzz") / "snapshot"

    def explain(snapshot, manifests, output="json"):
        path.write_bytes(snapshot)
        arguments = ["explain", "-f", "-", "--snapshot", str(path), "-o", output]
        result = CliRunner().invoke(main, arguments, input=manifests, catch_exceptions=False)
        assert result.stderr.count("\n") == 1 if result.exit_code == 2 else result.stdout

    return explain


@given(st.data(), SEEDS, st.booleans(), st.sampled_from(["text", "json"]))
def test_snapshots_and_manifests_with_wrong_values(explain, data, seed, in_snapshot, output):
    snapshot, manifests = files(seed)
    if in_snapshot:
        snapshot = damaged(data, snapshot)
    else:
        manifests = damaged(data, manifests)
    explain(json.dumps(snapshot).encode(), json.dumps(manifests), output)


@given(st.data(), st.sampled_from([json.dumps, yaml.safe_dump]))
def test_snapshots_with_wrong_bytes(explain, data, dump):
    snapshot, manifests = files(1)
    text = dump(snapshot).encode()
    start = data.draw(st.integers(0, len(text)))
    junk = data.draw(
        st.binary(max_size=3) | st.sampled_from([b"&a ", b"*a", b"!!set ", b"\n---\n", b"? ", b"<<: "])
    )
    explain(
        text[:start] + junk + text[start + data.draw(st.sampled_from([0, 1, 30, 10**6])) :],
        json.dumps(manifests),
    )
