"""Any scikit-learn estimator as an algorithm."""

from collections.abc import Iterable, Mapping, Sequence
from math import inf
from typing import Any

from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from tierbench.algorithms.base import Algorithm, FitContext, Params, Range, Space, Trial
from tierbench.algorithms.data import Fold, Predictor, TrainingData
from tierbench.algorithms.errors import PluginError, Skip
from tierbench.algorithms.fitted.estimator import FittedEstimator
from tierbench.algorithms.preprocessing.encoding import ENCODINGS
from tierbench.datasets.sampling.view import DataView

SCORING_METHODS = ("predict_proba", "decision_function")


class Estimators(Algorithm):
    """A classifier, a regressor or both. Each is tuned on those settings of the grid that it has."""

    centres_target = False

    def __init__(self, classifier: Any, regressor: Any, grid: Mapping[str, Iterable[Any]], encoding: str) -> None:
        if encoding not in ENCODINGS:
            raise PluginError(f"There is no encoding {encoding!r}. Use one of {', '.join(ENCODINGS)}.")
        self.encoding, self.encoding_name = ENCODINGS[encoding], encoding
        self.classifier, self.regressor = _checked(classifier), _checked(regressor)
        if classifier is not None and not any(hasattr(classifier, way) for way in SCORING_METHODS):
            raise PluginError("AUC needs a classifier with predict_proba or decision_function.")
        self.gives_probabilities = hasattr(classifier, "predict_proba")
        self.grid = {name: _grid_values(name, values) for name, values in grid.items()}
        if unknown := set(self.grid).difference(*(estimator.get_params() for estimator in self._estimators())):
            raise PluginError(f"The grid has {min(unknown)!r}, which is not a parameter of the estimator.")

    @property
    def takes_weights(self) -> bool:  # type: ignore[override]
        return all(map(_weight_keyword, self._estimators()))

    def space(self, data: DataView) -> Space:
        estimator = self._estimator_for(data.n_classes)
        if estimator is None:
            raise Skip(f"It has no {'classifier' if data.n_classes else 'regressor'}.")
        return {name: values for name, values in self.grid.items() if name in estimator.get_params()}

    def fit(self, train: TrainingData, params: Params, context: FitContext) -> Predictor:
        model = clone(self._estimator_for(train.n_classes)).set_params(**clone(dict(params), safe=False))
        for name, value in model.get_params().items():
            setting = name.rpartition("__")[2]
            if setting == "random_state" and value is None:
                model.set_params(**{name: context.seed})
            elif setting in ("n_jobs", "nthread") and value is not None:
                model.set_params(**{name: 1})
        # Some estimators work in place.
        weighs = train.weights is not None and self.takes_weights
        model.fit(train.x.copy(), train.y.copy(), **{str(_weight_keyword(model)): train.weights} if weighs else {})
        method = next(way for way in SCORING_METHODS if hasattr(model, way)) if train.n_classes else "predict"
        return FittedEstimator(model, method)

    def evaluate(self, folds: Sequence[Fold], candidates: Sequence[Params], context: FitContext) -> list[Trial]:
        """Score the candidates, leaving out any that the estimator rejects, as with more neighbours than rows."""
        trials, errors = [], []
        for params in candidates:
            try:
                trials += super().evaluate(folds, [params], context)
            except ValueError as error:
                print(f"Leaving out {params}: {error}")
                trials.append(Trial(params, -inf))
                errors.append(error)
        if len(errors) == len(candidates):
            raise errors[0]
        return trials

    def describe(self) -> str:
        names = " or ".join(type(estimator).__name__ for estimator in self._estimators())
        return f"{names}, on the {self.encoding_name} encoding."

    def _estimator_for(self, n_classes: int) -> Any:
        return self.classifier if n_classes else self.regressor

    def _estimators(self) -> list[Any]:
        return [estimator for estimator in (self.classifier, self.regressor) if estimator is not None]


def _weight_keyword(estimator: Any) -> str | None:
    """Return the argument of `fit` that takes weights, if there is one. In a pipeline they go to the last step."""
    if isinstance(estimator, Pipeline):
        name, last = estimator.steps[-1]
        return (inner := _weight_keyword(last)) and f"{name}__{inner}"
    return "sample_weight" if has_fit_parameter(estimator, "sample_weight") else None


def _checked(estimator: Any) -> Any:
    if estimator is None:
        return None
    if isinstance(estimator, type) or not (hasattr(estimator, "fit") and hasattr(estimator, "get_params")):
        raise PluginError(f"{estimator!r} is not an instance of a scikit-learn estimator.")
    return clone(estimator)


def _grid_values(name: str, given: Iterable[Any]) -> Iterable[Any]:
    if isinstance(given, Range):
        return given
    values = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else []
    if not values:
        raise PluginError(f"The grid needs a list of values for {name!r}.")
    is_range = len(values) > 2 and all(isinstance(value, int | float) for value in values)
    return Range(tuple(sorted(values))) if is_range else values
