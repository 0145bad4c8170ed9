"""The paired bootstrap of one dataset's test rows.

A measure is written as a total over rows. A hash sorts the rows into blocks, and a draw is a weight for each block, so
the work is one pass over the rows. The weights never change, so a row weighs the same for every model, split and study.
The first draw holds every block once, and gives the measure itself.
"""

import math
from functools import cache, partial

import numpy as np
import pandas as pd

from tierbench.analysis.inputs.predictions import SavedPredictions, chance_in_top
from tierbench.analysis.metrics import Metric, stratified_draws
from tierbench.analysis.stats.results import ALPHA, Estimate
from tierbench.utils.arrays import Array

DRAWS = 2_000
BLOCKS = 1_024
_TEST_TO_TRAINING = 30 / 70


def percentile_interval(draws: Array, comparisons: int = 1) -> Estimate:
    """Return the percentile interval, with Bonferroni's correction for so many `comparisons`."""
    tail = ALPHA / (2 * comparisons)
    low, high = map(float, np.nanquantile(draws[1:], [tail, 1 - tail]))
    return Estimate(float(draws[0]), low, high, significant=low > 0 or high < 0)


def over_splits(draws: Array) -> Array:
    """Return draws of the mean over splits, from a row of draws for each.

    They allow for the test rows that splits share. But the splits share training rows too, and one's test rows train
    the others, so the draws are stretched to add Nadeau and Bengio's corrected variance. Neither alone is enough.
    """
    mean: Array = draws.mean(axis=0)
    if len(draws) > 1 and (from_rows := np.nanvar(mean[1:])):
        from_splits = draws[:, 0].var(ddof=1) * (1 / len(draws) + _TEST_TO_TRAINING)
        mean = mean[0] + (mean - mean[0]) * math.sqrt(1 + from_splits / from_rows)
    return mean


def widen_for_groups(draws: Array, groups: int) -> Array:
    """Stretch the draws to Student's t, since drawing from a few groups understates their spread."""
    from scipy.special import ndtri, stdtrit

    stretch = math.sqrt(groups / (groups - 1)) * stdtrit(groups - 1, ALPHA / 2) / ndtri(ALPHA / 2)
    return np.asarray(draws[0] + (draws - draws[0]) * stretch)


def blocks_of(keys: Array) -> Array:
    return np.asarray((pd.util.hash_array(keys) % BLOCKS).astype(np.intp))


def score_draws(test: SavedPredictions, metric: Metric) -> Array:
    """Return the metric's score in every draw, or NaN where it is not defined."""
    return metric.bootstrap(test.actual, test.scores, partial(_totals, test))


def mean_draws(test: SavedPredictions, values: Array) -> Array:
    total, rows = _totals(test, values, np.ones(len(values)))
    return np.asarray(total / np.where(rows, rows, np.nan))


def accuracy_draws(test: SavedPredictions, right: Array) -> Array:
    return stratified_draws(test.actual, right.mean(), right / len(right), partial(_totals, test))


def recall_draws(test: SavedPredictions, places: int) -> Array:
    """Return draws of the share of all positive rows that are among the highest scored."""
    positive, chances = test.actual == 1, chance_in_top(test.scores, places)
    # A row that joins the top pushes out one at the cut, which is as often positive as its neighbours are.
    half_width = math.ceil(2 * math.sqrt(places))
    near = [-min(places + half_width, len(positive)), -max(places - half_width, 1)]
    low, high = np.partition(test.scores, near)[near]
    at_cut = positive[(test.scores >= low) & (test.scores <= high)].mean()
    parts = chances * (positive - at_cut) / positive.sum()
    return stratified_draws(test.actual, chances[positive].mean(), parts, partial(_totals, test))


def _totals(test: SavedPredictions, *terms: Array) -> Array:
    """Return each term's total in every draw."""
    blocks = blocks_of(test.groups)
    return np.asarray(np.array([np.bincount(blocks, term, BLOCKS) for term in terms]) @ _weights())


@cache
def _weights() -> Array:
    picks = np.random.default_rng(0).integers(BLOCKS, size=(DRAWS, BLOCKS))
    return np.array([np.ones(BLOCKS), *(np.bincount(draw, minlength=BLOCKS) for draw in picks)]).T
