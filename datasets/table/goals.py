"""The columns that say what a row is worth, and how the model in use scores it."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pyarrow as pa

from tierbench.datasets.cards import Card
from tierbench.datasets.columns.schema import DropReason
from tierbench.datasets.errors import DataError
from tierbench.datasets.notes import Note, caution
from tierbench.datasets.storage.typed_table import TypedTable
from tierbench.datasets.table.target import Target
from tierbench.utils.arrays import Array, Mask, Rows
from tierbench.utils.formatting import count

Columns = Mapping[str, pa.ChunkedArray]
# Scores that were made without these rows come this near to their mean, in standard errors, one time in 400.
EXACT_FIT = 0.003
MIN_FITTED_VALUES = 10


def check_prices(card: Card, target: Target) -> None:
    """Refuse amounts that lack their partner, and goals that do not suit the target."""
    classes = len(target.classes)
    has = f"{card.target!r} has {classes} classes" if classes else f"{card.target!r} is a number"
    pairs = (
        ("--benefit and --cost", (card.benefit, card.cost), classes == 2, "a target with two classes"),
        ("--cost-over and --cost-under", (card.cost_over, card.cost_under), not classes, "a numeric target"),
    )
    for options, amounts, applies, needed in pairs:
        if amounts != (None, None) and not applies:
            raise DataError(f"{options} are for {needed}, and {has}.")
        if amounts.count(None) == 1:
            raise DataError(f"Give both {options}.")
    if card.incumbent and classes > 2:
        raise DataError(f"--incumbent is for a number or two classes, and {has}.")


def weighted_rows(target: Target, columns: Columns, card: Card) -> Target:
    """Return the target without the rows of weight 0, once every other row's weight is known to be usable."""
    if card.weight is None:
        return target
    weights = _numbers(columns, card.weight, "weight")[target.rows]
    _refuse(np.isnan(weights), target.rows, f"The weight {card.weight!r} is missing or no number")
    _refuse(weights < 0, target.rows, f"The weight {card.weight!r} is negative")
    return replace(target, rows=target.rows[weights > 0], values=target.values[weights > 0])


def goal_reasons(target: Target | None, columns: Columns, card: Card) -> dict[str | None, DropReason]:
    """Return the goals' columns that are no features, each with its reason."""
    reasons = {card.weight: DropReason.WEIGHT, card.incumbent: DropReason.INCUMBENT}
    if target and (name := card.amount_columns.get("benefit")):
        of_others = _numbers(columns, name, "benefit")[target.rows[target.values == 0]]
        # A gap among the other rows would give their class away.
        if np.isnan(of_others).any() or not of_others.any():
            reasons[name] = DropReason.OUTCOME
    return reasons


def with_goals(table: TypedTable, columns: Columns, card: Card) -> tuple[TypedTable, list[Note]]:
    """Return the table with its weights, amounts and incumbent. `columns` have the table's rows."""
    if card.weight:
        table = replace(table, weights=_numbers(columns, card.weight, "weight"))
    for role, name in card.amount_columns.items():
        amounts = _numbers(columns, name, role)
        is_needed = (table.target == 1) | (role == "cost")
        _refuse(np.isnan(amounts) & is_needed, table.source_rows, f"The {role} {name!r} is missing or no number")
        amounts = np.nan_to_num(amounts)
        table = replace(table, benefits=amounts) if role == "benefit" else replace(table, costs=amounts)
    if card.incumbent is None:
        return table, []
    scores = _incumbent_scores(columns[card.incumbent], card.incumbent)
    return replace(table, incumbent=scores), _incumbent_notes(scores, table.target, columns, card.incumbent)


def _incumbent_scores(cells: pa.ChunkedArray, name: str) -> Array:
    """Return numbers as floats, and labels as whole numbers from 1, with 0 for a gap."""
    if cells.null_count == len(cells):
        raise DataError(f"The incumbent {name!r} has no value in any row that has a target.")
    if pa.types.is_floating(cells.type):
        return np.asarray(cells.to_numpy())
    if not pa.types.is_dictionary(cells.type):
        raise DataError(f"The incumbent {name!r} must hold numbers, or a few labels such as yes and no.")
    return np.asarray(cells.combine_chunks().indices.fill_null(-1).to_numpy() + 1, dtype=np.int32)


def _incumbent_notes(scores: Array, target: Array, columns: Columns, name: str) -> list[Note]:
    notes = []
    if gaps := columns[name].null_count:
        notes.append(
            f"The incumbent {name!r} has no score in {count(gaps, 'row')}. They count as such rows usually do."
        )
    errors = (target - scores)[~np.isnan(scores)]
    # Ranks and rules can have the target's mean by construction.
    is_fitted_value = scores.dtype.kind == "f" and len(np.unique(scores[:1000])) > MIN_FITTED_VALUES
    if is_fitted_value and abs(errors.sum()) <= EXACT_FIT * np.linalg.norm(errors):
        notes.append(
            f"The incumbent {name!r} looks as though it was fitted on these rows: its errors add up to exactly 0. "
            "If so, it scores better here than it would on new rows."
        )
    return list(map(caution, notes))


def _numbers(columns: Columns, name: str, role: str) -> Array:
    if not pa.types.is_floating(columns[name].type):
        example = next(iter(columns[name].drop_null()[:1].to_pylist()), "")
        raise DataError(f"The {role} {name!r} must hold numbers, and has the likes of {str(example)[:40]!r}.")
    return np.asarray(columns[name].to_numpy())


def _refuse(is_wrong: Mask, rows: Rows, problem: str) -> None:
    if len(wrong := rows[is_wrong]):
        more = f" and {count(len(wrong) - 1, 'other')}" if len(wrong) > 1 else ""
        raise DataError(f"{problem} in data row {wrong[0] + 1:,}{more}. Correct it, or remove the row.")
