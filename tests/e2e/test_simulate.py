"""What `simulate` foresees, against the real controllers and scheduler. CHANGE_SEEDS=0-199 plays more."""

import pytest

from tests.lab.change_player import play
from tests.lab.random_change import Change
from tests.lab.seeds import seeds

SURE = {}
"""The answer for each seed. For these, it does not depend on where the pods start out."""


@pytest.mark.parametrize("seed", seeds("CHANGE_SEEDS") or SURE)
def test_the_foreseen_outcome_is_the_real_one(lab, seed, record_property):
    change = Change(seed)
    outcome = play(change, lab)
    record_property("verdict", outcome.verdict)
    import json, shutil

    open("/tmp/verdicts.jsonl", "a").write(
        json.dumps(
            [seed, outcome.verdict, sorted(change.traits), outcome.setbacks, outcome.foreseen["unknown"]]
        )
        + "\n"
    )
    shutil.copy(next(lab.directory.glob("*snapshot.json")), f"/tmp/snaps/{seed}.json")
    assert outcome.verdict in (
        [f"true {SURE[seed]}"] if seed in SURE else ["true yes", "true no", "unknown"]
    ), outcome.setbacks
    assert outcome.from_snapshot == outcome.foreseen
