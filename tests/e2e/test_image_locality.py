"""Our ImageLocality scores against those that the stock scheduler logs."""

from random import Random

import pytest

from extender.config import Settings
from extender.scheduling.choice import scored
from extender.scheduling.rule import Cycle
from extender.scheduling.scores.image_locality import IMAGE_LOCALITY
from extender.util.steps import result_of
from tests.lab.objects import node, pod
from tests.lab.oracle import Oracle
from tests.lab.records import cluster_in, record

MIB = 2**20
DIGEST = "example.com/app@sha256:" + "ab" * 32
PULLED = [
    (["example.com/app:1", DIGEST], 900 * MIB + 1),
    (["example.com/model:latest"], 9000 * MIB),
    (["localhost:5000/tool:latest"], 333 * MIB),
    (["docker.io/library/nginx:latest"], 700 * MIB),
    (["example.com/tiny:1"], 20 * MIB),
    (["example.com/untagged"], 800 * MIB),
    (["example.com/twice:1", "example.com/twice:1"], 450 * MIB),
    (["example.com/twice:1"], 2000 * MIB),
]
ASKED = [
    *("example.com/app:1", DIGEST, "example.com/model", "localhost:5000/tool", "nginx"),
    *("example.com/tiny:1", "example.com/untagged", "example.com/twice:1", "example.com/absent:1"),
]


def containers(prefix, images):
    return [{"name": f"{prefix}{index}", "image": image} for index, image in enumerate(images)]


@pytest.mark.parametrize("kubernetes_version", ["1.31", "1.34"])
def test_scores_are_stocks(lab, api):
    dice, names = Random(0), [f"n{index}" for index in range(7)]
    for index, name in enumerate(names):
        manifest = node(name)
        manifest["status"]["images"] = [  # each node reports its own sizes, as other architectures do
            {"names": aliases, "sizeBytes": size + 40 * MIB * index * (size > 100 * MIB)}
            for aliases, size in PULLED
            if dice.random() < 0.6
        ]
        api.create(manifest)
    probes = [([image], []) for image in ASKED]
    probes += [(dice.choices(ASKED, k=dice.randint(1, 3)), dice.choices(ASKED, k=n % 3)) for n in range(12)]
    seen = set()
    with Oracle(lab) as oracle:
        cluster = cluster_in(api)
        for index, (main, init) in enumerate(probes):
            manifest = pod(
                f"p{index}", containers=containers("c", main), initContainers=containers("i", init)
            )
            cycle = Cycle(record(manifest), cluster, Settings())
            ours = [IMAGE_LOCALITY.weight * each for each in result_of(scored(IMAGE_LOCALITY, cycle, names))]
            assert dict(zip(names, ours, strict=True)) == oracle.scores(manifest)["ImageLocality"], (
                main,
                init,
            )
            assert IMAGE_LOCALITY.applies(cycle, names) or len(set(ours)) == 1
            seen.update(ours)
    assert {0, 100} < seen
    assert len(seen) > 10
