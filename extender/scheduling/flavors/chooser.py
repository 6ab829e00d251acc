"""Which flavor pods get together: the first that agrees with them all and has room for them all."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from extender.config import FlavorSettings, Settings
from extender.model.pod import Pod
from extender.scheduling.flavors.choice import FlavorChoice, Narrowed, narrow
from extender.scheduling.flavors.room import Room
from extender.util.steps import Steps

UNREADABLE = "ResourceFlavors cannot be read at the moment"


class Chosen(NamedTuple):
    choices: Mapping[str, FlavorChoice]
    """By UID, in the order in which to release the pods. Empty if they wait."""
    refusal: FlavorChoice | None = None
    crowded: Sequence[Sequence[Pod]] = ()
    """The pods as each flavor that lacks only room would leave them."""


class FlavorChooser:
    """After a choice the pods are assumed in the room's trial, if their flavor has room."""

    def __init__(self, room: Room, settings: Settings) -> None:
        self._room, self._settings = room, settings
        self.flavors_readable = True

    def choose(self, pods: Sequence[Pod], closed: Mapping[str, str]) -> Steps[Chosen]:
        """`closed` has the group that each flavor is kept for."""
        passed_over, crowded = dict[str, str](), []
        for configured in self._settings.flavors:
            name = configured.name
            narrowed = yield from self._narrow(pods, configured)
            if narrowed.objection or name in closed:
                kept = f"it is kept for the group {closed.get(name)}, which later pods have overtaken"
                passed_over[name] = narrowed.objection or kept
                if narrowed.objection == UNREADABLE:
                    break  # passing over a flavor that we merely cannot see could not be undone
                continue
            if narrowed.outside_class and not narrowed.can_grow:
                passed_over[name] = narrowed.outside_class
                continue
            reason = yield from self._room.try_together(narrowed.pods)
            if not reason or narrowed.can_grow:
                placed = {**self._room.trial, **{pod.uid: pod for pod in narrowed.pods}}
                return Chosen({uid: self._choice(pod, passed_over) for uid, pod in placed.items()})
            passed_over[name] = reason
            crowded.append(narrowed.pods)
        return Chosen({}, FlavorChoice(None, passed_over), crowded)

    def join(self, pod: Pod, flavor: str) -> Steps[Chosen]:
        """With or without room: no other flavor is open to it, and behind the gate no autoscaler sees it."""
        narrowed = Narrowed(objection="it is no longer configured")
        for configured in self._settings.flavors:
            if configured.name == flavor:
                narrowed = yield from self._narrow([pod], configured)
        if narrowed.objection:
            return Chosen({}, FlavorChoice(None, {flavor: f"its group has it, but {narrowed.objection}"}))
        yield from self._room.try_together(narrowed.pods)
        return Chosen({pod.uid: self._choice(narrowed.pods[0], {})._replace(joins=True)})

    def _narrow(self, pods: Sequence[Pod], configured: FlavorSettings) -> Steps[Narrowed]:
        if not (self.flavors_readable or configured.inline):
            return Narrowed(objection=UNREADABLE)
        return (yield from narrow(pods, configured, self._room.view, self._settings))

    def _choice(self, released: Pod, passed_over: dict[str, str]) -> FlavorChoice:
        assumed, preempts = self._room.assumed.pods.get(released.uid), released.uid in self._room.debits
        return FlavorChoice(
            released.flavor, passed_over, released, assumed.node if assumed else None, preempts
        )
