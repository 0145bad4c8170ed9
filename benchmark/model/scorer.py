"""From typed features to a model's final predictions and actions."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from tierbench.algorithms.calibration import Calibration
from tierbench.algorithms.fitted.combiner import Combiner
from tierbench.algorithms.fitted.model import FittedModel
from tierbench.algorithms.preprocessing.columns import ColumnKinds
from tierbench.analysis.scores.money import Policy
from tierbench.datasets.columns.convert import INSTANT
from tierbench.datasets.sampling.view import DataView
from tierbench.utils.arrays import Array


@dataclass(frozen=True)
class Scorer:
    """One fitted model or an ensemble, with its calibration and what to do with its predictions.

    `reliability` has, for bins of rows that it was not fitted on, their mean prediction, mean outcome and number.
    """

    members: list[FittedModel]
    combiner: Combiner | None = None
    calibration: Calibration | None = None
    policy: Policy | None = None
    reliability: Array | None = None

    def scores(self, rows: DataView) -> Array:
        """Return the predictions before any calibration or offset."""
        outputs = np.stack([member.predict(rows) for member in self.members], axis=-1)
        return self.combiner(outputs) if self.combiner else outputs[..., 0]

    def predict(self, features: pa.Table) -> Array:
        """Return numbers, or calibrated probabilities. The features that a selection left out may be absent."""
        rows = np.arange(len(features))
        scores = self.scores(DataView(_completed(features, self.members[0].preprocessor.kinds), rows, rows, 0))
        if self.calibration:
            return self.calibration(scores)
        return self.policy.planned(scores) if self.policy else scores

    def decide(self, features: pa.Table) -> tuple[Array, Array | None]:
        """Return the predictions and, where actions are priced, whether to act on each row."""
        predicted = self.predict(features)
        if not (self.policy and self.calibration):
            return predicted, None
        amounts = {role: features[name].to_numpy() for role, name in self.policy.columns.items()}
        return predicted, self.policy.expected_profit(predicted, amounts) > 0


def _completed(features: pa.Table, kinds: ColumnKinds) -> pa.Table:
    category = pa.dictionary(pa.int32(), pa.large_string())
    types = (
        (kinds.numbers, pa.float64()),
        (kinds.dates, INSTANT),
        (kinds.texts, pa.large_string()),
        (kinds.levels, category),
    )
    present = dict(zip(features.column_names, features.columns, strict=True))
    return pa.table(
        {
            name: present[name] if name in present else pa.nulls(len(features), kind)
            for names, kind in types
            for name in names
        }
    )
