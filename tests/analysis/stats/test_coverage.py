"""A 95% interval holds the true gain at least 93% of the time, or there is none.

With SIMULATIONS=1000 in the environment, `make simulations` measures the rates more closely.
"""

import os
from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy import signal, stats

from tierbench.analysis.gains.money import compare_money
from tierbench.analysis.gains.paired import JobGroup, gain_from_rows
from tierbench.analysis.inputs.context import Prices
from tierbench.analysis.inputs.predictions import Pricing, SavedPredictions
from tierbench.analysis.inputs.results import check_jobs
from tierbench.analysis.metrics import AUC, NMSE
from tierbench.analysis.scores.money import earnings
from tierbench.analysis.scores.prediction_scan import PredictionScan, scan_predictions
from tierbench.analysis.stats.intervals import mean_interval
from tierbench.datasets.sampling.splits import GroupSplitter, RandomSplitter, TimeSplitter

pytestmark = pytest.mark.simulation

RUNS = int(os.environ.get("SIMULATIONS", "150"))
WAVES = 0.7 * np.random.default_rng(1).normal(size=(4, 40))
LEARNERS = {"line": (lambda x: x, 1), "curve": (lambda x: np.c_[x, np.cos(x @ WAVES + np.arange(40))], 10)}
# Each case's rows, and its target from a signal and normal noise.
CASES = {
    "number": (300, lambda y, noise, _: y + noise),
    "two classes": (300, lambda y, noise, _: y + noise > 0.5),
    "3% positive": (2500, lambda y, noise, _: y + noise > 2.9),
    "heavy noise": (1000, lambda y, _, random: y + random.standard_t(3, len(y))),
    "lognormal": (1000, lambda y, noise, _: np.exp((y + noise) / 1.5)),
    "wide lognormal": (1000, lambda y, noise, _: np.exp(y + noise)),
    "25 groups": (1000, lambda y, noise, _: y + noise),
    "100 groups": (1000, lambda y, noise, _: y + noise),
    "time": (1500, lambda y, noise, _: y + noise),
}


def assert_covers(name, intervals, truth):
    given = [each for each in intervals if each.has_interval]
    hits = sum(each.low <= truth <= each.high for each in given)
    print(f"{name}: {hits / len(given):.1%} of {len(given)} intervals, and {RUNS - len(given)} withheld")
    assert len(given) > RUNS / 10
    assert hits >= stats.binom.ppf(0.005, len(given), 0.93)


def table(case, rows, random, related=True):
    """Where rows are related, half the variance of each column and of the noise is shared."""
    values, groups = random.normal(size=(rows, 5)), np.arange(rows)
    if related and case.endswith("groups"):
        groups = random.integers(0, count := int(case.split()[0]), rows)
        values = (values + random.normal(size=(count, 5))[groups]) / 2**0.5
    if related and case == "time":
        drift = signal.lfilter([(1 - 0.95**2) ** 0.5], [1, -0.95], random.normal(size=(rows + 200, 5)), axis=0)
        values = (values + drift[200:]) / 2**0.5
    x = values[:, :4]
    return x, 1.0 * CASES[case][1](x[:, 0] + x[:, 1] * x[:, 2] / 2, values[:, 4], random), groups


def predict(learner, x, y, new):
    terms, penalty = LEARNERS[learner]
    centred = (fitted := terms(x)) - fitted.mean(axis=0)
    slopes = np.linalg.solve(centred.T @ centred + penalty * np.eye(centred.shape[1]), centred.T @ y)
    return y.mean() + (terms(new) - fitted.mean(axis=0)) @ slopes


@pytest.mark.parametrize("splits", [1, 10])
@pytest.mark.parametrize("case", CASES)
def test_one_datasets_interval_holds_the_gain_on_new_rows(case, splits):
    """Two learners are fitted on every split. The truth is their mean gain on many rows that no study had."""
    rows, metric = CASES[case][0], AUC if case in ("two classes", "3% positive") else NMSE
    jobs = pd.MultiIndex.from_product([LEARNERS, range(splits)], names=["algorithm", "split"]).to_frame(index=False)
    jobs = check_jobs(jobs.assign(dataset="d", task=metric.task, tier="t", score=0.5, seconds=1)).rows
    new_x, new_y, _ = table(case, 300_000, np.random.default_rng(RUNS), related=False)
    intervals, truths = [], []
    for seed in range(RUNS):
        x, y, groups = table(case, rows, np.random.default_rng(seed))
        strata, saved = y.astype(int) * (metric is AUC), {}
        for split in range(splits):
            splitter = GroupSplitter(strata, groups) if case.endswith("groups") else RandomSplitter(strata)
            splitter = TimeSplitter(groups, split) if case == "time" else splitter
            train, test = splitter.holdout(splits * seed + split)
            periods = splitter.periods(test) if case == "time" else None
            for name in LEARNERS:
                scores = predict(name, x[train], y[train], x[test])
                saved["d", name, split] = SavedPredictions(test, groups[test], y[test], scores, False, periods)
            if split == seed % splits:
                new = slice(seed % 15, None, 15)
                scores = [
                    metric.measure(new_y[new], predict(name, x[train], y[train], new_x[new]), None) for name in LEARNERS
                ]
                truths.append(np.diff(metric.skill(np.array(scores)).clip(0)))
        scan = scan_predictions(jobs, lambda *job, saved=saved: saved[job])
        own = (jobs[jobs["algorithm"] == name] for name in LEARNERS)
        intervals.append(gain_from_rows(*(JobGroup(each, each, scan) for each in own), comparisons=1))

    assert_covers(f"{case}, {splits} splits", intervals, np.mean(truths))


@pytest.mark.parametrize("datasets", [6, 12, 27])
@pytest.mark.parametrize(
    "gains", [stats.norm(), stats.t(2.5), stats.expon(), stats.lognorm(1)], ids=lambda each: each.dist.name
)
def test_an_interval_across_datasets_holds_the_mean_gain(gains, datasets):
    intervals = [mean_interval(gains.rvs(datasets, random_state=seed), comparisons=2) for seed in range(RUNS)]

    assert_covers(f"{datasets} datasets, {gains.dist.name}", intervals, gains.mean())


PRICES = {
    "two classes": Prices(benefit=50, cost=15),
    "3% positive": Prices(benefit=200, cost=10),
    "two classes, lognormal benefits": Prices(benefit="value", cost=15, known={"benefit": "value"}),
    "number": Prices(over=1, under=4),
    "lognormal": Prices(over=1, under=4),
    "100 groups": Prices(over=1, under=4),
}


def priced(prices, rows, groups, y, scores, values):
    calibrated = scores.clip(0, 1) if prices.are_for_actions else None
    amounts = {"benefit": values} if prices.known else {}
    return SavedPredictions(rows, groups, y, scores, False, amounts=amounts, calibrated=calibrated)


@pytest.mark.parametrize("splits", [1, 5])
@pytest.mark.parametrize("name", PRICES)
def test_the_interval_for_money_holds_the_gain_on_new_rows(name, splits):
    """Each model learns its threshold or offset from out-of-fold predictions. The truth is as for goodness."""
    case, prices = name.partition(",")[0], PRICES[name]
    rows = max(CASES[case][0], 600)
    jobs = pd.MultiIndex.from_product([LEARNERS, range(splits)], names=["algorithm", "split"]).to_frame(index=False)
    task = "classification" if prices.are_for_actions else "regression"
    jobs = check_jobs(jobs.assign(dataset="d", task=task, tier=jobs["algorithm"], score=0.5, seconds=1)).rows
    new_x, new_y, new_groups = table(case, 300_000, random := np.random.default_rng(RUNS), related=False)
    new_values, intervals, truths = random.lognormal(3.5, 1, 300_000), [], []
    for seed in range(RUNS):
        x, y, groups = table(case, rows, random := np.random.default_rng(seed))
        values, strata, scan = random.lognormal(3.5, 1, rows), y.astype(int) * prices.are_for_actions, PredictionScan()
        splitter, on_new_rows = GroupSplitter(strata, groups) if case.endswith("groups") else RandomSplitter(strata), {}
        for split, learner in product(range(splits), LEARNERS):
            train, test = splitter.holdout(splits * seed + split)
            held_out = np.empty(len(train))
            for fit_on, left in splitter.folds(train, seed):
                held_out[left] = predict(learner, x[train[fit_on]], y[train[fit_on]], x[train[left]])
            pricing = Pricing(prices, priced(prices, train, groups[train], y[train], held_out, values[train]))
            scores = predict(learner, x[train], y[train], x[test])
            scan.money["d", learner, str(split)] = earnings(
                priced(prices, test, groups[test], y[test], scores, values[test]), pricing
            )
            if split == seed % splits:
                new = slice(seed % 15, None, 15)
                scores = predict(learner, x[train], y[train], new_x[new])
                unseen = priced(prices, new_groups[new], new_groups[new], new_y[new], scores, new_values[new])
                on_new_rows[learner] = earnings(unseen, pricing).replicates[0]
        truths.append(on_new_rows["curve"] - on_new_rows["line"])
        intervals.append(compare_money(jobs, scan, margin=0.01).tiers.gain("curve", "line"))

    assert_covers(f"money, {name}, {splits} splits", intervals, np.mean(truths))
