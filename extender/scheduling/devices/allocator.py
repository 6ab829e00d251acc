"""One pod's claims, judged node by node."""

from extender.cluster.view import View
from extender.model.device_claim import Allocation
from extender.model.pod import Pod
from extender.scheduling.devices.effort import CannotJudge, Effort
from extender.scheduling.devices.needs import Needs
from extender.scheduling.devices.search import Search
from extender.scheduling.devices.stock import Stock, within


class Allocator:
    """Valid until the view next changes."""

    def __init__(self, pod: Pod, view: View) -> None:
        self.view, self.needs = view, Needs(pod, view)
        self._effort, self._gave_up = Effort(), False

    def out_of_reach(self, node: str) -> list[Allocation]:
        """The claims that have their devices already, and not for this node."""
        allocated = self.needs.allocated
        return [
            each for each in allocated if not all(within(reach, node, self.view) for reach in each.reaches)
        ]

    def search(self, node: str) -> Search | bool:
        """The search if it found devices, and False if there are none. It may raise Aborted.

        True if none are needed, or if we gave up. From then on the pod is unchecked.
        """
        wanted = self.needs.wanted_on(self.view.nodes[node])
        if self._gave_up or not wanted:
            return True
        self._effort.next_node()
        try:
            search = Search(wanted, self.needs, Stock(node, self.view, self._effort), self._effort)
            return search.run() and search
        except CannotJudge as error:
            self._gave_up, self.view.devices.too_costly[self.needs.key] = True, str(error)
            return True
