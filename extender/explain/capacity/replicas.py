"""Adds replicas of a workload to a what-if until one does not run."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from random import Random

from extender.cluster.overlay import Overlay
from extender.cluster.view import KIND_OF, View
from extender.explain import doubts
from extender.explain.capacity.counting import count_replicas
from extender.explain.causes import obstacle
from extender.model.kinds import CLAIMS
from extender.model.pod import Pod
from extender.model.quantity import parse_integer
from extender.scheduling.placement import Placement
from extender.scheduling.rule import Refusal
from extender.simulate.claims import add_claims
from extender.simulate.controllers.replicas import newest_of, pod_like
from extender.simulate.release import Release, release_of
from extender.simulate.scheduler import Attempt
from extender.simulate.workloads.built_in import with_ordinals
from extender.simulate.workloads.live import live_sample
from extender.simulate.workloads.workload import MAX_REPLICAS
from extender.simulate.world import StartingPoint, World

FIRST_PLACED = 2
"""These are always placed for real. That shows what no count would, such as a disk that both need."""


@dataclass
class Filled:
    replicas: int = 0
    stops: Mapping[Refusal, int] = field(default_factory=dict)
    """How many nodes each refusal keeps the next replica from."""
    cause: str = ""
    """What else stops it, as words to put after its name. With neither, we stopped counting."""
    rests_on_chance: bool = False
    placed: int = 0
    doubts: list[str] = field(default_factory=list)


class Replicas:
    """Makes the pods that come after those of the release."""

    def __init__(self, release: Release) -> None:
        self._workload, live = release.workload, [pod for pod in release.running if not pod.terminating]
        self._model = newest_of(live) if live and release.idle and release.workload.revision_label else None
        spec = self._workload.source and self._workload.source.spec
        self._first = len(release.pods) + (spec.ordinals.start if spec and spec.ordinals else 0)

    def make(self, start: int, count: int, view: Overlay) -> Release:
        """Their claims are put in the view."""
        ordinals = range(self._first + start, self._first + start + count)
        workload = with_ordinals(self._workload, ordinals).placed_in(self._workload.namespace)
        add_claims((), [workload], workload.namespace, view)
        if (owner := workload.pod_set()) and owner.key not in view.table(KIND_OF[type(owner)]):
            view.put(owner)
        made = release_of(workload, view, live_sample(workload.subject, view), again=True)
        return replace(made, pods=[pod_like(self._model, pod) for pod in made.pods]) if self._model else made

    def last_with_claims(self, view: View) -> int:
        """How many more replicas it takes to use up the claims that a larger StatefulSet left behind."""
        workload = self._workload
        stems = {f"{workload.namespace}/{each}-{workload.name}" for each in workload.claim_templates}
        parts = (key.rpartition("-") for key in (view.table(CLAIMS) if stems else ()))
        return (
            max((parse_integer(n) or 0 for stem, _, n in parts if stem in stems), default=-1)
            + 1
            - self._first
        )


def fill(replicas: Replicas, start: StartingPoint) -> Filled:
    world, filled = World(start, pods=MAX_REPLICAS // 10, preempts=False), Filled()
    pinned, size = replicas.last_with_claims(start.view), FIRST_PLACED
    while filled.placed < MAX_REPLICAS:
        made = replicas.make(filled.placed, min(size, MAX_REPLICAS - filled.placed), world.view)
        if filled.placed >= max(FIRST_PLACED, pinned) and _count_the_rest(made, world, start, filled):
            break
        filled.rests_on_chance = filled.placed >= FIRST_PLACED or bool(made.pods[0].spec.affinity)
        if stuck := _place(made, world, filled):
            filled.rests_on_chance = filled.placed > 0
            filled.cause = obstacle(stuck)
            placement = Placement.of(stuck.pod, world.view, start.settings)
            refused = {} if filled.cause else placement.first_refused(list(world.view.nodes))
            filled.stops = {refusal: len(names) for refusal, names in refused.items()}
            if not (filled.cause or refused):
                filled.cause = "fits on no node"
            filled.doubts += filter(None, [doubts.about_stuck(stuck, world.view, start.settings)])
            break
        size *= 4
    filled.doubts += doubts.about_placed(world.outcomes.values(), world.view)
    return filled


def _place(made: Release, world: World, filled: Filled) -> Attempt | None:
    for pod in made.pods:
        world.try_once(pod, None, made.rejection)
        if not world.runs(pod):
            return world.outcomes[pod.uid]
        filled.replicas = filled.placed = filled.placed + 1
    return None


def _count_the_rest(made: Release, world: World, start: StartingPoint, filled: Filled) -> bool:
    if len(made.pods) < 2 or not _are_alike(*made.pods[:2]):
        return False
    pod, sibling = made.pods[:2]
    counted = count_replicas(Placement.of(pod, world.view, start.settings), sibling, start.rng or Random(0))
    if counted is None:
        return False
    admitted = world.quotas.room_for(pod)
    if admitted and admitted[0] <= counted.replicas:
        filled.replicas, filled.cause = filled.replicas + admitted[0], f"is refused by {admitted[1]}"
    else:
        filled.replicas, filled.stops = filled.replicas + counted.replicas, counted.stops
    filled.rests_on_chance |= counted.rests_on_order
    return True


def _are_alike(pod: Pod, sibling: Pod) -> bool:
    """A gated pod's flavor is chosen for each."""
    return pod.spec is sibling.spec and not (pod.spec.gates or pod.node)
