"""Who plays what at each size of the throughput benchmark, and the targets.

A lineup gives each contestant's number of turns. Three go where a target or a close result needs a median.
"""

_PAIR = {"stock": 3, "alongside": 3}
_BRIEF_PAIR = {"stock": 2, "alongside": 2}
_ONCE = {"stock": 1, "alongside": 1}


def _main_bursts(other_modes):
    lineup = _PAIR | {"tuned": 1, "offload": other_modes, "full": other_modes}
    return {"anti-affinity": lineup, "no rules": lineup | {"tuned": 3}, "zone spread": lineup}


PLAN = {
    (100, 1000): _main_bursts(other_modes=1),
    (1000, 10_000): _main_bursts(other_modes=1)
    | dict.fromkeys(("three replicas", "all different", "preferred anti-affinity"), _BRIEF_PAIR)
    | dict.fromkeys(("scarce label", "cached image"), _PAIR)
    | {"stateful": _BRIEF_PAIR, "steady": _ONCE | {"alongside-unbatched": 1}},
    (5000, 150_000): _main_bursts(other_modes=2)
    | dict.fromkeys(("three replicas", "all different", "scarce label"), _BRIEF_PAIR)
    | {"stateful": _ONCE, "steady": _ONCE},
}
UNPLANNED = _PAIR

OVER_STOCK = {
    1000: dict.fromkeys(("anti-affinity", "no rules", "zone spread"), (0.8, 1.1)),
    10_000: dict.fromkeys(("anti-affinity", "no rules", "zone spread"), (1.5, 2.5)),
    150_000: {"anti-affinity": (15, 25), "no rules": (10, 18), "zone spread": (10, 16)},
}
"""For `alongside`, by running pods and burst: the least that passes, and the aim."""
