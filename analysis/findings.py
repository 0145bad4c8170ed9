"""Run every analysis that the data support, and keep the results together."""

from collections.abc import Iterator
from dataclasses import dataclass

import pandas as pd

from tierbench.analysis.gains.one_dataset import Resampled, resample_dataset
from tierbench.analysis.gains.paired import Ensemble, judge_ensembles
from tierbench.analysis.gains.tiers import Comparison, compare
from tierbench.analysis.inputs.complete_jobs import Sample, select_sample
from tierbench.analysis.inputs.context import DatasetInfo, StudyContext
from tierbench.analysis.inputs.predictions import PredictionLoader
from tierbench.analysis.inputs.results import DRAW_AXES, RESAMPLE, Jobs, as_percent
from tierbench.analysis.metrics import Metric, task_metrics
from tierbench.analysis.scores.algorithms import consistency, goodness_grid
from tierbench.analysis.scores.measures import Top
from tierbench.analysis.scores.prediction_scan import Measured, measure_jobs
from tierbench.analysis.scores.tiers import Scores, TierScore, score_tiers
from tierbench.analysis.stats.design import Panel
from tierbench.analysis.stats.results import FEWEST_FOR_TESTS, Contrast, Manova, Ranking, RankTest

_SIZES = ("small", "medium", "large")


@dataclass(frozen=True)
class Tests:
    """The tests across datasets."""

    manova: Manova
    richness: Manova | None
    contrasts: list[Contrast]
    ranks: list[RankTest]
    ranking: Ranking | None


@dataclass(frozen=True)
class Rerun:
    """The main comparison again, under another reasonable rule."""

    comparison: Comparison
    manova: Manova | None


@dataclass(frozen=True)
class Evidence:
    """The tiers compared: overall, in each group of datasets, on each dataset when they are few, and on less data."""

    scores: Scores
    overall: Comparison
    tasks: tuple[Comparison, ...]
    sizes: tuple[Comparison, ...]
    datasets: tuple[Comparison, ...]
    scarce: tuple[Comparison, ...]
    reruns: tuple[Rerun, ...]
    resampled: tuple[Resampled, ...]
    tests: Tests | None

    @property
    def situations(self) -> tuple[Comparison, ...]:
        return (*(self.datasets or (*self.tasks, *self.sizes)), *self.scarce)


@dataclass(frozen=True)
class Findings:
    """Everything that the tables, the verdict and the report draw on. Without a finished dataset, no `evidence`.

    `shown` are the main analysis's jobs, and the ensembles of them.
    """

    jobs: Jobs
    sample: Sample
    context: StudyContext | None
    rule: TierScore
    margin: float
    evidence: Evidence | None
    shown: pd.DataFrame
    measured: Measured
    ensembles: tuple[Ensemble, ...]
    consistency: pd.DataFrame

    @property
    def metrics(self) -> list[Metric]:
        """Return the metrics that the report explains, which cover both tasks."""
        return task_metrics(self.jobs.rows["metric"])

    @property
    def dataset_infos(self) -> dict[str, DatasetInfo]:
        return {info.name: info for info in self.context.datasets} if self.context else {}


def find(
    jobs: Jobs,
    predictions: PredictionLoader | None,
    context: StudyContext | None,
    rule: TierScore,
    margin: float,
    top: Top,
) -> Findings:
    sample = select_sample(jobs, context.unfinished if context else ())
    main = sample.main
    combined = jobs.ensembles[jobs.ensembles["counts"]].merge(main[RESAMPLE].drop_duplicates())
    shown = pd.concat([main, combined], ignore_index=True)
    measured = measure_jobs(shown, predictions, top, resample=len(sample.datasets) < FEWEST_FOR_TESTS)
    evidence = None if sample.rows["failed"].all() else _evidence(sample, measured, rule, margin)
    ensembles = tuple(judge_ensembles(combined, main, measured))
    return Findings(
        jobs, sample, context, rule, margin, evidence, shown, measured, ensembles, consistency(main, measured)
    )


def _evidence(sample: Sample, measured: Measured, rule: TierScore, margin: float) -> Evidence:
    scores = score_tiers(sample, rule)
    main, few = scores.main, len(scores.main) < FEWEST_FOR_TESTS
    resampled = {
        name: resample_dataset(jobs, rule, measured) for name, jobs in sample.main.groupby("dataset") if measured.draws
    }
    each = [compare(name, main.where("dataset", name), margin, resampled.get(name)) for name in sample.datasets if few]
    return Evidence(
        scores=scores,
        overall=each[0] if len(each) == 1 else compare("all datasets", main, margin),
        tasks=_groups(main, "task", "{}", margin),
        sizes=_groups(main, "size", "{} datasets", margin),
        datasets=tuple(each) if len(each) > 1 else (),
        scarce=tuple(_scarce(scores, margin)),
        reruns=tuple(_reruns(sample, main, measured, rule, margin)),
        resampled=tuple(filter(None, resampled.values())),
        tests=_tests(sample, scores),
    )


def _groups(panel: Panel, factor: str, label: str, margin: float) -> tuple[Comparison, ...]:
    present = set(panel.subjects[factor])
    levels = [level for level in _SIZES if level in present] + sorted(present - set(_SIZES))
    return tuple(
        compare(label.format(level), panel.where(factor, level), margin) for level in levels if len(levels) > 1
    )


def _scarce(scores: Scores, margin: float) -> Iterator[Comparison]:
    least = scores.conditions.groupby("axis")["fraction"].min()
    for axis in DRAW_AXES:
        if axis in least:
            yield compare(f"{as_percent(least[axis])} of the {axis}", scores.condition(axis, least[axis]), margin)


def _reruns(sample: Sample, main: Panel, measured: Measured, rule: TierScore, margin: float) -> Iterator[Rerun]:
    panels = {}
    if sample.main["algorithm"].nunique() > len(sample.tiers):
        panels[f"tiers scored by their {rule.other} algorithm"] = score_tiers(sample, rule.other).main
    clean = set(sample.datasets) - set(sample.main.loc[sample.main["failed"], "dataset"])
    if 0 < len(clean) < len(main):
        panels["only datasets with no failure"] = main.where("dataset", *clean)
    for label, panel in panels.items():
        # With one dataset, only the other rule can be here.
        resampled = resample_dataset(sample.main, rule.other, measured) if len(main) == 1 else None
        yield Rerun(compare(label, panel, margin, resampled), _manova(panel, only=("tier",)))


def _manova(panel: Panel | None, only: tuple[str, ...] | None = None) -> Manova | None:
    if panel is None or len(panel) < FEWEST_FOR_TESTS or len(panel.tiers) < 2:
        return None
    from tierbench.analysis.stats.manova import run_manova

    return run_manova(panel, only)


def _tests(sample: Sample, scores: Scores) -> Tests | None:
    if (manova := _manova(scores.main)) is None:
        return None
    from tierbench.analysis.stats.contrasts import rank_algorithms, tier_contrasts, tier_ranks

    ranking = rank_algorithms(goodness_grid(sample.main))
    return Tests(manova, _manova(scores.richness), tier_contrasts(scores.main), tier_ranks(scores.main), ranking)
