"""The way in: from a results table to an analysis that can be read or written."""

from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from tierbench.analysis.errors import AnalysisError
from tierbench.analysis.findings import Findings, find
from tierbench.analysis.inputs.context import StudyContext
from tierbench.analysis.inputs.predictions import PredictionLoader
from tierbench.analysis.inputs.results import check_jobs
from tierbench.analysis.report.tables import build_tables
from tierbench.analysis.scores.measures import Top
from tierbench.analysis.scores.tiers import TierScore
from tierbench.analysis.text.verdict import Verdict, reach_verdict
from tierbench.utils.output_folder import OutputFolder

if TYPE_CHECKING:
    from tierbench.analysis.report.render import Format


@dataclass(frozen=True)
class Analysis:
    """A study's answer. `tables` holds what `write` puts in `tables/`, by file name without `.csv`."""

    answer: Verdict
    tables: dict[str, pd.DataFrame] = field(repr=False)
    findings: Findings = field(repr=False)

    @property
    def verdict(self) -> str:
        """The answer in plain words."""
        return str(self.answer)

    def write(self, folder: str | Path, format: str = "html") -> Path:
        """Write `tables/` and the report as html, markdown or latex, and return the report's path."""
        from tierbench.analysis.report.files import write_report

        return write_report(self.findings, self.answer, self.tables, OutputFolder(folder), report_format(format))


def analyze(
    table: pd.DataFrame,
    *,
    predictions: PredictionLoader | None = None,
    context: StudyContext | None = None,
    tier_score: str = "best",
    margin: float = 0.01,
    top: str | float = "10%",
) -> Analysis:
    """Analyse a `results.csv`, or a table with a goodness and seconds for each dataset and tier.

    `predictions` give more measures, and intervals to a study of fewer than six datasets. `tier_score` scores a tier by
    its `best` algorithm or by their `mean`. `margin` is the smallest gain that matters, in goodness: 0.01 is 0.005 in
    AUC, or 0.01 in NMSE. `top` is the k of the measures at the top k: a number of test rows, or a share of them.
    """
    check_rules(tier_score, margin)
    findings = find(check_jobs(table), predictions, context, TierScore(tier_score), margin, Top.parse(top))
    return Analysis(reach_verdict(findings), build_tables(findings), findings)


def check_rules(tier_score: str, margin: float) -> None:
    _check_option("tier score", tier_score, list(TierScore))
    if not 0 <= margin < 1:
        raise AnalysisError(f"The margin is a gain in goodness, so it must be at least 0 and under 1, not {margin}.")


def report_format(name: str) -> "Format":
    from tierbench.analysis.report.render import FORMATS

    _check_option("format", name, FORMATS)
    return FORMATS[name]


def _check_option(name: str, value: str, allowed: Collection[str]) -> None:
    if value not in allowed:
        raise AnalysisError(f"Unknown {name} {value!r}. Choose from {', '.join(allowed)}.")
