"""The manual's tables say what the code has."""

import re
from pathlib import Path

from prometheus_client.metrics import MetricWrapperBase

from extender.cli import serve
from extender.server import wire
from extender.util import metrics

PAGE = (Path(__file__).parents[3] / "docs" / "operations.md").read_text()


def rows(heading):
    section = PAGE.partition(f"\n## {heading}\n")[2].partition("\n## ")[0]
    return [re.split(r"(?<!\\)\|", line)[1:-1] for line in section.splitlines() if line.startswith("|")][2:]


def test_lists_exactly_the_metrics_that_exist():
    existing = {}
    for metric in vars(metrics).values():
        if isinstance(metric, MetricWrapperBase):
            [family] = metric.describe()
            existing[family.name + "_total" * (family.type == "counter")] = list(metric._labelnames)
    cells = " ".join(names for names, _ in rows("Metrics"))
    found = re.findall(r"`(\w+)(?:\{(.*?)\})?`", cells)
    listed = {"kube_extender_" + name: re.findall(r"\w+", labels) for name, labels in found}
    assert listed == existing


def test_lists_exactly_the_flags_of_serve():
    listed = {flag for flags, *_ in rows("Flags") for flag in re.findall(r"--[a-z-]+", flags)}
    assert listed == {flag for parameter in serve.command.params for flag in parameter.opts}


def test_states_the_size_limits():
    stated = [int(size) << 20 for _, limit in rows("Limits") for size in re.findall(r"(\d+) MiB", limit)]
    assert stated == [wire.MAX_BODY_BYTES, wire.MAX_POD_BYTES, wire.MAX_NAMES_BYTES]
