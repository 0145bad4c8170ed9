"""The settings that an algorithm offers for tuning."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import product
from typing import Any

Params = Mapping[str, Any]
Space = Mapping[str, Iterable[Any]]


@dataclass(frozen=True)
class Range:
    """Rising values of a number. An end is closed if nothing useful lies beyond it. A plain list has no order.

    The grid tries the values. Other tuners try any between the ends: whole ones, if the values are all integers.
    """

    values: tuple[float, ...]
    closed_below: bool = False
    closed_above: bool = False

    def __iter__(self) -> Iterator[float]:
        return iter(self.values)

    def at_open_end(self, value: float) -> bool:
        lowest, highest = value <= self.values[0], value >= self.values[-1]
        return (lowest and not self.closed_below) or (highest and not self.closed_above)


def grid(space: Space) -> list[Params]:
    """Every combination, with the last setting changing fastest."""
    return [dict(zip(space, values, strict=True)) for values in product(*space.values())]


def centre(space: Space) -> Params:
    choices = {name: list(values) for name, values in space.items()}
    return {name: values[len(values) // 2] for name, values in choices.items()}


def edges(space: Space, params: Params) -> list[str]:
    """The settings whose best value may lie outside the range that was tried."""
    return [name for name, values in space.items() if isinstance(values, Range) and values.at_open_end(params[name])]
