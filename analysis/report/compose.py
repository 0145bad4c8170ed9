"""The report's order: the answer, then the evidence, then how it was made."""

from tierbench.analysis.findings import Findings
from tierbench.analysis.report.document import Document, sections
from tierbench.analysis.report.figures.style import Palette
from tierbench.analysis.report.sections.answer import key_to_measures, side_by_side, situations, tier_cards
from tierbench.analysis.report.sections.cautions import cautions
from tierbench.analysis.report.sections.figures import charts
from tierbench.analysis.report.sections.method import method, pipelines, sources
from tierbench.analysis.report.sections.results import consistency, ensembles, failures, more_measures, result_tables
from tierbench.analysis.report.sections.statistics import statistical_tests
from tierbench.analysis.text.verdict import Verdict
from tierbench.utils.formatting import count


def compose(findings: Findings, verdict: Verdict) -> Document:
    evidence, context = findings.evidence, findings.context
    planned_tiers = [info.tier for info in context.algorithms] if context else []
    palette = Palette(list(dict.fromkeys([*findings.jobs.tiers, *planned_tiers])))
    parts = {
        "Side by side": side_by_side(findings, evidence, palette) if evidence else (),
        "Where it changes": situations(findings, evidence, palette) if evidence else (),
        "Ensembles": ensembles(findings, palette),
        "Consistency": consistency(findings, palette),
        "Figures": charts(findings, evidence, palette) if evidence else (),
        "Tests": statistical_tests(findings),
        "Results": result_tables(findings, palette),
        "Measures": more_measures(findings, palette),
        "Failures": failures(findings, palette),
        "Cautions": cautions(findings),
        "Pipelines": pipelines(findings, palette),
        "Data": sources(findings),
        "Method": method(findings),
    }
    cards = list(tier_cards(findings, evidence, palette, verdict.tier)) if evidence else []
    key = key_to_measures(findings) if evidence else ""
    title = context.name if context else "Results table"
    return Document(title, _scope(findings), verdict, cards, key, sections(parts))


def _scope(findings: Findings) -> str:
    rows = findings.jobs.rows
    parts = [count(rows["dataset"].nunique(), "dataset"), count(len(findings.jobs.tiers), "tier")]
    if not findings.jobs.tier_level:
        parts += [count(rows["algorithm"].nunique(), "algorithm"), count(len(rows), "job")]
    if (splits := rows["split"].nunique()) > 1:
        parts.append(count(splits, "split"))
    return " · ".join(parts)
