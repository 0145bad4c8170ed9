"""Fitted models of the optional boosting libraries, in those libraries' own formats."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from tierbench.algorithms.fitted.linear import Trend, probabilities, trend_at
from tierbench.errors import require
from tierbench.utils.arrays import Array


@dataclass(frozen=True)
class StoredBooster:
    """A model of `library`, "lightgbm" or "catboost". The last `n_codes` features are categories."""

    library: str
    content: Array
    n_codes: int
    trend: Trend | None
    gives_odds: bool

    def __call__(self, x: Array) -> Array:
        if self.library == "lightgbm":
            margins = self._model.predict(x, raw_score=True, num_threads=1)
        else:
            margins = self._model.predict(with_categories(x, self.n_codes), "RawFormulaVal", thread_count=1)
        return from_margins(margins, x, self.trend, self.gives_odds)

    @cached_property
    def _model(self) -> Any:
        require(self.library, "This model")
        if self.library == "lightgbm":
            import lightgbm

            return lightgbm.Booster(model_str=self.content.tobytes().decode())
        import catboost

        return catboost.CatBoost().load_model(blob=self.content.tobytes())


def from_margins(margins: Array, x: Array, trend: Trend | None, gives_odds: bool) -> Array:
    total = margins.reshape(len(x), -1) + trend_at(trend, x)[..., None]
    return probabilities(total) if gives_odds else total


def with_categories(x: Array, n_codes: int) -> pd.DataFrame:
    """Return the rows as CatBoost takes them, with the categories as whole numbers."""
    numbers, codes = np.split(x, [x.shape[1] - n_codes], axis=1)
    return pd.concat([pd.DataFrame(numbers), pd.DataFrame(codes.astype(np.int32))], axis=1, ignore_index=True)
