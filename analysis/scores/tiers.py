"""Reduce the jobs to one score for each dataset and tier."""

from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property

import pandas as pd

from tierbench.analysis.inputs.complete_jobs import CompleteJobs
from tierbench.analysis.inputs.results import RESAMPLE, log_seconds
from tierbench.analysis.stats.design import RESPONSES, TierPanel

_SUBJECT = ["dataset", "task", "size", "metric"]
_TIER = ["tier_rank", "tier"]
_AVERAGED = [*RESPONSES, "score"]


class TierScoreRule(StrEnum):
    """The rule by which a tier's algorithms become one score."""

    BEST = "best"
    MEAN = "mean"

    @property
    def other(self) -> TierScoreRule:
        return TierScoreRule.MEAN if self is TierScoreRule.BEST else TierScoreRule.BEST


@dataclass(frozen=True)
class TierScores:
    """Tier scores by resample, their means by condition (axis and fraction), and the main analysis's panel."""

    resamples: pd.DataFrame
    conditions: pd.DataFrame
    main: TierPanel

    def condition(self, axis: str, fraction: float) -> TierPanel:
        return TierPanel(self.conditions, self.main.tiers).where("axis", axis).where("fraction", fraction)

    @cached_property
    def richness(self) -> TierPanel | None:
        """Return the datasets that have every axis at every fraction, or None without two fractions to compare."""
        drawn = self.conditions[self.conditions["axis"] != "full"]
        axes, fractions = drawn["axis"].nunique(), drawn["fraction"].nunique()
        drawn = drawn[drawn.groupby("dataset")["tier"].transform("size") == axes * fractions * len(self.main.tiers)]
        if fractions < 2 or drawn.empty:
            return None
        return TierPanel(drawn, self.main.tiers, ("tier", "axis", "fraction") if axes > 1 else ("tier", "fraction"))


def score_tiers(complete: CompleteJobs, rule: TierScoreRule) -> TierScores:
    """Score each tier on each resample, and then average over the resamples."""
    keys = [*RESAMPLE, "task", "size", "metric", "main", *_TIER]
    rows = complete.rows
    time_rule = "sum" if rule is TierScoreRule.BEST else "mean"
    effort = rows.groupby(keys).agg({"seconds": time_rule})
    quality = scoring_jobs(rows, rule).groupby(keys)[["goodness", "score"]].mean()
    resamples = effort.join(quality).assign(log_seconds=log_seconds(effort["seconds"])).reset_index()
    conditions = _mean_by(resamples, ["main", "axis", "fraction"])
    return TierScores(resamples, conditions, TierPanel(_mean_by(conditions[conditions["main"]], []), complete.tiers))


def scoring_jobs(rows: pd.DataFrame, rule: TierScoreRule) -> pd.DataFrame:
    """Return the jobs whose mean goodness is their tier's score.

    Under `best` that is the cross-validation winner, never the best on the test rows. Without cross-validation scores
    it is all the finished jobs, and where none finished it is the failures.
    """
    if rule is TierScoreRule.MEAN:
        return rows
    keys = [*RESAMPLE, "tier"]
    candidates = rows[~rows["failed"] | rows.groupby(keys)["failed"].transform("all")]
    place = candidates.groupby(keys)["cv_skill"].rank(method="first", ascending=False)
    return candidates[(place == 1) | (candidates.groupby(keys)["cv_skill"].transform("count") == 0)]


def _mean_by(scores: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    return scores.groupby([*_SUBJECT, *keys, *_TIER], as_index=False)[_AVERAGED].mean()
