"""Fitting a study's model again, in its worker: as the study had it, or afresh."""

import json
from dataclasses import replace

import numpy as np

from tierbench.algorithms.base import Params, Space
from tierbench.algorithms.errors import Skip, checking_imports
from tierbench.algorithms.fitted.model import FittedModel
from tierbench.algorithms.training.train import HeldOut, TrainingResult, calibrate, hold_out, train
from tierbench.algorithms.training.validation import CrossValidation
from tierbench.analysis.inputs.context import Prices
from tierbench.analysis.inputs.predictions import SavedPredictions
from tierbench.analysis.scores.money import Policy
from tierbench.datasets.sampling.view import DataView
from tierbench.errors import TierbenchError
from tierbench.execution.job import JobData, gives_probabilities, load_data, params_json, validation_for
from tierbench.execution.worker import load_entry
from tierbench.model.request import Member, Refit
from tierbench.model.scorer import Scorer
from tierbench.utils.arrays import Array, weighted

# As a share of the predictions' spread. It allows for float32 sums in another order, and for nothing else.
TOLERANCE = 1e-3
RELIABILITY_BINS, MAX_ROWS_CHECKED = 10, 100_000


def refit(request: Refit) -> Scorer:
    """Fit the members, and learn from their out-of-fold predictions how to combine, calibrate and act on them."""
    data = load_data(request.members[0].job, request.all_rows)
    try:
        fitted = [_fit(member, data) for member in request.members]
        scorer = Scorer([trained.model for trained, _ in fitted])
        if data.train.n_classes or request.ensemble or request.prices or request.all_rows:
            scorer, held_out = _finish(scorer, fitted, data, request)
    except Skip as error:
        raise TierbenchError(f"No model can be made of {request.members[0].job.dataset}. {error}") from None
    if request.all_rows:
        return replace(scorer, reliability=_reliability(held_out.rows, held_out.predicted))
    if not request.checks_reliability:
        return scorer
    scores = scorer.scores(rows := data.test.sample(MAX_ROWS_CHECKED, seed=0))
    return replace(scorer, reliability=_reliability(rows, scorer.calibration(scores) if scorer.calibration else scores))


def kept_features(scorer: Scorer) -> list[str]:
    """Return the features that a selection kept for any member."""
    return [name for member in scorer.members for name in member.preprocessor.kept]


def _fit(member: Member, data: JobData) -> tuple[TrainingResult, CrossValidation]:
    job = member.job
    with checking_imports(job.algorithm):
        space = load_entry(member.entry).load().space(data.train)
        restored = _restore_params(json.loads(member.saved.params), space) if member.saved else None
        # A plugin that draws on a global generator gives the same model only after the same tuning.
        for params in (None,) if restored is None else (restored, None):
            validation = validation_for(job, load_entry(member.entry), data)
            trained = train(data.train, validation, data.scale, params)
            if member.saved is None or _reproduces(trained.model, data, member.saved.rows, member.saved.predicted):
                return trained, validation
    raise TierbenchError(member.saved and member.saved.mismatch)


def _finish(
    scorer: Scorer, fitted: list[tuple[TrainingResult, CrossValidation]], data: JobData, request: Refit
) -> tuple[Scorer, HeldOut]:
    """Return the finished scorer, and its out-of-fold predictions after calibration."""
    each = [hold_out(*member) for member in fitted]
    held_out, n_classes = each[0], data.train.n_classes
    rows, are_probabilities = held_out.rows, [gives_probabilities(validation) for _, validation in fitted]
    if not len(rows):
        raise Skip(f"It has too few {'rows of its rarer class' if n_classes else 'different rows'} to hold any out.")
    if request.ensemble:
        from tierbench.algorithms.training.ensembles import fit_combiner

        outputs = np.stack([member.predicted for member in each], axis=-1)
        rewards = fitted[0][1].metric.rewards
        combiner = fit_combiner(
            request.ensemble, outputs, rows.target, n_classes, are_probabilities, rows.weights, rewards
        )
        scorer, held_out, are_probabilities = (
            replace(scorer, combiner=combiner),
            HeldOut(rows, combiner(outputs)),
            [True],
        )
    if n_classes:
        calibration = calibrate(scorer.scores, held_out, are_probabilities[0])
        scorer, held_out = (
            replace(scorer, calibration=calibration),
            HeldOut(rows, calibration.for_folds()(held_out.predicted)),
        )
    return replace(scorer, policy=_policy(request.prices, held_out, data) if request.prices else None), held_out


def _policy(prices: Prices, held_out: HeldOut, data: JobData) -> Policy:
    rows, columns = held_out.rows, {"benefit": data.table.benefits, "cost": data.table.costs}
    amounts = {role: values[rows.rows] for role, values in columns.items() if values is not None}
    known = SavedPredictions(rows.rows, rows.rows, rows.target, held_out.predicted, True, None, rows.weights, amounts)
    return Policy.fit(prices, known)


def _reliability(rows: DataView, predicted: Array) -> Array:
    """With several classes, each class of each row is one yes-or-no example."""
    actual = rows.target[:, None] == np.arange(rows.n_classes) if predicted.ndim > 1 else rows.target
    edges = np.unique(np.quantile(predicted, np.arange(1, RELIABILITY_BINS) / RELIABILITY_BINS))
    bins = edges.searchsorted(predicted.ravel(), "right")
    *sums, weight = (
        np.bincount(bins, weighted(each, rows.weights).ravel())
        for each in (predicted, actual, np.ones(predicted.shape))
    )
    return np.column_stack([*(each[weight > 0] / weight[weight > 0] for each in sums), np.bincount(bins)[weight > 0]])


def _reproduces(model: FittedModel, data: JobData, rows: Array, expected: Array) -> bool:
    predicted = model.predict(replace(data.test, rows=rows, target=np.zeros_like(rows), weights=None))
    return np.allclose(predicted, expected, rtol=1e-12, atol=TOLERANCE * expected.std())


def _restore_params(stored: Params, space: Space) -> Params | None:
    """Return the parameters that the record's JSON stands for, or None if they must be tuned again.

    Only numbers and the algorithm's own choices get through: text from an untrusted store could name a file to load.
    """
    params = {}
    for name, value in stored.items():
        choices = [each for each in space.get(name, ()) if json.loads(params_json({name: each}))[name] == value]
        choices = [each for each in choices if type(each) is type(value)] or choices
        if len(choices) == 1:
            params[name] = choices[0]
        elif isinstance(value, int | float):
            params[name] = value
        else:
            return None
    return params
