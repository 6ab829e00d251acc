"""Resource quantities as integers."""

import re
from collections.abc import Mapping
from fractions import Fraction
from functools import lru_cache
from math import ceil
from typing import NamedTuple

from extender.util.errors import BadInput
from extender.util.text import quoted

RawQuantities = dict[str, str | int | float]
Amounts = Mapping[str, int]
"""Thousandths of a unit, by resource name."""

UNIT = 1000

# The bounds keep out exponents that would take minutes to expand.
_GRAMMAR = re.compile(
    r"(?P<number>[+-]?(\d{1,40}(\.\d{0,40})?|\.\d{1,40}))"
    r"([eE](?P<exponent>[+-]?\d{1,2})|(?P<suffix>[KMGTPE]i|[numkMGTPE]))?",
    re.ASCII,
)
_SCALES = {
    **{suffix: Fraction(1000) ** power for power, suffix in enumerate([*"num", "", *"kMGTPE"], -3)},
    **{f"{letter}i": Fraction(1024) ** power for power, letter in enumerate("KMGTPE", 1)},
}


@lru_cache(maxsize=4096)
def thousandths(quantity: str) -> int:
    """Exact, and then rounded up, as the API server stores it."""
    parts = _GRAMMAR.fullmatch(quantity)
    if not parts:
        raise BadInput(f"{quoted(quantity)} is not a quantity such as 500m, 2 or 1Gi")
    scale = _SCALES[parts["suffix"] or ""] * Fraction(10) ** int(parts["exponent"] or 0)
    value = Fraction(parts["number"]) * scale * UNIT
    if value < 0:
        raise BadInput(f"{quoted(quantity)} is negative")
    return ceil(value)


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


class Share(NamedTuple):
    """A number of pods, or a percentage of some."""

    number: int
    percent: bool = False

    def rounded_up(self, total: int) -> int:
        return -(-self.number * total // 100) if self.percent else self.number

    def rounded_down(self, total: int) -> int:
        return self.number * total // 100 if self.percent else self.number

    def __str__(self) -> str:
        return f"{self.number}{'%' * self.percent}"


def parse_share(value: int | str | None, path: str) -> Share | None:
    if value is None:
        return None
    number = parse_integer(str(value).removesuffix("%"))
    if number is None or number < 0:
        raise BadInput(f"{path}: {quoted(value)} is not a count or a percentage")
    return Share(number, str(value).endswith("%"))
