"""Reads the message that the scheduler leaves on a pod that it could not place.

It is prose, and the only way to learn what the scheduler's own plugins said. What we cannot read counts
as a reason that we do not model.
"""

import re

from extender.scheduling.registry import RULES
from extender.util.text import printable

SIGNATURE = " (kube-extender)"
"""Ends every message that `filter` sends. After a restart it shows which pending pods we refused."""
ADDED_AFFINITY = "node(s) didn't match scheduler-enforced node affinity"

_PREEMPT_FAILED = ("preemption: Post ", "no candidate node for preemption")
_TALLIES = re.compile(r"0/\d+ nodes are available: (.*?)\.(?: |$)", re.DOTALL)
_MODELLED = tuple(start for rule in RULES for start in rule.scheduler_says)


def signed(message: str) -> str:
    return printable(message) + SIGNATURE


def refused_by_us(message: str) -> bool:
    return SIGNATURE in message


def preempt_failed(message: str) -> bool:
    """The scheduler had victims, but `preempt` could not be reached or allowed none of them."""
    return any(sign in message for sign in _PREEMPT_FAILED)


def found_no_node(message: str) -> bool:
    """As opposed to an error, or a failure after it had chosen one."""
    return bool(_TALLIES.match(message))


def skipped_filter(message: str) -> bool:
    """The scheduler's own plugins refused every node."""
    return found_no_node(message) and not refused_by_us(message)


def unmodelled_reasons(message: str) -> dict[str, int]:
    """Those for which we have no rule, each with its number of nodes, or 0 if it is about the pod."""
    tallies = _TALLIES.match(message)
    found = {}
    for tally in re.split(r", (?=\d+ )", tallies[1]) if tallies else ():
        counted = re.fullmatch(r"(\d{1,9}) (.*)", tally, re.DOTALL)
        reason = counted[2] if counted else tally
        if not (reason.startswith(_MODELLED) or reason.endswith(SIGNATURE)):
            found[reason] = int(counted[1]) if counted else 0
    return found
