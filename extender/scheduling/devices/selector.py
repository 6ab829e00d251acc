"""Whether a CEL selector picks a device. Devices that agree on what it reads share one evaluation."""

from functools import lru_cache

from extender.model.devices import Device
from extender.model.quantity import format_amount
from extender.scheduling.devices.effort import CannotJudge, Effort
from extender.scheduling.devices.expression import Field, fields_read, most_work

MOST_WORK = 10_000
"""For one evaluation."""
REMEMBERED = 256


class Selector:
    def __init__(self, text: str) -> None:
        self.text, self._work = text, most_work(text)
        if self._work > MOST_WORK:
            raise CannotJudge("a selector could take too long to evaluate")
        try:
            from extender.scheduling.devices.cel import Program  # it takes 20 MiB
        except ImportError as error:
            raise CannotJudge(
                "selectors need the devices extra: pip install 'kube-extender[devices]'"
            ) from error
        self._program = Program(text)
        self.fields, self.reads_only_those = fields_read(text)
        self._results: dict[object, bool | str] = {}

    def picks(self, device: Device, effort: Effort) -> bool | str:
        """Text says why it fails on this device."""
        effort.spend(2 + len(self.fields))
        key = (device.pool.driver, device.shareable, *[value_of(each, device) for each in self.fields])
        if (result := self._results.get(key)) is None:
            effort.spend(self._work + 2 * (len(device.attributes) + len(device.capacity)))
            result = self._program.run(device)
            if self.reads_only_those and len(self._results) < REMEMBERED:
                self._results[key] = result
        return result


@lru_cache(maxsize=512)
def selector_for(text: str) -> Selector | str:
    """Or else why we cannot use it."""
    try:
        return Selector(text)
    except CannotJudge as error:
        return str(error)


def shown(field: Field, device: Device) -> str:
    """The device's value, for people. Empty if it has none."""
    value = value_of(field, device)
    return format_amount("memory", value) if isinstance(value, int) else "" if value is None else str(value)


def value_of(field: Field, device: Device) -> object:
    if field.section == "attributes":
        return device.attributes.get(field.name)
    found = device.capacity.get(field.name) or device.capacity.get(
        field.name.removeprefix(f"{device.pool.driver}/")
    )
    return found.total if found else None
