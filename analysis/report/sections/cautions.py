"""The section of cautions about the results."""

from collections.abc import Iterator

import pandas as pd

from tierbench.analysis.findings import Findings
from tierbench.analysis.inputs.results import RESAMPLE, machine_types
from tierbench.analysis.metrics import GOODNESS
from tierbench.analysis.report.document import Block, Bullets, Cell, Paragraph, data_table
from tierbench.analysis.scores.tiers import TierScoreRule, scoring_jobs
from tierbench.analysis.text.sentences import omission_sentences
from tierbench.utils.formatting import count, listing


def cautions_section(findings: Findings) -> Iterator[Block]:
    if general := [
        *omission_sentences(findings.complete.omissions),
        *_general_cautions(findings),
        *_other_rules(findings),
    ]:
        yield Bullets(general)
    notes = [(name, note) for name, info in findings.dataset_infos.items() for note in info.cautions]
    notes += [*_sampling_notes(findings), *_range_edge_notes(findings)]
    if notes:
        yield notes_by_dataset(findings, "By dataset", "Caution", notes)
    elif not general:
        yield Paragraph("The results table gives no cause for caution.")


def notes_by_dataset(findings: Findings, title: str, heading: str, notes: list[tuple[str, str]]) -> Block:
    if len({*findings.jobs.rows["dataset"].unique(), *(name for name, _ in notes)}) == 1:
        return Bullets([note for _, note in notes])
    names, texts = zip(*sorted(notes, key=lambda note: note[0]), strict=True)
    return data_table(title, "", {"Dataset": map(Cell, names), heading: map(Cell, texts)})


def _general_cautions(findings: Findings) -> Iterator[str]:
    if len(names := machine_types(findings.jobs.rows)) > 1:
        yield f"The jobs ran on {len(names)} types of machine, so their times may not compare: {listing(names)}."
    if missing := findings.scan.missing:
        yield f"The predictions of {count(missing, 'job')} are missing, and so are the measures that need them."
    main = findings.complete.main
    winners = scoring_jobs(main[~main["failed"]], TierScoreRule.BEST)
    unranked = winners[winners.duplicated([*RESAMPLE, "tier"])]["dataset"].nunique()
    if findings.tier_score is TierScoreRule.BEST and unranked:
        yield (
            f"On {count(unranked, 'dataset')} a tier has no cross-validation scores to pick its best algorithm by, "
            "so it scores the mean of those that finished. Picking by test score would flatter it."
        )
    if findings.evidence and findings.evidence.overall.scale is GOODNESS:
        meanings = listing([f"{metric.skill_name} for {metric.task}" for metric in findings.metrics])
        yield f"Goodness is {meanings}. Gaps between the tasks are descriptive."


def _other_rules(findings: Findings) -> Iterator[str]:
    """Yield where another reasonable rule gives another finding."""
    if (evidence := findings.evidence) is None:
        return
    for check in evidence.sensitivity:
        other, tests = check.comparison, evidence.tests
        if other.finding is not evidence.overall.finding and other.has_intervals:
            yield f"With {other.label}, the finding would be “{other.finding.replace('_', ' ')}”."
        elif tests and check.manova:
            shown = check.manova.is_significant("tier", "goodness")
            if shown != tests.manova.is_significant("tier", "goodness"):
                yield f"With {other.label}, the difference in goodness {'becomes' if shown else 'is not'} significant."


def _sampling_notes(findings: Findings) -> Iterator[tuple[str, str]]:
    """Yield a note wherever only a sample of the rows was used, going by each dataset's first split."""
    jobs = findings.complete.main
    jobs = jobs[~jobs["failed"]].drop_duplicates(["dataset", "algorithm"])
    sentences = {
        "rows_used": "Only {:,.0f} of the {:,.0f} training rows were used by {}.",
        "tuned_on": "A sample of {:,.0f} of the {:,.0f} training rows was used to tune {}.",
    }
    for column, sentence in sentences.items():
        sampled = jobs[jobs[column] < jobs["n_train"]]
        for (dataset, used, available), group in sampled.groupby(["dataset", column, "n_train"]):
            yield dataset, sentence.format(used, available, listing(list(group["algorithm"])))
    for job in jobs[(jobs["axis"] == "full") & (jobs["split"] == "0")].drop_duplicates("dataset").itertuples():
        if (info := findings.dataset_infos.get(job.dataset)) and job.n_test < (held_out := info.rows - job.n_train):
            sizes = f"{job.n_test:,.0f} of the {held_out:,.0f}"
            yield job.dataset, f"Every algorithm was scored on one sample of {sizes} test rows."


def _range_edge_notes(findings: Findings) -> Iterator[tuple[str, str]]:
    edges = pd.DataFrame(findings.context.edges if findings.context else [], columns=["dataset", "algorithm", "name"])
    for dataset, group in edges.groupby("dataset"):
        settings = [f"{algorithm} ({', '.join(names)})" for algorithm, names in group.groupby("algorithm")["name"]]
        yield dataset, f"Tuned to the edge of the range, so a wider one might do better: {listing(settings)}."
