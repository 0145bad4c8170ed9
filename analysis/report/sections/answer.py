"""The report's opening: a card for each tier, the models side by side, and the answer in other situations."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from tierbench.analysis.findings import Findings, TierEvidence
from tierbench.analysis.gains.one_dataset import DatasetIntervals
from tierbench.analysis.gains.tiers import Finding, TierComparison
from tierbench.analysis.inputs.context import INCUMBENT
from tierbench.analysis.inputs.results import metrics_in
from tierbench.analysis.report.document import Block, Cell, SummaryCard, Table, data_table
from tierbench.analysis.report.figures.style import Palette
from tierbench.analysis.report.sections import cells
from tierbench.analysis.scores.algorithms import algorithm_scores
from tierbench.analysis.scores.prediction_scan import BusinessUnit
from tierbench.analysis.text.formatting import direction_sentence, goodness_definition, positive_cases, the_tier
from tierbench.utils.formatting import BLANK, count, duration, listing, number, rounded


def winner_cards(findings: Findings, evidence: TierEvidence, palette: Palette) -> Iterator[SummaryCard]:
    """Yield a card for each tier, with the scores and the time of its best model alone."""
    overall, scores = evidence.decisive, algorithm_scores(findings.complete.main).set_index("algorithm")
    metrics = metrics_in(findings.complete.main)
    for tier in overall.tiers:
        if (name := overall.winners.get(tier)) is None:
            yield SummaryCard(tier, palette.colour(tier), False, "every job failed", [])
            continue
        own, members = scores.loc[name].dropna(), int((scores["tier"] == tier).sum())
        facts = [Cell(number(own[each]), detail=metric.label) for each, metric in metrics.items() if each in own]
        if len(facts) != 1:
            facts.insert(0, Cell(number(own["goodness"]), detail="goodness"))
        if money := evidence.only_money:
            label, sign = ("profit", 1) if money.prices.are_for_actions else ("cost", -1)
            facts.insert(0, Cell(rounded(sign * overall.goodness[tier]), detail=f"{label} per 1,000"))
        if tier == INCUMBENT:
            yield SummaryCard(name, palette.colour(tier), tier == overall.choice, "in use now", facts)
            continue
        facts.append(Cell(duration(own["seconds"], short=True), detail="time"))
        note = "" if findings.jobs.tier_level else f"{tier} tier{f', best of {members}' if members > 1 else ''}"
        yield SummaryCard(name, palette.colour(tier), tier == overall.choice, note, facts)


def explain_scores(findings: Findings) -> str:
    used = set(findings.complete.rows["metric"])
    parts = [metric.explanation for metric in findings.metrics if metric.name in used]
    if len(used) > 1 or findings.jobs.tier_level:
        parts.append(f"{goodness_definition(findings.metrics)}: 0 for a guess, and 1 when perfect.")
    if not findings.jobs.tier_level:
        parts.append("Time is what it takes to tune and fit a model once.")
    if weights := sorted({f"“{info.weight}”" for info in findings.dataset_infos.values() if info.weight}):
        parts.append(f"Rows are weighted by {listing(weights)}.")
    is_priced = findings.evidence and findings.evidence.only_money
    if len(findings.complete.tiers) > 1 and not findings.jobs.tier_level and not is_priced:
        parts.append("A gain can differ from the gap between these scores, since it allows for the luck of picking.")
    return " ".join(parts)


def models_section(findings: Findings, evidence: TierEvidence, palette: Palette) -> Iterator[Block]:
    for dataset in evidence.intervals if evidence.models else ():
        heading, meaning, text = _business_terms(findings, dataset)
        rows = [
            [
                Cell(model.algorithm, detail="best net" if model.best_net else "", colour=palette.colour(model.tier)),
                cells.with_interval(model.business, text),
                cells.with_interval(model.score, number),
                cells.time(model.seconds),
            ]
            for model in evidence.models[dataset.dataset]
        ]
        basis = "These are each model's own scores" + ("" if dataset.shortage else ", with 95% intervals")
        sentence = f"{meaning} {basis}, from {count(dataset.test_rows, 'test row')}"
        sentence += f" in each of {dataset.splits} splits." if dataset.splits > 1 else "."
        title = dataset.dataset if evidence.datasets else ""
        yield Table(title, sentence, ["Model", heading, dataset.metric.label, "Time"], rows)


def _business_terms(findings: Findings, dataset: DatasetIntervals) -> tuple[str, str, Callable[[float], str]]:
    top = findings.scan.top
    info, heading = findings.dataset_infos.get(dataset.dataset), dataset.unit.value.format(top=top)
    if dataset.unit is BusinessUnit.ERROR:
        target = f"“{info.target}”" if info else "the target"
        return heading, f"The typical error is the mean miss in the units of {target}. Lower is better.", rounded
    if dataset.unit is BusinessUnit.CORRECT:
        return heading, "How often the class with the highest score is the true one.", "{:.1%}".format
    cases = positive_cases(info)
    places = top.n_rows(dataset.test_rows)
    meaning = f"Act on the {count(places, 'row')} that a model scores highest, and you reach this share of all {cases}."
    return heading, f"{meaning} Picking at random reaches {places / dataset.test_rows:.1%}.", "{:.1%}".format


def situations_section(findings: Findings, evidence: TierEvidence, palette: Palette) -> Iterator[Block]:
    overall = evidence.overall
    others = (*evidence.situations, *(check.comparison for check in evidence.sensitivity))
    if len(overall.tiers) < 2 or not others:
        return
    first, *higher = overall.tiers
    rows = [_situation(each, palette, overall) for each in (overall, *others)]
    sentence = f"The change from {the_tier(first)} to {listing(higher)}, and the multiple of the whole tier's time."
    sentence += f" {direction_sentence(findings.metrics)}" + " This goes by the scores, not by money." * bool(
        evidence.money
    )
    if any(each.has_intervals for each in (overall, *others)):
        sentence += " Ranges are 95% intervals."
    if not all(each.has_intervals for each in (overall, *others)):
        sentence += " A row with no range rests on averages alone, so its best may be chance."
    yield Table("", sentence, ["Situation", "Best there", *(name for tier in higher for name in (tier, "Time"))], rows)


def _situation(each: TierComparison, palette: Palette, overall: TierComparison) -> list[Cell]:
    first, *higher = each.tiers
    row = [
        Cell(each.label, detail=count(each.datasets, "dataset") if each.datasets > 1 else ""),
        replace(_recommendation(each, palette), strong=each.choice != overall.choice),
    ]
    for tier in higher:
        row += [cells.gain(each.gain(tier, first), each.scale), cells.multiple(each.time_ratio(tier, first))]
    return row


def datasets_section(findings: Findings, evidence: TierEvidence, palette: Palette) -> Iterator[Block]:
    if len(datasets := evidence.each_dataset) < 2:
        return
    facts = evidence.scores.main.subjects
    columns = {
        "Dataset": [Cell(each.label) for each in datasets],
        "Recommended": [
            _recommendation(money.tiers if (money := evidence.money.get(each.label)) else each, palette)
            for each in datasets
        ],
        "Gain": [
            cells.gain(each.gain(each.challenger), each.scale) if each.challenger else Cell(BLANK) for each in datasets
        ],
        "Of tier": [Cell(each.challenger or BLANK) for each in datasets],
        "Task": [Cell(facts["task"][each.label]) for each in datasets],
        "Size": [Cell(facts["size"][each.label].replace("unknown", BLANK)) for each in datasets],
    }
    sentence = "The answer for each dataset by itself. Ranges are 95% intervals from its own test rows."
    if findings.context:
        sentence += " These are the models that explain and predict use."
    yield data_table("", sentence, columns)


def _recommendation(each: TierComparison, palette: Palette) -> Cell:
    finding = "" if each.finding is Finding.NONE else each.finding.replace("_", " ")
    return Cell(each.recommended or BLANK, detail=finding, colour=palette.colour(each.choice))
