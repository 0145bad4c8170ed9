"""The report's opening: a card for each tier, the models side by side, and where the choice changes."""

from collections.abc import Callable, Iterator

from tierbench.analysis.findings import Findings, TierEvidence
from tierbench.analysis.gains.one_dataset import DatasetBootstrap
from tierbench.analysis.gains.tiers import TierComparison
from tierbench.analysis.metrics import METRICS
from tierbench.analysis.report.document import Block, Cell, Table, TierCard
from tierbench.analysis.report.figures.style import Palette
from tierbench.analysis.report.sections import cells
from tierbench.analysis.scores.prediction_scan import BusinessUnit
from tierbench.analysis.scores.tiers import TierScoreRule, scoring_jobs
from tierbench.analysis.text.formatting import direction_sentence, goodness_definition
from tierbench.utils.formatting import count, duration, listing, number, rounded


def tier_cards(findings: Findings, evidence: TierEvidence, palette: Palette, chosen: str | None) -> Iterator[TierCard]:
    scores, overall = evidence.scores.main.rows, evidence.overall
    for tier in overall.tiers:
        means = scores[scores["tier"] == tier].groupby("metric")["score"].mean().dropna()
        facts = [Cell(number(mean), detail=METRICS[name].label) for name, mean in means.items()]
        if len(facts) != 1:
            facts.insert(0, Cell(number(overall.goodness[tier]), detail="goodness"))
        facts.append(Cell(duration(overall.seconds[tier], short=True), detail="time"))
        yield TierCard(tier, palette.colour(tier), tier == chosen, _members(findings, tier), facts)


def _members(findings: Findings, tier: str) -> str:
    if findings.jobs.tier_level:
        return ""
    jobs = findings.complete.main[findings.complete.main["tier"] == tier]
    if jobs["failed"].all():
        return "every job failed"
    names, winners = list(jobs["algorithm"].unique()), scoring_jobs(jobs, findings.tier_score)["algorithm"].unique()
    if len(findings.complete.datasets) == 1 and len(winners) == 1 < len(names):
        return f"{winners[0]}, best of {len(names)}"
    return ", ".join(names)


def explain_scores(findings: Findings) -> str:
    used = set(findings.complete.rows["metric"])
    parts = [metric.explanation for metric in findings.metrics if metric.name in used]
    if len(used) > 1 or findings.jobs.tier_level:
        parts.append(f"{goodness_definition(findings.metrics)}: 0 for a guess, and 1 when perfect.")
    if not findings.jobs.tier_level:
        by_best = findings.tier_score is TierScoreRule.BEST
        whose = "all of a tier's algorithms" if by_best else "a tier's average algorithm"
        parts.append(f"Time is what it takes to tune and fit {whose} on one dataset.")
    return " ".join(parts)


def models_section(findings: Findings, evidence: TierEvidence, palette: Palette) -> Iterator[Block]:
    for dataset in evidence.bootstraps:
        heading, meaning, text = _business_terms(findings, dataset)
        rows = [
            [
                Cell(model.algorithm, detail="best net" if model.best_net else "", colour=palette.colour(model.tier)),
                cells.with_interval(model.business, text),
                cells.with_interval(model.score, number),
                cells.time(model.seconds),
            ]
            for model in dataset.models
        ]
        sentence = f"{meaning} Ranges are 95% intervals, from {count(dataset.test_rows, 'test row')}"
        sentence += f" in each of {dataset.splits} splits." if dataset.splits > 1 else "."
        title = dataset.dataset if evidence.datasets else ""
        yield Table(title, sentence, ["Model", heading, dataset.metric.label, "Time"], rows)


def _business_terms(findings: Findings, dataset: DatasetBootstrap) -> tuple[str, str, Callable[[float], str]]:
    top = findings.scan.top
    info, heading = findings.dataset_infos.get(dataset.dataset), dataset.unit.value.format(top=top)
    if dataset.unit is BusinessUnit.ERROR:
        target = f"“{info.target}”" if info else "the target"
        return heading, f"The typical error is the mean miss in the units of {target}. Lower is better.", rounded
    if dataset.unit is BusinessUnit.CORRECT:
        return heading, "How often the class with the highest score is the true one.", "{:.1%}".format
    cases = f"cases in which “{info.target}” is “{info.classes[-1]}”" if info and info.classes else "positive cases"
    places = top.n_rows(dataset.test_rows)
    meaning = f"Act on the {count(places, 'row')} that a model scores highest, and you reach this share of all {cases}."
    return heading, f"{meaning} Picking at random reaches {places / dataset.test_rows:.1%}.", "{:.1%}".format


def situations_section(findings: Findings, evidence: TierEvidence, palette: Palette) -> Iterator[Block]:
    overall = evidence.overall
    others = (*evidence.situations, *(check.comparison for check in evidence.sensitivity))
    if len(overall.tiers) < 2 or not others:
        return
    first, *higher = overall.tiers
    rows = [_situation(each, palette, overall.choice) for each in (overall, *others)]
    sentence = f"The change from the {first} tier to {listing(higher)}, and the multiple of its time."
    sentence += f" {direction_sentence(findings.metrics)}"
    if any(each.has_intervals for each in (overall, *others)):
        sentence += " Ranges are 95% intervals."
    if not all(each.has_intervals for each in (overall, *others)):
        sentence += " A row with no range rests on averages alone, so take its choice as a hint."
    yield Table("", sentence, ["Situation", "Choice", *(name for tier in higher for name in (tier, "Time"))], rows)


def _situation(each: TierComparison, palette: Palette, usual_choice: str) -> list[Cell]:
    first, *higher = each.tiers
    doubt = "for now" if each.undecided_rival else ""
    row = [
        Cell(each.label, detail=count(each.datasets, "dataset") if each.datasets > 1 else ""),
        Cell(each.choice, detail=doubt, colour=palette.colour(each.choice), strong=each.choice != usual_choice),
    ]
    for tier in higher:
        row += [cells.gain(each.gain(tier, first), each.scale), cells.multiple(each.time_ratio(tier, first))]
    return row
