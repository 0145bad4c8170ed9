"""SHAP values of a whole pipeline, for the user's own columns. This runs in the model's worker.

The SHAP library wants a matrix of numbers. It gets one whose cells say which row of a small pool each column's value
is to come from, so categories, dates, text and gaps all reach the model as they are.
"""

import os
import time
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from tierbench.model.explanation.result import ShapValues
from tierbench.model.explanation.rows import compact
from tierbench.model.scorer import Scorer
from tierbench.utils.arrays import Array, Rows

MAX_COLUMNS = 50
MIN_ROWS = 10
SECONDS_FOR_ROWS = 20
MAX_BACKGROUND, MIN_BACKGROUND = 32, 10
ORDERS_FOR_ONE_ROW = 8
SCREENING_GROUPS, SCREENING_ROWS = 4 * MAX_COLUMNS, 10_000
CELLS_PER_CALL = 4_000_000


@dataclass(frozen=True)
class _DonorRows:
    """A pool of rows from which others are pieced together: `background` training rows, then those to explain."""

    scorer: Scorer
    table: pa.Table
    background: int

    def predict(self, picks: Array, groups: Rows) -> Array:
        """Return outputs for mixed rows. Column `c` of row `r` comes from the pool's row `picks[r, groups[c]]`."""
        parts = []
        for part in np.array_split(picks.astype(np.intp), len(picks) * len(groups) // CELLS_PER_CALL + 1):
            by_group = [pa.array(rows) for rows in part.T]
            columns = [each.take(by_group[group]) for each, group in zip(self.table.columns, groups, strict=True)]
            parts.append(self.scorer.predict(pa.table(columns, names=self.table.column_names)))
        return np.concatenate(parts).reshape(len(picks), -1)


def compute(scorer: Scorer, features: pa.Table, candidates: pa.Table, is_first_chosen: bool) -> ShapValues:
    """Explain rows of `features` against a base from the `candidates`.

    One row is explained with more care: the first if it was chosen, and otherwise the highest scored.
    """
    # Compiling SHAP's loops takes six seconds, and they are too short to repay it.
    os.environ["NUMBA_DISABLE_JIT"] = "1"
    import shap

    predicted, random = scorer.predict(features).reshape(len(features), -1), np.random.default_rng(0)
    rows = np.append(
        0 if is_first_chosen else predicted.max(axis=1).argmax(), np.arange(is_first_chosen, len(features))
    )
    background = _background(scorer, candidates)
    pool = _DonorRows(scorer, compact(pa.concat_tables([background, features.take(rows)])), len(background))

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
        predicted=predicted[rows],
        background=pool.background,
    )


def _background(scorer: Scorer, candidates: pa.Table) -> pa.Table:
    """Return rows spread evenly over the model's predictions, which a few random ones would not be."""
    predicted = scorer.predict(candidates).reshape(len(candidates), -1)
    order = np.lexsort([predicted.max(axis=1), predicted.argmax(axis=1)])
    affordable = CELLS_PER_CALL // (4 * MAX_COLUMNS * candidates.num_columns)
    size = min(max(affordable, MIN_BACKGROUND), MAX_BACKGROUND, len(candidates))
    return candidates.take(order[(2 * np.arange(size) + 1) * len(candidates) // (2 * size)])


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
