"""Compares the scheduler's choices with ours, and says when they part."""

import logging
from typing import NamedTuple

from extender.controllers.context import Context
from extender.model.event_reasons import BATCHES_RESUMED, BATCHES_STOPPED
from extender.model.pod import Pod
from extender.scheduling.batches.agreement import Agreement
from extender.scheduling.batches.offers import Pool
from extender.scheduling.batches.standings import Standings, best_of
from extender.util import metrics
from extender.util.text import printable

log = logging.getLogger(__name__)

REPEAT_AFTER = 600.0
"""Seconds until we repeat that batches have stopped: `doctor` looks for that Event, and Events expire."""


class _Trial(NamedTuple):
    pod: Pod
    standings: Standings
    pool: Pool
    rounded: bool = False


class Trust:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._agreements: dict[str, Agreement] = {}
        self._said_at: dict[str, float] = {}
        self._trials: dict[str, _Trial] = {}
        metrics.BATCHES_STOPPED.set_function(lambda: len(self._said_at))

    def in_profile_of(self, pod: Pod) -> Agreement:
        return self._agreements.setdefault(pod.spec.scheduler, Agreement())

    def start_over(self) -> None:
        """Forgets all agreement, but not that a profile's batches have stopped."""
        self._agreements = {name: each for name, each in self._agreements.items() if each.stopped}

    def expect(self, pod: Pod, standings: Standings, pool: Pool) -> None:
        """The scheduler is about to choose among these nodes. No earlier pod's bind is still to come."""
        self._trials = {pod.uid: _Trial(pod, standings, pool)} if len(standings.names) > 1 else {}

    def withdraw(self, uid: str) -> None:
        self._trials.pop(uid, None)

    def scored_by_us(self, uid: str) -> None:
        if trial := self._trials.get(uid):
            self._trials[uid] = trial._replace(rounded=True)

    def scheduler_chose(self, uid: str, name: str) -> None:
        trial, node = self._trials.pop(uid, None), self._context.store.nodes.get(name)
        if trial is None or node is None or name not in trial.standings.names:
            return
        agreement, names = self.in_profile_of(trial.pod), trial.standings.names
        agrees = agreement.judge(trial.standings, names.index(name), rounded=trial.rounded)
        if agrees:
            trial.pool.favourites.chosen(node, names)
        if agreement.stopped and not agrees:
            self._say_stopped(trial, name)
        elif not agreement.stopped and self._said_at.pop(trial.pod.spec.scheduler, None) is not None:
            message = f"Profile {trial.pod.spec.scheduler}: batches have resumed."
            log.info("%s", printable(message))
            self._context.events.record(trial.pod, BATCHES_RESUMED, message)

    def _say_stopped(self, trial: _Trial, node: str) -> None:
        scheduler, now = trial.pod.spec.scheduler, self._context.clock.now()
        said_at = self._said_at.get(scheduler)
        if said_at is not None and now - said_at < REPEAT_AFTER:
            return
        self._said_at[scheduler] = now
        ours = trial.standings.names[best_of(trial.standings.totals)[0]]
        message = (
            f"Profile {scheduler}: batches have stopped, because the scheduler scores nodes otherwise than "
            f"the extender's configuration says. It chose {node} for {trial.pod.key}, where we would have "
            f"chosen {ours}. It now places every pod itself."
        )
        self._context.events.record(trial.pod, BATCHES_STOPPED, message, warning=True)
        if said_at is None:
            log.warning("%s", printable(message))
