"""From a content hash and a variant to the rows and columns of one job."""

from dataclasses import dataclass

import numpy as np

from tierbench.datasets.cache import open_table
from tierbench.datasets.seeds import derive_seed
from tierbench.datasets.splits import deal
from tierbench.datasets.variants import SMALL_DRAW, Axis, Variant
from tierbench.datasets.view import DataView, Rows

PARTS = 5


@dataclass(frozen=True)
class Draw:
    """One variant of a dataset. `folds` are positions in `train`, and `source_rows` locate `test` in the source."""

    train: DataView
    folds: list[tuple[Rows, Rows]]
    test: DataView
    source_rows: Rows


def draw(content_hash: str, variant: Variant, seed: int) -> Draw:
    table = open_table(content_hash)
    splitter = table.splitter()
    train, test = splitter.holdout(derive_seed(seed, "split"))
    features = table.features
    shuffle, part = divmod(variant.repeat, PARTS)
    draw_seed = derive_seed(seed, variant.axis, shuffle)
    small = variant.fraction == SMALL_DRAW
    if variant.axis is Axis.ROWS:
        in_part = deal(table.strata[train], PARTS, draw_seed) == part
        train = train[in_part if small else ~in_part]
    elif variant.axis is Axis.COLUMNS:
        features = features.select(_draw_columns(features.num_columns, part, small, draw_seed).tolist())
    return Draw(
        train=DataView(features, train, table.target[train], table.n_classes),
        folds=splitter.folds(train, derive_seed(seed, "folds", str(variant))),
        test=DataView(features, test, table.target[test], table.n_classes),
        source_rows=table.source_rows[test],
    )


def _draw_columns(count: int, part: int, small: bool, seed: int) -> Rows:
    # With under five columns the parts come round again, so that none is empty.
    in_part = deal(np.zeros(count), PARTS, seed) == part % min(count, PARTS)
    return np.flatnonzero(in_part if small or count == 1 else ~in_part)
