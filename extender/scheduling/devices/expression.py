"""What the text of a CEL selector shows: what it reads of a device, and how costly it can be at most.

The library bounds only the number of iterations. It offers no syntax tree without protobuf.
"""

import re
from collections import Counter
from math import prod
from typing import NamedTuple

MOST_ITERATIONS = 10_000
UNBOUNDED = 10**9

_STRING = r"""[rRbB]{0,2}(?:'(?:\\.|[^'\\])*+'|"(?:\\.|[^"\\])*+")"""
_NAME = r"""['"]([\w./-]{1,300})['"]"""
_DOMAIN = rf"device\s*\.\s*(attributes|capacity)\s*\[\s*{_NAME}\s*\]"
_FIELD = re.compile(rf"{_DOMAIN}\s*(?:\.\??\s*(\w++)(?!\s*\()|\[\??\s*{_NAME}\s*\])")
_MEMBER = re.compile(rf"(?<=[(&|!,])\s*{_NAME}\s+in\s+{_DOMAIN}(?=\s*[)&|?,])")
_ALIAS = re.compile(rf"cel\.bind\(\s*(\w+)\s*,\s*({_DOMAIN})\s*,")
_SCALAR = re.compile(r"device\s*\.\s*(?:driver|allowMultipleAllocations)\b")
_VARIABLE = re.compile(r"\b(bind|all|exists|exists_one|map|filter|optMap|optFlatMap)\s*\(\s*(\w+)")
_PATTERN = re.compile(rf"\.\s*matches\s*\(\s*({_STRING})\s*\)")
_SQUARES = ("replace", "join", "format")


class Field(NamedTuple):
    section: str
    """attributes or capacity"""
    name: str
    """`domain/name`"""


def fields_read(text: str) -> tuple[tuple[Field, ...], bool]:
    """The fields that it names, and whether the result surely rests on no others."""
    text = f"({text})"
    for alias, target, *_ in _ALIAS.findall(text)[:4]:
        text = _ALIAS.sub("(", text, count=1)
        text = re.sub(rf"""(?<![\w.'"]){alias}\b""", target, text)
    fields = [Field(section, f"{domain}/{a or b}") for section, domain, a, b in _FIELD.findall(text)]
    text = _FIELD.sub("_", text)
    fields += [Field(section, f"{domain}/{name}") for name, section, domain in _MEMBER.findall(text)]
    return tuple(dict.fromkeys(fields)), "device" not in _SCALAR.sub("_", _MEMBER.sub("_", text))


def with_empty_domains(text: str) -> tuple[str, bool]:
    """Kubernetes reads a domain that a device lacks as empty. Also returns whether we found every lookup."""
    others = re.search(r"attributes|capacity", re.sub(_DOMAIN, "", text))
    return re.sub(_DOMAIN, r"device.\1[?'\2'].orValue(dyn({}))", text), not others


def most_work(text: str) -> int:
    """For one evaluation, in units of effort."""
    words = Counter(re.findall(r"\w+|[-+*/%<>=!?\[]", text))
    variables = _VARIABLE.findall(text)
    loops, squarings = sum(macro != "bind" for macro, _ in variables), sum(map(words.__getitem__, _SQUARES))
    patterns = _PATTERN.findall(text)
    if len(patterns) < words["matches"] or squarings > 2 or "//" in text:  # a comment could hide any of it
        return UNBOUNDED
    # A value may hold each variable as often as the text names it.
    size = ((len(text) + 64) * prod(max(words[name] - 1, 1) for _, name in variables)) ** 2**squarings
    width = size if words["split"] or (loops and words["+"]) else max(32, text.count(",") + 1)
    iterations = min(width**loops, MOST_ITERATIONS)
    once = words.total() * (1 + size // 8192) + sum(map(_pattern_work, patterns))
    return min(30 + 2 * words.total() + iterations * once // 4, UNBOUNDED)


def _pattern_work(literal: str) -> int:
    if re.search(r"\\[pPxXuU0-7]", literal):  # a Unicode class is huge, and a code may stand for a brace
        return 4 * UNBOUNDED
    repeats = (
        max(int(each or 1) for each in counts) for counts in re.findall(r"\{(\d{1,9}),?(\d{0,9})", literal)
    )
    return 20 * len(literal) + 4 * len(literal) * prod(max(each, 1) for each in repeats)
