"""Resource quantities as integers."""

import re
from collections.abc import Mapping
from decimal import MAX_EMAX, MIN_EMIN, ROUND_UP, Context, Decimal
from functools import lru_cache
from typing import NamedTuple

from extender.util.errors import BadInput
from extender.util.text import quoted

RawQuantities = dict[str, str | int | float]
Amounts = Mapping[str, int]
"""Thousandths of a unit, by resource name."""

UNIT = 1000
MAX_INT64 = 2**63 - 1
MAX_DIGITS = 40
"""An amount is capped at this many, far beyond 64 bits: a valid exponent could take minutes to expand."""

# As for the API server, a missing number is zero.
_GRAMMAR = re.compile(
    r"(?P<sign>[+-]?)(?P<whole>\d*+)(\.(?P<fraction>\d*+))?"
    r"([eE](?P<exponent_sign>[+-]?)(?P<exponent>\d++)|(?P<binary>[KMGTPE])i|(?P<decimal>[numkMGTPE]))?",
    re.ASCII,
)
_POWERS_OF_TEN = {suffix: 3 * power for power, suffix in enumerate([*"num", None, *"kMGTPE"], -3)}
_BINARY_SCALES = {letter: 1024**power for power, letter in enumerate([None, *"KMGTPE"])}
_BYTE_UNITS = (
    *((_BINARY_SCALES[letter], f"{letter}i") for letter in "PTGMK"),
    *((10 ** _POWERS_OF_TEN[letter], letter) for letter in "TGM"),
)
_ROUNDING_UP = Context(prec=2 * MAX_DIGITS, rounding=ROUND_UP, Emin=MIN_EMIN, Emax=MAX_EMAX)
_LARGEST = Decimal(10**MAX_DIGITS)


def thousandths(quantity: str) -> int:
    """Exact, and then rounded away from zero, as the API server stores it."""
    parts = _GRAMMAR.fullmatch(quantity) if quantity else None
    exponent = parts and parse_integer(f"{parts['exponent_sign'] or ''}{_digits(parts['exponent'])}")
    if parts is None or exponent is None:
        raise BadInput(f"{quoted(quantity)} is not a quantity such as 500m, 2 or 1Gi")
    exponent = (exponent + 2**31) % 2**32 - 2**31  # the API server keeps 32 bits of it
    exponent += _POWERS_OF_TEN[parts["decimal"]]
    number = _ROUNDING_UP.create_decimal(f"0{parts['whole']}.{parts['fraction'] or ''}e{exponent}")
    scaled = min(_ROUNDING_UP.multiply(number, _BINARY_SCALES[parts["binary"]] * UNIT), _LARGEST)
    amount = int(scaled.to_integral_value(ROUND_UP, _ROUNDING_UP))
    if parts["binary"]:
        amount = min(amount, MAX_INT64 * UNIT)
    return -amount if parts["sign"] == "-" else amount


def _digits(number: str | None) -> str:
    return (number or "").lstrip("0") or "0"


_recent_thousandths = lru_cache(maxsize=4096)(thousandths)


def parse_amounts(raw: RawQuantities | None, path: str, *, validated: bool = True) -> dict[str, int]:
    """In a field that is not `validated` the API server accepts a negative amount, which counts as none."""
    amounts = {}
    for resource, quantity in (raw or {}).items():
        text = str(quantity).strip()
        try:
            amount = _recent_thousandths(text) if len(text) <= MAX_DIGITS else thousandths(text)
        except BadInput as error:
            raise BadInput(f"{path}.{resource}: {error}") from error
        if amount < 0 and validated:
            raise BadInput(f"{path}.{resource}: {quoted(text)} is negative")
        amounts[resource] = amount if amount > 0 else 0
    return amounts


def as_scheduled(amounts: Amounts) -> dict[str, int]:
    """The scheduler counts CPU in thousandths and everything else in whole units."""
    return {name: value if name == "cpu" else -(-value // UNIT) * UNIT for name, value in amounts.items()}


def without_overflows(amounts: Amounts) -> Amounts:
    """The scheduler counts in 64 bits. Nearly every amount beyond them comes out as zero or less."""
    if max(amounts.values(), default=0) <= MAX_INT64:
        return amounts
    return {name: n for name, n in amounts.items() if n <= MAX_INT64 * (1 if name == "cpu" else UNIT)}


def format_amount(resource: str, amount: int) -> str:
    """As people write it: 500m, 2.5, 1.5Gi, 1500Mi or 2G. Bytes that nobody wrote are rounded."""
    whole, fraction = divmod(amount, UNIT)
    if fraction:
        return f"{whole}.{fraction:03}".rstrip("0") if whole > 0 else f"{amount}m"
    if resource in ("memory", "ephemeral-storage") or resource.startswith("hugepages-"):
        units = [(size, suffix) for size, suffix in _BYTE_UNITS if whole >= size]
        for size, suffix in units:
            if (whole % size == 0 and whole < size * 10_000) or (
                whole * 4 % size == 0 and whole < size * 100
            ):
                return f"{whole / size:g}{suffix}"
        for size, suffix in units[:1]:
            return f"{round(whole / size, 1):g}{suffix}"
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
