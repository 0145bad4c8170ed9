"""Compare one dataset's models by what they earn."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd

from tierbench.analysis.gains.tiers import TierComparison
from tierbench.analysis.inputs.context import Prices
from tierbench.analysis.inputs.results import JOB, log_seconds
from tierbench.analysis.metrics import ScoreScale
from tierbench.analysis.scores.expected import rank_by_expectation
from tierbench.analysis.scores.money import Earnings, Policy
from tierbench.analysis.scores.prediction_scan import PredictionScan
from tierbench.analysis.stats.intervals import jackknife_interval
from tierbench.analysis.stats.results import Estimate
from tierbench.utils.arrays import Array

MONEY = ScoreScale("money", "money for each 1,000 rows", chance=0.0, perfect=1.0)


@dataclass(frozen=True)
class ModelMoney:
    """What a model earns for each 1,000 rows, and its gain over the baseline. All are means over the splits."""

    tier: str
    profit: Estimate
    gain: Estimate
    share: float
    policy: Policy
    curve: Array


@dataclass(frozen=True)
class MoneyComparison:
    """A dataset's models by what they earn. In `tiers`, each tier stands for its best model, and goodness is money.

    `blanket` is what acting on everyone earns, or the best constant. `without_model` may act on no one instead.
    The `unpriced` models lack the predictions for some split.
    """

    prices: Prices
    tiers: TierComparison
    models: Mapping[str, ModelMoney]
    blanket: float
    without_model: float
    unpriced: list[str]


def compare_money(jobs: pd.DataFrame, scan: PredictionScan, margin: float) -> MoneyComparison | None:
    """Compare the models that have earnings on every split of one dataset, if there are any.

    The `margin` is taken as a share of what knowing every outcome would add to acting without a model.
    """
    jobs = jobs.assign(earnings=[scan.money.get(tuple(job)) for job in jobs[JOB].to_numpy()])
    is_priced = jobs.groupby("algorithm")["earnings"].transform("count") == jobs["split"].nunique()
    jobs, unpriced = jobs[is_priced], list(jobs.loc[~is_priced, "algorithm"].unique())
    if jobs.empty:
        return None
    splits: dict[str, list[Earnings]] = {
        name: list(own["earnings"]) for (_, name), own in jobs.groupby(["tier_rank", "algorithm"])
    }
    dataset, first = jobs["dataset"].iloc[0], next(iter(splits.values()))
    blanket, perfect = np.mean([(each.blanket, each.perfect) for each in first], axis=0).tolist()
    without_model = max(blanket, 0) if first[0].prices.are_for_actions else blanket
    at_stake = perfect - without_model or 1
    on_test = jobs["earnings"].map(lambda each: each.replicates[0] / at_stake)
    ranked = rank_by_expectation(jobs, on_test, jobs["earnings"].map(lambda each: each.held_out / at_stake))
    tier_of = dict(zip(ranked["algorithm"], ranked["tier"], strict=True))
    winners = dict(ranked.drop_duplicates("tier")[["tier", "algorithm"]].to_numpy())
    best = {tier: winners[tier] for tier in jobs.sort_values("tier_rank")["tier"]}
    replicates = {name: np.array([each.replicates for each in own]) for name, own in splits.items()}
    baseline = next(iter(best.values()))
    # The test rows help to pick the challenger, so its interval must hold for all that it was picked from.
    challengers = max(sum(tier != tier_of[baseline] for tier in tier_of.values()), 1)

    def estimate(values: Array, comparisons: int) -> Estimate:
        found = jackknife_interval([values], comparisons)
        return Estimate(found.value) if dataset in scan.shortages else found

    models = {
        name: ModelMoney(
            tier=tier_of[name],
            profit=estimate(replicates[name], 1),
            gain=estimate(replicates[name] - replicates[baseline], challengers),
            share=float(np.mean([each.share for each in own])),
            policy=_mean_policy([each.policy for each in own]),
            curve=np.mean([each.curve for each in own], axis=0),
        )
        for name, own in splits.items()
    }
    seconds = log_seconds(jobs["seconds"]).groupby(jobs["algorithm"]).mean()
    tiers = TierComparison(
        label=dataset,
        datasets=1,
        scale=MONEY,
        margin=margin * at_stake,
        goodness={tier: models[name].profit.value for tier, name in best.items()},
        seconds={tier: math.exp(seconds[name]) for tier, name in best.items()},
        gains={
            (high, low): estimate(replicates[best[high]] - replicates[best[low]], challengers)
            for low, high in combinations(best, 2)
        },
        winners=winners,
    )
    return MoneyComparison(first[0].prices, tiers, models, blanket, without_model, unpriced)


def compare_priced(jobs: pd.DataFrame, scan: PredictionScan, margin: float) -> dict[str, MoneyComparison]:
    """Return the comparison of each dataset that has prices."""
    priced = jobs[jobs["dataset"].isin({dataset for dataset, *_ in scan.money})].groupby("dataset")
    return {name: found for name, own in priced if (found := compare_money(own, scan, margin))}


def _mean_policy(policies: list[Policy]) -> Policy:
    offset, benefit, cost = np.mean([(each.offset, each.benefit, each.cost) for each in policies], axis=0).tolist()
    return Policy(offset, benefit, cost, policies[0].columns)
