"""Pods whose last scheduling attempt ended in a failed call to an extender."""

import re
from collections import Counter
from collections.abc import Iterator

from extender.cluster.view import View
from extender.doctor.report import Problem
from extender.doctor.stranded import some
from extender.model.pod import Pod

MAX_MESSAGE = 300

# What the scheduler says when a call gets no answer, a status other than 200, or a reply that is wrong.
_FAILED_CALL = re.compile(
    r'Post "http|with extender at URL|extender:? \S+ claims '
    r"|preemption: (invalid character|json:|(unexpected )?EOF)"
)
_NOT_AN_EXTENDER = re.compile(r"running [\w\" ]+ plugin|Scheduling is blocked due to")


def check_calls(view: View) -> Iterator[Problem]:
    failing: dict[str, list[Pod]] = {}
    for pod in filter(_failed_on_a_call, view.pending()):
        failing.setdefault(pod.spec.scheduler, []).append(pod)
    for scheduler, pods in sorted(failing.items()):
        [(commonest, _)] = Counter(sorted(pod.scheduling_failure for pod in pods)).most_common(1)
        yield Problem(
            "extenderCall",
            f"The scheduler {scheduler} fails on an extender call for {some(pods)}: "
            f"{commonest[-MAX_MESSAGE:]}",
            "Read the extender's log and its /readyz. A 404 means that the scheduler's configuration is for "
            "another release of the extender; a refused connection, that it is not running there.",
        )


def _failed_on_a_call(pod: Pod) -> bool:
    """An extender's `Error` can be any text, so every error that names no plugin counts."""
    message = pod.scheduling_failure
    if not message or pod.terminating or pod.spec.gates or _NOT_AN_EXTENDER.search(message):
        return False
    return not pod.unschedulable or bool(_FAILED_CALL.search(message))
