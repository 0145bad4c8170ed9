"""The paired jackknife of one dataset's test rows.

A measure is written as a total over rows, and a hash sorts the rows into blocks, with related rows in the same one. The
measure's replicates are its value, and then its value without each block in turn. That takes one pass over the rows. A
row is in the same block for every model, split and study, so replicates can be subtracted and averaged.
"""

import math
from functools import partial

import numpy as np
import pandas as pd

from tierbench.analysis.inputs.predictions import SavedPredictions, chance_in_top
from tierbench.analysis.measuring import stratified_replicates, varies
from tierbench.analysis.metrics import Metric
from tierbench.utils.arrays import Array, at_rows, quantile, weighted

BLOCKS, LARGE_BLOCKS = 1_024, 32


def blocks_of(keys: Array) -> Array:
    return np.asarray((pd.util.hash_array(keys) % BLOCKS).astype(np.intp))


def score_replicates(test: SavedPredictions, metric: Metric) -> tuple[Array, Array] | None:
    """Return the replicates of the metric's score and of goodness, with NaN where they are not defined."""
    if metric.jackknife:
        scores = metric.jackknife(test.actual, test.scores, test.weights, partial(_totals, test))
        return scores, metric.skill(scores)
    if test.replicates is None:
        return None
    scores, skills = (np.append(each, np.full(BLOCKS + 1 - len(each), each[0])) for each in test.replicates)
    return scores, skills


def rescored_replicates(test: SavedPredictions, metric: Metric, n_classes: int) -> Array:
    """Return replicates of any metric's score and of goodness, by scoring again without each of a few large blocks."""
    blocks, found = _blocks(test) % LARGE_BLOCKS, np.full((LARGE_BLOCKS + 1, 2), np.nan)
    for number in range(LARGE_BLOCKS + 1):
        kept = blocks != number - 1
        actual, weights = test.actual[kept], at_rows(test.weights, kept)
        if varies(actual) and (score := metric.measure(actual, test.scores[kept], weights)) is not None:
            found[number] = score, metric.scale_on(actual, n_classes, weights).skill(score)
    return found.T


def mean_replicates(test: SavedPredictions, values: Array) -> Array:
    total, rows = _totals(test, weighted(values, test.weights), weighted(np.ones(len(values)), test.weights))
    return np.asarray(total / np.where(rows, rows, np.nan))


def accuracy_replicates(test: SavedPredictions, right: Array) -> Array:
    share = np.average(right, weights=test.weights)
    parts = weighted(right - share, test.weights) / len(right)
    return stratified_replicates(test.actual, share, parts, partial(_totals, test))


def recall_replicates(test: SavedPredictions, places: int) -> Array:
    """Return the replicates of the share of all positive rows that are among the highest scored."""
    positive, chances = test.actual == 1, chance_in_top(test.scores, places, test.weights)
    # A row that joins the top pushes out one at the cut, which is as often positive as its neighbours are.
    half_width = math.ceil(2 * math.sqrt(places))
    near = np.array([min(places + half_width, len(positive)), max(places - half_width, 1)]) - 0.5
    low, high = -quantile(-test.scores, near / len(positive), test.weights)
    is_near, cases = (test.scores >= low) & (test.scores <= high), weighted(positive, test.weights)
    at_cut, caught = (
        np.average(positive[is_near], weights=at_rows(test.weights, is_near)),
        chances @ cases / cases.sum(),
    )
    parts = weighted(chances * (positive - at_cut) - caught * positive, test.weights) / cases.sum()
    return stratified_replicates(test.actual, caught, parts, partial(_totals, test))


def _blocks(test: SavedPredictions) -> Array:
    return blocks_of(test.groups) if test.periods is None else test.periods


def _totals(test: SavedPredictions, *terms: Array) -> Array:
    """Return each term's total over all the rows, and then without each block."""
    blocks = 1 + _blocks(test)
    left_out = np.array([np.bincount(blocks, term, BLOCKS + 1) for term in terms])
    return np.asarray(left_out.sum(axis=1, keepdims=True) - left_out)
