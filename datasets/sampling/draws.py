"""From a content hash and a variant to the rows and columns of one job."""

from dataclasses import dataclass

import numpy as np

from tierbench.datasets.sampling.splits import FOLDS, deal
from tierbench.datasets.sampling.variants import SMALL_DRAW, Axis, Variant, derive_seed
from tierbench.datasets.sampling.view import DataView
from tierbench.datasets.storage.typed_table import TypedTable, open_table
from tierbench.utils.arrays import Rows

PARTS = 5


@dataclass(frozen=True)
class VariantData:
    """One variant of a dataset. `full_rows` counts the training rows of the full variant."""

    table: TypedTable
    train: DataView
    test: DataView
    full_rows: int
    fold_seed: int

    def folds(self, rows: DataView, count: int = FOLDS, repetition: int = 0) -> list[tuple[Rows, Rows]]:
        """For each fold, the positions in `rows` to fit on and to score on."""
        return self.table.splitter().folds(rows.rows, self.fold_seed + repetition, count)


def draw(content_hash: str, variant: Variant, seed: int) -> VariantData:
    table = open_table(content_hash)
    train, test = table.splitter().holdout(derive_seed(seed, "split"))
    features, full_rows = table.features, len(train)
    shuffle, part = divmod(variant.repeat, PARTS)
    draw_seed = derive_seed(seed, variant.axis, shuffle)
    small = variant.fraction == SMALL_DRAW
    if variant.axis is Axis.ROWS:
        in_part = deal(table.strata[train], PARTS, draw_seed) == part
        train = train[in_part if small else ~in_part]
    elif variant.axis is Axis.COLUMNS:
        features = features.select(_draw_columns(features.num_columns, part, small, draw_seed).tolist())
    return VariantData(
        table=table,
        train=DataView(features, train, table.target[train], table.n_classes),
        test=DataView(features, test, table.target[test], table.n_classes),
        full_rows=full_rows,
        fold_seed=derive_seed(seed, "folds", str(variant)),
    )


def _draw_columns(count: int, part: int, small: bool, seed: int) -> Rows:
    # With under five columns the parts come round again, so that none is empty.
    in_part = deal(np.zeros(count), PARTS, seed) == part % min(count, PARTS)
    return np.flatnonzero(in_part if small or count == 1 else ~in_part)
