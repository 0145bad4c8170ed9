"""Pair the jobs of two studies that ran on the same data and test rows, and measure what changed."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import pandas as pd

from tierbench.analysis.gains.money import compare_priced
from tierbench.analysis.gains.paired import JobGroup, PairedChange, paired_change
from tierbench.analysis.gains.tiers import compare_datasets
from tierbench.analysis.inputs.complete_jobs import Omission, select_complete_jobs
from tierbench.analysis.inputs.context import DatasetInfo
from tierbench.analysis.inputs.predictions import PredictionLoader, SavedPredictions
from tierbench.analysis.inputs.results import JOB, SPLIT, JobTable, check_jobs
from tierbench.analysis.scores.expected import rank_by_expected_goodness
from tierbench.analysis.scores.prediction_scan import PredictionScan, scan_predictions
from tierbench.analysis.scores.tiers import TierScoreRule, score_tiers, scoring_jobs
from tierbench.utils.formatting import count, listing

_PAIRED_ON = [*JOB, "tier", "metric"]


@dataclass(frozen=True)
class ComparedStudy:
    """A study to compare. `contents` has each dataset's hash, and `choices` all else that can move a result."""

    label: str
    table: pd.DataFrame
    predictions: PredictionLoader
    contents: Mapping[str, str]
    choices: Mapping[str, Any]
    datasets: tuple[DatasetInfo, ...] = ()


@dataclass(frozen=True)
class PairedJobs:
    """One study's half of the pairs, under the first study's names for the datasets.

    `recommended` has the algorithm that these jobs recommend for each dataset, and under None for all together.
    """

    study: ComparedStudy
    jobs: pd.DataFrame
    scan: PredictionScan
    recommended: Mapping[str | None, str] = field(default_factory=dict)


@dataclass(frozen=True)
class StudyPair:
    """One study against the first. `changes` are by level (best, tier, algorithm or dataset) and then by name."""

    before: PairedJobs
    after: PairedJobs
    omissions: tuple[Omission, ...]
    changes: Mapping[str, Mapping[str, PairedChange]]

    def models(self, level: str, name: str) -> tuple[str, ...]:
        """Return the recommended models before and after, for the levels that compare those."""
        key = {"best": None, "dataset": name}
        return (self.before.recommended[key[level]], self.after.recommended[key[level]]) if level in key else ()


def pair_studies(first: ComparedStudy, second: ComparedStudy, rule: TierScoreRule, margin: float) -> StudyPair:
    """Pair the studies' jobs and measure the changes, of which there are none if no algorithm has a pair."""
    matches = _match_datasets(first, second)
    omissions = list(_unmatched_datasets(first, second, matches))
    halves = _load_both(first, second, matches)
    pairs = halves[0].jobs.merge(halves[1].jobs, on=_PAIRED_ON, suffixes=("", "_after"))
    omissions += [omission for half in halves for omission in _unpaired_jobs(half, pairs)]
    for (dataset, split), jobs in pairs.groupby(SPLIT):
        sets = [half.scan.test_sets.get((dataset, split)) for half in halves]
        # Without predictions, only the same seed and size show that the test rows are the same.
        drawn_alike = first.choices["seed"] == second.choices["seed"] and jobs["n_test"].equals(jobs["n_test_after"])
        if not (drawn_alike if None in sets else sets[0] == sets[1]):
            omissions.append(Omission("other_test_rows", dataset))
            pairs = pairs.drop(jobs.index)
    before, after = (replace(half, jobs=half.jobs.merge(pairs[JOB])) for half in halves)
    changes = {}
    if not before.jobs["ensemble"].all():
        before, after = (replace(half, recommended=_recommend(half, rule, margin)) for half in (before, after))
        changes = _changes(before, after, rule)
    return StudyPair(before, after, tuple(dict.fromkeys(omissions)), changes)


def _match_datasets(first: ComparedStudy, second: ComparedStudy) -> dict[str, str]:
    """Return the second study's name for each dataset of the first that it holds too."""
    matches = {name: name for name, content in first.contents.items() if second.contents.get(name) == content}
    for name, content in first.contents.items():
        spare = [other for other, own in second.contents.items() if own == content and other not in matches.values()]
        if spare and name not in matches:
            matches[name] = spare[0]
    return matches


def _unmatched_datasets(first: ComparedStudy, second: ComparedStudy, matches: Mapping[str, str]) -> Iterator[Omission]:
    in_first = [name for name in first.contents if name not in matches]
    in_second = [name for name in second.contents if name not in matches.values()]
    if changed := [name for name in in_first if name in in_second]:
        yield Omission("other_data", listing(changed))
    for study, names in ((first, in_first), (second, in_second)):
        if only := [name for name in names if name not in changed]:
            yield Omission("unpaired_dataset" if len(only) == 1 else "unpaired_datasets", listing(only), study.label)


def _load_both(
    first: ComparedStudy, second: ComparedStudy, matches: Mapping[str, str]
) -> tuple[PairedJobs, PairedJobs]:
    sides = ((first, {name: name for name in matches}), (second, matches))
    before, after = (_load_jobs(*side) for side in sides)
    # Replicates pair up only if both leave out the same rows, and a study of format 1 did not record its periods.
    if unlike := {name for name in matches if ("time" in before.scan.ties[name]) != ("time" in after.scan.ties[name])}:
        before, after = (_load_jobs(*side, without_periods=unlike) for side in sides)
    return before, after


def _load_jobs(study: ComparedStudy, names: Mapping[str, str], without_periods: Collection[str] = ()) -> PairedJobs:
    def load(dataset: str, algorithm: str, split: int) -> SavedPredictions | None:
        test = study.predictions(names[dataset], algorithm, split)
        return replace(test, periods=None) if test and dataset in without_periods else test

    if study.table.empty:
        return PairedJobs(study, pd.DataFrame(columns=[*_PAIRED_ON, "n_test", "ensemble"]), PredictionScan())
    jobs = check_jobs(study.table).full_variants
    jobs = jobs[jobs["dataset"].isin(list(names.values()))]
    jobs = jobs.assign(dataset=jobs["dataset"].replace({own: name for name, own in names.items()}))
    return PairedJobs(study, jobs, scan_predictions(jobs, load))


def _unpaired_jobs(half: PairedJobs, pairs: pd.DataFrame) -> Iterator[Omission]:
    alone = half.jobs.merge(pairs[JOB], how="left", indicator=True).query("_merge == 'left_only'")
    for column in ("algorithm", "dataset", "split"):
        whole = ~alone[column].isin(pairs[column])
        if names := list(alone.loc[whole, column].unique()):
            what = count(len(names), "split") if column == "split" else listing(names)
            yield Omission("unpaired_results", what, half.study.label)
        alone = alone[~whole]
    if len(alone):
        yield Omission("unpaired_jobs", count(len(alone), "job"), half.study.label)


def _recommend(half: PairedJobs, rule: TierScoreRule, margin: float) -> dict[str | None, str]:
    jobs = half.jobs[~half.jobs["ensemble"]]
    ranked = {
        name: rank_by_expected_goodness(own)["algorithm"] for name, own in [(None, jobs), *jobs.groupby("dataset")]
    }
    # Where every job failed, any algorithm stands for them all.
    first = {None: jobs["algorithm"].iloc[0], **jobs.groupby("dataset")["algorithm"].first()}
    recommended = {name: next(iter(ranked[name]), first[name]) for name in ranked}
    tiers = tuple(jobs.sort_values("tier_rank")["tier"].unique())
    complete = select_complete_jobs(JobTable(jobs, jobs[:0], tiers, tier_level=False))
    if not complete.rows["failed"].all():
        overall, each, _ = compare_datasets(complete, score_tiers(complete, rule).main, half.scan, rule, margin)
        found = [(None, overall), *((comparison.label, comparison) for comparison in each)]
        priced = {name: money.tiers for name, money in compare_priced(complete.main, half.scan, margin).items()}
        found = [(name, priced.get(comparison.label, comparison)) for name, comparison in found]
        recommended |= {name: comparison.recommended for name, comparison in found if comparison.recommended}
    return recommended


def _changes(before: PairedJobs, after: PairedJobs, rule: TierScoreRule) -> dict[str, dict[str, PairedChange]]:
    """Return the changes at each level. Each interval stands alone, so one change has the same one at every level."""
    jobs = before.jobs.sort_values(["tier_rank", "ensemble", "algorithm"])
    members = jobs[~jobs["ensemble"]]
    datasets = sorted(set(members["dataset"]))
    levels = {
        "best": ["best model"],
        "tier": members["tier"].unique(),
        "algorithm": jobs["algorithm"].unique(),
        "dataset": datasets if len(datasets) > 1 else [],
    }
    return {
        level: {
            name: paired_change(_group(before, level, name, rule), _group(after, level, name, rule)) for name in names
        }
        for level, names in levels.items()
    }


def _group(half: PairedJobs, level: str, name: str, rule: TierScoreRule) -> JobGroup:
    jobs = half.jobs if level == "best" else half.jobs[half.jobs[level] == name]
    if level == "tier":
        members = jobs[~jobs["ensemble"]]
        return JobGroup(scoring_jobs(members, rule), members, half.scan)
    if level != "algorithm":
        jobs = jobs[jobs["algorithm"] == half.recommended[name if level == "dataset" else None]]
    return JobGroup(jobs, jobs, half.scan)
