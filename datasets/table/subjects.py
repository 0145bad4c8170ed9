"""Finding a column whose values repeat and identify a subject, such as a customer or a household.

Rows of one subject are alike, and unlike those of the subject with the next value. That tells an identifier from a
measurement, whose next value has much the same rows. It is also what a model loses when a value is held out whole, and
it must fall back on the neighbouring values.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from itertools import compress
from typing import Self

import numpy as np

from tierbench.datasets.columns.schema import ColumnSchema
from tierbench.datasets.table.duplicates import group_minimum
from tierbench.datasets.table.probe import Probe, midranks, standardised
from tierbench.utils.arrays import Floats, Rows

MIN_SUBJECTS, MIN_REPEATED = 15, 10
# Groups are small if they have at most this many rows, or fewer rows than there are groups.
SMALL_GROUP = 10
# Groups may be large if there are many, with constant columns. A region or a product type has few levels.
MAX_ORDINARY_LEVELS, MANY_LEVELS = 60, 200
# Below this many rows for each subject, too few rows are related to move a score.
MIN_GROUP = 1.1
# A value in more than this share of the rows stands for nobody, as "guest" or 0 does.
PLACEHOLDER_SHARE = 0.1
MAX_COMPARED, MAX_CANDIDATES = 40, 100
# Shares of a column's variance: the most within subjects for it to be constant, and the least between neighbours.
MAX_WITHIN, MIN_JUMP = 0.05, 0.3
# The least share of the target that a subject's other rows must tell: with a constant column, and with none.
MIN_SHARED, MIN_SHARED_ALONE = 0.05, 0.15
# Groups that could as well be the levels of a category, such as 50 states in 400 rows, must tell this much.
MIN_SHARED_IN_DOUBT, TINY_GROUP = 0.55, 4
MIN_Z = 4
# Without two constant columns, this share of the rows must have a companion. In a measurement, few have.
MIN_ACCOMPANIED = 0.7


@dataclass(frozen=True)
class Subject:
    """A column that identifies subjects.

    Attributes:
        constant: The features that stay the same within a subject.
        shared: The share of the target's variance that a subject's other rows tell, or 0 if it may be chance.
    """

    column: str
    constant: tuple[str, ...]
    shared: float


def find_subject(
    probe: Probe, orders: Mapping[str, Rows], columns: Mapping[str, ColumnSchema], fractional: Collection[str]
) -> Subject | None:
    """Return the column that best identifies subjects, if any does.

    Args:
        probe: The rows to judge by.
        orders: The `value_ranks` of each column in those rows.
        columns: The schema, by name.
        fractional: The columns that hold fractions. They can stand in for an identifier, but only on strong evidence.
    """
    keys = {name: without_placeholders(order) for name, order in orders.items()}
    sizes = {name: each for name, key in keys.items() if (each := _GroupSizes.of(key, probe.share))}
    if not sizes:
        return None
    features = [name for name in orders if columns[name].role == "feature"] or list(sizes)
    # Columns with many values say most when they are constant.
    compared = sorted(features, key=lambda name: -min(int(orders[name].max()), MAX_ORDINARY_LEVELS))[:MAX_COMPARED]
    values = standardised(np.column_stack([_as_numbers(orders[name], columns[name]) for name in compared]))
    values, found = np.hstack([values, probe.outcomes]), []
    for name in sorted(sizes, key=lambda name: (name in fractional, -sizes[name].accompanied))[:MAX_CANDIDATES]:
        within, jump, z = _compare_groups(keys[name], values)
        is_constant = (within <= MAX_WITHIN) & (jump >= MIN_JUMP) & (z >= MIN_Z)
        constant = _own_constants(name, list(compress(compared, is_constant)), orders, columns)
        shared = float(np.max((jump * (z >= MIN_Z))[len(compared) :], initial=0))
        # The weekday and the weather are constant within a date, which makes it no subject.
        signs = 0 if columns[name].kind == "date" else len(constant)
        least = MIN_SHARED_IN_DOUBT if sizes[name].is_like_levels else MIN_SHARED if signs else MIN_SHARED_ALONE
        is_measured = name not in fractional and shared >= least
        if signs > 1 or (is_measured and sizes[name].is_like_subjects):
            found.append(Subject(name, constant, shared))

    def merit(subject: Subject) -> tuple[int, bool, bool]:
        """Prefer the finest groups, and of columns that make the same groups, a label or whole numbers."""
        name = subject.column
        return int(orders[name].max()), columns[name].kind == "category", name not in fractional

    most = max((len(each.constant) for each in found), default=0)
    return max((each for each in found if len(each.constant) >= most - 1), key=merit, default=None)


def is_constant_within(key: Rows, values: Rows) -> bool:
    return bool(np.array_equal(group_minimum(key, values)[key > 0], values[key > 0]))


def without_placeholders(key: Rows) -> Rows:
    """Return the key with 0 for any value that is too common to stand for one subject."""
    return np.where(np.bincount(key)[key] > PLACEHOLDER_SHARE * len(key), 0, key)


@dataclass(frozen=True)
class _GroupSizes:
    """A column's groups: how many, the size of a row's group in the whole table, and the share of rows not alone."""

    levels: int
    size: float
    accompanied: float

    @classmethod
    def of(cls, key: Rows, share: float) -> Self | None:
        """Return the sizes, unless the groups are too few, too large or too nearly single rows to be subjects."""
        sizes = np.bincount(key)[1:]
        if np.count_nonzero(sizes > 1) < MIN_REPEATED:
            return None
        levels, rows = int(np.count_nonzero(sizes)), sizes.sum()
        size = float(1 + sizes @ (sizes - 1) / rows / share)
        is_small = size <= max(SMALL_GROUP, levels) or levels >= MANY_LEVELS
        if size < MIN_GROUP or rows / share / size < MIN_SUBJECTS or not is_small:
            return None
        return cls(levels, size, min(sizes[sizes > 1].sum() / len(key) / share, 1))

    @property
    def is_like_subjects(self) -> bool:
        """Whether the groups are fine enough for subjects, and too regular for a measurement's repeats."""
        is_fine = self.size <= SMALL_GROUP or self.levels > max(MAX_ORDINARY_LEVELS, 2 * self.size)
        return is_fine and self.accompanied >= MIN_ACCOMPANIED

    @property
    def is_like_levels(self) -> bool:
        """Whether an ordinary category could have so many levels, of this size."""
        return self.size > TINY_GROUP and self.levels <= (
            MANY_LEVELS if self.size > SMALL_GROUP else MAX_ORDINARY_LEVELS
        )


def _as_numbers(order: Rows, column: ColumnSchema) -> Floats:
    """Return a column's ranks, or for labels, which have no order, a random number for each."""
    if column.kind in ("number", "date"):
        return midranks(order)
    return np.random.default_rng(0).permutation(order.max() + 1)[order].astype(float)


def _own_constants(
    key: str, constant: list[str], orders: Mapping[str, Rows], columns: Mapping[str, ColumnSchema]
) -> tuple[str, ...]:
    """Return the constant columns that are separate facts about a group.

    A name that only spells out a code is none. Nor is a higher level of a hierarchy, as a state's region is.
    """

    def is_alias(name: str) -> bool:
        return orders[name].max() == orders[key].max() and "category" in (columns[name].kind, columns[key].kind)

    kept: list[str] = []
    for name in sorted(constant, key=lambda name: -orders[name].max()):
        parents = (each for each in kept if columns[each].kind == "category")
        if (
            name != key
            and not is_alias(name)
            and not any(is_constant_within(orders[each], orders[name]) for each in parents)
        ):
            kept.append(name)
    return tuple(name for name in orders if name in kept)


def _compare_groups(key: Rows, values: Floats) -> tuple[Floats, Floats, Floats]:
    """Compare the rows within each group with those of the next group, for each standardised column of `values`.

    Returns:
        The variance within groups, the variance of the true means between neighbouring groups, and the latter in
        standard errors. Each group counts once, so that no heap of rows on a round number decides.
    """
    counts = np.bincount(key)
    rows = np.flatnonzero((key > 0) & (counts[key] > 1))
    rows = rows[np.argsort(key[rows], kind="stable")]
    starts = np.flatnonzero(np.diff(key[rows], prepend=0))
    sizes, ordered = counts[key[rows[starts]], None], values[rows]
    means = np.add.reduceat(ordered, starts) / sizes
    within = (np.add.reduceat(ordered**2, starts) - sizes * means**2) / (sizes - 1)
    noise = within / sizes
    jump = (np.diff(means, axis=0) ** 2 - noise[1:] - noise[:-1]).mean(axis=0) / 2
    # If the groups did not differ, all of their rows' variance would be noise.
    variance = np.maximum(within.mean(axis=0) + jump, 1)
    error = variance * np.sqrt(3 * np.mean(1 / (sizes * (sizes - 1))) / len(starts))
    return within.mean(axis=0), jump, jump / error
