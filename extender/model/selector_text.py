"""Label selectors as kubectl's `-l` takes them."""

import re

from extender.model.selector import DOES_NOT_EXIST, EXISTS, GT, IN, LT, NOT_IN, Requirement, Selector
from extender.util.errors import BadInput
from extender.util.text import quoted

_REQUIREMENT = re.compile(
    r"!\s*(?P<absent>[\w./-]+)"
    r"|(?P<key>[\w./-]+)"
    r"(\s*(?P<sign>==?|!=|<|>)\s*(?P<value>[\w.-]*)|\s+(?P<word>in|notin)\s*\((?P<values>[\w.,\s-]*)\))?"
)
_OPERATORS = {"=": IN, "==": IN, "!=": NOT_IN, "<": LT, ">": GT, "in": IN, "notin": NOT_IN}


def parse_selector_text(text: str) -> Selector:
    return Selector.of(_requirement(part.strip()) for part in re.split(r",(?![^(]*\))", text))


def _requirement(text: str) -> Requirement:
    parts = _REQUIREMENT.fullmatch(text)
    if parts is None:
        raise BadInput(f"{quoted(text)} is not a selector such as pool=spot, zone in (a,b) or !gpu")
    if parts["absent"]:
        return Requirement(parts["absent"], DOES_NOT_EXIST)
    if parts["word"]:
        values = tuple(each.strip() for each in parts["values"].split(","))
        return Requirement(parts["key"], _OPERATORS[parts["word"]], values)
    if parts["sign"]:
        return Requirement(parts["key"], _OPERATORS[parts["sign"]], (parts["value"],))
    return Requirement(parts["key"], EXISTS)
