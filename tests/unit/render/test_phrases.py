import pytest

from extender.explain import changes
from extender.model.quantity import Share, parse_amounts
from extender.render.phrases import suggestion
from extender.simulate.pools.pool import Place


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (
            changes.AddNodes(1200, Place("web", "m6i.large", "a"), {}, {"x": "y"}),
            "Add 1,200 nodes of type m6i.large in zone a to the pool web.",
        ),
        (
            changes.AddNodes(1, Place("", "", ""), {"cpu": 1500}, {"disk": "ssd"}),
            "Add 1 node of 1.5 cpu with disk=ssd.",
        ),
        (changes.DeleteBudget("a/y", overlaps="a/x"), "Delete the budget a/y, which overlaps a/x."),
        (changes.SetBudgetField("a/x", "minAvailable", Share(0)), "In the budget a/x, set minAvailable: 0."),
        (
            changes.RaiseQuota("a/q", parse_amounts({"requests.memory": "2Gi", "pods": "4"}, "hard")),
            "In ResourceQuota a/q, raise requests.memory to 2Gi and pods to 4.",
        ),
        (
            changes.NoStrategyHelps(2, because_of_disk=True),
            "No strategy helps: 2 replicas cannot all share the disk even without the old pods.",
        ),
    ],
)
def test_a_change_is_put_into_words(change, words):
    assert suggestion(change) == words
