"""Evictions that we granted and a budget's status does not show yet."""

from collections.abc import Iterable
from dataclasses import dataclass

from extender.model.pod import Pod


@dataclass(frozen=True, slots=True)
class Debit:
    budget: str
    victim: Pod
    preemptor_uid: str
    budget_version: str
    at: float


class Debits(dict[str, dict[str, Debit]]):
    """By the budget's key, then by the victim's UID."""

    def add(self, debits: Iterable[Debit]) -> None:
        for debit in debits:
            self.setdefault(debit.budget, {})[debit.victim.uid] = debit

    def settle(self, debits: Iterable[Debit]) -> None:
        for debit in debits:
            del self[debit.budget][debit.victim.uid]
            if not self[debit.budget]:
                del self[debit.budget]
