"""Evictions that we granted and a budget's status does not show yet."""

from dataclasses import dataclass

from extender.model.pod import Pod


@dataclass(frozen=True, slots=True)
class Debit:
    victim: Pod
    preemptor_uid: str
    budget_version: str
    at: float


class Debits(dict[str, dict[str, Debit]]):
    """By the budget's key, then by the victim's UID."""

    def add(self, budget_key: str, debit: Debit) -> None:
        self.setdefault(budget_key, {})[debit.victim.uid] = debit

    def settle(self, budget_key: str, victim_uid: str) -> None:
        del self[budget_key][victim_uid]
        if not self[budget_key]:
            del self[budget_key]
