import pytest

from extender.model.runtime_class import RuntimeClass
from extender.model.toleration import Toleration
from extender.scheduling.live_class import caught_up_tolerations, merge_tolerations


def test_merging_drops_what_another_toleration_covers():
    brief, long = (Toleration("k", "Exists", "", "NoExecute", seconds) for seconds in (60, 600))
    other = Toleration("other", "Equal", "v", "")
    assert merge_tolerations([brief, other], [long, other]) == (other, long)


def lasting(seconds, operator="Exists", value=""):
    return Toleration("k", operator, value, "NoExecute", seconds)


@pytest.mark.parametrize(
    ("own", "offered", "expected"),
    [
        ([], [lasting(30), lasting(60, "Equal", "v")], [lasting(30), lasting(60, "Equal", "v")]),
        ([lasting(None)], [lasting(30)], [lasting(None)]),
        ([lasting(30)], [lasting(None)], [lasting(None)]),
        ([lasting(5, "Equal", "v")], [lasting(60)], [lasting(60, "Equal", "v"), lasting(60)]),
        ([lasting(90, "Equal", "v")], [lasting(60)], [lasting(90, "Equal", "v"), lasting(60)]),
        ([lasting(90, "Equal", "v")], [lasting(60, "", "v")], [lasting(90, "Equal", "v")]),
    ],
)
def test_catching_up_adds_what_is_missing_and_shortens_nothing(own, offered, expected):
    assert caught_up_tolerations(tuple(own), RuntimeClass("c", {}, tuple(offered), {})) == tuple(expected)
