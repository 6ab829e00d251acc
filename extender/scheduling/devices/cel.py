"""CEL with Kubernetes' functions for quantities and versions. Importing this needs the `devices` extra.

The library has no opaque types, so a quantity and a version are each a map with one entry.
"""

from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any

from cel_expr_python import cel
from cel_expr_python.ext import ext_bindings, ext_optional, ext_strings
from semver import Version

from extender.model.devices import Device, qualified
from extender.model.quantity import MAX_INT64, UNIT, thousandths
from extender.scheduling.devices.effort import CannotJudge
from extender.scheduling.devices.expression import with_empty_domains

_Opaque = dict[str, Any]
_BOOL, _INT, _TEXT = cel.Type.BOOL, cel.Type.INT, cel.Type.STRING
_OPAQUE = cel.Type.Map(_TEXT, _TEXT)


class Program:
    def __init__(self, text: str) -> None:
        text, self._errors_are_sure = with_empty_domains(text)
        try:
            self._compiled = _environment().compile(text)
        except RuntimeError as error:
            raise CannotJudge(f"we cannot compile a selector: {_message(error)}") from error

    def run(self, device: Device) -> bool | str:
        """Text says why it fails on this device."""
        try:
            result = self._compiled.eval(data={"device": self._input(device)}).value()
        except RuntimeError as error:
            raise CannotJudge(f"we cannot evaluate a selector: {_message(error)}") from error
        if isinstance(result, bool):
            return result
        if not self._errors_are_sure:
            raise CannotJudge(f"we cannot evaluate a selector: {_message(result)}")
        return _message(result)

    def _input(self, device: Device) -> dict[str, object]:
        driver = device.pool.driver
        attributes = {
            n: _version(str(a)) if a.type == "version" else a.value for n, a in device.attributes.items()
        }
        capacity = {qualified(name, driver): _quantity(each.total) for name, each in device.capacity.items()}
        data: dict[str, object] = {"driver": driver, "allowMultipleAllocations": device.shareable}
        for section, values in (("attributes", attributes), ("capacity", capacity)):
            data[section] = by_domain = dict[str, dict[str, object]]()
            for full_name, value in values.items():
                domain, _, name = full_name.partition("/")
                by_domain.setdefault(domain, {})[name] = value
        return data


def _message(error: object) -> str:
    return str(error).partition("\n")[0].rpartition(": ERROR: ")[2].split(": ", 1)[-1][:200]


def _quantity(amount: int) -> _Opaque:
    return {"quantity": str(amount)}


def _version(text: str) -> _Opaque:
    return {"version": text.partition("+")[0]}  # the build does not count


def _value(opaque: _Opaque, kind: str = "") -> Any:
    [(own, text)] = opaque.items()
    if kind not in ("", own):
        raise TypeError(f"expected a {kind}, and got a {own}")
    return int(text) if own == "quantity" else Version.parse(text)


def _compare(one: _Opaque, other: _Opaque) -> int:
    left, right = _value(one), _value(other, *one)
    return int(left > right) - int(left < right)


def _whole(opaque: _Opaque) -> int:
    whole, rest = divmod(int(_value(opaque, "quantity")), UNIT)
    if rest or abs(whole) > MAX_INT64:
        raise ValueError("the quantity is not an integer")
    return whole


def _sum(sign: int, one: _Opaque, other: _Opaque | int) -> _Opaque:
    more = other * UNIT if isinstance(other, int) else _value(other, "quantity")
    return _quantity(_value(one, "quantity") + sign * more)


def _succeeds(function: Callable[[Any], object], argument: object) -> bool:
    try:
        function(argument)
    except ValueError:
        return False
    return True


def _overloads() -> Iterator[tuple[str, list[cel.Type], cel.Type, Callable[..., object]]]:
    one, two = [_OPAQUE], [_OPAQUE, _OPAQUE]
    yield "quantity", [_TEXT], _OPAQUE, lambda text: _quantity(thousandths(text))
    yield "semver", [_TEXT], _OPAQUE, lambda text: _version(str(Version.parse(text)))
    yield "isQuantity", [_TEXT], _BOOL, partial(_succeeds, thousandths)
    yield "isSemver", [_TEXT], _BOOL, Version.is_valid
    yield "compareTo", two, _INT, _compare
    yield "isLessThan", two, _BOOL, lambda a, b: _compare(a, b) < 0
    yield "isGreaterThan", two, _BOOL, lambda a, b: _compare(a, b) > 0
    yield "sign", one, _INT, lambda own: _compare(own, _quantity(0))
    yield "asInteger", one, _INT, _whole
    yield "isInteger", one, _BOOL, partial(_succeeds, _whole)
    yield "asApproximateFloat", one, cel.Type.DOUBLE, lambda own: _value(own, "quantity") / UNIT
    for name, sign in (("add", 1), ("sub", -1)):
        yield name, two, _OPAQUE, partial(_sum, sign)
        yield name, [_OPAQUE, _INT], _OPAQUE, partial(_sum, sign)
    for name in ("major", "minor", "patch"):
        yield name, one, _INT, partial(lambda part, own: getattr(_value(own, "version"), part), name)


@cache
def _environment() -> cel.Env:
    functions: dict[str, list[cel.Overload]] = {}
    for index, (name, parameters, result, function) in enumerate(_overloads()):
        is_member = parameters[0] == _OPAQUE
        functions.setdefault(name, []).append(
            cel.Overload(f"{name}_{index}", result, parameters, is_member, function)
        )
    return cel.NewEnv(
        variables={"device": cel.Type.Map(_TEXT, cel.Type.DYN)},
        extensions=[ext_bindings.ExtBindings(), ext_optional.ExtOptional(), ext_strings.ExtStrings()],
        functions=[cel.FunctionDecl(name, overloads) for name, overloads in functions.items()],
    )
