"""The parts that encodings are made of. Each is fitted on one fold's training rows, and gives some features."""

from abc import ABC, abstractmethod

import numpy as np

from tierbench.algorithms.preprocessing.columns import FeatureArrays
from tierbench.algorithms.scale import MAX_LEVELS, MAX_RAMPS, MAX_WORDS, RAMPS_PER_NUMBER
from tierbench.utils.arrays import Array

PRIOR_ROWS = 10
MAX_SKEWNESS = 1.0
MAX_MAGNITUDE = 1e30
# Under one penalty, a low ramp makes a bend cost more than a straight line.
RAMP_HEIGHT = 0.5


class FeatureEncoder(ABC):
    """A maker of some features. `target` is one column if it is a number or binary, or else one for each class."""

    @abstractmethod
    def fit(self, columns: FeatureArrays, target: Array) -> None: ...

    @abstractmethod
    def transform(self, columns: FeatureArrays) -> Array: ...

    def fit_transform(self, columns: FeatureArrays, target: Array) -> Array:
        self.fit(columns, target)
        return self.transform_train(columns)

    def transform_train(self, columns: FeatureArrays) -> Array:
        """Transform the very rows that it learned from."""
        return self.transform(columns)


class RawNumbers(FeatureEncoder):
    """Numbers with their gaps, shifted so that float32 can still tell large ones apart."""

    def fit(self, columns: FeatureArrays, target: Array) -> None:
        self.median = _quartiles(columns.numbers)[1]

    def transform(self, columns: FeatureArrays) -> Array:
        return _shifted(columns.numbers, self.median)


class ScaledNumbers(FeatureEncoder):
    """Numbers with gaps filled and flagged, long tails pulled in, and a typical departure from the median of 1."""

    def fit(self, columns: FeatureArrays, target: Array) -> None:
        lower, self.median, upper = _quartiles(columns.numbers)
        self.has_missing = np.isnan(columns.numbers).any(axis=0)
        filled = self._fill(columns.numbers)
        deviation = _nonzero(filled.std(axis=0))
        standard = (filled - filled.mean(axis=0)) / deviation
        self.skewed = np.abs((standard * standard * standard).mean(axis=0)) > MAX_SKEWNESS
        self.spread = np.where(upper > lower, (upper - lower) / 2, deviation)
        unskewed = self._unskew(filled)
        self.mean = unskewed.mean(axis=0)
        # Only rows that leave the median count. A rare flag's tiny variance would let it outweigh every other column.
        self.deviation = _nonzero(np.sqrt((unskewed**2).sum(axis=0) / _nonzero(np.count_nonzero(unskewed, axis=0))))
        # A new value may lie a little beyond those seen, as the next date does, but a wild one must not decide.
        lowest, highest = unskewed.min(axis=0), unskewed.max(axis=0)
        self.bounds = lowest - (highest - lowest) / 2, highest + (highest - lowest) / 2

    def transform(self, columns: FeatureArrays) -> Array:
        unskewed = np.clip(self._unskew(self._fill(columns.numbers)), *self.bounds)
        return np.hstack([(unskewed - self.mean) / self.deviation, np.isnan(columns.numbers[:, self.has_missing])])

    def _fill(self, numbers: Array) -> Array:
        return np.nan_to_num(_shifted(numbers, self.median), copy=False)

    def _compress(self, filled: Array) -> Array:
        return np.asarray(np.arcsinh(filled[:, self.skewed] / self.spread[self.skewed]))

    def _unskew(self, filled: Array) -> Array:
        unskewed = filled.copy()
        unskewed[:, self.skewed] = self._compress(filled)
        return unskewed


class LinearNumbers(ScaledNumbers):
    """Scaled numbers, with each skewed one both as it is and compressed, since a linear model cannot undo that."""

    def fit(self, columns: FeatureArrays, target: Array) -> None:
        numbers = columns.numbers
        self.is_multivalued = ((numbers > np.fmin.reduce(numbers)) & (numbers < np.fmax.reduce(numbers))).any(axis=0)
        super().fit(columns, target)

    def _unskew(self, filled: Array) -> Array:
        return np.hstack([filled, self._compress(filled)[:, self.is_multivalued[self.skewed]]])


class Ramps(FeatureEncoder):
    """Piecewise-linear terms: for each number, ramps that each rise from one of its quantiles to the next.

    Where all numbers together would have too many, those that say most about the target get theirs.
    """

    def fit(self, columns: FeatureArrays, target: Array) -> None:
        self.median = _quartiles(columns.numbers)[1]
        filled = np.nan_to_num(_shifted(columns.numbers, self.median), copy=False).T
        knots = {index: each for index, each in enumerate(map(_knots, filled)) if len(each) > 2}
        if sum(len(each) - 1 for each in knots.values()) > MAX_RAMPS:
            centred = target - target.mean(axis=0)
            ranked = sorted(knots, key=lambda index: -_explained(knots[index].searchsorted(filled[index]), centred))
            totals = np.cumsum([len(knots[index]) - 1 for index in ranked])
            knots = {index: knots[index] for index in sorted(ranked[: totals.searchsorted(MAX_RAMPS, "right")])}
        self.sources = np.array([index for index, each in knots.items() for _ in each[1:]], dtype=np.intp)
        self.starts = np.concatenate([[], *(each[:-1] for each in knots.values())])
        self.lengths = np.concatenate([[], *map(np.diff, knots.values())])

    def transform(self, columns: FeatureArrays) -> Array:
        ramps = np.nan_to_num(_shifted(columns.numbers, self.median), copy=False).take(self.sources, axis=1)
        ramps -= self.starts
        np.clip(ramps, 0, self.lengths, out=ramps)
        ramps /= self.lengths / RAMP_HEIGHT
        return np.asarray(ramps, dtype=np.float32)


class OneHot(FeatureEncoder):
    """A 0/1 column for each of the commonest levels of categories, hours, weekdays and months."""

    def fit(self, columns: FeatureArrays, target: Array) -> None:
        self.levels = []
        for codes in (*columns.codes.T, *columns.calendar.T):
            counts = np.bincount(codes)
            self.levels.append(np.argsort(-counts, kind="stable")[: min(MAX_LEVELS, np.count_nonzero(counts))])

    def transform(self, columns: FeatureArrays) -> Array:
        pairs = zip((*columns.codes.T, *columns.calendar.T), self.levels, strict=True)
        return _join([codes[:, None] == levels for codes, levels in pairs], len(columns))


class LevelNumbers(FeatureEncoder):
    """A number for each of the commonest levels of all categories, for an embedding. The other levels share 0."""

    max_levels = 2048

    def fit(self, columns: FeatureArrays, target: Array) -> None:
        counts = [np.append(np.bincount(codes), 0) for codes in (*columns.codes.T, *columns.calendar.T)]
        all_counts = np.concatenate([*counts, [0]])
        # An embedding would learn a rare level's few targets by heart.
        kept = min(self.max_levels - 1, np.count_nonzero(all_counts >= PRIOR_ROWS))
        common = np.argsort(-all_counts, kind="stable")[:kept]
        numbers = np.zeros(len(all_counts))
        numbers[common] = 1 + np.arange(len(common))
        self.numbers = np.split(numbers, np.cumsum([len(each) for each in counts], dtype=int))[:-1]

    def transform(self, columns: FeatureArrays) -> Array:
        pairs = zip((*columns.codes.T, *columns.calendar.T), self.numbers, strict=True)
        return _join([numbers.take(codes[:, None], mode="clip") for codes, numbers in pairs], len(columns))


class LevelCodes(LevelNumbers):
    """A number from 1 for each level of each category, for a library that handles categories itself. New ones get 0."""

    def fit(self, columns: FeatureArrays, target: Array) -> None:
        seen = (np.append(np.bincount(codes), 0) > 0 for codes in (*columns.codes.T, *columns.calendar.T))
        self.numbers = [each * each.cumsum(dtype=float) for each in seen]


class LevelMeans(FeatureEncoder):
    """Each level's mean target, shrunk towards the overall mean, for categories with few levels.

    Trees need only the order that this gives, in which a single split finds the best division of the levels.
    """

    cross_fits = 1

    def applies(self, levels: int) -> bool:
        return levels <= MAX_LEVELS

    def fit(self, columns: FeatureArrays, target: Array) -> None:
        self.centre, self.spread = target.mean(axis=0), _nonzero(target.std(axis=0))
        # For each cross-fit and level: the sums of the target's columns, and last the count of rows.
        self.totals = {
            index: np.zeros((self.cross_fits, 0, target.shape[1] + 1))
            for index, codes in enumerate(columns.codes.T)
            if self.applies(int(np.count_nonzero(np.bincount(codes))))
        }
        self.partial_fit(columns, target)

    def partial_fit(self, columns: FeatureArrays, target: Array) -> None:
        """Add further training rows to the means."""
        addends = [*((target - self.centre) / self.spread).T, None]
        folds = self._fold_numbers(len(columns))
        for index, earlier in self.totals.items():
            codes = columns.codes[:, index]
            # The last level stays empty, for any higher code.
            size = max(codes.max() + 2, earlier.shape[1])
            sums = [np.bincount(folds * size + codes, each, self.cross_fits * size) for each in addends]
            self.totals[index] = np.stack(sums, axis=1).reshape(self.cross_fits, size, -1)
            self.totals[index][:, : earlier.shape[1]] += earlier
        self.overall = {index: totals.sum(axis=0) for index, totals in self.totals.items()}

    def transform(self, columns: FeatureArrays) -> Array:
        found = [totals.take(columns.codes[:, index], axis=0, mode="clip") for index, totals in self.overall.items()]
        return _join([_shrunk(totals) for totals in found], len(columns))

    def _fold_numbers(self, rows: int) -> Array:
        return np.zeros(rows, dtype=np.intp)


class CrossFittedMeans(LevelMeans):
    """Level means for categories with many levels, cross-fitted so that a row's own target does not leak."""

    cross_fits = 5

    def applies(self, levels: int) -> bool:
        return levels > MAX_LEVELS

    def transform_train(self, columns: FeatureArrays) -> Array:
        folds, codes = self._fold_numbers(len(columns)), columns.codes.T
        found = [self.overall[index][codes[index]] - own[folds, codes[index]] for index, own in self.totals.items()]
        return _join([_shrunk(totals) for totals in found], len(columns))

    def _fold_numbers(self, rows: int) -> Array:
        return np.random.default_rng(0).permutation(rows if self.totals else 0) % self.cross_fits


class AllCrossFittedMeans(CrossFittedMeans):
    """Cross-fitted level means for every category, however few its levels."""

    def applies(self, levels: int) -> bool:
        return True


class Words(FeatureEncoder):
    """A 0/1 column for each of the words that say most about the target."""

    def fit(self, columns: FeatureArrays, target: Array) -> None:
        self.kept = np.empty(0, dtype=np.intp)
        if columns.words is not None:
            counts = columns.words.sum(axis=0)
            excess = columns.words.T @ (target - target.mean(axis=0))
            strength = (excess**2).sum(axis=1) / (counts + PRIOR_ROWS) * (counts >= PRIOR_ROWS)
            self.kept = np.argsort(-strength, kind="stable")[: min(MAX_WORDS, np.count_nonzero(strength))]

    def transform(self, columns: FeatureArrays) -> Array:
        return _join([] if columns.words is None else [columns.words[:, self.kept].toarray()], len(columns))


def _join(parts: list[Array], rows: int) -> Array:
    return np.hstack(parts) if parts else np.empty((rows, 0))


def _shrunk(totals: Array) -> Array:
    return np.asarray(totals[:, :-1] / (totals[:, -1:] + PRIOR_ROWS))


def _quartiles(numbers: Array) -> Array:
    # One sort for all columns: np.nanquantile loops over them in Python.
    last_present = np.maximum((~np.isnan(numbers)).sum(axis=0) - 1, 0)
    positions = np.outer([1, 2, 3], last_present) // 4
    return np.asarray(np.nan_to_num(np.take_along_axis(np.sort(numbers, axis=0), positions, axis=0)))


def _knots(values: Array) -> Array:
    """Return evenly spaced quantiles, or all the values if there are no more."""
    ordered = np.sort(values)
    if np.count_nonzero(np.diff(ordered)) > RAMPS_PER_NUMBER:
        ordered = ordered[np.arange(RAMPS_PER_NUMBER + 1) * (len(ordered) - 1) // RAMPS_PER_NUMBER]
    return np.unique(ordered)


def _explained(bins: Array, centred: Array) -> float:
    """Return the sum of squares that the bins' means explain."""
    return float(sum((np.bincount(bins, each) ** 2 / (np.bincount(bins) + PRIOR_ROWS)).sum() for each in centred.T))


def _shifted(numbers: Array, median: Array) -> Array:
    return np.asarray(np.clip(numbers - median, -MAX_MAGNITUDE, MAX_MAGNITUDE))


def _nonzero(scale: Array) -> Array:
    return np.where(scale > 0, scale, 1.0)
