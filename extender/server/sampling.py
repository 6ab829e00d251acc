"""What `filter` must do because the scheduler offers it only a sample of the nodes."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from extender.model.pod import Pod
from extender.scheduling.choice import SMALLEST_SAMPLE, prefers
from extender.scheduling.diagnosis import Diagnosis, diagnose
from extender.scheduling.placement import unchecked
from extender.scheduling.preemption.plan import can_preempt
from extender.scheduling.scheduler_message import signed
from extender.server.service import VerbService
from extender.util.pacing import finish

BEST_NOT_OFFERED = signed("node(s) fit, but the scheduler did not offer the best of them")
PREFERENCE_SECONDS = 10.0
"""How long a pod may wait for a node that it prefers. Its nomination normally takes a tenth of a second."""


class Failures(NamedTuple):
    """Node to message."""

    resolvable: dict[str, str]
    """The scheduler tries preemption on these. It errs on a node that no plugin of its own refuses."""
    unresolvable: dict[str, str]


def is_sample(service: VerbService, offered: Sequence[str]) -> bool:
    return SMALLEST_SAMPLE <= len(offered) < len(service.store.nodes)


async def misses_preferred_node(service: VerbService, pod: Pod, passing: Sequence[str]) -> bool:
    """Whether to refuse these too, so that the controller nominates a node that the pod prefers.

    Stock would have looked on until it had a hundred nodes to score. Our refusals leave it fewer.
    """
    store, spec, entry = service.store, pod.spec, service.pending.entries.get(pod.uid)
    if len(passing) >= SMALLEST_SAMPLE or not service.context.leads() or unchecked(pod, store):
        return False
    wishes = spec.preferences or spec.node_preferences or spec.soft_spread
    if not (wishes or all(_is_tainted(service, name) for name in passing)):
        return False
    if entry and (entry.answers_us(pod) or service.clock.now() > entry.first_refused + PREFERENCE_SECONDS):
        return False
    if entry and entry.evidence.misfits.failed(service.clock.now()):
        return False
    best = (await finish(service.pending.chooser.choose(pod))).node
    return best is not None and await finish(prefers(pod, store, service.settings, best, passing))


async def reasons_for_all_nodes(
    service: VerbService,
    pod: Pod,
    offered: Mapping[str, str],
    *,
    probed: str,
    short: bool,
    awaits_victims: bool,
) -> Failures:
    """A reason for every node, given our reasons for those offered.

    The scheduler tallies the reasons into the pod's message. A sample's tallies differ in every cycle, and
    a new message wakes the pod at once, so the scheduler would spin.

    `short` leaves out the nodes that only we would refuse. The tallies are then incomplete but still
    constant, since every sample has the same size. `probed` is to be the only node tried for preemption.
    """
    store = service.store
    found = await finish(diagnose(pod, store, service.settings, service.pending.chooser.verdicts))
    ours = found.ours
    failed: dict[str, str] = {}
    for refusal, nodes in found.refused.items():
        if not (short and refusal in ours):
            failed |= dict.fromkeys(nodes, signed(refusal.message))
    if short and ours:
        failed |= dict.fromkeys(offered, signed("; or ".join(sorted(refusal.message for refusal in ours))))
    else:
        failed = {**offered, **failed, **dict.fromkeys(found.fitting, BEST_NOT_OFFERED)}
    candidates = {probed} if probed else _lacking_room(found) if can_preempt(pod, store) else set()
    if awaits_victims:
        candidates = set()
        if pod.nominated_node not in offered:  # it was tried first, and that verdict decides whether to wait
            failed.pop(pod.nominated_node, None)
    return Failures(
        {name: failed.pop(name) for name in candidates.difference(offered) if name in failed}, failed
    )


def _lacking_room(found: Diagnosis) -> set[str]:
    return found.resolvable.difference(*(found.refused[refusal] for refusal in found.ours))


def _is_tainted(service: VerbService, name: str) -> bool:
    node = service.store.nodes.get(name)
    return node is not None and bool(node.taints)
