"""Run every analysis that the data support, and collect the results."""

from collections.abc import Iterator
from dataclasses import dataclass

import pandas as pd

from tierbench.analysis.gains.one_dataset import DatasetBootstrap, bootstrap_dataset
from tierbench.analysis.gains.paired import EnsembleGain, ensemble_gains
from tierbench.analysis.gains.tiers import TierComparison, compare_tiers
from tierbench.analysis.inputs.complete_jobs import CompleteJobs, select_complete_jobs
from tierbench.analysis.inputs.context import DatasetInfo, StudyContext
from tierbench.analysis.inputs.predictions import PredictionLoader
from tierbench.analysis.inputs.results import DRAW_AXES, RESAMPLE, JobTable, as_percent
from tierbench.analysis.metrics import Metric, task_metrics
from tierbench.analysis.scores.algorithms import consistency, goodness_grid
from tierbench.analysis.scores.measures import TopK
from tierbench.analysis.scores.prediction_scan import PredictionScan, scan_predictions
from tierbench.analysis.scores.tiers import TierScoreRule, TierScores, score_tiers
from tierbench.analysis.stats.design import TierPanel
from tierbench.analysis.stats.results import FEWEST_FOR_TESTS, AlgorithmRanking, Contrast, Manova, RankTest

_SIZES = ("small", "medium", "large")


@dataclass(frozen=True)
class TierTests:
    """The statistical tests across datasets. `richness` is the MANOVA of the draws."""

    manova: Manova
    richness: Manova | None
    contrasts: list[Contrast]
    ranks: list[RankTest]
    ranking: AlgorithmRanking | None


@dataclass(frozen=True)
class SensitivityCheck:
    """The main comparison, repeated under another reasonable rule."""

    comparison: TierComparison
    manova: Manova | None


@dataclass(frozen=True)
class TierEvidence:
    """The tiers compared: overall, by group of datasets, on each dataset if they are few, and on small draws."""

    scores: TierScores
    overall: TierComparison
    tasks: tuple[TierComparison, ...]
    sizes: tuple[TierComparison, ...]
    datasets: tuple[TierComparison, ...]
    small_draws: tuple[TierComparison, ...]
    sensitivity: tuple[SensitivityCheck, ...]
    bootstraps: tuple[DatasetBootstrap, ...]
    tests: TierTests | None

    @property
    def situations(self) -> tuple[TierComparison, ...]:
        return (*(self.datasets or (*self.tasks, *self.sizes)), *self.small_draws)


@dataclass(frozen=True)
class Findings:
    """All that the tables, verdict and report are made from. `evidence` is None until a dataset has finished.

    `reported` are the jobs of the main analysis and their ensembles.
    """

    jobs: JobTable
    complete: CompleteJobs
    context: StudyContext | None
    tier_score: TierScoreRule
    margin: float
    evidence: TierEvidence | None
    reported: pd.DataFrame
    scan: PredictionScan
    ensembles: tuple[EnsembleGain, ...]
    consistency: pd.DataFrame

    @property
    def metrics(self) -> list[Metric]:
        """Return the metrics that the report explains, which cover both tasks."""
        return task_metrics(self.jobs.rows["metric"])

    @property
    def dataset_infos(self) -> dict[str, DatasetInfo]:
        return {info.name: info for info in self.context.datasets} if self.context else {}


def collect_findings(
    jobs: JobTable,
    predictions: PredictionLoader | None,
    context: StudyContext | None,
    rule: TierScoreRule,
    margin: float,
    top: TopK,
) -> Findings:
    """Compare the tiers and the ensembles on the jobs that are complete."""
    complete = select_complete_jobs(jobs, context.unfinished if context else ())
    main = complete.main
    combined = jobs.ensembles[jobs.ensembles["scored"]].merge(main[RESAMPLE].drop_duplicates())
    reported = pd.concat([main, combined], ignore_index=True)
    scan = scan_predictions(reported, predictions, top, resample=len(complete.datasets) < FEWEST_FOR_TESTS)
    evidence = None if complete.rows["failed"].all() else _evidence(complete, scan, rule, margin)
    ensembles = tuple(ensemble_gains(combined, main, scan))
    return Findings(jobs, complete, context, rule, margin, evidence, reported, scan, ensembles, consistency(main, scan))


def _evidence(complete: CompleteJobs, scan: PredictionScan, rule: TierScoreRule, margin: float) -> TierEvidence:
    scores = score_tiers(complete, rule)
    main, bootstraps, each = scores.main, [], []
    if len(main) < FEWEST_FOR_TESTS:
        for name, jobs in complete.main.groupby("dataset"):
            bootstraps.append(bootstrap_dataset(jobs, rule, scan))
            each.append(compare_tiers(name, main.where("dataset", name), margin, bootstraps[-1]))
    return TierEvidence(
        scores=scores,
        overall=each[0] if len(each) == 1 else compare_tiers("all datasets", main, margin),
        tasks=_compare_by(main, "task", "{}", margin),
        sizes=_compare_by(main, "size", "{} datasets", margin),
        datasets=tuple(each) if len(each) > 1 else (),
        small_draws=tuple(_small_draws(scores, margin)),
        sensitivity=tuple(_sensitivity_checks(complete, main, scan, rule, margin)),
        bootstraps=tuple(filter(None, bootstraps)),
        tests=_tests(complete, scores),
    )


def _compare_by(panel: TierPanel, factor: str, label: str, margin: float) -> tuple[TierComparison, ...]:
    present = set(panel.subjects[factor])
    levels = [level for level in _SIZES if level in present] + sorted(present - set(_SIZES))
    groups = (compare_tiers(label.format(level), panel.where(factor, level), margin) for level in levels)
    return tuple(groups) if len(levels) > 1 else ()


def _small_draws(scores: TierScores, margin: float) -> Iterator[TierComparison]:
    least = scores.conditions.groupby("axis")["fraction"].min()
    for axis in DRAW_AXES:
        if axis in least:
            yield compare_tiers(f"{as_percent(least[axis])} of the {axis}", scores.condition(axis, least[axis]), margin)


def _sensitivity_checks(
    complete: CompleteJobs, main: TierPanel, scan: PredictionScan, rule: TierScoreRule, margin: float
) -> Iterator[SensitivityCheck]:
    panels = {}
    if complete.main["algorithm"].nunique() > len(complete.tiers):
        panels[f"tiers scored by their {rule.other} algorithm"] = score_tiers(complete, rule.other).main
    clean = set(complete.datasets) - set(complete.main.loc[complete.main["failed"], "dataset"])
    if 0 < len(clean) < len(main):
        panels["only datasets with no failure"] = main.where("dataset", *clean)
    for label, panel in panels.items():
        # With one dataset, only the other rule can be here.
        bootstrap = bootstrap_dataset(complete.main, rule.other, scan) if len(main) == 1 else None
        yield SensitivityCheck(compare_tiers(label, panel, margin, bootstrap), _manova(panel, only=("tier",)))


def _manova(panel: TierPanel | None, only: tuple[str, ...] | None = None) -> Manova | None:
    if panel is None or len(panel) < FEWEST_FOR_TESTS or len(panel.tiers) < 2:
        return None
    from tierbench.analysis.stats.manova import run_manova

    return run_manova(panel, only)


def _tests(complete: CompleteJobs, scores: TierScores) -> TierTests | None:
    if (manova := _manova(scores.main)) is None:
        return None
    from tierbench.analysis.stats.contrasts import rank_algorithms, tier_contrasts, tier_ranks

    ranking = rank_algorithms(goodness_grid(complete.main))
    return TierTests(manova, _manova(scores.richness), tier_contrasts(scores.main), tier_ranks(scores.main), ranking)
