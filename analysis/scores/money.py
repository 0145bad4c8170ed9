"""What a model's predictions earn, once it has learned from out-of-fold predictions how to act on them."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from tierbench.analysis.inputs.context import Prices
from tierbench.analysis.inputs.predictions import Pricing, SavedPredictions
from tierbench.analysis.stats.jackknife import mean_replicates
from tierbench.utils.arrays import Array, at_rows, quantile, weighted

PER_ROWS = 1_000
#: The points of a profit curve: the share of the rows that are acted on, or that are predicted too high.
CURVE_SHARES = np.linspace(0, 1, 51)


@dataclass(frozen=True)
class Policy:
    """What to do with a prediction: add `offset` to a number, or act where probability × benefit exceeds the cost.

    A row has its own benefit or cost if `columns` names one for it. Otherwise it is taken to have the one here.
    No number is planned below the `floor`, which is 0 for a target that is never negative.
    """

    offset: float = 0.0
    benefit: float = 0.0
    cost: float = 0.0
    columns: Mapping[str, str] = field(default_factory=dict)
    floor: float = -np.inf

    @classmethod
    def fit(cls, prices: Prices, held_out: SavedPredictions) -> Self:
        if not prices.are_for_actions:
            offset = quantile(held_out.actual - held_out.scores, _safe_share(prices), held_out.weights)
            return cls(float(offset), floor=0 if held_out.actual.min() >= 0 else -np.inf)
        (benefit, cost), is_case = _amounts(prices, held_out), held_out.actual == 1
        benefit = np.average(benefit[is_case], weights=at_rows(held_out.weights, is_case))
        return cls(0.0, float(benefit), float(np.average(cost, weights=held_out.weights)), prices.known)

    @property
    def threshold(self) -> float | None:
        """Return the probability above which to act, if that is the same for all rows."""
        return None if self.columns or self.benefit <= 0 else self.cost / self.benefit

    def planned(self, predicted: Array) -> Array:
        return np.asarray(np.maximum(predicted + self.offset, self.floor))

    def expected_profit(self, probabilities: Array, amounts: Mapping[str, Array]) -> Array:
        """Return what acting on each row can be expected to earn. `amounts` are by role, with NaN where unknown."""
        benefit, cost = (
            np.nan_to_num(amounts[role], nan=usual) if role in self.columns else usual
            for role, usual in (("benefit", self.benefit), ("cost", self.cost))
        )
        return np.asarray(probabilities * benefit - cost)


@dataclass(frozen=True)
class Earnings:
    """What one job earns for each 1,000 rows. Errors only cost, so with those all amounts are negative.

    Attributes:
        replicates: The jackknife's, on the test rows.
        held_out: The same on the out-of-fold predictions.
        share: The share of the test rows that it acts on, or predicts too high.
        curve: What it would earn at each of `CURVE_SHARES`.
        blanket: What is earned without a model: by acting on everyone, or by the best constant.
        perfect: What is earned by knowing every outcome.
    """

    prices: Prices
    policy: Policy
    replicates: Array
    held_out: float
    share: float
    curve: Array
    blanket: float
    perfect: float


def decisions(rows: SavedPredictions, policy: Policy) -> Array:
    """Return whether to act on each row, or the number to plan for."""
    if rows.calibrated is None:
        return policy.planned(rows.scores)
    return policy.expected_profit(rows.calibrated, rows.amounts) > 0


def earnings(test: SavedPredictions, pricing: Pricing) -> Earnings:
    prices, held_out = pricing.prices, pricing.held_out
    policy = Policy.fit(prices, held_out)

    def earned(decided: Array | float, rows: SavedPredictions = test) -> float:
        return float(np.average(_profits(prices, rows, decided), weights=rows.weights))

    decided = decisions(test, policy)
    if test.calibrated is None:
        offsets = quantile(held_out.actual - held_out.scores, CURVE_SHARES.clip(0.01, 0.99), held_out.weights)
        curve, chosen = (
            np.array([earned(replace(policy, offset=offset).planned(test.scores)) for offset in offsets]),
            decided > test.actual,
        )
        blanket, perfect = earned(quantile(held_out.actual, _safe_share(prices), held_out.weights)), 0.0
    else:
        curve, chosen = _gains_curve(prices, test, policy.expected_profit(test.calibrated, test.amounts)), decided
        blanket, perfect = earned(1), earned(_profits(prices, test, 1) > 0)
    replicates = mean_replicates(test, _profits(prices, test, decided))
    share = float(np.average(chosen, weights=test.weights))
    return Earnings(
        prices, policy, replicates, earned(decisions(held_out, policy), held_out), share, curve, blanket, perfect
    )


def _profits(prices: Prices, rows: SavedPredictions, decided: Array | float) -> Array:
    """Return what 1,000 rows like each of these would earn."""
    if prices.are_for_actions:
        benefit, cost = _amounts(prices, rows)
        return np.asarray(PER_ROWS * decided * (rows.actual * benefit - cost))
    assert prices.over and prices.under
    excess = decided - rows.actual
    return np.asarray(-PER_ROWS * np.maximum(excess * prices.over, -excess * prices.under))


def _gains_curve(prices: Prices, rows: SavedPredictions, priority: Array) -> Array:
    """Return the earnings from acting on each share of the rows, the most promising first and tied rows together."""
    ranks = np.unique(-priority, return_inverse=True)[1]
    sizes, profits = (
        np.bincount(ranks, rows.weights),
        np.bincount(ranks, weighted(_profits(prices, rows, 1), rows.weights)),
    )
    shares, totals = (np.append(0, each.cumsum()) / sizes.sum() for each in (sizes, profits))
    return np.asarray(np.interp(CURVE_SHARES, shares, totals))


def _amounts(prices: Prices, rows: SavedPredictions) -> list[Array]:
    given = {"benefit": prices.benefit, "cost": prices.cost}
    return [np.broadcast_to(rows.amounts.get(role, np.asarray(each)), len(rows.actual)) for role, each in given.items()]


def _safe_share(prices: Prices) -> float:
    """Return the share of the rows that it pays to predict too high."""
    assert prices.over and prices.under
    return prices.under / (prices.over + prices.under)
