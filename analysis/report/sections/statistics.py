"""The test tables, each with the sentence that it supports."""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import pairwise

from tierbench.analysis.findings import Findings, TierEvidence
from tierbench.analysis.report.document import Block, Cell, Paragraph, Table
from tierbench.analysis.report.sections import cells
from tierbench.analysis.report.sections.terms import RICHNESS
from tierbench.analysis.stats.results import (
    ALPHA,
    FEWEST_FOR_MARDIA,
    FEWEST_FOR_TESTS,
    GRAND_MEAN,
    Contrast,
    Manova,
    MultivariateTest,
    RankTest,
)
from tierbench.analysis.text.formatting import RESPONSE_NAMES, format_gain, p_clause
from tierbench.analysis.text.research import apa_sentence
from tierbench.analysis.text.sentences import model_sentence, tier_sentence, why_no_manova
from tierbench.utils.formatting import BLANK, listing

_CHECKS = {"box_m": "Box's M", "mardia_skew": "Mardia's skewness", "mardia_kurtosis": "Mardia's kurtosis"}
_PLANNED = {
    "fraction": "the amount of data {} goodness or time",
    "tier:fraction": "it {} the gap between tiers",
    "tier:axis:fraction": "whether rows or columns are cut {} that",
}


def manova_section(findings: Findings) -> Iterator[Block]:
    evidence = findings.evidence
    if evidence is None or evidence.tests is None:
        yield Paragraph(why_no_manova(findings))
        return
    tests, manova = evidence.tests, evidence.tests.manova
    yield Paragraph(model_sentence(manova))
    if in_apa_style := apa_sentence(manova):
        yield Paragraph(f"In APA style: {in_apa_style}")
    yield from _manova_tables("MANOVA by tier", f"{tier_sentence(manova)} {_interactions(manova)}", manova)
    yield _contrasts(tests.contrasts, _contrast_sentence(evidence, tests.contrasts))
    yield _ranks(tests.ranks)
    yield _checks(manova)
    yield from _sensitivity_table(evidence, manova)


def richness_section(findings: Findings) -> Iterator[Block]:
    if findings.evidence is None or (tests := findings.evidence.tests) is None:
        return
    yield Paragraph(RICHNESS)
    if richness := tests.richness:
        sentence = f"{_planned_sentence(richness)} {model_sentence(richness)}"
        yield from _manova_tables("Richness MANOVA", sentence, richness, folded=True)
    elif len(findings.jobs.fractions) == 1:
        yield Paragraph("There is no richness MANOVA: it compares fractions of the data, and the draws have only one.")
    else:
        yield Paragraph(f"There is no richness MANOVA: it needs {FEWEST_FOR_TESTS} datasets with all their draws run.")


def _manova_tables(title: str, sentence: str, manova: Manova, *, folded: bool = False) -> Iterator[Block]:
    if not manova.effects:
        yield Paragraph(sentence)
        return
    header = ["Effect", "Pillai", "F", "df", "Effect size", "p (Pillai)", "p (sign-flip)"]
    planned = any(effect.p_holm is not None for effect in manova.effects)
    rows = []
    for effect in sorted(manova.effects, key=lambda effect: (effect.p_holm is None, "tier" not in effect.effect)):
        row = manova.pillai(effect.effect)
        rows.append(
            [
                Cell(effect.effect),
                *(_statistic(row) if row else [Cell(BLANK)] * 3),
                cells.numeric(effect.effect_size, 2),
                cells.probability(effect.p_pillai, decisive=effect.decided_by == "Pillai" and not planned),
                cells.probability(effect.p_sign_flip, decisive=effect.decided_by != "Pillai" and not planned),
                *([cells.probability(effect.p_holm, decisive=True)] if planned else []),
            ]
        )
    yield Table(title, sentence, header + ["p (Holm)"] * planned, rows, folded=folded)
    tests = [row for row in manova.statistics if row.effect != GRAND_MEAN]
    rows = [[Cell(row.effect), Cell(row.test), *_statistic(row), cells.probability(row.p)] for row in tests]
    header = ["Effect", "Test", "Statistic", "F", "df", "p"]
    sentence = "They share R's F approximations. Roy's p is a lower bound."
    yield Table(f"{title}: all four statistics", sentence, header, rows, folded=True)
    yield _follow_ups(f"{title}: goodness and time apart", manova)


def _statistic(row: MultivariateTest) -> list[Cell]:
    return [cells.numeric(row.statistic), cells.numeric(row.approx_f, 2), cells.degrees(row.num_df, row.den_df)]


def _interactions(manova: Manova) -> str:
    tested = [factor for factor in ("task", "size") if manova.effect(f"{factor}:tier")]
    if shown := [factor for factor in tested if manova.is_significant(f"{factor}:tier", "goodness")]:
        return f"The gap in goodness depends on {listing(shown)}, so read each group's own row above."
    return f"The gap in goodness is not shown to depend on {listing(tested, 'or')}." if tested else ""


def _planned_sentence(richness: Manova) -> str:
    parts = [
        f"{claim.format('changes' if effect.significant else 'is not shown to change')} "
        f"({p_clause(effect.p_holm)}{_sole_response(richness, name)})"
        for name, claim in _PLANNED.items()
        if (effect := richness.effect(name)) and effect.p_holm is not None
    ]
    return f"In the planned tests, {'; '.join(parts)}. All other effects are exploratory." if parts else ""


def _sole_response(manova: Manova, effect: str) -> str:
    """Name the response if only one is significant, since a reader would assume that it is goodness."""
    shown = [name for response, name in RESPONSE_NAMES.items() if manova.is_significant(effect, response)]
    return f", shown only for {shown[0]}" if len(shown) == 1 else ""


def _follow_ups(title: str, manova: Manova) -> Table:
    rows = [
        [
            *(Cell(RESPONSE_NAMES[row.response]), Cell(row.effect), cells.numeric(row.f, 2)),
            *(cells.degrees(row.num_df, row.den_df), cells.numeric(row.partial_eta2, 2), cells.numeric(row.gg_eps, 2)),
            cells.probability(row.corrected_p, decisive=manova.is_significant(row.effect, row.response)),
            *(cells.probability(row.p_hf), cells.probability(row.mauchly_p)),
        ]
        for row in manova.univariate
        if row.effect != GRAND_MEAN
    ]
    sentence = (
        "A row counts only where its effect is significant in the MANOVA. Its p has the Greenhouse–Geisser correction "
        "ε. Huynh–Feldt's p and Mauchly's test of sphericity are for information."
    )
    header = ["Response", "Effect", "F", "df", "Partial η²", "ε", "p", "p (H–F)", "p (Mauchly)"]
    return Table(title, sentence, header, rows, folded=True)


def _contrasts(contrasts: Sequence[Contrast], sentence: str) -> Table:
    rows = []
    for row in contrasts:
        is_ratio = row.response == "log_seconds" and " - " in row.contrast
        text = (lambda value: cells.ratio(math.exp(value))) if is_ratio else partial(format_gain, signed=True)
        rows.append(
            [
                Cell(RESPONSE_NAMES[row.response]),
                Cell(row.contrast if " - " in row.contrast else f"{row.contrast} trend"),
                cells.with_interval(row.as_estimate(), text),
                *(cells.numeric(row.t, 2), cells.numeric(row.df, 0), cells.numeric(row.dz, 2)),
                *(cells.probability(row.p), cells.probability(row.p_holm, decisive=True)),
            ]
        )
    sentence += " These are plain t intervals. The answer's are wider where gains are skewed, and hold for all tiers."
    header = ["Response", "Contrast", "Estimate, 95% interval", "t", "df", "dz", "p", "p (Holm)"]
    return Table("Differences between tiers", sentence, header, rows)


def _contrast_sentence(evidence: TierEvidence, contrasts: Sequence[Contrast]) -> str:
    overall, rows = evidence.overall, {row.contrast: row for row in contrasts if row.response == "goodness"}
    steps = {(high, low): rows[f"{high} - {low}"] for low, high in pairwise(overall.tiers)}
    if len(steps) > 1 and all(gain.significant and gain.estimate > 0 for gain in steps.values()):
        return "Goodness rises with each tier."
    parts = []
    for (high, low), gain in steps.items():
        if -overall.margin <= gain.ci_low and gain.ci_high <= overall.margin:
            parts.append(f"there is no practical difference between {low} and {high}")
        elif gain.significant:
            parts.append(f"{high} is {'better' if gain.estimate > 0 else 'worse'} than {low}")
        else:
            parts.append(f"{high} is shown neither to differ from {low} nor to equal it")
    return f"In goodness, {'; '.join(parts)}."


def _ranks(tests: Sequence[RankTest]) -> Block:
    if not tests:
        return Paragraph("There are no rank tests: with so few datasets, no result could be significant.")
    goodness = [row for row in tests if row.response == "goodness"]
    omnibus = all(row.p < ALPHA for row in goodness if row.test == "friedman")
    apart = [str(row.contrast) for row in goodness if omnibus and row.p_holm is not None and row.p_holm < ALPHA]
    found = f"goodness differs for {listing(apart)}" if apart else "no pair of tiers is shown to differ in goodness"
    rows = [
        [
            *(Cell(RESPONSE_NAMES[row.response]), Cell(row.test.title()), Cell(row.contrast or "all tiers")),
            *(cells.numeric(row.statistic, 1), cells.probability(row.p), cells.probability(row.p_holm, decisive=True)),
        ]
        for row in tests
    ]
    header = ["Response", "Test", "Contrast", "Statistic", "p", "p (Holm)"]
    return Table("Rank tests", f"By ranks, which no outlier can sway, {found}.", header, rows, folded=True)


def _checks(manova: Manova) -> Block:
    needs = (
        f"Box's M needs two cells or more with 5 datasets in each, and Mardia's tests need {FEWEST_FOR_MARDIA} in all."
    )
    if not manova.deciding_checks:
        return Paragraph(f"The assumptions could not be checked. {needs}")
    failed = [_CHECKS[check.check] for check in manova.deciding_checks if check.failed]
    sentence = f"Failed: {listing(failed)}." if failed else "No check fails, at α = 0.001 for Box and 0.01 for Mardia."
    rows = [
        [Cell(_CHECKS[row.check]), cells.numeric(row.statistic, 2), cells.numeric(row.df, 0), cells.probability(row.p)]
        for row in manova.deciding_checks
    ]
    sentence += f" {needs}" if len(rows) < len(_CHECKS) else ""
    return Table("Assumptions", sentence, ["Check", "Statistic", "df", "p"], rows, folded=True)


def _sensitivity_table(evidence: TierEvidence, main: Manova) -> Iterator[Table]:
    runs = {"as above": main} | {check.comparison.label: check.manova for check in evidence.sensitivity if check.manova}
    if len(runs) == 1:
        return
    rows = []
    for label, manova in runs.items():
        effect, goodness = manova.effect("tier"), manova.follow_up("tier", "goodness")
        p_values = [effect.p if effect else None, goodness.corrected_p if goodness else None]
        rows.append([Cell(label), cells.numeric(manova.datasets, 0), *map(cells.probability, p_values)])
    agree = len({manova.is_significant("tier", "goodness") for manova in runs.values()}) == 1
    sentence = (
        f"The analyses {'agree' if agree else 'disagree'} on whether goodness differs. Scoring a tier by its best "
        "algorithm favours tiers with more of them, so only the mean speaks for the typical algorithm."
    )
    yield Table("Under other rules", sentence, ["Analysis", "Datasets", "p (tier)", "p (goodness alone)"], rows)
