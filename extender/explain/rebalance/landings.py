"""Where the scheduler could put the replacement of an evicted pod."""

from collections.abc import Collection, Sequence
from itertools import chain, islice
from typing import NamedTuple
from zlib import crc32

from msgspec.structs import replace

from extender.cluster.overlay import Overlay
from extender.cluster.view import View
from extender.config import Settings
from extender.model.pod import Pod
from extender.scheduling.choice import SMALLEST_SAMPLE, near_best
from extender.scheduling.placement import Placement
from extender.scheduling.preemption.plan import can_preempt
from extender.simulate.pools.offers import is_ours_alone
from extender.simulate.world import FEWEST_TO_SCORE


class Moment(NamedTuple):
    """A state of the cluster in which the replacement may be scheduled."""

    placement: Placement
    fitting: list[str]

    @property
    def view(self) -> View:
        return self.placement.cycle.view


def is_replaced_early(pod: Pod) -> bool:
    """A ReplicaSet makes the next pod while this one still ends, and holds its room."""
    return pod.owner_kind != "StatefulSet" and not pod.spec.ends_at_once


def while_it_ends(pod: Pod, view: View) -> Overlay:
    ending = Overlay(view)
    ending.add(replace(pod, terminating=True, ready=False))
    return ending


def some_fitting(new: Pod, view: View, settings: Settings) -> Moment:
    """All the nodes that fit, or on a large cluster the first few, from a start that varies with the pod."""
    placement, names = Placement.of(new, view, settings), view.nodes
    if len(names) <= SMALLEST_SAMPLE:
        return Moment(placement, placement.feasible(sorted(names)))
    start, size = crc32(new.key.encode(errors="replace")) % len(names), 4 * FEWEST_TO_SCORE
    left, fitting = chain(islice(names, start, None), islice(names, start)), list[str]()
    while len(fitting) <= FEWEST_TO_SCORE and (batch := list(islice(left, size))):
        fitting += placement.feasible(batch)
        size *= 4
    return Moment(placement, fitting)


def queued_alike(view: View) -> Collection[list[Pod]]:
    """The pods that wait for a node, with replicas together."""
    waiting: dict[object, list[Pod]] = {}
    for pod in view.pending():
        if not (pod.spec.gates or pod.terminating):
            waiting.setdefault(pod.likeness, []).append(pod)
    return waiting.values()


def could_preempt(moment: Moment) -> bool:
    return not moment.fitting and can_preempt(moment.placement.cycle.pod, moment.view)


def has_rules_of_ours(moment: Moment) -> bool:
    """Admission has given it its RuntimeClass's selector, which stock then enforces too."""
    return any(is_ours_alone(rule) and rule.counts_pods for rule in moment.placement.rules)


def every_landing(moment: Moment) -> list[str]:
    """A scheduler without our extender may also take a node that it scores well and only we refuse."""
    placement, names = moment.placement, sorted(moment.view.nodes)
    fitting = placement.feasible(names)
    if not has_rules_of_ours(moment):
        return fitting
    stocks = placement.split(lambda rule: is_ours_alone(rule) and rule.counts_pods)[1].feasible(names)
    return list(dict.fromkeys([*fitting, *likeliest(moment, stocks)]))


def likeliest(moment: Moment, names: Sequence[str]) -> list[str]:
    """The best first, and all that tie with it."""
    cycle = moment.placement.cycle
    return near_best(cycle.pod, cycle.view, cycle.settings, names)
