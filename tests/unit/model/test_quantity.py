from fractions import Fraction
from math import ceil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from extender.model.quantity import as_scheduled, format_amount, parse_amounts, parse_integer, thousandths
from extender.util.errors import BadInput

SUFFIXES = {"n": Fraction(1, 10**9), "u": Fraction(1, 10**6), "m": Fraction(1, 1000), "": 1, "e3": 1000}
SUFFIXES |= {"E-2": Fraction(1, 100)} | {letter: 1000**power for power, letter in enumerate("kMGTPE", 1)}
SUFFIXES |= {f"{letter}i": 1024**power for power, letter in enumerate("KMGTPE", 1)}


@given(
    st.from_regex(r"[0-9]{1,4}(\.[0-9]{0,3})?|\.[0-9]{1,3}", fullmatch=True), st.sampled_from(list(SUFFIXES))
)
def test_every_suffix_is_exact_and_rounds_up(number, suffix):
    exact = ceil(Fraction(number) * SUFFIXES[suffix] * 1000)
    assert thousandths(number + suffix) == (min(exact, (2**63 - 1) * 1000) if "i" in suffix else exact)


@pytest.mark.parametrize(
    ("text", "amount"),
    [
        ("1e102", 10**40),
        ("1e2147483647", 10**40),
        ("7" * 100_000, 10**40),
        ("1e-2147483648", 1),
        ("1." + "0" * 100_000 + "1", 1001),
        ("0" * 100_000 + "2e" + "0" * 100_000 + "1", 20_000),
        ("0e999", 0),
    ],
    ids=lambda value: str(value)[:16],
)
def test_no_quantity_is_too_long_or_too_large_to_read(text, amount):
    assert parse_amounts({"cpu": text}, "") == {"cpu": amount}


@pytest.mark.parametrize(
    "text", ["", "1K", "1ki", "1 Gi", "1GB", "NaN", "1_000", "1e" + "9" * 20, "٣", "-1", "1,5"]
)
def test_what_is_no_quantity_is_named_with_its_field(text):
    with pytest.raises(BadInput, match=r"^requests\.cpu: '.*' is (not a quantity|negative)"):
        parse_amounts({"cpu": text}, "requests")


def test_only_cpu_is_counted_in_fractions():
    amounts = parse_amounts({"cpu": 0.0001, "memory": "1500m", "pods": 3}, "")
    assert as_scheduled(amounts) == {"cpu": 1, "memory": 2000, "pods": 3000}


@pytest.mark.parametrize(
    ("resource", "text", "shown"),
    [
        ("cpu", "0.5", "500m"),
        ("cpu", "2048", "2048"),
        ("memory", "1536Mi", "1.5Gi"),
        ("memory", "0", "0"),
        *(("memory", each, each) for each in ("1500Mi", "500M", "2G", "1.25Gi", "100")),
        ("cpu", "12500m", "12.5"),
        ("memory", "16073256Ki", "15.3Gi"),
    ],
)
def test_amounts_are_shown_as_people_write_them(resource, text, shown):
    assert format_amount(resource, thousandths(text)) == shown


def test_integers_are_read_as_go_reads_them():
    assert [parse_integer(text) for text in ("+7", "-0", "010", str(2**63 - 1))] == [7, 0, 10, 2**63 - 1]
    assert {parse_integer(text) for text in ("", " 1", "1\n", "1_0", "0x1", "1.0", "٣", str(2**63))} == {None}
