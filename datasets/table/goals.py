"""The columns that say what a row is worth, and how the model in use scores it."""

from collections.abc import Mapping
from contextlib import suppress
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
MAX_LABELS = 50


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
    if isinstance(card.benefit, float) and isinstance(card.cost, float) and card.benefit <= card.cost:
        raise DataError(
            f"At a benefit of {card.benefit:g} and a cost of {card.cost:g}, not even a sure case is worth acting on. "
            "Give the benefit before the cost is taken off it."
        )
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
    scores = _incumbent_scores(columns[card.incumbent], card.incumbent, table.n_classes)
    return replace(table, incumbent=scores), _incumbent_notes(scores, table.target, card.incumbent)


def _incumbent_scores(cells: pa.ChunkedArray, name: str, n_classes: int) -> Array:
    """Return scores as floats. Labels, and the one or two numbers of a rule, become whole numbers with 0 for a gap."""
    if cells.null_count == len(cells):
        raise DataError(f"The incumbent {name!r} has no value in any row that has a target.")
    if pa.types.is_dictionary(cells.type):
        with suppress(pa.ArrowInvalid):  # Scores with leading zeros have been read as codes.
            cells = cells.cast(pa.large_string()).cast(pa.float64())
    values = cells.unique().drop_null()
    if pa.types.is_floating(cells.type) and (len(values) > 2 or not n_classes):
        return _without_code(cells.to_numpy()) if n_classes else np.asarray(cells.to_numpy())
    if len(values) > MAX_LABELS or pa.types.is_timestamp(cells.type):
        raise DataError(
            f"The incumbent {name!r} must hold numbers, or up to {MAX_LABELS} labels such as yes and no. "
            f"It has {len(values):,}, such as {str(values[0])[:40]!r}."
        )
    encoded = cells.combine_chunks().dictionary_encode()
    return np.asarray(encoded.indices.fill_null(-1).to_numpy() + 1, dtype=np.int32)


def _without_code(scores: Array) -> Array:
    """Return the scores with a gap for a repeated value far below or above all others, such as -1 for no score."""
    values, counts = np.unique(scores[~np.isnan(scores)], return_counts=True)
    if len(values) < MIN_FITTED_VALUES:
        return scores
    is_code = (np.diff(values)[[0, -1]] > (values[-2] - values[1]) / 2) & (counts[[0, -1]] > 1)
    return np.where(np.isin(scores, values[[0, -1]][is_code]), np.nan, scores)


def _incumbent_notes(scores: Array, target: Array, name: str) -> list[Note]:
    notes = []
    if gaps := np.count_nonzero(np.isnan(scores) if scores.dtype.kind == "f" else scores == 0):
        notes.append(
            f"The incumbent {name!r} has a gap or a code for no score in {count(int(gaps), 'row')}. "
            "The training rows show where such rows belong."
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
