"""Analyse a results table or compare studies, and write the answer to a folder."""

import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from tierbench.analysis.answer import Answer, make_answer
from tierbench.analysis.errors import AnalysisError
from tierbench.analysis.findings import Findings, collect_findings
from tierbench.analysis.gains.studies import ComparedStudy, StudyPair, pair_studies
from tierbench.analysis.inputs.context import (
    ANSWER_FILE,
    DEFAULT_FORMAT,
    DEFAULT_MARGIN,
    DEFAULT_TIER_SCORE,
    DEFAULT_TOP,
    StudyContext,
)
from tierbench.analysis.inputs.predictions import PredictionLoader
from tierbench.analysis.inputs.regrouping import Tiers, regroup
from tierbench.analysis.inputs.results import check_jobs
from tierbench.analysis.report.tables import build_tables, comparison_table
from tierbench.analysis.scores.measures import TopK
from tierbench.analysis.scores.tiers import TierScoreRule
from tierbench.analysis.text.research import apa_sentence
from tierbench.analysis.text.study_verdict import study_verdict
from tierbench.analysis.text.verdict import Verdict, make_verdict
from tierbench.utils.csv_safety import table_csv
from tierbench.utils.output_folder import OutputFolder

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from tierbench.analysis.report.document import Document


@dataclass(frozen=True)
class Analysis:
    """A study's answer. `answer` is what `write` puts in `answer.json`, and `tables` what it puts in `tables/`."""

    answer: Answer
    opening: Verdict = field(repr=False)
    tables: dict[str, pd.DataFrame] = field(repr=False)
    findings: Findings = field(repr=False)

    @property
    def verdict(self) -> str:
        """Return the answer in plain words."""
        return str(self.opening)

    @property
    def apa(self) -> str | None:
        """Return the MANOVA's test of tier as a sentence in APA style, if there is one."""
        tests = self.findings.evidence and self.findings.evidence.tests
        return apa_sentence(tests.manova) if tests else None

    @cached_property
    def figures(self) -> "dict[str, Figure]":
        """Return the report's figures as Matplotlib figures, by name."""
        from tierbench.analysis.report.figures.style import draw_all

        return draw_all(self._document.charts)

    def write(self, folder: str | Path, format: str = DEFAULT_FORMAT) -> Path:
        """Write the report, `answer.json` and `tables/`, and return the report's path.

        Args:
            folder: Where to write. Tables and figures that only an earlier analysis had are removed from it.
            format: "html", "markdown" or "latex".
        """
        from tierbench.analysis.report.render import FORMATS, latex_tables, render

        _check_option("format", format, FORMATS)
        output, chosen = OutputFolder(folder), FORMATS[format]
        files = {f"tables/{name}.csv": table_csv(table) for name, table in self.tables.items()}
        files[ANSWER_FILE] = f"{json.dumps(self.answer, indent=2)}\n".encode()
        files |= render(self._document, chosen) | (latex_tables(self._document) if format == "latex" else {})
        # What a paper takes from the folder outlasts a report in another format.
        sweep = ["tables/*" if format == "latex" else "tables/*.csv", *["figures/*"] * bool(chosen.figure_files)]
        output.write(files, sweep)
        return output.path / chosen.file_name

    def _repr_html_(self) -> str:
        from tierbench.analysis.report.render import notebook_html

        return notebook_html(self._document)

    @cached_property
    def _document(self) -> "Document":
        from tierbench.analysis.report.compose import compose_report

        return compose_report(self.findings, self.opening)


@dataclass(frozen=True)
class StudyComparison:
    """Each study against the first. `table` has a row for the best model, and each tier, algorithm and dataset."""

    verdict: str
    table: pd.DataFrame = field(repr=False)
    answers: Sequence[tuple[StudyPair, Verdict]] = field(repr=False)
    margin: float = field(repr=False)

    def write(self, folder: str | Path, format: str = DEFAULT_FORMAT) -> Path:
        """Write a page and `comparison.csv`, and return the page's path.

        Args:
            folder: Where to write. The page is named `comparison`, so a study's folder keeps its report.
            format: "html", "markdown" or "latex".
        """
        from tierbench.analysis.report.render import FORMATS, render

        _check_option("format", format, FORMATS)
        output, chosen = OutputFolder(folder), FORMATS[format]
        (page,) = render(self._document, chosen).values()
        name = chosen.file_name.replace("report", "comparison")
        output.write({name: page, "comparison.csv": table_csv(self.table)})
        return output.path / name

    def _repr_html_(self) -> str:
        from tierbench.analysis.report.render import notebook_html

        return notebook_html(self._document)

    @cached_property
    def _document(self) -> "Document":
        from tierbench.analysis.report.sections.studies import compose_comparison

        return compose_comparison(self.answers, self.margin)


def analyze(
    table: pd.DataFrame,
    *,
    predictions: PredictionLoader | None = None,
    context: StudyContext | None = None,
    tier_score: str = DEFAULT_TIER_SCORE,
    margin: float = DEFAULT_MARGIN,
    top: str | float = DEFAULT_TOP,
    tiers: Tiers | None = None,
) -> Analysis:
    """Analyse a table of results.

    Args:
        table: A `results.csv`, or a table with a goodness and seconds for each dataset and tier.
        predictions: Loads a job's test predictions. They add measures, and intervals for each dataset.
        context: What the study knows beyond its results, for the report.
        tier_score: Whether a tier is scored by its "best" algorithm or by their "mean".
        margin: The smallest gain in goodness that matters.
        top: The k of the measures at the top k: a number of test rows, or a share of them.
        tiers: Other tiers than the table's own.
    """
    rule = _check_rules(tier_score, margin)
    jobs = check_jobs(table)
    if tiers is not None:
        jobs, context = regroup(jobs, context, tiers)
    findings = collect_findings(jobs, predictions, context, rule, margin, TopK.parse(top))
    verdict = make_verdict(findings)
    return Analysis(make_answer(findings, verdict.headline), verdict, build_tables(findings), findings)


def compare_sides(sides: Sequence[ComparedStudy], tier_score: str, margin: float) -> StudyComparison:
    """Compare each study with the first. `tier_score` and `margin` are as in `analyze`."""
    rule = _check_rules(tier_score, margin)
    pairs = [pair_studies(sides[0], other, rule, margin) for other in sides[1:]]
    answers = [(pair, study_verdict(pair, margin)) for pair in pairs]
    verdict = "\n".join(str(answer) for _, answer in answers)
    return StudyComparison(verdict, comparison_table(pairs, margin), answers, margin)


def _check_rules(tier_score: str, margin: float) -> TierScoreRule:
    _check_option("tier score", tier_score, list(TierScoreRule))
    if not 0 <= margin < 1:
        raise AnalysisError(f"The margin is a gain in goodness, so it must be at least 0 and under 1, not {margin}.")
    return TierScoreRule(tier_score)


def _check_option(name: str, value: str, allowed: Collection[str]) -> None:
    if value not in allowed:
        raise AnalysisError(f"Unknown {name} {value!r}. Choose from {', '.join(allowed)}.")
