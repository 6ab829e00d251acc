"""Resource quantities as integers."""

import re
from collections.abc import Mapping
from decimal import ROUND_CEILING
from functools import lru_cache

from kubernetes.utils.quantity import parse_quantity

from extender.util.errors import BadInput
from extender.util.text import quoted

RawQuantities = dict[str, str | int | float]
Amounts = Mapping[str, int]
"""Thousandths of a unit, by resource name."""

UNIT = 1000

# The library also takes NaN, underscores and exponents that need minutes to expand.
_GRAMMAR = re.compile(
    r"[+-]?(\d{1,40}(\.\d{0,40})?|\.\d{1,40})([eE][+-]?\d{1,2}|[KMGTPE]i|[numkMGTPE])?", re.A
)


@lru_cache(maxsize=4096)
def thousandths(quantity: str) -> int:
    """Rounded up, as the API server stores it."""
    if not _GRAMMAR.fullmatch(quantity):
        raise BadInput(f"{quoted(quantity)} is not a quantity such as 500m, 2 or 1Gi")
    value = parse_quantity(quantity) * UNIT
    if value < 0:
        raise BadInput(f"{quoted(quantity)} is negative")
    return int(value.to_integral_value(ROUND_CEILING))


def parse_amounts(raw: RawQuantities | None, path: str) -> dict[str, int]:
    amounts = {}
    for resource, quantity in (raw or {}).items():
        try:
            amounts[resource] = thousandths(str(quantity).strip())
        except BadInput as error:
            raise BadInput(f"{path}.{resource}: {error}") from error
    return amounts


def as_scheduled(amounts: Amounts) -> dict[str, int]:
    """The scheduler counts CPU in thousandths and everything else in whole units."""
    return {name: value if name == "cpu" else -(-value // UNIT) * UNIT for name, value in amounts.items()}


def format_amount(resource: str, amount: int) -> str:
    """For people: bytes are rounded to a binary unit."""
    if amount % UNIT:
        return f"{amount}m"
    whole = amount // UNIT
    if resource in ("memory", "ephemeral-storage") or resource.startswith("hugepages-"):
        for power, suffix in ((40, "Ti"), (30, "Gi"), (20, "Mi"), (10, "Ki")):
            if whole >> power:
                return f"{whole / (1 << power):.4g}{suffix}"
    return str(whole)


def parse_integer(text: str) -> int | None:
    """A base-10 64-bit integer as Go reads it, or None."""
    if re.fullmatch(r"[+-]?[0-9]{1,40}", text) and -(2**63) <= int(text) < 2**63:
        return int(text)
    return None
