"""A pytest plugin that stands for the rule's two lines in the registry. It loads before any other module."""

from extender.scheduling import registry
from tests.unit.scheduling.new_rule.max_neighbours import MaxNeighbours

registry.RULES += (MaxNeighbours,)
