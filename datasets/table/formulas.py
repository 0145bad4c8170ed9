"""Finding a formula of several columns that gives the target away.

One test serves every form. The columns are laid out so that the formula would be linear in them: as they are, for sums
and differences of numbers or dates; as logarithms, for products and ratios; and with the products of pairs, for a mix.
A fit that disregards the rows which do not follow it must then leave nothing of a number, or divide two classes at a
sharp boundary. Honest predictors do neither, however good they are: they leave a little noise in every row, and their
classes overlap or lie apart. Only the plain comparison of two columns has a test of its own, because ties and small
tables leave too few rows near its boundary.
"""

from collections.abc import Callable, Mapping
from itertools import combinations

import numpy as np

from tierbench.datasets.table.probe import standardised
from tierbench.utils.arrays import Array, Floats, Mask

#: Each term's values, with the columns that it is made of.
Terms = list[tuple[tuple[str, ...], Floats]]
#: From standardised terms and the rows that they are of, to the positions of the terms in a formula, if there is one.
Test = Callable[[Floats, Mask], list[int]]

ROWS_PER_TERM, MIN_ROWS, MAX_ROWS = 5, 20, 1500
MAX_TERMS, MAX_BOUNDARY_TERMS = 100, 4
ITERATIONS = 20
# A formula must give most rows to within this share of the target's spread, or nearly all to within its rounding.
TOLERANCE, MOST, NEARLY_ALL, MAX_ROUNDING = 1e-3, 0.55, 0.97, 0.15
# On each side of a boundary, rows within this share of the median distance are near it. Few of them may be wrong.
NEAR, MIN_NEAR_SHARE, MIN_RIGHT_NEAR = 0.45, 0.05, 0.96
# Each term is a chance to divide a few rows by luck, so it takes this many near the boundary, and a fifth on each side.
NEAR_ROWS_PER_TERM = 20
MIN_CLASS_ROWS, MIN_ACCURACY = 15, 0.93
FEW_VALUES = 10
# The Gini that a comparison of two columns must reach, where neither alone reaches the second.
MIN_COMPARED_GINI, MAX_SINGLE_GINI, MIN_COMPARED_ROWS = 0.97, 0.9, 8


def find_formula(numbers: Mapping[str, Floats], target: Array) -> set[str]:
    """Return the columns of a formula for the target, if there is one. `numbers` come strongest first."""
    values, counts = np.unique(target, return_counts=True)
    everywhere = np.ones(len(target), dtype=bool)
    plain: Terms = [((name,), column) for name, column in numbers.items()]
    logarithms = _logarithms(plain)
    if len(values) < FEW_VALUES:
        tries = [(plain, everywhere, _exact_test(target.astype(float), NEARLY_ALL))]
        for value in values[1:] if len(values) == 2 else values[[0, -1]]:
            if compared := _find_comparison(plain[:MAX_TERMS], target == value):
                return compared
            tries += [(terms, everywhere, _boundary_test(target == value)) for terms in (plain, logarithms)]
    else:
        # Rows with the usual value, such as 0, would follow a formula that is only a constant.
        unusual, exact = target != values[counts.argmax()], _exact_test(target.astype(float), MOST)
        tries = [
            (plain, unusual, exact),
            # A part of a sum may be 0 in most rows, or left blank for 0.
            ([(names, np.nan_to_num(term)) for names, term in plain], unusual, _exact_test(1.0 * target, NEARLY_ALL)),
            (logarithms, unusual & (target > 0), _exact_test(target.astype(float), MOST, in_logarithms=True)),
            (_with_pairs(plain, min(MAX_TERMS, int(unusual.sum()) // ROWS_PER_TERM)), unusual, exact),
        ]
    for terms, usable, test in tries:
        terms, rows = _complete(terms, usable)
        if len(terms) > 1:
            x = standardised(np.column_stack([term[rows] for _, term in terms]))
            positions = test(x, rows)
            columns = {name for position in positions for name in terms[position][0]}
            # One column that often equals the target, as last year's price does, is an honest predictor.
            singles = (position for position in positions if len(terms[position][0]) == 1)
            if len(columns) > 1 and not any(test(x[:, [position]], rows) for position in singles):
                return columns
    return set()


def _find_comparison(plain: Terms, is_class: Mask) -> set[str]:
    """Return two columns whose being less than, equal to or greater than each other gives the class."""
    # Each side is thinned by itself, so that a rare class keeps its rows.
    inside, outside = (
        rows[:: max(2 * len(rows) // MAX_ROWS, 1)] for rows in map(np.flatnonzero, (is_class, ~is_class))
    )
    if min(len(inside), len(outside)) < MIN_COMPARED_ROWS:
        return set()
    x = np.array([term[np.r_[inside, outside]] for _, term in plain])
    gains = np.r_[np.full(len(inside), 1 / len(inside)), np.full(len(outside), -1 / len(outside))]

    def single_gini(column: Floats) -> float:
        return float(np.abs(np.bincount(np.unique(column, return_inverse=True)[1], gains).cumsum()).max())

    for second, column in enumerate(x):
        ginis = sum((compare(x[:second], column) @ gains).clip(0) for compare in (np.less, np.equal, np.greater))
        for first in np.flatnonzero(ginis >= MIN_COMPARED_GINI):
            if max(single_gini(x[first]), single_gini(column)) < MAX_SINGLE_GINI:
                return {*plain[first][0], *plain[second][0]}
    return set()


def _logarithms(plain: Terms) -> Terms:
    """Return the logarithm of each positive column, and of what a share such as a discount leaves."""
    shares = [(names, 1 - term) for names, term in plain if not ((term < 0) | (term >= 1)).any()]
    positive = [(names, term) for names, term in (*plain, *shares) if np.mean(term > 0) > MOST]
    return [(names, np.log(np.where(term > 0, term, np.nan))) for names, term in positive[:MAX_TERMS]]


def _with_pairs(plain: Terms, room: int) -> Terms:
    """Return the strongest columns, with the product and both ratios of as many of their pairs as there is room for."""
    terms = plain[: room // 3]
    pairs = sorted(combinations(range(len(terms)), 2), key=max)[: (room - len(terms)) // 3]
    with np.errstate(all="ignore"):
        for (first, a), (second, b) in ((plain[i], plain[j]) for i, j in pairs):
            terms += [(first + second, term) for term in (a * b, a / b, b / a)]
    return terms


def _complete(terms: Terms, usable: Mask) -> tuple[Terms, Mask]:
    """Return as many terms as leave enough rows without a gap, and those rows. Gaps must not hide a formula."""
    present = [np.isfinite(term) for _, term in terms]
    kept: Terms = []
    rows, fewest = usable, max(MIN_ROWS, usable.sum() / 4)
    for position in sorted(range(len(terms)), key=lambda position: -present[position].sum()):
        if (remaining := rows & present[position]).sum() >= max(ROWS_PER_TERM * (len(kept) + 1), fewest):
            rows, kept = remaining, [*kept, terms[position]]
    # Further rows would only take time. They are thinned evenly, as the file may be sorted.
    step = max(int(rows.sum()) // max(MAX_ROWS, ROWS_PER_TERM * len(kept)), 1)
    return kept, rows & (rows.cumsum() % step == 0)


def _exact_test(target: Floats, share: float, in_logarithms: bool = False) -> Test:
    """Return the test for a formula that gives this share of the rows."""

    def test(x: Floats, rows: Mask) -> list[int]:
        actual = target[rows]
        y, values = np.log(actual) if in_logarithms else actual, np.unique(actual)
        if len(values) < 2:
            return []
        spread, step = np.subtract(*np.quantile(values, [0.75, 0.25])), np.diff(values).min()

        def fits(fitted: Floats) -> bool:
            errors = np.abs((np.exp(fitted.clip(max=700)) if in_logarithms else fitted) - actual)
            is_rounded = step <= MAX_ROUNDING * spread and np.mean(errors < step) >= NEARLY_ALL
            return bool(is_rounded or np.mean(errors <= TOLERANCE * spread) >= share)

        weights = np.ones(len(y))
        kept = list(range(x.shape[1]))
        if len(kept) > MAX_TERMS:
            kept = np.argsort(-np.abs(_solve(x, y, weights)[0]))[:MAX_TERMS].tolist()
        x_kept, last = x[:, kept], np.inf
        for _ in range(ITERATIONS):
            if fits(fitted := _solve(x_kept, y, weights)[1]):
                return _needed(kept, lambda some: fits(_solve(x[:, some], y, weights)[1]))  # noqa: B023
            # Rows that are off count ever less, so the fit closes in on any formula that most rows follow.
            typical = np.median(errors := np.abs(fitted - y)) + 1e-300
            if typical > 0.98 * last and typical > 0.05 * y.std():
                break
            weights, last = 1 / (1 + np.minimum(2 * errors / typical, 1e100) ** 2), typical
        return []

    return test


def _boundary_test(is_class: Mask) -> Test:
    """Return the test for a sum of a few terms that has this class on one side of a sharp boundary."""

    def test(x: Floats, rows: Mask) -> list[int]:
        y = is_class[rows]
        if min(y.sum(), (~y).sum()) < MIN_CLASS_ROWS:
            return []
        slopes, scores = _logistic(x := x[:, :MAX_TERMS], y)
        if np.mean((scores > 0) == y) < MIN_ACCURACY:
            return []
        strongest = np.argsort(-np.abs(slopes)).tolist()
        chosen = (strongest[:count] for count in range(1, min(MAX_BOUNDARY_TERMS, len(strongest)) + 1))
        return next((some for some in chosen if _is_sharp(x[:, some], y)), [])

    return test


def _is_sharp(x: Floats, y: Mask) -> bool:
    scores = _logistic(x, y)[1]
    # A few wrong labels far from the boundary would tilt it.
    trusted = np.where(y, scores, -scores) > -NEAR * scores.std()
    scores = _logistic(x, y, trusted)[1]
    if len(np.unique(scores)) < FEW_VALUES or np.mean((scores > 0) == y) < NEARLY_ALL:
        return False
    near, needed = [], NEAR_ROWS_PER_TERM * x.shape[1]
    for distances, is_right in ((scores[scores > 0], y[scores > 0]), (-scores[scores <= 0], ~y[scores <= 0])):
        near.append(is_right[distances < NEAR * (np.median(distances) if len(distances) else 0)])
        if len(near[-1]) < max(needed / 5, MIN_NEAR_SHARE * len(distances)):
            return False
    return bool(sum(map(len, near)) >= needed and np.mean([each.mean() for each in near]) >= MIN_RIGHT_NEAR)


def _needed(positions: list[int], fits: Callable[[list[int]], bool]) -> list[int]:
    """Return the terms that the formula cannot do without. The weakest columns are the first to go."""
    for position in reversed(positions):
        if fits(fewer := [each for each in positions if each != position]):
            positions = fewer
    return positions


def _solve(x: Floats, y: Floats, weights: Floats, penalty: float = 1e-10) -> tuple[Floats, Floats]:
    """Return the slopes and the fitted values of weighted least squares, with an intercept."""
    total = weights.sum()
    centred, mean = x - weights @ x / total, weights @ y / total
    weighted = centred * weights[:, None]
    slopes = np.linalg.solve(weighted.T @ centred + penalty * total * np.eye(x.shape[1]), weighted.T @ (y - mean))
    return slopes, centred @ slopes + mean


def _logistic(x: Floats, y: Mask, rows: Mask | bool = True) -> tuple[Floats, Floats]:
    """Return the slopes and the log-odds of a logistic regression on some `rows`, with next to no penalty."""
    scores = np.zeros(len(y))
    for _ in range(ITERATIONS):
        probabilities, last = (1 + np.tanh(scores / 2)) / 2, scores
        curvature = np.maximum(probabilities * (1 - probabilities), 1e-6)
        slopes, scores = _solve(x, scores + (y - probabilities) / curvature, curvature * rows, 1e-6)
        if np.abs(scores - last).mean() < 0.01:
            break
    return slopes, scores
