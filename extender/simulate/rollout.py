"""Plays workloads as their controllers would: stage by stage, and those of one stage together."""

from collections.abc import Sequence
from itertools import groupby

from extender.simulate.controllers.daemon_set import DaemonSetPlay
from extender.simulate.controllers.play import Play, Turn
from extender.simulate.controllers.replicas import Rolling, Scaling
from extender.simulate.controllers.stateful_set import StatefulSetPlay
from extender.simulate.release import Release
from extender.simulate.workloads.workload import JOB_KINDS
from extender.simulate.world import World


class NotReached(Play):
    """An earlier stage is stuck, so this workload is never applied."""

    def __init__(self, release: Release, world: World) -> None:
        super().__init__(release, world, (), old=release.running)


def play(releases: Sequence[Release], world: World) -> list[Play]:
    """Until none of the workloads makes progress. The plays are in the order of the releases."""
    plays: dict[Release, Play] = {}
    in_order = sorted(releases, key=lambda each: each.workload.stage.order)
    by_argo = any(each.workload.stage.by_argo for each in releases)
    for _, group in groupby(in_order, key=lambda each: each.workload.stage.order):
        stage = list(group)
        if not all(each.finishes for each in plays.values()):
            plays |= {each: NotReached(each, world) for each in stage}
            continue
        _end_jobs([each for each in plays.values() if by_argo or each.release.workload.stage.is_hook], world)
        plays |= {each.release: each for each in _together(stage, world)}
    return [plays[each] for each in releases]


def end_hooks(plays: Sequence[Play], world: World) -> None:
    _end_jobs([each for each in plays if each.release.workload.stage.is_hook], world)


def _end_jobs(plays: Sequence[Play], world: World) -> None:
    for each in plays:
        workload = each.release.workload
        if workload.kind == "Job" or (workload.kind == "Pod" and workload.stage.is_hook):
            for pod in each.release.pods:
                world.delete(pod)


def _together(releases: Sequence[Release], world: World) -> list[Play]:
    plays = [_controller_of(release, world) for release in world.in_any_order(releases)]
    for each in plays:  # controllers do not wait for each other, so priority may come too late to count
        while world.gets_ahead() and _step([each], world):
            pass
    while _step(plays, world) or world.grow():
        pass
    return plays


def _step(plays: Sequence[Play], world: World) -> bool:
    """Returns whether any of the workloads made progress."""
    for each in plays:
        each.create()
    world.settle()
    return sum(each.retire() for each in plays) > 0


def _controller_of(release: Release, world: World) -> Play:
    workload = release.workload
    if workload.stored:  # it skips admission, and is judged as if it had no node
        played = Play(release, world, ())
        world.schedule_again(release.pods[0].on(""))
        return played
    if workload.kind == "StatefulSet":
        return StatefulSetPlay(release, world)
    if workload.kind == "DaemonSet" and workload.pace:
        return DaemonSetPlay(release, world, workload.pace)
    if release.idle and workload.kind in JOB_KINDS:
        played = Play(release, world, (), kept=release.running)
        played.kept = len(release.pods)
        return played
    if release.idle:
        return Scaling(release, world)
    if workload.pace:
        return Rolling(release, world, workload.pace)
    return Play(release, world, [Turn(pod) for pod in release.pods])
