"""Preemptors that wait first, by a clock that the test moves."""

import pytest

from extender.model.pod import UNSCHEDULABLE_SINCE
from extender.model.priority_class import PREEMPT_AFTER
from tests.lab.clock import EPOCH
from tests.lab.objects import node, pod, priority_class, term
from tests.lab.records import record

LOW = {"app": "low"}
GATED = "Scheduling is blocked due to non-empty scheduling gates"


def patient_class(seconds="60"):
    return priority_class("patient", 100, annotations={PREEMPT_AFTER: seconds})


async def waiting(desk, seconds="60", *, before=None, verb="veto", priority=100, **spec):
    urgent = pod("urgent", cpu=4 * (verb == "veto"), priority=priority, priorityClassName="patient", **spec)
    at = await desk(node("a"), pod("low", LOW, node="a", cpu=4), patient_class(seconds), urgent)
    at.update("urgent", failing_since=at.clock.wall(), scheduling_failure=before or "")
    await at.after(100 if before else 0)
    getattr(at, verb)("urgent", "a")
    at.update("urgent", unschedulable=True)
    return at


@pytest.mark.parametrize(("before", "forged"), [(None, 0), (None, EPOCH - 1), (GATED, EPOCH)])
async def test_a_record_from_before_the_pod_was_unschedulable_skips_nothing(desk, before, forged):
    at = await waiting(desk, before=before, annotations={UNSCHEDULABLE_SINCE: str(forged)})
    assert await at.after(60) == ["record urgent"]
    assert "evict low" in await at.after(2)


@pytest.mark.parametrize("before", [None, GATED])
async def test_it_evicts_when_the_delay_ends_and_time_behind_a_gate_does_not_count(desk, before):
    at = await waiting(desk, before=before)
    assert await at.after(60) == ["record urgent"]
    until = "00:02:40Z" if before else "00:01:00Z"
    said = f"The pod evicts nobody until 2026-01-01T{until}, as PriorityClass patient asks"
    assert at.writes.events == [("urgent", "PreemptionDelayed", said)]
    assert "evict low" in await at.after(2)


async def test_a_pod_that_only_we_refused_is_not_even_probed_meanwhile(desk):
    at = await waiting(desk, verb="refuse", apart=[term(LOW)])
    assert await at.after(60) == ["record urgent"]
    assert await at.after(1.5) == ["wake urgent"]
    at.refuse("urgent", "a")
    assert "evict low" in await at.after(1)


async def test_an_error_does_not_restart_the_delay(desk):
    at = await waiting(desk)
    await at.after(50)
    at.update("urgent", unschedulable=False, scheduling_failure="connection refused")
    await at.after(1)
    at.veto("urgent", "a")
    at.update("urgent", unschedulable=True)
    assert "evict low" in await at.after(11)


async def test_removing_the_annotation_ends_the_delay(desk):
    at = await waiting(desk)
    await at.after(5)
    at.put(priority_class("patient", 100))
    assert "evict low" in await at.after(1)


async def test_a_system_critical_pod_never_waits(desk):
    assert "evict low" in await (await waiting(desk, priority=2_000_000_000)).after(1)


@pytest.mark.parametrize("bad", ["", "-1", "1.5", "60s", "9" * 12])
async def test_a_bad_value_is_ignored_with_a_warning(desk, bad):
    assert f"{PREEMPT_AFTER} is {bad!r}, not a whole number" in record(patient_class(bad)).warning
    assert "evict low" in await (await waiting(desk, bad)).after(1)
