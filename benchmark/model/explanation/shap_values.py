"""SHAP values of a whole pipeline, for the user's own columns. This runs in the model's worker.

The SHAP library wants a matrix of numbers. It gets one whose cells say which row of a small pool each column's value
is to come from, so categories, dates, text and gaps all reach the model as they are.
"""

import os
import time
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from tierbench.datasets.storage.chunks import gather
from tierbench.model.explanation.result import ShapValues
from tierbench.model.refit import RefittedModel, predict
from tierbench.utils.arrays import Array, Rows

MAX_COLUMNS = 50
MAX_ROWS, MIN_ROWS = 200, 10
SECONDS_FOR_ROWS = 20
BACKGROUND_CANDIDATES, MAX_BACKGROUND, MIN_BACKGROUND = 1000, 32, 10
ORDERS_FOR_ONE_ROW = 8
SCREENING_GROUPS, SCREENING_ROWS = 4 * MAX_COLUMNS, 10_000
CELLS_PER_CALL = 4_000_000


@dataclass(frozen=True)
class _DonorRows:
    """A pool of rows from which others are pieced together: `background` training rows, then those to explain."""

    refitted: RefittedModel
    table: pa.Table
    background: int

    def predict(self, picks: Array, groups: Rows) -> Array:
        """Return outputs for mixed rows. Column `c` of row `r` comes from the pool's row `picks[r, groups[c]]`."""
        parts = []
        for part in np.array_split(picks.astype(np.intp), len(picks) * len(groups) // CELLS_PER_CALL + 1):
            by_group = [pa.array(rows) for rows in part.T]
            columns = [each.take(by_group[group]) for each, group in zip(self.table.columns, groups, strict=True)]
            parts.append(predict(self.refitted, pa.table(columns, names=self.table.column_names)))
        return np.concatenate(parts).reshape(len(picks), -1)


def compute(refitted: RefittedModel, chosen_row: int | None) -> ShapValues:
    """Explain a sample of the test rows, and with more care the table's `chosen_row`, by default the highest scored."""
    # Compiling SHAP's loops takes six seconds, and they are too short to repay it.
    os.environ["NUMBA_DISABLE_JIT"] = "1"
    import shap

    features, random = refitted.data.test.features, np.random.default_rng(0)
    rows = random.permutation(refitted.data.test.rows)[:MAX_ROWS]
    if chosen_row is None:
        chosen_row = rows[predict(refitted, gather(features, rows)).reshape(len(rows), -1).max(axis=1).argmax()]
    rows, background = np.append(chosen_row, rows), _background(refitted)
    pool = _DonorRows(refitted, _compact(gather(features, np.append(background, rows))), len(background))

    kept = _screen_columns(pool, random)
    groups = np.full(features.num_columns, len(kept))
    groups[kept] = np.arange(len(kept))
    alike = [_first_equal_rows(pool.table[column]) for column in kept.tolist()]
    picks = np.column_stack(alike if len(kept) == len(groups) else [*alike, np.arange(len(pool.table))]).astype(float)
    masker = shap.maskers.Independent(picks[: pool.background])
    explainer = shap.PermutationExplainer(lambda mixed: pool.predict(mixed, groups), masker, seed=0)

    explained: list[shap.Explanation] = []
    deadline = np.inf
    for row in picks[pool.background :]:
        # An order of the columns is walked both ways, which is exact for all but interactions of three or more.
        evaluations = (2 * len(row) + 1) * (1 if explained else ORDERS_FOR_ONE_ROW)
        explained.append(explainer(row[None], max_evals=evaluations, silent=True))
        deadline = min(deadline, time.monotonic() + SECONDS_FOR_ROWS)
        if len(explained) > MIN_ROWS and time.monotonic() > deadline:
            break
    rows = rows[: len(explained)]
    return ShapValues(
        rows=rows,
        columns=[features.column_names[column] for column in kept],
        others=features.num_columns - len(kept),
        values=np.array([each.values.reshape(picks.shape[1], -1) for each in explained]),
        base=np.ravel(explained[0].base_values),
        predicted=predict(refitted, gather(features, rows)).reshape(len(rows), -1),
        background=pool.background,
        is_training_row=bool(chosen_row in refitted.data.train.rows),
    )


def _background(refitted: RefittedModel) -> Rows:
    """Return training rows spread evenly over the model's predictions, which a few random ones would not be."""
    sample = refitted.data.train.sample(BACKGROUND_CANDIDATES, seed=0)
    predicted = predict(refitted, gather(sample.features, sample.rows)).reshape(len(sample), -1)
    order = np.lexsort([predicted.max(axis=1), predicted.argmax(axis=1)])
    affordable = CELLS_PER_CALL // (4 * MAX_COLUMNS * sample.features.num_columns)
    size = min(max(affordable, MIN_BACKGROUND), MAX_BACKGROUND, len(sample))
    return sample.take(order[(2 * np.arange(size) + 1) * len(sample) // (2 * size)]).rows


def _screen_columns(pool: _DonorRows, random: np.random.Generator) -> Rows:
    """Return the columns that get values of their own. Of many, keep those whose groups move the predictions most."""
    candidates = np.arange(pool.table.num_columns)
    while len(candidates) > MAX_COLUMNS:
        n_groups = min(len(candidates), SCREENING_GROUPS)
        groups = np.full(pool.table.num_columns, n_groups)
        groups[candidates] = random.permutation(len(candidates)) % n_groups
        own, donors = random.integers(len(pool.table), size=(2, SCREENING_ROWS // n_groups, 1))
        # The last swap is of no column, and the last group holds the columns that are already out.
        swaps = np.diag(np.arange(n_groups + 1) < n_groups)[:, None]
        outputs = pool.predict(np.where(swaps, donors, own).reshape(-1, n_groups + 1), groups)
        outputs = outputs.reshape(n_groups + 1, -1)
        effects = np.abs(outputs[:-1] - outputs[-1]).sum(axis=1)
        candidates = np.flatnonzero(np.isin(groups, np.argsort(-effects)[:MAX_COLUMNS]))
    return candidates


def _first_equal_rows(column: pa.ChunkedArray) -> Array:
    """Return, for each row, the first with the same value. SHAP then skips the swaps that would change nothing."""
    _, first, alike = np.unique(column.to_pandas().factorize()[0], return_index=True, return_inverse=True)
    return first[alike]


def _compact(table: pa.Table) -> pa.Table:
    """Drop the levels that these rows lack, which every call would otherwise carry."""
    columns = [
        each.cast(pa.large_string()).dictionary_encode() if pa.types.is_dictionary(each.type) else each
        for each in table.columns
    ]
    return pa.table(columns, names=table.column_names).combine_chunks()
