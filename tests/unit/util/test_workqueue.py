import asyncio

import pytest

from extender.util.workqueue import MAX_ASKED, Backoff, WorkQueue
from tests.lab.clock import FakeClock


class Worked:
    def __init__(self):
        self.clock = FakeClock()
        self.queue = WorkQueue(self.clock)
        self.takes = 0
        self.started = []

    async def handle(self, key):
        self.started.append((key, round(self.clock.now(), 2)))
        if self.takes:
            await self.clock.sleep(self.takes)


@pytest.fixture
async def worked():
    worked = Worked()
    task = asyncio.create_task(worked.queue.run(worked.handle, workers=2))
    yield worked
    assert task.cancel(), task.exception()


def test_the_delay_doubles_up_to_a_limit_and_heeds_the_server():
    assert [Backoff().delay(count) for count in (1, 2, 3, 10_000)] == [0.1, 0.2, 0.4, 30]
    assert [Backoff(longest=3).delay(1, asked) for asked in (7, 1e9)] == [7, MAX_ASKED]


async def test_a_key_comes_once_at_its_earliest_time_and_by_rank(worked):
    for key, delay, rank in (("a", 5, 0), ("a", 1, 2), ("a", 3, 0), ("b", 1, 1)):
        worked.queue.add(key, delay=delay, rank=rank)
    await worked.clock.advance(10)
    assert worked.started == [("b", 1), ("a", 1)]


async def test_a_key_added_while_in_work_waits_for_that_work(worked):
    worked.takes = 2
    for _ in range(3):
        worked.queue.add("a")
        await worked.clock.advance(0.5)
    await worked.clock.advance(10)
    assert worked.started == [("a", 0), ("a", 2)]


async def test_each_key_backs_off_by_itself_until_forgotten(worked):
    for key in "aaab":
        worked.queue.retry(key)
        await worked.clock.advance(1)
    worked.queue.forget("a")
    assert worked.queue.retry("a") == 1
    assert worked.started == [("a", 0.1), ("a", 1.2), ("a", 2.4), ("b", 3.1)]
