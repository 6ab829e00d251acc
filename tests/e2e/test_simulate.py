"""What `simulate` foresees, against the real controllers and scheduler. CHANGE_SEEDS=0-99 plays others."""

import pytest

from tests.lab.change_player import play
from tests.lab.random_change import Change
from tests.lab.seeds import seeds

SURE = {
    245: "yes",  # a paused Deployment
    222: "yes",  # nothing has changed, and a node is dead
    221: "no",  # a StatefulSet waits on the pod of a bad revision
}
"""The answer for each seed. For these, it does not depend on where the pods start out."""


@pytest.mark.parametrize("seed", seeds("CHANGE_SEEDS") or SURE)
def test_the_foreseen_outcome_is_the_real_one(lab, seed):
    outcome = play(Change(seed), lab)
    allowed = [f"true {SURE[seed]}"] if seed in SURE else ["true yes", "true no", "unknown"]
    assert outcome.verdict in allowed, outcome.setbacks
    assert outcome.foreseen_setbacks in (None, outcome.setbacks)
    assert outcome.from_snapshot == outcome.foreseen
