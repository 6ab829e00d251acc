"""One pod's claims, judged node by node."""

from extender.cluster.view import View
from extender.model.device_claim import Allocation
from extender.model.pod import Pod
from extender.scheduling.devices.effort import CannotJudge, Effort
from extender.scheduling.devices.needs import Needs
from extender.scheduling.devices.search import Search
from extender.scheduling.devices.stock import stock_of, within


class Allocator:
    """Valid until the view next changes."""

    def __init__(self, pod: Pod, view: View) -> None:
        self.view, self.needs = view, Needs(pod, view)
        self._effort, self._gave_up = Effort(), False
        self._looks: dict[tuple[str, int], object] = {}
        self._passing: dict[object, bool] = {}

    def out_of_reach(self, node: str) -> list[Allocation]:
        """The claims that have their devices already, and not for this node."""
        allocated = self.needs.allocated
        return [
            each for each in allocated if not all(within(reach, node, self.view) for reach in each.reaches)
        ]

    def passes(self, node: str) -> bool:
        """Like `search`, but nodes whose devices look alike share one."""
        if (look := self.look_of(node)) is None:
            return bool(self._search(node))
        if look not in self._passing:
            self._passing[look] = bool(self._search(node))
        return self._passing[look]

    def search(self, node: str) -> Search | bool:
        """The search if it found devices, and False if there are none. It may raise Aborted.

        True if none are needed, or if we gave up. From then on the pod is unchecked.
        """
        self._effort.next_node()
        return self._search(node)

    def _search(self, node: str) -> Search | bool:
        if self._gave_up or not (wanted := self.needs.wanted_on(self.view.nodes[node])):
            return True
        try:
            search = Search(wanted, self.needs, stock_of(node, self.view, self._effort), self._effort)
            return search.run() and search
        except CannotJudge as error:
            return self._give_up(error)

    def look_of(self, node: str) -> object:
        """Equal for nodes that must get the same verdict. None if we cannot tell."""
        self._effort.next_node()
        if (key := (node, self.view.revision)) not in self._looks:
            self._looks[key] = self._look_of(node)
        return self._looks[key]

    def _look_of(self, node: str) -> object:
        wanted, fields = self.needs.wanted_on(self.view.nodes[node]), self.needs.fields
        if self._gave_up or not wanted or fields is None:
            return None
        try:
            stock = stock_of(node, self.view, self._effort)
            self._effort.spend(len(stock.devices) * (1 + len(fields)) // 2)
        except CannotJudge as error:
            self._give_up(error)
            return None
        look = stock.look(fields)
        return look and (look, *[each.key for each in wanted])

    def _give_up(self, error: CannotJudge) -> bool:
        self._gave_up, self.view.devices.too_costly[self.needs.key] = True, str(error)
        return True
