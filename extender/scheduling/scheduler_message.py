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
_FILTER_FAILED = ('/filter"', "filter with extender", "kube-extender ")
_TALLIES = re.compile(r"0/\d+ nodes are available: (.*?)\.(?: |$)", re.DOTALL)
_MODELLED = tuple(start for rule in RULES for start in rule.scheduler_says)


def signed(message: str) -> str:
    return printable(message) + SIGNATURE


def refused_by_us(message: str) -> bool:
    return SIGNATURE in message


def preempt_failed(message: str) -> bool:
    """The scheduler had victims, but `preempt` could not be reached or allowed none of them."""
    return any(sign in message for sign in _PREEMPT_FAILED)


def left_to_us(message: str) -> bool:
    """The scheduler will not get the pod a place by itself, or not soon."""
    return refused_by_us(message) or preempt_failed(message)


def filter_failed(message: str) -> bool:
    """Whether the call to `filter` got an error or no answer, which erases the pod's nomination."""
    return not found_no_node(message) and any(sign in message for sign in _FILTER_FAILED)


def was_gated(message: str) -> bool:
    """Whether it is the API server's message for a gated pod, which stays until the first cycle ends."""
    return message.startswith("Scheduling is blocked")


def found_no_node(message: str) -> bool:
    """Whether every node was refused, as opposed to an error or a failure after a node was chosen."""
    return bool(_TALLIES.match(message))


def skipped_filter(message: str) -> bool:
    """The scheduler's own plugins refused every node."""
    return found_no_node(message) and not refused_by_us(message)


def unmodelled_reasons(message: str) -> dict[str, int]:
    """The reasons that we have no rule for, each with its number of nodes, or 0 if it is about the pod."""
    tallies = _TALLIES.match(message)
    found = {}
    for tally in re.split(r", (?=\d+ )", tallies[1]) if tallies else ():
        counted = re.fullmatch(r"(\d{1,9}) (.*)", tally, re.DOTALL)
        reason = counted[2] if counted else tally
        if not (reason.startswith(_MODELLED) or reason.endswith(SIGNATURE)):
            found[reason] = int(counted[1]) if counted else 0
    return found
