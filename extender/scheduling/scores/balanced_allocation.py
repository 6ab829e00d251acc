"""Nodes whose CPU and memory would be equally full score higher."""

from collections.abc import Iterable, Sequence

from extender.scheduling.rule import Cycle
from extender.scheduling.score import MAX_SCORE, Score


def _balance(cycle: Cycle, names: Sequence[str]) -> Iterable[int]:
    requests = cycle.pod.spec.requests
    cpu, memory = requests.get("cpu", 0), requests.get("memory", 0)
    for node in map(cycle.view.nodes.__getitem__, names):
        all_cpu, all_memory = node.allocatable.get("cpu"), node.allocatable.get("memory")
        if not (cpu or memory):  # such pods change no balance, so they would all pick the same node
            yield 0
        elif not (all_cpu and all_memory):
            yield MAX_SCORE
        else:
            used = cycle.view.used(node.key)
            cpu_share = min((used.get("cpu", 0) + cpu) / all_cpu, 1)
            memory_share = min((used.get("memory", 0) + memory) / all_memory, 1)
            yield int((1 - abs(cpu_share - memory_share) / 2) * MAX_SCORE)


BALANCED_ALLOCATION = Score("NodeResourcesBalancedAllocation", 1, _balance)
