"""From a content hash and a variant to the rows and columns of one job."""

from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from tierbench.datasets.sampling.splits import FOLDS, splitter_for, stratified_parts
from tierbench.datasets.sampling.variants import Axis, Variant, derive_seed
from tierbench.datasets.sampling.view import DataView
from tierbench.datasets.storage.typed_table import TypedTable, open_table
from tierbench.utils.arrays import Array, Mask, Rows, at_rows


@dataclass(frozen=True)
class VariantData:
    """One variant of a dataset. `full_rows` counts the training rows of the full variant."""

    table: TypedTable
    train: DataView
    test: DataView
    full_rows: int
    fold_seed: int

    def folds(self, rows: DataView, count: int = FOLDS, repetition: int = 0) -> list[tuple[Rows, Rows]]:
        """Return, for each fold, the positions in `rows` to fit on and to score on."""
        return splitter_for(self.table).folds(rows.rows, self.fold_seed + repetition, count)


def draw(content_hash: str, variant: Variant, seed: int, split: int = 0, all_rows: bool = False) -> VariantData:
    """Open a typed table, split it, and return the rows and columns that the variant uses.

    With `all_rows`, the test rows are training rows too.
    """
    table = open_table(content_hash)
    train, test = splitter_for(table, split).holdout(derive_seed(seed, "split"))
    train = np.arange(len(table.target)) if all_rows else train
    features, full_rows = table.features, len(train)
    if variant.axis is Axis.ROWS:
        train = train[_is_drawn(table.strata[train], variant, seed)]
    elif variant.axis is Axis.COLUMNS and features.num_columns > 1:
        features = features.select(np.flatnonzero(_is_drawn(np.zeros(features.num_columns), variant, seed)).tolist())

    def view(rows: Rows) -> DataView:
        weights = at_rows(table.weights, rows)
        return DataView(features, rows, table.target[rows], table.n_classes, table.times is not None, weights)

    return VariantData(
        table=table,
        train=view(train),
        test=view(test),
        full_rows=full_rows,
        fold_seed=derive_seed(seed, "folds", str(variant)),
    )


def _is_drawn(strata: Array, variant: Variant, seed: int) -> Mask:
    """Return which items a draw takes, so that over a cycle of repeats each is taken equally often.

    The items are divided into parts, five for 20%, and the repeats take the parts in turn. A draw of more than half is
    what the smaller draw leaves: 80% is the rest of 20%.
    """
    percent = round(100 * variant.fraction)
    share = Fraction(min(percent, 100 - percent), 100)
    shuffle, turn = divmod(variant.repeat, share.denominator)
    # With fewer items than parts, the parts come round sooner, so that no draw is empty.
    parts = min(share.denominator, len(strata))
    taken = max(round(share * parts), 1)
    assigned = stratified_parts(strata, parts, derive_seed(seed, variant.axis, shuffle))
    is_taken = np.isin(assigned, (turn + np.arange(taken) * parts // taken) % parts)
    return is_taken if percent <= 50 else ~is_taken
