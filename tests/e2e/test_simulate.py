"""What `simulate` foresees, against the real controllers and scheduler. CHANGE_SEEDS=0-99 plays others."""

import pytest

from tests.lab.change_player import play
from tests.lab.random_change import Change
from tests.lab.seeds import seeds

SURE = {
    33: "yes",  # an upgrade
    1: "yes",  # an upgrade of nodes with devices
    34: "no",  # an outage takes a StatefulSet's zone
    14: "no",  # a release asks for more devices than there are
    148: "no",  # a release with hooks, under a quota on objects
    100: "yes",  # a rollout goes on, beside a dead node
}
"""The answer for each seed. For these, it does not depend on where the pods start out."""


@pytest.mark.parametrize("seed", seeds("CHANGE_SEEDS") or SURE)
def test_the_foreseen_outcome_is_the_real_one(lab, seed):
    outcome = play(Change(seed), lab)
    allowed = [f"true {SURE[seed]}"] if seed in SURE else ["true yes", "true no", "unknown"]
    assert outcome.verdict in allowed, outcome.setbacks
    assert outcome.foreseen_setbacks in (None, outcome.setbacks)
    assert outcome.from_snapshot == outcome.foreseen
