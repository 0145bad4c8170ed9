"""Decide which jobs can be compared fairly, and say what is left out."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

import pandas as pd

from tierbench.analysis.inputs.results import DRAW_AXES, RESAMPLE, Jobs
from tierbench.utils.formatting import count, listing


@dataclass(frozen=True)
class Omission:
    """Results that are left out or replaced: the `cause`, `what` it applies to, and in a comparison whose `study`."""

    cause: str
    what: str
    study: str = ""


@dataclass(frozen=True)
class Sample:
    """The scored jobs of the resamples on which every tier ran. Column `main` marks those of the main analysis."""

    rows: pd.DataFrame
    tiers: tuple[str, ...]
    left_out: tuple[str, ...]
    omissions: tuple[Omission, ...]

    @property
    def main(self) -> pd.DataFrame:
        return self.rows[self.rows["main"]]

    @property
    def datasets(self) -> tuple[str, ...]:
        return tuple(self.rows["dataset"].unique())


def select_sample(jobs: Jobs, unfinished: Collection[str] = ()) -> Sample:
    """Keep whole resamples only: a job that has not run is no failure, and its tier would look worse without it."""
    scored_tiers = set(jobs.rows.loc[jobs.rows["counts"], "tier"])
    tiers = tuple(tier for tier in jobs.tiers if tier in scored_tiers)
    rows = _marked(jobs.rows, len(tiers))
    whole = rows[rows["all_run"] & rows["all_tiers"] & rows["counts"] & ~rows["dataset"].isin(list(unfinished))]
    # Draws replace a missing full variant only where a dataset has both axes at every fraction.
    conditions = whole.drop_duplicates(["dataset", "axis", "fraction"]).groupby("dataset").size()
    stands_in = ~whole["has_full"] & (whole["dataset"].map(conditions) == len(DRAW_AXES) * len(jobs.fractions))
    whole = whole.assign(main=(whole["axis"] == "full") | stands_in)
    kept = whole[whole.groupby("dataset")["main"].transform("any")]
    left_out = sorted({*rows["dataset"], *unfinished} - set(kept["dataset"]))
    omissions = (
        *(Omission("unscored_tier", tier) for tier in jobs.tiers if tier not in tiers),
        *_omitted_datasets(rows, left_out, unfinished),
        *_omitted_resamples(rows[rows["dataset"].isin(kept["dataset"].unique())]),
    )
    return Sample(kept, tiers, tuple(left_out), omissions)


def _marked(rows: pd.DataFrame, tiers: int) -> pd.DataFrame:
    resamples = rows.assign(scored_tier=rows["tier"].where(rows["counts"])).groupby(RESAMPLE)
    return rows.assign(
        all_run=resamples["algorithm"].transform("size") == rows.groupby("task")["algorithm"].transform("nunique"),
        all_tiers=resamples["scored_tier"].transform("nunique") == tiers,
        has_full=(rows["axis"] == "full").groupby(rows["dataset"]).transform("any"),
    )


def _omitted_datasets(rows: pd.DataFrame, left_out: list[str], unfinished: Collection[str]) -> Iterator[Omission]:
    all_run = set(rows.loc[(rows["axis"] == "full") & rows["all_run"], "dataset"]) - set(unfinished)
    if waiting := [name for name in left_out if name not in all_run]:
        yield Omission("not_run", listing(waiting))
    if unscored := [name for name in left_out if name in all_run]:
        yield Omission("no_score", listing(unscored))


def _omitted_resamples(rows: pd.DataFrame) -> Iterator[Omission]:
    if drawn_only := list(rows.loc[~rows["has_full"], "dataset"].unique()):
        yield Omission("draws_only", listing(drawn_only))
    resamples = rows.drop_duplicates(RESAMPLE)
    for noun, kind in resamples.groupby(resamples["axis"].eq("full").map({True: "split", False: "draw"})):
        if waiting := int((~kind["all_run"]).sum()):
            yield Omission("not_run", count(waiting, noun))
        if unscored := int((kind["all_run"] & ~kind["all_tiers"]).sum()):
            yield Omission("no_score", count(unscored, noun))
    if skipped := int((~rows["counts"]).sum()):
        yield Omission("skipped", count(skipped, "job"))
