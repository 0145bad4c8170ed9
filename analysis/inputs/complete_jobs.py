"""Select the jobs that can be compared fairly, and record what is left out."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from tierbench.analysis.inputs.results import DRAW_AXES, RESAMPLE, JobTable
from tierbench.utils.formatting import count, listing


@dataclass(frozen=True)
class Omission:
    """Results that are left out or replaced: the `cause`, `what` it applies to, and in a comparison whose `study`."""

    cause: str
    what: str
    study: str = ""


@dataclass(frozen=True)
class CompleteJobs:
    """The scored jobs of the resamples on which every tier ran. Column `main` marks those of the main analysis."""

    rows: pd.DataFrame
    tiers: tuple[str, ...]
    left_out: tuple[str, ...]
    omissions: tuple[Omission, ...]

    @cached_property
    def main(self) -> pd.DataFrame:
        return self.rows[self.rows["main"]]

    @cached_property
    def datasets(self) -> tuple[str, ...]:
        return tuple(self.rows["dataset"].unique())


def select_complete_jobs(jobs: JobTable, unfinished: Collection[str] = ()) -> CompleteJobs:
    """Return the jobs of complete resamples, since a tier would look worse without a job that has yet to run."""
    scored_tiers = set(jobs.rows.loc[jobs.rows["scored"], "tier"])
    tiers = tuple(tier for tier in jobs.tiers if tier in scored_tiers)
    rows = _mark_complete(jobs.rows, len(tiers))
    complete = rows[rows["all_run"] & rows["all_tiers"] & rows["scored"] & ~rows["dataset"].isin(list(unfinished))]
    # Draws replace a missing full variant only where a dataset has both axes at every fraction.
    conditions = complete.drop_duplicates(["dataset", "axis", "fraction"]).groupby("dataset").size()
    has_all_draws = complete["dataset"].map(conditions) == len(DRAW_AXES) * len(jobs.fractions)
    complete = complete.assign(main=(complete["axis"] == "full") | (has_all_draws & ~complete["has_full"]))
    kept = complete[complete.groupby("dataset")["main"].transform("any")]
    left_out = sorted({*rows["dataset"], *unfinished} - set(kept["dataset"]))
    omissions = (
        *([Omission("ungrouped", listing(jobs.ungrouped))] if jobs.ungrouped else ()),
        *(Omission("unscored_tier", tier) for tier in jobs.tiers if tier not in tiers),
        *_omitted_datasets(rows, left_out, unfinished),
        *_omitted_resamples(rows[rows["dataset"].isin(kept["dataset"].unique())]),
    )
    return CompleteJobs(kept, tiers, tuple(left_out), omissions)


def _mark_complete(rows: pd.DataFrame, tiers: int) -> pd.DataFrame:
    resamples = rows.assign(scored_tier=rows["tier"].where(rows["scored"])).groupby(RESAMPLE)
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
    if skipped := int((~rows["scored"]).sum()):
        yield Omission("skipped", count(skipped, "job"))
