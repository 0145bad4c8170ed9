"""Results for the terminal. Every name goes in as `Text`, so Rich never reads it as markup."""

from collections.abc import Iterator, Sequence

import pandas as pd
from rich import box
from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from tierbench.analysis.findings import Findings
from tierbench.analysis.gains.studies import StudyPair
from tierbench.analysis.inputs.results import check_jobs
from tierbench.analysis.metrics import METRICS
from tierbench.analysis.report.sections.studies import change_tables
from tierbench.analysis.scores.algorithms import algorithm_scores
from tierbench.analysis.scores.tiers import TierScoreRule, scoring_jobs
from tierbench.analysis.stats.results import Manova
from tierbench.analysis.text.formatting import p_value
from tierbench.analysis.text.sentences import ensemble_sentence, model_sentence, tier_sentence, why_no_manova
from tierbench.analysis.text.verdict import Verdict
from tierbench.utils.formatting import BLANK, count, duration, number, printable


def leaderboard(table: pd.DataFrame) -> RenderableType:
    """Return each algorithm's mean scores, time and failures, on the full variants."""
    jobs = None if table.empty else check_jobs(table).full_variants
    if jobs is None or jobs.empty:
        return plain_text("No job on a full dataset has finished.")
    rows = algorithm_scores(jobs)
    metrics = [metric for metric in METRICS.values() if rows[metric.name].notna().any()]
    best = {metric.name: rows[metric.name].agg("max" if metric.higher_is_better else "min") for metric in metrics}
    scores = [f"{metric.label} {'↑' if metric.higher_is_better else '↓'}" for metric in metrics]
    board = plain_table(["Tier", "Algorithm"], [*scores, "Time", "Failed"])
    for tier, members in rows.groupby("tier", sort=False):
        for place, row in enumerate(members.to_dict("records")):
            shown = [plain_text(number(row[name]), "bold green" if row[name] == best[name] else "") for name in best]
            failed = plain_text(str(row["failures"]), "red") if row["failures"] else BLANK
            names = plain_text("" if place else tier), plain_text(row["algorithm"])
            board.add_row(*names, *shown, duration(row["seconds"], short=True), failed)
    datasets = jobs["dataset"].nunique()
    splits = f", means over {most} splits" if (most := jobs["split"].nunique()) > 1 else ""
    title = plain_text(f"Leaderboard: test scores on {count(datasets, 'dataset')}{splits}", "bold")
    footnote = plain_text("Scores are means, with a failure counted as chance. Times are geometric means.", "dim")
    return Group(title, board, footnote if datasets > 1 else _winners(jobs[~jobs["ensemble"]]))


def _winners(jobs: pd.DataFrame) -> Text:
    chosen = scoring_jobs(jobs.sort_values("tier_rank"), TierScoreRule.BEST).groupby("tier", sort=False)["algorithm"]
    names = ", ".join(map(" or ".join, chosen.unique()))
    return plain_text(f"Best in their tiers by cross-validation: {names}.", "dim")


def summary(findings: Findings, verdict: Verdict) -> RenderableType:
    """Return the MANOVA for tier, or the reason that there is none, and then the verdict."""
    tests = findings.evidence and findings.evidence.tests
    manova = _manova(tests.manova) if tests else [plain_text(why_no_manova(findings))]
    ensembles = [plain_text(ensemble_sentence(each), "dim") for each in findings.ensembles]
    return Group(*manova, _verdict(verdict), *ensembles)


def side_by_side(answers: Sequence[tuple[StudyPair, Verdict]], margin: float) -> RenderableType:
    """Return each study's changes against the first, and then its verdict."""
    parts: list[RenderableType] = []
    for pair, answer in answers:
        parts.append(_heading(f"{pair.after.study.label} against {pair.before.study.label}"))
        for table in change_tables(pair, margin):
            grid = plain_table([table.header[0]], ["Change", "95% interval", "Outcome", "Time"])
            for name, gain, outcome, time in table.rows:
                verdict = plain_text(outcome.text, "bold" if outcome.strong else "")
                grid.add_row(plain_text(name.text), gain.text, gain.detail or BLANK, verdict, time.text)
            parts.append(grid)
        parts.append(_verdict(answer))
    return Group(*parts)


def _verdict(answer: Verdict) -> RenderableType:
    points = Table.grid(padding=(0, 1))
    for mark, style, sentences in (("•", "", answer.reasons), ("!", "yellow", answer.caveats)):
        for sentence in sentences:
            points.add_row(plain_text(mark, style), plain_text(str(sentence), style))
    return Group(_heading(answer.headline), points)


def _heading(text: str) -> RenderableType:
    return Padding(plain_text(text, "bold"), (1, 0, 0, 0), expand=False)


def _manova(manova: Manova) -> Iterator[RenderableType]:
    yield plain_text("Repeated-measures MANOVA: goodness and log time by tier", "bold")
    table = plain_table(["Effect"], ["Pillai", "F", "df", "p (Pillai)", "p (sign-flip)"])
    for effect in manova.effects:
        if effect.effect.endswith("tier"):
            row = manova.pillai(effect.effect)
            cells = [number(row.statistic), number(row.approx_f, 2), f"{row.num_df:g}, {row.den_df:g}"] if row else []
            table.add_row(effect.effect, *(cells or [BLANK] * 3), p_value(effect.p_pillai), p_value(effect.p_sign_flip))
    yield table
    yield plain_text(model_sentence(manova), "dim")
    yield plain_text(tier_sentence(manova))


def plain_table(labels: list[str], numbers: list[str]) -> Table:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for header in labels:
        table.add_column(header, overflow="fold")
    for header in numbers:
        table.add_column(header, justify="right", no_wrap=True)
    return table


def plain_text(text: str, style: str = "") -> Text:
    return Text(printable(text), style)
