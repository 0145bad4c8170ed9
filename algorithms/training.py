"""An algorithm's whole pipeline: encode, tune on the folds, and refit."""

from dataclasses import dataclass

import numpy as np

from tierbench.algorithms.columns import Layout
from tierbench.algorithms.contract import Effort
from tierbench.algorithms.errors import Skip
from tierbench.algorithms.preprocessing import Preprocessing
from tierbench.algorithms.samples import Predictor, Sample, metric_for
from tierbench.algorithms.scale import Scale
from tierbench.algorithms.space import Params, centre, edges
from tierbench.algorithms.streaming import stream
from tierbench.algorithms.validation import Validation, varies
from tierbench.analysis.metrics import Array
from tierbench.datasets.view import DataView

CELLS_A_PREDICTION = 10**7
MOST_ROWS_A_PREDICTION = 50_000


@dataclass(frozen=True)
class Model:
    """A refitted model, with all that was learned to encode rows for it."""

    preprocessing: Preprocessing
    predictor: Predictor
    batch: int

    def predict(self, data: DataView) -> Array:
        learned = self.preprocessing
        encoded = (learned.transform(learned.layout.read(batch.table())) for batch in data.batches(self.batch))
        return np.concatenate([learned.coding.decode(self.predictor(x), len(x)) for x in encoded])


@dataclass(frozen=True)
class Trained:
    """A model and how it was chosen. `cv_score` is AUC or NMSE, or None if no fold could be scored."""

    model: Model
    params: Params
    cv_score: float | None
    rows_used: int
    settings: int
    candidates: int
    edges: list[str]


def train(data: DataView, validation: Validation, scale: Scale, params: Params | None = None) -> Trained:
    """Tune on the rows of `validation`, which are `data` or a sample of them, unless `params` are given."""
    if not varies(data.target):
        raise Skip("The target has one value in these training rows.")
    algorithm = validation.algorithm
    space = algorithm.space(data)
    cv_score, candidates, at_edge = None, 0, []
    if params is None and (tuned := validation.tune(space)):
        metric = metric_for(data.n_classes)
        cv_score = metric.chance + tuned.best.skill * (metric.perfect - metric.chance)
        params, candidates, at_edge = tuned.best.params, tuned.candidates, edges(space, tuned.best.params)
    params = centre(space) if params is None else params

    bound = algorithm.most_rows(scale)
    if (rows_used := scale.bounded(len(data), bound)) < len(data):
        data = data.sample(rows_used, validation.seed)
    preprocessing, sample = _encode(data, validation, min(scale.parts(bound), len(data)))
    batch = min(CELLS_A_PREDICTION // sample.x.shape[1], MOST_ROWS_A_PREDICTION)
    model = Model(preprocessing, algorithm.fit(sample, params, Effort(validation.seed)), batch)
    settings = sum(name not in space or len(list(space[name])) > 1 for name in params)
    return Trained(model, params, cv_score, len(data), settings, candidates, at_edge)


def _encode(data: DataView, validation: Validation, parts: int) -> tuple[Preprocessing, Sample]:
    def preprocessing(layout: Layout) -> Preprocessing:
        return Preprocessing(validation.algorithm, layout, data.target, data.n_classes, validation.method)

    if parts > 1:
        learned = preprocessing(validation.read[0].with_all_levels(data))
        return learned, stream(data, parts, learned, validation.seed)
    layout, columns = validation.read if data is validation.data else Layout.reading(data)
    learned = preprocessing(layout)
    return learned, learned.fit(columns, data.target, validation.seed)
