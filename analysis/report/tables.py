"""The findings as tables of plain numbers."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import astuple, fields
from typing import Any

import numpy as np
import pandas as pd

from tierbench.analysis.findings import Findings, TierEvidence, TierTests
from tierbench.analysis.gains.paired import EnsembleGain
from tierbench.analysis.gains.studies import StudyPair
from tierbench.analysis.gains.tiers import TierComparison
from tierbench.analysis.metrics import ScoreScale
from tierbench.analysis.scores.algorithms import algorithm_scores, kept_features
from tierbench.analysis.stats import results

# Every table that an analysis can write. One that a later analysis lacks is stale, and is removed.
TABLE_NAMES = (
    *("manova", "effects", "univariate", "contrasts", "ranks", "checks"),
    *("richness_manova", "richness_effects", "richness_univariate"),
    *("tier_scores", "algorithm_scores", "tier_gains", "side_by_side"),
    *("measures", "consistency", "ensembles", "kept_features", "money"),
)
_GAIN = ("measure", "difference", "ci_low", "ci_high")


def build_tables(findings: Findings) -> dict[str, pd.DataFrame]:
    evidence = findings.evidence
    if evidence is None:
        return {}
    tables = {
        "tier_scores": _tier_scores(evidence),
        "tier_gains": _tier_gains((evidence.overall, *evidence.situations)),
    }
    optional = {
        "algorithm_scores": pd.DataFrame() if findings.jobs.tier_level else algorithm_scores(findings.reported),
        "side_by_side": _models(evidence),
        "money": _money(evidence),
        "measures": findings.scan.table,
        "consistency": findings.consistency,
        "ensembles": _ensembles(findings.ensembles),
        "kept_features": kept_features(findings.complete.main),
    }
    tables |= {name: table for name, table in optional.items() if not table.empty}
    return tables | dict(_test_tables(evidence.tests) if evidence.tests else ())


def comparison_table(pairs: Sequence[StudyPair], margin: float) -> pd.DataFrame:
    """Return a row for each change of each study against the first."""
    rows = [
        [
            *(pair.after.study.label, pair.before.study.label, level, name, each.datasets),
            *(*_gain(each.gain, each.scale), str(each.outcome(margin))),
            *(each.seconds_after, each.seconds_before, each.time_ratio),
            *(*each.scores[::-1], *(pair.models(level, name)[::-1] or (None, None))),
        ]
        for pair in pairs
        for level, changes in pair.changes.items()
        for name, each in changes.items()
    ]
    columns = ["study", "against", "level", "name", "datasets", *_GAIN, "outcome"]
    columns += ["seconds", "seconds_against", "time_ratio", "score", "score_against", "model", "model_against"]
    return pd.DataFrame(rows, columns=columns)


def _test_tables(tests: TierTests) -> Iterator[tuple[str, pd.DataFrame]]:
    yield "contrasts", _frame(results.Contrast, tests.contrasts)
    yield "ranks", _frame(results.RankTest, tests.ranks)
    yield "checks", _frame(results.AssumptionCheck, tests.manova.checks)
    for prefix, manova in (("", tests.manova), ("richness_", tests.richness)):
        if manova:
            yield f"{prefix}manova", _frame(results.MultivariateTest, manova.statistics)
            yield f"{prefix}effects", _frame(results.EffectTest, manova.effects)
            yield f"{prefix}univariate", _frame(results.UnivariateTest, manova.univariate)


def _frame(record: type[Any], rows: Iterable[Any]) -> pd.DataFrame:
    cells = [[np.nan if cell is None else cell for cell in astuple(row)] for row in rows]
    return pd.DataFrame(cells, columns=[field.name for field in fields(record)])


def _tier_scores(evidence: TierEvidence) -> pd.DataFrame:
    """Return the tier scores as a tier-level table, which `bench analyze` accepts."""
    scores = evidence.scores.conditions
    columns = ["dataset", "task", "size", "tier", "tier_rank", "axis", "fraction", "goodness"]
    return scores[columns].assign(seconds=np.exp(scores["log_seconds"]))


def _bounds(estimate: results.Estimate) -> list[float]:
    return [estimate.value, *((estimate.low, estimate.high) if estimate.has_interval else (np.nan, np.nan))]


def _gain(gain: results.Estimate, scale: ScoreScale) -> list[Any]:
    """Return the cells of the `_GAIN` columns, in the metric's own units."""
    return [scale.name, *_bounds(gain.scaled(scale.span))]


def _tier_gains(comparisons: Sequence[TierComparison]) -> pd.DataFrame:
    rows = [
        [
            each.label,
            each.datasets,
            each.choice,
            *pair,
            *_gain(gain, each.scale),
            each.time_ratio(*pair),
            each.recommended,
            str(each.finding),
        ]
        for each in comparisons
        for pair, gain in each.gains.items()
    ]
    columns = ["situation", "datasets", "choice", "tier", "against", *_GAIN, "time_ratio", "recommended", "finding"]
    return pd.DataFrame(rows, columns=columns)


def _ensembles(ensembles: Sequence[EnsembleGain]) -> pd.DataFrame:
    rows = []
    for each in ensembles:
        change, seconds = each.change, [each.change.seconds_after, each.change.seconds_before, each.tier_seconds]
        rows.append([each.tier, each.name, change.datasets, *_gain(change.gain, change.scale), *seconds])
    columns = ["tier", "ensemble", "datasets", *_GAIN, "seconds", "best_member_seconds", "tier_seconds"]
    return pd.DataFrame(rows, columns=columns)


def _models(evidence: TierEvidence) -> pd.DataFrame:
    rows = [
        [
            *(each.dataset, model.tier, model.algorithm, each.metric.name, *_bounds(model.score)),
            *(each.unit.name.lower(), *_bounds(model.business), model.seconds),
        ]
        for each in evidence.intervals
        for model in evidence.models.get(each.dataset, ())
    ]
    columns = ["dataset", "tier", "algorithm", "metric", "score", "score_low", "score_high"]
    return pd.DataFrame(rows, columns=[*columns, "unit", "value", "value_low", "value_high", "seconds"])


def _money(evidence: TierEvidence) -> pd.DataFrame:
    rows = [
        [
            *(dataset, model.tier, name, *_bounds(model.profit), *_bounds(model.gain), model.share),
            *(model.policy.threshold, None if money.prices.are_for_actions else model.policy.offset),
        ]
        for dataset, money in evidence.money.items()
        for name, model in money.models.items()
    ]
    amounts = [f"{name}{end}" for name in ("profit", "gain") for end in ("", "_low", "_high")]
    return pd.DataFrame(rows, columns=["dataset", "tier", "algorithm", *amounts, "share", "threshold", "offset"])
