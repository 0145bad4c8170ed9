"""An algorithm's whole pipeline: encode, tune on the folds, and refit."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tierbench.algorithms.columns import Columns, Layout
from tierbench.algorithms.contract import Algorithm, Effort
from tierbench.algorithms.encoding import Encoder
from tierbench.algorithms.errors import Skip
from tierbench.algorithms.samples import Fold, Predictor, Sample, TargetCoding, metric_for
from tierbench.algorithms.space import Params, centre, edges
from tierbench.algorithms.tuning import Tuner, grid_search
from tierbench.analysis.metrics import Array
from tierbench.datasets.view import DataView, Rows

PREDICTION_BATCH = 50_000


@dataclass(frozen=True)
class Model:
    """A refitted model, with all that was learned to encode rows for it."""

    layout: Layout
    encoder: Encoder
    coding: TargetCoding
    predictor: Predictor

    def predict(self, data: DataView) -> Array:
        encoded = (self.encoder.transform(self.layout.read(batch.table())) for batch in data.batches(PREDICTION_BATCH))
        return np.concatenate([self.coding.decode(self.predictor(x), len(x)) for x in encoded])


@dataclass(frozen=True)
class Trained:
    """A model and how it was chosen. `cv_score` is AUC or NMSE, or None if no fold could be scored."""

    model: Model
    params: Params
    cv_score: float | None
    settings: int
    candidates: int
    edges: list[str]


def train(
    algorithm: Algorithm, data: DataView, splits: Sequence[tuple[Rows, Rows]], seed: int, tuner: Tuner = grid_search
) -> Trained:
    if not _varies(data.target):
        raise Skip("The target has one value in these training rows.")
    table = data.table()
    layout = Layout.of(table)
    columns = layout.read(table)
    space = algorithm.space(data)

    folds = [
        _fold(algorithm, columns, data, fit_on, held_out)
        for fit_on, held_out in splits
        if _varies(data.target[fit_on]) and _varies(data.target[held_out])
    ]
    params, cv_score, candidates, at_edge = centre(space), None, 0, []
    if folds:
        tuned = tuner(
            space,
            lambda tried, budget: algorithm.evaluate(folds, tried, Effort(seed, budget)),
            algorithm.screening_budget,
        )
        metric = metric_for(data.n_classes)
        cv_score = metric.chance + tuned.best.skill * (metric.perfect - metric.chance)
        params, candidates, at_edge = tuned.best.params, tuned.candidates, edges(space, tuned.best.params)
        folds.clear()

    sample, encoder, coding = _encode(algorithm, columns, data.target, data.n_classes)
    model = Model(layout, encoder, coding, algorithm.fit(sample, params, Effort(seed)))
    settings = sum(name not in space or len(list(space[name])) > 1 for name in params)
    return Trained(model, params, cv_score, settings, candidates, at_edge)


def _fold(algorithm: Algorithm, columns: Columns, data: DataView, fit_on: Rows, held_out: Rows) -> Fold:
    sample, encoder, coding = _encode(algorithm, columns.take(fit_on), data.target[fit_on], data.n_classes)
    x = encoder.transform(columns.take(held_out))
    x.flags.writeable = False
    return Fold(sample, x, data.target[held_out], coding)


def _encode(
    algorithm: Algorithm, columns: Columns, target: Array, n_classes: int
) -> tuple[Sample, Encoder, TargetCoding]:
    coding = TargetCoding.fit(target, n_classes, algorithm.centres_target)
    y, present = coding.encode(target), len(coding.present)
    encoder = Encoder(algorithm.encoding)
    return Sample(encoder.fit_transform(columns, y, present), y, present), encoder, coding


def _varies(target: Array) -> bool:
    return len(target) > 1 and bool(target.min() < target.max())
