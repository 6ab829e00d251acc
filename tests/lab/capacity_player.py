"""Asks `capacity`, and then has the real controllers and scheduler do what it says they can."""

import contextlib
from types import SimpleNamespace
from typing import NamedTuple

from tests.lab import volumes
from tests.lab.api import path_of
from tests.lab.change_player import CONTROLLERS, WITHOUT_HEARTBEATS, Player
from tests.lab.command_line import answer
from tests.lab.kubelets import Kubelets, app_of
from tests.lab.objects import running
from tests.lab.random_change import KINDS, Change

BEYOND = 2


class Scaled(NamedTuple):
    told: dict
    placed: int


def scale_up(case, lab):
    api, kubelets = lab.api, Kubelets(lab)
    api.create_all(list(map(_ready, case.surroundings)))
    with volumes.provisioning(api):
        _start(lab)
        if case.running:
            api.create(case.workload(case.running))
        api.create_all(case.quotas)
        kubelets.count_usage()
        before = _placed(kubelets)
        workload, live = case.workload(1), ("--kubeconfig", lab.plane.kubeconfig())
        named = [f"{workload['kind']}/web"] if case.running else []
        [told] = answer("capacity", *named, *live, manifests=None if named else [workload])["headroom"]
        scaled = case.workload(case.running + told["more"] + BEYOND)
        api.request("PUT", path_of(scaled["kind"], "web", "default"), scaled) if named else api.create(scaled)
        return Scaled(told, _placed(kubelets) - before)


def drain_random(seed, lab):
    """Returns the removable nodes, and who is worse off once they are drained."""
    change = Change(seed * len(KINDS))
    with contextlib.ExitStack() as stack:
        player = Player(lab, Kubelets(lab, change.cluster.unready))
        player.build(change, stack)
        return _drain(player, lab)


def drain_scattered(cluster, lab):
    """A ReplicaSet adopts the pods that are put in their places for it."""
    api, kubelets = lab.api, Kubelets(lab)
    api.create_all(list(map(_ready, cluster.nodes)))
    for app, nodes in cluster.apps:
        pods = running(app, *nodes)
        api.create_all([pod | {"metadata": pod["metadata"] | {"ownerReferences": []}} for pod in pods])
        api.create(app | {"kind": "ReplicaSet"})
    _start(lab)
    kubelets.come_to_rest()
    return _drain(Player(lab, kubelets), lab)


def _drain(player, lab):
    nodes = answer("capacity", "--kubeconfig", lab.plane.kubeconfig())["removable"]
    return nodes, player.make(
        SimpleNamespace(kind="drain", nodes=nodes, manifests=[], batch=None)
    ) if nodes else {}


def _ready(made):
    ready = {"conditions": [{"type": "Ready", "status": "True"}]}
    return made | {"status": made["status"] | ready} if made["kind"] == "Node" else made


def _start(lab):
    scheduler = lab.scheduler(podMaxBackoffSeconds=1, wait=False)
    lab.controller_manager(*CONTROLLERS, flags=WITHOUT_HEARTBEATS)
    scheduler.wait_ready()


def _placed(kubelets):
    return sum(app_of(each) == "web" and "nodeName" in each["spec"] for each in kubelets.come_to_rest())
