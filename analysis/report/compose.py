"""Put the report's sections in order: the answer, then the evidence, then the method."""

from tierbench.analysis.findings import Findings
from tierbench.analysis.report.document import Document, sections
from tierbench.analysis.report.figures.style import Palette
from tierbench.analysis.report.sections import answer, cautions, figures, method, money, results, statistics, terms
from tierbench.analysis.text.verdict import Verdict
from tierbench.utils.formatting import count


def compose_report(findings: Findings, verdict: Verdict) -> Document:
    evidence, context = findings.evidence, findings.context
    planned_tiers = [info.tier for info in context.algorithms] if context else []
    palette = Palette(list(dict.fromkeys([*findings.jobs.tiers, *planned_tiers])))
    parts = {
        "Money": money.money_section(findings, evidence, palette) if evidence else (),
        "Profit curve": money.curves_section(evidence, palette) if evidence else (),
        "Side by side": answer.models_section(findings, evidence, palette) if evidence else (),
        "Where it changes": answer.situations_section(findings, evidence, palette) if evidence else (),
        "Each dataset": answer.datasets_section(findings, evidence, palette) if evidence else (),
        "Ensembles": results.ensembles_section(findings, palette),
        "Consistency": results.consistency_section(findings, palette),
        "Figures": figures.figures_section(findings, evidence, palette) if evidence else (),
        "MANOVA": statistics.manova_section(findings),
        "Richness": statistics.richness_section(findings),
        "Results": results.results_section(findings, palette),
        "Measures": results.measures_section(findings, palette),
        "Failures": results.failures_section(findings, palette),
        "Cautions": cautions.cautions_section(findings),
        "Pipelines": method.pipelines_section(findings, palette),
        "Data": method.data_section(findings),
        "Method": method.method_section(findings),
        "Terms": terms.terms_section(findings),
    }
    cards = list(answer.winner_cards(findings, evidence, palette)) if evidence else []
    key = answer.explain_scores(findings) if evidence else ""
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
