"""What a random story can do to a running cluster, and when that cluster has come to rest."""

import contextlib
import re

from tests.lab import eviction_checks, report_checks, story_checks
from tests.lab.history import is_victim
from tests.lab.objects import pod, size_of, taint
from tests.lab.rest import give_a_turn, is_at_rest, wait_for_rest
from tests.lab.waiting import wait_for
from tests.lab.webhooks import slow_webhook

WEBHOOK_SECONDS = 5


def make_pods_retry(api):
    """Stock wakes a pod only for an event that could help it, such as this departure."""
    api.create(pod("passer-by", {"app": "noisy"}, node=story_checks.NOWHERE))
    api.delete("Pod", "passer-by")


class Player:
    """`servers` are the extender, if there is one, and then the scheduler."""

    def __init__(self, lab, history, servers, *, has_affinity_plugin):
        self.api = lab.api
        self._lab = lab
        self._history = history
        self._servers = servers
        self._has_affinity_plugin = has_affinity_plugin
        self.lost_events = set()
        """The UIDs of the pods whose Scheduled Event a killed server had not written yet."""

    def create_as_a_burst(self, workloads):
        """The scheduler sleeps until all their pods exist, so that they queue."""
        selector = f"app in ({','.join(map(story_checks.name, workloads))})"
        with self._servers[-1].suspended():
            self.api.create_all(workloads)
            wait_for(
                lambda: len(self.api.list("Pod", labelSelector=selector)) >= sum(map(size_of, workloads))
            )

    def come_to_rest(self):
        """Until no pod is on its way out, none that waits could be placed, and autoscalers see the rest.

        Stock's plugin can sleep through the departure of a pod in the way, as in kubernetes#134393. No write
        of ours wakes such a pod, so a scheduler that has the plugin is restarted instead.
        """
        api, history = self.api, self._history

        def at_rest():
            assert not any(map(history.will_end, api.list("Pod")))
            assert not self._servers[-1].metric("scheduler_goroutines", operation="binding")
            assert is_at_rest(self._lab)
            assert not any(map(history.will_end, api.list("Pod")))
            stranded = {each: api.why_pending(each) for each in story_checks.placeable(api)}
            forgotten = any(re.search("anti-affinity rules[,.]", why) for why in stranded.values())
            if forgotten and self._has_affinity_plugin:
                self._kill(self._servers[-1])
                self._servers[-1].start()
            assert not stranded, str(stranded)
            assert not (hidden := list(story_checks.hidden(api))), str(hidden)
            return True

        wait_for(at_rest, timeout=90)

    def evictions_since(self, version):
        """Waits for the Events that name each victim's preemptor, which are written last."""

        def explained():
            self._history.catch_up()
            found, unexplained = eviction_checks.evictions(self._history, self.api, version)
            assert not unexplained, f"no Event gives a preemptor for {unexplained}"
            return [found]

        return wait_for(explained)[0]

    @contextlib.contextmanager
    def with_slow_bindings(self):
        with slow_webhook(self._lab.plane, WEBHOOK_SECONDS):
            yield
            self.come_to_rest()

    @contextlib.contextmanager
    def with_a_restart(self):
        """While victims terminate. It is the extender's, or under stock the scheduler's."""
        with self._history.slow_terminations():
            yield
            wait_for_rest(self._lab)
            self._kill(self._servers[0])
            make_pods_retry(self.api)
            self._servers[0].start()
            wait_for(lambda: all(map(story_checks.was_judged, self.api.list("Pod"))))
            wait_for_rest(self._lab)

    @contextlib.contextmanager
    def with_a_dying_node(self):
        """One that a victim is leaving, which then never ends."""
        with self._history.slow_terminations():
            yield
            wait_for_rest(self._lab)
            leaving = [
                each for each in self.api.list("Pod") if is_victim(each) and self._history.will_end(each)
            ]
            for name in sorted(set(filter(None, map(story_checks.node_of, leaving))))[:1]:
                self._history.dead_nodes.add(name)
                taints = self.api.get("Node", name)["spec"].get("taints", [])
                unreachable = taint("node.kubernetes.io/unreachable")
                self.api.patch("Node", name, {"spec": {"taints": [*taints, unreachable]}})
                give_a_turn(self.api, with_extender=bool(self._lab.running("extender")))
                make_pods_retry(self.api)

    def _kill(self, server):
        self.evictions_since(0)  # or their Events would die with it
        server.kill()
        self.lost_events |= report_checks.without_event(self.api)
