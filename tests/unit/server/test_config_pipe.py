"""A reader of the pipe, as the scheduler is, gets the file only while the extender can work."""

import asyncio
import os

import pytest

from extender.server.config_pipe import serve_config
from extender.util.errors import BadInput
from extender.util.jobs import running
from tests.lab.clock import FakeClock
from tests.lab.waiting import eventually

CONTENT = b"profiles: []\n" * 20_000  # more than a pipe holds


@pytest.fixture
def file(tmp_path):
    (tmp_path / "file").write_bytes(CONTENT)
    return tmp_path / "file"


async def test_a_reader_from_before_our_start_waits_until_the_problem_ends(file, tmp_path):
    pipe, clock = tmp_path / "pipe", FakeClock()
    os.mkfifo(pipe)
    reader = os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)
    async with running([serve_config(file, pipe, lambda: "stale" if clock.now() < 60 else None, clock)]):
        await clock.advance(59)
        assert os.read(reader, 1) == b""  # nobody has opened it to write
        await clock.advance(1)
        os.set_blocking(reader, True)
        with os.fdopen(reader, "rb") as stream:
            assert await asyncio.to_thread(stream.read) == CONTENT


async def test_each_start_gets_the_file_once_and_a_reader_may_give_up(file, tmp_path):
    pipe, clock = tmp_path / "pipe", FakeClock()
    clock.sleep = lambda _: asyncio.sleep(0)

    def give_up():
        with pipe.open("rb") as stream:
            return stream.read(1)

    async with running([serve_config(file, pipe, lambda: None, clock)]):
        await eventually(pipe.is_fifo)
        for read, expected in [(pipe.read_bytes, CONTENT), (give_up, b"p"), (pipe.read_bytes, CONTENT)]:
            assert await asyncio.to_thread(read) == expected


async def test_a_file_in_the_pipes_place_is_left_alone(file):
    with pytest.raises(BadInput, match="File exists"):
        await serve_config(file, file, lambda: None, FakeClock())
    assert file.read_bytes() == CONTENT
