"""Exhaustive search for the fewest evictions in a small DriftedCluster. It shares no code with the product.

It may evict any movable pod, in any order, and picks where each lands. So no plan can be shorter.
"""

import json
from collections import Counter

from tests.lab.command_line import answer
from tests.lab.drifted_cluster import DriftedCluster, app_in

DEEPEST = 6


def compare(seeds, file, *, also_whole=False):
    """Sums our moves, and the fewest that mend as much. `also_whole` seeks what we left unrepaired."""
    sums = Counter()
    for cluster in (DriftedCluster.of(seed, small=True) for seed in seeds):
        file.write_text(json.dumps({"kind": "List", "items": cluster.objects}))
        told, search = answer("rebalance", "--snapshot", file), Search(cluster)
        faults = search.faults(search.after(told["moves"]))
        assert any(faults) == bool(told["unrepaired"]), (cluster.apps, told)
        sums.update(moves=len(told["moves"]), fewest=search.fewest(faults, len(told["moves"])))
        sums["repaired"] += not any(faults)
        if also_whole:
            sums["reparable"] += not any(faults) or search.fewest([0] * len(faults), DEEPEST) is not None
    return sums


class Search:
    """A state has, for each app, the sorted nodes of its pods."""

    def __init__(self, cluster):
        self._hosts, self._apps = cluster.hosts, list(cluster.apps.values())
        self._index = {app.name: at for at, app in enumerate(self._apps)}
        self.start = tuple(tuple(sorted(app.homes)) for app in self._apps)

    def after(self, moves):
        """`moves` are as in the JSON. Each must be allowed."""
        state = self.start
        for move in moves:
            name, old, new = app_in(move["pod"]), move["from"], move["to"]
            at = self._index[name]
            assert new in self._landings(state, at, old), (name, old, new)
            state = _with(_without(state, at, old), at, new)
        return state

    def faults(self, state):
        """For each app, a number that is 0 if its rule holds."""
        return tuple(self._fault(state, app, homes) for app, homes in zip(self._apps, state, strict=True))

    def fewest(self, faults, most):
        """To a state in which no app has a greater fault than these. None if it takes more than `most`."""
        seen, layer = {self.start}, [self.start]
        for depth in range(most + 1):
            if any(all(map(int.__le__, self.faults(state), faults)) for state in layer):
                return depth
            layer = {each for state in layer * (depth < most) for each in self._next(state)} - seen
            seen, layer = seen | layer, list(layer)
        return None

    def _next(self, state):
        for at, homes in enumerate(state):
            for old in set(homes):
                yield from (
                    _with(_without(state, at, old), at, new) for new in self._landings(state, at, old)
                )

    def _landings(self, state, at, old):
        app, rest = self._apps[at], _without(state, at, old)
        names = [n for n in self._hosts if app.kind != "db" or self._zone(n) == self._zone(old)]
        return [name for name in names if app.may_move and self._fits(rest, app, rest[at], name)]

    def _fits(self, state, app, homes, name):
        residents = [
            each for each, theirs in zip(self._apps, state, strict=True) for n in theirs if n == name
        ]
        if sum(each.cpu for each in residents) + app.cpu > self._hosts[name].cpu:
            return False
        if any(app.name == _shunned(each) or each.name == _shunned(app) for each in residents):
            return False
        if app.rule in ("zones", "hosts"):
            counts = self._counts(app, homes)
            return counts[self._domain(app, name)] + 1 - min(counts.values()) <= app.skew
        return not self._is_misplaced(state, app, name)

    def _fault(self, state, app, homes):
        if app.rule in ("zones", "hosts"):
            counts = self._counts(app, homes).values()
            return sum(max(count - min(counts) - app.skew, 0) for count in counts)
        if shunned := _shunned(app):
            return sum(state[self._index[shunned]].count(name) - (shunned == app.name) for name in homes)
        return sum(self._is_misplaced(state, app, name) for name in homes)

    def _is_misplaced(self, state, app, name):
        if app.rule == "near":
            return self._zone(name) not in map(self._zone, state[self._index[app.other]])
        return app.rule == "fast" and not self._hosts[name].is_fast

    def _counts(self, app, homes):
        counts = Counter(self._domain(app, name) for name in homes)
        return {domain: counts[domain] for domain in (self._domain(app, name) for name in self._hosts)}

    def _domain(self, app, name):
        return self._zone(name) if app.rule == "zones" else name

    def _zone(self, name):
        return self._hosts[name].zone


def _shunned(app):
    return {"apart": app.name, "shuns": app.other}.get(app.rule)


def _without(state, at, name):
    homes = list(state[at])
    homes.remove(name)
    return (*state[:at], tuple(homes), *state[at + 1 :])


def _with(state, at, name):
    return (*state[:at], tuple(sorted((*state[at], name))), *state[at + 1 :])
