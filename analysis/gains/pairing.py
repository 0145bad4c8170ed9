"""Match the jobs of two studies that ran on the same data and test rows, and say what has no match."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from tierbench.analysis.gains.paired import SPLIT
from tierbench.analysis.inputs.context import DatasetInfo
from tierbench.analysis.inputs.predictions import PredictionLoader
from tierbench.analysis.inputs.results import check_jobs
from tierbench.analysis.scores.measures import Top
from tierbench.analysis.scores.prediction_scan import JOB, Measured, measure_jobs
from tierbench.utils.formatting import count, listing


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
class Matched:
    """One study's half of the pairs, under the first study's names for the datasets."""

    jobs: pd.DataFrame
    measured: Measured


@dataclass(frozen=True)
class Pairing:
    before: Matched
    after: Matched
    left_out: tuple[str, ...]


def pair_jobs(first: ComparedStudy, second: ComparedStudy) -> Pairing:
    twins = _twins(first, second)
    notes = list(_without_twin(first, second, twins))
    before, after = _measured(first, {name: name for name in twins}), _measured(second, twins)
    pairs = before.jobs.merge(after.jobs, on=[*JOB, "tier"], suffixes=("", "_after"))
    for side, own in ((first, before), (second, after)):
        notes += _without_partner(side.label, own.jobs, pairs)
    for (dataset, split), jobs in pairs.groupby(SPLIT):
        sets = [half.measured.test_sets.get((dataset, split)) for half in (before, after)]
        # Where no predictions show the test rows, only the same seed and size can vouch for them.
        drawn_alike = first.choices["seed"] == second.choices["seed"] and jobs["n_test"].equals(jobs["n_test_after"])
        if not (drawn_alike if None in sets else sets[0] == sets[1]):
            notes.append(f"{dataset}: its test rows differ, as they do with another seed or scored_rows.")
            pairs = pairs.drop(jobs.index)
    halves = [Matched(half.jobs.merge(pairs[JOB]), half.measured) for half in (before, after)]
    return Pairing(halves[0], halves[1], tuple(dict.fromkeys(notes)))


def _twins(first: ComparedStudy, second: ComparedStudy) -> dict[str, str]:
    """The second study's name for each dataset of the first that it holds too, whatever it is called."""
    twins = {name: name for name, content in first.contents.items() if second.contents.get(name) == content}
    for name, content in first.contents.items():
        spare = [other for other, own in second.contents.items() if own == content and other not in twins.values()]
        if spare and name not in twins:
            twins[name] = spare[0]
    return twins


def _without_twin(first: ComparedStudy, second: ComparedStudy, twins: Mapping[str, str]) -> Iterator[str]:
    lone = [name for name in first.contents if name not in twins]
    others = [name for name in second.contents if name not in twins.values()]
    if changed := [name for name in lone if name in others]:
        yield f"{listing(changed)}: the name is the same, but the rows, columns or target differ."
    for side, names in ((first, lone), (second, others)):
        if only := [name for name in names if name not in changed]:
            yield f"{listing(only)}: only {side.label} has {'these data' if len(only) == 1 else 'them'}."


def _measured(side: ComparedStudy, names: Mapping[str, str]) -> Matched:
    if side.table.empty:
        return Matched(pd.DataFrame(columns=[*JOB, "tier", "n_test"]), Measured(Top()))
    jobs = check_jobs(side.table).with_ensembles.query("axis == 'full' and counts")
    jobs = jobs[jobs["dataset"].isin(list(names.values()))]
    jobs = jobs.assign(dataset=jobs["dataset"].replace({own: name for name, own in names.items()}))
    return Matched(
        jobs, measure_jobs(jobs, lambda name, *job: side.predictions(names[name], *job), Top(), resample=True)
    )


def _without_partner(label: str, jobs: pd.DataFrame, pairs: pd.DataFrame) -> Iterator[str]:
    alone = jobs.merge(pairs[JOB], how="left", indicator=True).query("_merge == 'left_only'")
    for column in ("algorithm", "dataset", "split"):
        whole = ~alone[column].isin(pairs[column])
        if names := list(alone.loc[whole, column].unique()):
            what = count(len(names), "split") if column == "split" else listing(names)
            yield f"{what}: only {label} has results."
        alone = alone[~whole]
    if len(alone):
        yield f"{count(len(alone), 'job')} of {label}: the other study skipped them, or has not run them."
