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
from tierbench.analysis.inputs.results import check_jobs, metrics_in
from tierbench.analysis.metrics import GOODNESS, ScoreScale
from tierbench.analysis.report.document import Cell
from tierbench.analysis.report.sections.studies import change_tables
from tierbench.analysis.scores.algorithms import algorithm_scores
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
    used = metrics_in(jobs).values()
    metrics: list[ScoreScale] = [metric for metric in used if rows[metric.name].notna().any()]
    metrics += [GOODNESS] * any(not metric.has_fixed_scale for metric in used)
    scores = [f"{metric.label} {'↑' if metric.higher_is_better else '↓'}" for metric in metrics]
    board = plain_table(["Tier", "Algorithm"], [*scores, "Time", "Failed"])
    for tier, members in rows.groupby("tier", sort=False):
        for place, row in enumerate(members.to_dict("records")):
            shown = [number(row[metric.name]) for metric in metrics]
            failed = plain_text(str(row["failures"]), "red") if row["failures"] else BLANK
            names = plain_text("" if place else tier), plain_text(row["algorithm"])
            board.add_row(*names, *shown, duration(row["seconds"], short=True), failed)
    datasets = jobs["dataset"].nunique()
    splits = f", means over {most} splits" if (most := jobs["split"].nunique()) > 1 else ""
    title = plain_text(f"Leaderboard: test scores on {count(datasets, 'dataset')}{splits}", "bold")
    footnote = plain_text("Scores are means, with a failure counted as chance. Times are geometric means.", "dim")
    return Group(title, board, *([footnote] if datasets > 1 else []))


def summary(findings: Findings, verdict: Verdict) -> RenderableType:
    """Return the verdict, and then the MANOVA for tier or the reason that there is none."""
    tests = findings.evidence and findings.evidence.tests
    manova = _manova(tests.manova) if tests else [plain_text(why_no_manova(findings), "dim")]
    ensembles = [plain_text(ensemble_sentence(each), "dim") for each in findings.ensembles]
    return Group(_verdict(verdict), *ensembles, "", *manova)


def side_by_side(answers: Sequence[tuple[StudyPair, Verdict]], margin: float) -> RenderableType:
    """Return each study's verdict against the first, and then its changes."""
    parts: list[RenderableType] = []
    for pair, answer in answers:
        parts += [
            _verdict(answer),
            _heading(f"{pair.after.study.label} against {pair.before.study.label}, with 95% intervals"),
        ]
        for table in change_tables(pair, margin):
            grid = plain_table([table.header[0]], ["Before", "After", "Change", "Outcome", "Time"])
            for name, before, after, gain, outcome, time in table.rows:
                verdict = plain_text(outcome.text, "bold" if outcome.strong else "")
                grid.add_row(_two_lines(name), before.text, after.text, _two_lines(gain), verdict, time.text)
            parts.append(grid)
    return Group(*parts)


def _two_lines(cell: Cell) -> Text:
    return Text("\n").join([plain_text(cell.text), *([plain_text(cell.detail, "dim")] if cell.detail else [])])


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
