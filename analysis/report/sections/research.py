"""The sections on what carries a gain, on learning curves, and on how many datasets are enough."""

from collections.abc import Iterator

from tierbench.analysis.findings import TierEvidence
from tierbench.analysis.report.document import Block, Bullets, Cell, Table
from tierbench.analysis.report.sections import cells
from tierbench.analysis.text.formatting import the_tier
from tierbench.analysis.text.research import curve_sentence, part_sentence, sample_size_sentence
from tierbench.utils.formatting import listing


def parts_section(evidence: TierEvidence) -> Iterator[Block]:
    baseline = evidence.overall.baseline
    rows = [
        [
            Cell(f"{each.tier} without {each.without}" if each.tier else "the nets", detail=listing(each.members)),
            Cell(the_tier(baseline) if each.tier else "the other models"),
            *(cells.gain(each.change.gain, each.change.scale), cells.multiple(each.change.time_ratio)),
        ]
        for each in evidence.parts
    ]
    sentence = " ".join(part_sentence(each, baseline) for each in evidence.parts if each.tier is None)
    sentence += " Each side is scored as a tier is. Ranges are 95% intervals, each by itself."
    yield Table("", sentence.strip(), ["Models", "Against", "Change", "Time"], rows)


def curves_section(evidence: TierEvidence) -> Iterator[Block]:
    overall, higher = evidence.overall, evidence.curves[1:]
    if not higher:
        return
    yield Bullets([curve_sentence(each, overall.datasets) for each in higher])
    rows = [
        [Cell(f"{points[0].rows:,.0f}", points[0].rows), *(cells.gain(each.gain, overall.scale) for each in points)]
        for points in zip(*(curve.points for curve in higher), strict=True)
    ]
    sentence = (
        f"The change from {the_tier(overall.baseline)}, with 95% intervals. A tier pays from where its gain stays "
        "above the margin, and its interval above zero."
    )
    sentence += " Rows are geometric means over the datasets." * (overall.datasets > 1)
    yield Table("", sentence, ["Training rows", *(curve.tier for curve in higher)], rows)


def sample_size_section(evidence: TierEvidence) -> Iterator[Block]:
    sizes = evidence.sample_sizes
    rows = [
        [
            Cell(each.tier),
            cells.numeric(each.sd),
            Cell(f"{each.needed:,}", each.needed, f"{each.needed_low:,} to {each.needed_high:,}"),
        ]
        for each in sizes
    ]
    sentence = " ".join([*map(sample_size_sentence, sizes), "The range allows for how little the spread is known."])
    yield Table("", sentence, ["Tier", "Standard deviation of its gain", "Datasets needed"], rows)
