"""An object costs work and memory in proportion to its size. The benchmark `outsized` times the same."""

import sys
import tracemalloc
from collections import Counter

import pytest

from extender.cluster.index import match_counts, query
from extender.config import Settings
from extender.model.kinds import NODES
from extender.scheduling.choice import NodeChooser
from extender.util.steps import result_of
from tests.lab.growth import GROWTHS, SOURCE, exercise, grown, names
from tests.lab.objects import node, pod
from tests.lab.records import cluster_of, record

SMALL, LARGE = 16, 48
ALLOWED = 2 * LARGE / SMALL
"""A product of two lists grows ninefold."""


async def exercise_images(n):
    """The pod has many images, and a node has them all, as one image with many names and as many with one."""
    images, having = [f"{name}:1" for name in names("image", n)], node("having")
    having["status"]["images"] = [
        {"names": list(each), "sizeBytes": 2**30} for each in (images, *zip(images))
    ]
    new = pod(
        "new",
        containers=[{"name": each, "image": each} for each in images],
        volumes=[{"name": each, "image": {"reference": each}} for each in images],
    )
    cluster = cluster_of(node("empty"), having)
    assert result_of(NodeChooser(cluster, Settings()).choose(record(new))).node == "having"
    cluster.delete(NODES, "having")


async def lines_run(work):
    counts = Counter()

    def count(frame, _event, _argument):
        counts[frame.f_code, frame.f_lineno] += 1
        return count

    earlier = sys.gettrace()
    sys.settrace(lambda frame, *_: count if frame.f_code.co_filename.startswith(SOURCE) else None)
    try:
        await work
    finally:
        sys.settrace(earlier)
    return counts


async def peak_memory(growths, n):
    objects = grown(growths, n)
    tracemalloc.start()
    try:
        await exercise(*objects)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    "growths",
    [list(GROWTHS), *([name] for name in GROWTHS)],
    ids=["all", *GROWTHS],
)
async def test_no_line_runs_more_often_than_the_lists_are_long(growths, monkeypatch):
    """Growing all at once covers every pair. Growing one alone keeps others from cutting its work short."""
    for module in (query, match_counts):  # so that both sizes are counted in the way that huge queries are
        monkeypatch.setattr(module, "REMEMBER_FROM", 0)
    assert not await outgrowing(lambda n: exercise(*grown(growths, n)))


async def test_images_cost_no_more_than_their_lists_are_long():
    assert not await outgrowing(exercise_images)


async def outgrowing(work):
    small, large = await lines_run(work(SMALL)), await lines_run(work(LARGE))
    return {
        f"{code.co_filename.removeprefix(SOURCE)}:{line}": (small[code, line], count)
        for (code, line), count in large.items()
        if count > max(ALLOWED * small[code, line], LARGE**2 / 2)
    }


@pytest.mark.parametrize(
    ("growths", "n"), [(["monitors"], 100), (["hard spread", "node selector"], 60)], ids=["disks", "spread"]
)
async def test_nothing_long_is_copied_for_each_entry_of_a_list(growths, n):
    assert await peak_memory(growths, 4 * n) < 6 * await peak_memory(growths, n)
