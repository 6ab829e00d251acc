from collections import Counter

import pytest

from extender.cli.terminal import finish
from extender.render.json import shadow_json
from extender.render.text.shadow import finding_line, shadow_text
from extender.shadow.case import Decision, Finding, Outcome
from extender.shadow.summary import summarize
from tests.lab.objects import node, pod
from tests.lab.records import cluster_of


@pytest.mark.parametrize(
    ("outcome", "status", "lines"),
    [
        (
            Outcome.DISAGREED,
            1,
            ["Checked 5 decisions and disagreed with 2: 3 bindings, 0 unschedulable pods, 2 victims."],
        ),
        (
            Outcome.GAP,
            0,
            [
                "Checked 3 decisions and disagreed with none: 3 bindings, 0 unschedulable pods, 0 victims.",
                "Not judged: 2 happened while our watch was interrupted.",
            ],
        ),
    ],
)
def test_only_a_disagreement_makes_the_answer_no(outcome, status, lines):
    result = summarize(Counter({(Decision.BINDING, Outcome.AGREED): 3, (Decision.VICTIM, outcome): 2}))
    assert [line.text for line in shadow_text(result)] == lines
    with pytest.raises(SystemExit) as stopped:
        finish(result)
    assert stopped.value.code == status


def test_a_finding_of_any_rule_is_shown_in_both_formats():
    pods = cluster_of(node("n1"), pod("new", node="n1"), pod("old", node="n1")).pods
    finding = Finding(Decision.BINDING, pods["default/new"], "n1", "novel", "too many", [pods["default/old"]])
    assert finding_line(finding).text == "We would refuse default/new on n1: too many; see default/old"
    assert shadow_json(finding) == {
        "finding": "wouldRefuse",
        "pod": "default/new",
        "node": "n1",
        "rule": "novel",
        "pods": ["default/old"],
        "message": "too many",
    }
