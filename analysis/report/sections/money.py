"""The section on what the models earn."""

from collections.abc import Iterator
from functools import partial

from tierbench.analysis.findings import Findings, TierEvidence
from tierbench.analysis.gains.money import MoneyComparison
from tierbench.analysis.inputs.context import Prices
from tierbench.analysis.report.document import Block, Bullets, Cell, Chart, Table, data_table
from tierbench.analysis.report.figures.profit import draw_profit
from tierbench.analysis.report.figures.style import Palette
from tierbench.analysis.report.sections import cells
from tierbench.analysis.text.formatting import the_model
from tierbench.analysis.text.money import action_sentences
from tierbench.utils.formatting import BLANK, rounded


def money_section(findings: Findings, evidence: TierEvidence, palette: Palette) -> Iterator[Block]:
    for dataset, money in evidence.money.items():
        yield _models("" if evidence.only_money else dataset, money, palette)
        if not evidence.only_money:
            yield Bullets(list(action_sentences(money, findings.dataset_infos.get(dataset))))


def curves_section(evidence: TierEvidence, palette: Palette) -> Iterator[Block]:
    sentence = (
        "A line is a tier's best model on the test rows. Its mark is the choice that it made from out-of-fold "
        "predictions, without seeing those rows."
    )
    for number, (dataset, money) in enumerate(evidence.money.items(), start=1):
        yield Chart(f"profit-{number}", dataset, sentence, partial(draw_profit, money, palette))


def _describe(prices: Prices) -> str:
    if not prices.are_for_actions:
        return f"Each unit too high costs {prices.over:,.10g}, and each unit too low {prices.under:,.10g}."
    benefit, cost = (
        f"“{each}”" if isinstance(each, str) else f"{each:,.10g}" for each in (prices.benefit, prices.cost)
    )
    return f"Acting on a true case earns {benefit}, and each action costs {cost}."


def _models(title: str, money: MoneyComparison, palette: Palette) -> Table:
    models, acts = money.models, money.prices.are_for_actions
    baseline = money.tiers.winners[money.tiers.baseline]
    columns = {
        "Model": [
            Cell(name, colour=palette.colour(each.tier), strong=name == money.tiers.recommended)
            for name, each in models.items()
        ],
        "Profit" if acts else "Cost": [
            cells.with_interval(each.profit.scaled(1 if acts else -1), rounded) for each in models.values()
        ],
        "Gain": [
            Cell(BLANK) if name == baseline else cells.with_interval(each.gain, rounded)
            for name, each in models.items()
        ],
        "Acts on" if acts else "Offset": [
            cells.share(each.share) if acts else cells.formatted(each.policy.offset, rounded)
            for each in models.values()
        ],
    }
    sentence = (
        f"{_describe(money.prices)} Amounts are for each 1,000 test rows, with 95% intervals. Gains are over "
        f"{the_model(baseline)}, and their intervals hold together, whichever model is picked."
    )
    return data_table(title, sentence, columns)
