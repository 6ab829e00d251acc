import pytest

from extender.controllers.pending.registry import UNSEEN_SECONDS
from extender.model.pod import parse_pod
from extender.scheduling.scheduler_message import SIGNATURE
from tests.lab.objects import node, pod, runtime_class, term


async def test_a_change_reaches_only_the_pods_that_it_could_help(desk):
    noisy, picky = (
        pod("noisy", {"app": "noisy"}, node="a"),
        pod("picky", node="a", apart=[term({"app": "shy"})]),
    )
    waiting = [
        *(pod(f"other-{n}", {"app": f"other-{n}"}, near=[term({"app": f"gone-{n}"})]) for n in range(50)),
        pod("repels", apart=[term({"app": "noisy"})], nodeSelector={"kubernetes.io/hostname": "a"}),
        pod("repelled", {"app": "shy"}, nodeSelector={"kubernetes.io/hostname": "a"}),
        pod("lonely", near=[term({"app": "db"})]),
        pod("sandboxed", runtimeClassName="kata"),
        pod("large", cpu=9, nodeSelector={"kubernetes.io/hostname": "b"}),
    ]
    at = await desk(node("a"), node("b"), noisy, picky, *waiting)
    for each in waiting:
        at.refuse(each["metadata"]["name"], "a")
    assert await at.after(1) == []
    heard = set()
    at.pending.on_change = lambda entry: heard.add(entry.pod.name)

    def told_of(change, *arguments):
        heard.clear()
        change(*arguments)
        return heard

    running = pod("noisy", {"app": "noisy"}, node="a", status={"phase": "Running"})
    assert told_of(at.put, running, pod("noisy-2", {"app": "noisy"}, node="b"), node("a")) == set()
    assert told_of(at.put, pod("noisy", {"app": "quiet"}, node="a")) == {"repels"}
    assert told_of(at.delete, "picky") == {"repelled"}
    assert told_of(at.put, pod("db", {"app": "db"}, node="b")) == {"lonely"}
    assert told_of(at.delete, "db") == {"lonely", "large"}
    assert told_of(at.put, runtime_class("kata")) == {"sandboxed"}


@pytest.mark.parametrize(
    ("message", "adopted"), [(f"1 node(s) did{SIGNATURE}", True), ("1 Insufficient cpu", False)]
)
async def test_after_a_restart_the_failure_message_shows_whom_we_refused(desk, message, adopted):
    at = await desk(pod("web"))
    at.fail("web", message)
    assert bool(at.entry("web")) == adopted


async def test_a_pod_that_reaches_filter_is_ours_whatever_its_profile_until_it_is_bound(desk):
    at = await desk(
        pod("second", schedulerName="second"), pod("theirs", schedulerName="another-installation")
    )
    at.refuse("second", "a")
    at.fail("theirs", f"1 node(s) did{SIGNATURE}")
    assert list(at.pending.entries) == ["default/second"]
    at.update("second", node="a")
    assert not at.pending.entries


async def test_a_pod_that_the_watch_never_shows_is_forgotten(desk):
    at = await desk()
    at.pending.refused(parse_pod(pod("ghost")), ["a"], full_mode=False)
    for wait, kept in ((UNSEEN_SECONDS - 1, True), (2, False)):
        await at.after(wait)
        at.pending.sweep()
        assert bool(at.entry("ghost")) == kept
