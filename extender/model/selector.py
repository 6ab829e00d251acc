"""Label selectors and node selector terms."""

import enum
from collections.abc import Iterable, Iterator

from msgspec import Struct

from extender.model.labels import Labels, is_label_value, shared_text
from extender.model.quantity import parse_integer
from extender.model.shape import Shape
from extender.util.errors import BadInput
from extender.util.text import quoted


class Operator(enum.StrEnum):
    IN = "In"
    NOT_IN = "NotIn"
    EXISTS = "Exists"
    DOES_NOT_EXIST = "DoesNotExist"
    GT = "Gt"
    LT = "Lt"


# Looking a member up on the enum costs more than the rest of a match.
IN, NOT_IN, EXISTS, DOES_NOT_EXIST, GT, LT = Operator
_LABEL_OPERATORS = (IN, NOT_IN, EXISTS, DOES_NOT_EXIST)


class RawRequirement(Shape):
    key: str | None = None
    operator: str | None = None
    values: list[str] | None = None


class RawSelector(Shape):
    match_labels: dict[str, str] | None = None
    match_expressions: list[RawRequirement] | None = None


class RawNodeTerm(Shape):
    match_expressions: list[RawRequirement] | None = None
    match_fields: list[RawRequirement] | None = None


class RawNodeSelector(Shape):
    node_selector_terms: list[RawNodeTerm] | None = None


class Requirement(Struct, frozen=True, gc=False, order=True):
    key: str
    operator: Operator
    values: tuple[str, ...] = ()

    def matches(self, labels: Labels) -> bool:
        value, operator = labels.get(self.key), self.operator
        if operator is IN:
            return value in self.values
        if operator is NOT_IN:
            return value not in self.values
        if operator is EXISTS:
            return value is not None
        if operator is DOES_NOT_EXIST:
            return value is None
        number, bound = parse_integer(value or ""), parse_integer(self.values[0])
        if number is None or bound is None:
            return False
        return number > bound if operator is GT else number < bound

    def __str__(self) -> str:
        if self.operator is IN and len(self.values) == 1:
            return f"{self.key}={self.values[0]}"
        listed = f" ({', '.join(self.values)})" if self.values else ""
        return f"{self.key} {self.operator}{listed}"


class Selector(Struct, frozen=True, gc=False, cache_hash=True):
    """All requirements must match, so an empty selector matches everything. A null one is `None`."""

    requirements: tuple[Requirement, ...] = ()

    @classmethod
    def of(cls, requirements: Iterable[Requirement]) -> "Selector":
        return cls(tuple(sorted(set(requirements))))

    def matches(self, labels: Labels) -> bool:
        for requirement in self.requirements:  # noqa: SIM110 - all() takes twice as long
            if not requirement.matches(labels):
                return False
        return True

    def __str__(self) -> str:
        return ", ".join(map(str, self.requirements)) or "everything"


class NodeTerm(Struct, frozen=True, gc=False):
    """Keeps the order of its requirements, which a gated pod may only append to."""

    expressions: tuple[Requirement, ...]
    fields: tuple[Requirement, ...]
    invalid: bool = False
    """One of its values is not a label value. The scheduler then skips the whole term."""

    @property
    def can_match(self) -> bool:
        return bool(self.expressions or self.fields) and not self.invalid

    def __str__(self) -> str:
        text = ", ".join(map(str, (*self.expressions, *self.fields)))
        return f"{text} (which has an invalid label value, and so matches no node)" if self.invalid else text


class NodeSelector(Struct, frozen=True, gc=False, cache_hash=True):
    """One of the terms must match, so with none no node does."""

    terms: tuple[NodeTerm, ...]

    def __str__(self) -> str:
        empty = "an empty term, which no node matches"
        return "; or ".join(str(term) or empty for term in self.terms) or empty


def has_labels(labels: Labels, wanted: Labels) -> bool:
    return wanted.items() <= labels.items()


def unmet_labels(labels: Labels, wanted: Labels) -> Iterator[tuple[str, str]]:
    """For messages: each wanted `key=value` that is missing, with what `labels` has in its place."""
    for key, value in wanted.items():
        if labels.get(key) != value:
            yield f"{key}={value}", f"has {key}={labels[key]}" if key in labels else f"has no label {key}"


def parse_selector(raw: RawSelector | None, path: str) -> Selector | None:
    if raw is None:
        return None
    pairs = [
        Requirement(shared_text(key), IN, (shared_text(value),))
        for key, value in (raw.match_labels or {}).items()
    ]
    expressions = _requirements(raw.match_expressions, f"{path}.matchExpressions", _LABEL_OPERATORS)
    return Selector.of([*pairs, *expressions])


def parse_node_term(raw: RawNodeTerm, path: str) -> NodeTerm:
    expressions = _requirements(raw.match_expressions, f"{path}.matchExpressions", tuple(Operator))
    return NodeTerm(
        expressions,
        _requirements(raw.match_fields, f"{path}.matchFields", (IN, NOT_IN)),
        invalid=not all(is_label_value(value) for each in expressions for value in each.values),
    )


def parse_node_selector(raw: RawNodeSelector | None, path: str) -> NodeSelector | None:
    if raw is None:
        return None
    terms = enumerate(raw.node_selector_terms or ())
    return NodeSelector(tuple(parse_node_term(t, f"{path}.nodeSelectorTerms[{index}]") for index, t in terms))


def _requirements(
    raw: list[RawRequirement] | None, path: str, allowed: tuple[Operator, ...]
) -> tuple[Requirement, ...]:
    return tuple(_requirement(item, f"{path}[{index}]", allowed) for index, item in enumerate(raw or ()))


def _requirement(raw: RawRequirement, path: str, allowed: tuple[Operator, ...]) -> Requirement:
    if not raw.key:
        raise BadInput(f"{path}.key: must not be empty")
    if raw.operator is None or raw.operator not in allowed:
        raise BadInput(f"{path}.operator: {quoted(raw.operator)} is not one of {', '.join(allowed)}")
    operator, values = Operator(raw.operator), tuple(raw.values or ())
    if operator in (IN, NOT_IN) and not values:
        raise BadInput(f"{path}.values: {operator} needs at least one value")
    if operator in (EXISTS, DOES_NOT_EXIST) and values:
        raise BadInput(f"{path}.values: {operator} takes no values")
    if operator in (GT, LT) and len(values) != 1:
        raise BadInput(f"{path}.values: {operator} needs exactly one value")
    return Requirement(raw.key, operator, values)
