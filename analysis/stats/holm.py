"""Holm's correction for a family of tests."""

from collections.abc import Mapping
from typing import TypeVar

Key = TypeVar("Key")


def holm(p_values: Mapping[Key, float]) -> dict[Key, float]:
    # statsmodels' version runs a full garbage collection on every call, which costs more than the analysis.
    adjusted, highest = {}, 0.0
    for place, key in enumerate(sorted(p_values, key=p_values.__getitem__)):
        adjusted[key] = highest = max(highest, min(1.0, (len(p_values) - place) * p_values[key]))
    return adjusted
