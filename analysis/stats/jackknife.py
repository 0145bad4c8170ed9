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
from tierbench.analysis.metrics import Metric, stratified_replicates
from tierbench.utils.arrays import Array

BLOCKS = 1_024


def blocks_of(keys: Array) -> Array:
    return np.asarray((pd.util.hash_array(keys) % BLOCKS).astype(np.intp))


def score_replicates(test: SavedPredictions, metric: Metric) -> Array:
    """Return the replicates of the metric's score, with NaN where it is not defined."""
    return metric.jackknife(test.actual, test.scores, partial(_totals, test))


def mean_replicates(test: SavedPredictions, values: Array) -> Array:
    total, rows = _totals(test, values, np.ones(len(values)))
    return np.asarray(total / np.where(rows, rows, np.nan))


def accuracy_replicates(test: SavedPredictions, right: Array) -> Array:
    return stratified_replicates(test.actual, right.mean(), right / len(right), partial(_totals, test))


def recall_replicates(test: SavedPredictions, places: int) -> Array:
    """Return the replicates of the share of all positive rows that are among the highest scored."""
    positive, chances = test.actual == 1, chance_in_top(test.scores, places)
    # A row that joins the top pushes out one at the cut, which is as often positive as its neighbours are.
    half_width = math.ceil(2 * math.sqrt(places))
    near = [-min(places + half_width, len(positive)), -max(places - half_width, 1)]
    low, high = np.partition(test.scores, near)[near]
    at_cut = positive[(test.scores >= low) & (test.scores <= high)].mean()
    parts = chances * (positive - at_cut) / positive.sum()
    return stratified_replicates(test.actual, chances[positive].mean(), parts, partial(_totals, test))


def _totals(test: SavedPredictions, *terms: Array) -> Array:
    """Return each term's total over all the rows, and then without each block."""
    blocks = 1 + (blocks_of(test.groups) if test.periods is None else test.periods)
    left_out = np.array([np.bincount(blocks, term, BLOCKS + 1) for term in terms])
    return np.asarray(left_out.sum(axis=1, keepdims=True) - left_out)
