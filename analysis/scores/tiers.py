"""From jobs to one row per dataset and tier."""

from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property

import pandas as pd

from tierbench.analysis.inputs.complete_jobs import Sample
from tierbench.analysis.inputs.results import RESAMPLE, log_seconds
from tierbench.analysis.stats.design import RESPONSES, Panel

_SUBJECT = ["dataset", "task", "size", "metric"]
_TIER = ["tier_rank", "tier"]
_AVERAGED = [*RESPONSES, "score", "finished"]


class TierScore(StrEnum):
    """How a tier's algorithms become one score."""

    BEST = "best"
    MEAN = "mean"

    @property
    def other(self) -> "TierScore":
        return TierScore.MEAN if self is TierScore.BEST else TierScore.BEST


@dataclass(frozen=True)
class Scores:
    """Tier scores by resample, their means by condition (axis and fraction), and the main analysis's panel."""

    resamples: pd.DataFrame
    conditions: pd.DataFrame
    main: Panel

    def condition(self, axis: str, fraction: float) -> Panel:
        return Panel(self.conditions, self.main.tiers).where("axis", axis).where("fraction", fraction)

    @cached_property
    def richness(self) -> Panel | None:
        """The datasets that have every axis at every fraction, or None without two fractions to compare."""
        drawn = self.conditions[self.conditions["axis"] != "full"]
        axes, fractions = drawn["axis"].nunique(), drawn["fraction"].nunique()
        drawn = drawn[drawn.groupby("dataset")["tier"].transform("size") == axes * fractions * len(self.main.tiers)]
        if fractions < 2 or drawn.empty:
            return None
        return Panel(drawn, self.main.tiers, ("tier", "axis", "fraction") if axes > 1 else ("tier", "fraction"))


def score_tiers(sample: Sample, rule: TierScore) -> Scores:
    """Score each tier on each resample, then average the resamples away."""
    keys = [*RESAMPLE, "task", "size", "metric", "main", *_TIER]
    rows = sample.rows.assign(finished=~sample.rows["failed"])
    effort = rows.groupby(keys).agg(
        seconds=("seconds", "sum" if rule is TierScore.BEST else "mean"), finished=("finished", "any")
    )
    quality = representatives(rows, rule).groupby(keys)[["goodness", "score"]].mean()
    resamples = effort.join(quality).assign(log_seconds=log_seconds(effort["seconds"])).reset_index()
    conditions = _mean_by(resamples, ["main", "axis", "fraction"])
    return Scores(resamples, conditions, Panel(_mean_by(conditions[conditions["main"]], []), sample.tiers))


def representatives(rows: pd.DataFrame, rule: TierScore) -> pd.DataFrame:
    """The jobs whose mean goodness is their tier's score.

    Under `best` that is the cross-validation winner, never the best on the test rows. Where no finished job has a
    cross-validation score there is no fair winner, so all of them stand; where none finished, the failures do.
    """
    if rule is TierScore.MEAN:
        return rows
    keys = [*RESAMPLE, "tier"]
    standing = rows[~rows["failed"] | rows.groupby(keys)["failed"].transform("all")]
    place = standing.groupby(keys)["cv_skill"].rank(method="first", ascending=False)
    return standing[(place == 1) | (standing.groupby(keys)["cv_skill"].transform("count") == 0)]


def _mean_by(scores: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    return scores.groupby([*_SUBJECT, *keys, *_TIER], as_index=False)[_AVERAGED].mean()
