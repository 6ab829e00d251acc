"""Numbers and booleans written without quotes, whose meaning depends on the field that they are in.

`replicas: 3` is a number, but the label in `rev: 1.10` is the text "1.10", not the number 1.1.
"""

from functools import cache

from msgspec import inspect

_BOOLEANS = {
    **dict.fromkeys(("true", "yes", "on", "y"), True),
    **dict.fromkeys(("false", "no", "off", "n"), False),
}


class Unquoted(str):
    __slots__ = ()


def as_shape_wants(value: object, shape: type) -> object:
    """The value with each `Unquoted` read as its field's type, where it can be."""
    return _conform(value, type_of(shape))


@cache
def type_of(shape: type) -> inspect.Type:
    return inspect.type_info(shape)


def _conform(value: object, wanted: inspect.Type) -> object:
    options = wanted.types if isinstance(wanted, inspect.UnionType) else (wanted,)
    if isinstance(value, Unquoted | bool):
        text = str(value).lower() if isinstance(value, bool) else str(value)
        return _scalar(text, {type(option) for option in options})
    for option in options:
        if isinstance(value, list) and isinstance(option, inspect.ListType):
            return [_conform(item, option.item_type) for item in value]
        if isinstance(value, dict) and isinstance(option, inspect.DictType):
            return {key: _conform_entry(item, option.value_type) for key, item in value.items()}
        if isinstance(value, dict) and isinstance(option, inspect.StructType):
            known = (field for field in option.fields if field.encode_name in value)
            return value | {f.encode_name: _conform(value[f.encode_name], f.type) for f in known}
    return value


def _conform_entry(value: object, wanted: inspect.Type) -> object:
    # The API server stores a label with nothing after its colon as the empty string.
    return "" if value is None and isinstance(wanted, inspect.StrType) else _conform(value, wanted)


def _scalar(text: str, options: set[type[inspect.Type]]) -> object:
    if inspect.BoolType in options:
        return _BOOLEANS.get(text.lower(), text)
    if inspect.IntType in options and inspect.StrType not in options:
        return _whole_number(text)
    return text


def _whole_number(text: str) -> int | str:
    try:
        number = float(text)  # Helm prints a million as 1e+06
    except ValueError:
        return text
    return int(number) if number.is_integer() else text
