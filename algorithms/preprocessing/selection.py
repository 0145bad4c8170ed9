"""Choosing features: the user's own columns by one of four selectors, or principal components."""

from collections.abc import Callable
from dataclasses import replace
from math import ceil, isqrt

import numpy as np
from scipy.special import chdtrc
from scipy.stats import false_discovery_control
from sklearn.decomposition import PCA
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import lasso_path, orthogonal_mp
from sklearn.metrics import mutual_info_score

from tierbench.algorithms.preprocessing import encoders
from tierbench.algorithms.preprocessing.columns import WORD_BUCKETS, FeatureArrays, FeatureSources
from tierbench.utils.arrays import Array

#: From standardised features and a column for each target, to the positions of the features to keep.
Selector = Callable[[Array, Array, int], Array]

MAX_BINS, MIN_ROWS_PER_CELL = 8, 5
FALSE_DISCOVERY_RATE = 0.05
MAX_FORWARD_STEPS = 100
MAX_ELIMINATION_ROWS = 5000
SURVIVING_SHARE = 0.75
ELIMINATION_TOLERANCE = 0.005


def select(name: str, columns: FeatureArrays, sources: FeatureSources, target: Array, seed: int) -> list[str]:
    """Return the names of the table's columns behind the features that a selector chooses: at least one."""
    x, source = _features(columns, sources, target)
    varies = x.std(axis=0) > 0
    if varies.sum() < 2:
        return list(dict.fromkeys(source[varies] if varies.any() else source[:1]))
    x, source = _standardise(x[:, varies]), source[varies]
    target = _standardise(target[:, target.std(axis=0) > 0])
    chosen = SELECTORS[name](x, target, seed)
    if not len(chosen):
        chosen = np.abs(x.T @ target).max(axis=1).argmax(keepdims=True)
    return list(dict.fromkeys(source[np.sort(chosen)]))


def screen(x: Array, target: Array, seed: int) -> Array:
    """Select the features whose mutual information with the target is beyond chance."""
    labels = _bins(target[:, 0]) if target.shape[1] == 1 else np.unique(target, axis=0, return_inverse=True)[1]
    classes, p_values = labels.max() + 1, []
    for bins in map(_bins, x.T):
        counts = np.bincount(bins * classes + labels, minlength=(bins.max() + 1) * classes).reshape(-1, classes)
        # Under independence, twice the information in all the rows follows a chi-squared law.
        statistic = 2 * len(x) * mutual_info_score(None, None, contingency=counts)
        p_values.append(chdtrc(max(bins.max() * (classes - 1), 1), statistic))
    return np.flatnonzero(false_discovery_control(p_values) < FALSE_DISCOVERY_RATE)


def forward(x: Array, target: Array, seed: int) -> Array:
    """Select features one at a time, each the one that best fits a linear model's residuals."""
    steps = min(MAX_FORWARD_STEPS, *x.shape)
    return _by_bic(x, target, lambda y: orthogonal_mp(x, y, n_nonzero_coefs=steps, return_path=True))


def lasso(x: Array, target: Array, seed: int) -> Array:
    """Select the features that an L1 penalty leaves in a linear model."""
    return _by_bic(x, target, lambda y: lasso_path(x, y, alphas=40, eps=3e-3, tol=1e-3)[1])


def eliminate(x: Array, target: Array, seed: int) -> Array:
    """Drop a small forest's least used features round by round, and select the fewest that do about as well."""
    rows = np.random.default_rng(seed).permutation(len(x))[:MAX_ELIMINATION_ROWS]
    x, y = x[rows].astype(np.float32), target[rows].squeeze()
    forest = ExtraTreesRegressor(
        32, min_samples_leaf=5, max_features=0.5, bootstrap=True, oob_score=True, random_state=seed
    )
    remaining, rounds = np.arange(x.shape[1]), []
    while len(remaining):
        rounds.append((forest.fit(x[:, remaining], y).oob_score_, remaining))
        survivors = min(ceil(SURVIVING_SHARE * len(remaining)), len(remaining) - 1)
        remaining = remaining[np.argsort(-forest.feature_importances_, kind="stable")[:survivors]]
    best = max(score for score, _ in rounds)
    return np.asarray(next(kept for score, kept in reversed(rounds) if score >= best - ELIMINATION_TOLERANCE))


SELECTORS: dict[str, Selector] = {"screen": screen, "forward": forward, "rfe": eliminate, "lasso": lasso}


def principal_components(x: Array, variance: float) -> tuple[Array, Array]:
    """Return the centre of the rows, and the fewest axes that keep this share of their variance."""
    fitted = PCA(variance if x.shape[1] > 1 else 1).fit(x)
    return fitted.mean_, fitted.components_


def _features(columns: FeatureArrays, sources: FeatureSources, target: Array) -> tuple[Array, Array]:
    """Return a few numbers for each column, which all selectors work on, and the column that each comes from."""
    columns = replace(columns, codes=np.hstack([columns.codes, columns.calendar]))
    numbers, categories, words = encoders.ScaledNumbers(), encoders.AllCrossFittedMeans(), encoders.Words()
    x = np.hstack([encoder.fit_transform(columns, target) for encoder in (numbers, categories, words)])
    of_flags = sources.numbers[numbers.has_missing]
    of_categories = np.repeat(np.concatenate([sources.codes, sources.calendar]), target.shape[1])
    return x, np.concatenate([sources.numbers, of_flags, of_categories, sources.words[words.kept // WORD_BUCKETS]])


def _by_bic(x: Array, target: Array, path: Callable[[Array], Array]) -> Array:
    """Return the features of the model on each target's path that has the best Bayesian information criterion."""
    rows, features = x.shape
    chosen = np.zeros(features, dtype=bool)
    for y in target.T:
        weights = np.column_stack([np.zeros(features), path(y)])
        errors = ((y[:, None] - x @ weights) ** 2).mean(axis=0)
        sizes = np.count_nonzero(weights, axis=0)
        # A feature costs more when it was picked from many, and when few rows are left to check it by.
        penalties = np.log(max(rows, features) * features) * rows / (rows - sizes).clip(min=1)
        criteria = rows * np.log(errors + 1e-9) + sizes * penalties
        chosen |= weights[:, criteria.argmin()] != 0
    return np.flatnonzero(chosen)


def _bins(values: Array) -> Array:
    # Thin cells would pass for information.
    count = np.clip(isqrt(len(values) // MIN_ROWS_PER_CELL), 2, MAX_BINS)
    edges = np.unique(np.quantile(values, np.arange(1, count) / count, method="lower"))
    # A value that many rows share is a bin of its own, so that a rare flag is not merged with it.
    places = edges.searchsorted(values, "left") + edges.searchsorted(values, "right")
    tied = np.isin(places, np.flatnonzero(np.bincount(places) > len(values) / count))
    return np.unique(np.where(tied, places, places - places % 2), return_inverse=True)[1]


def _standardise(x: Array) -> Array:
    return np.asarray((x - x.mean(axis=0)) / x.std(axis=0))
