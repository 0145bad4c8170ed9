"""The answer in money: how much more, whom to act on, and against doing without a model."""

from collections.abc import Iterator

from tierbench.analysis.gains.money import MoneyComparison
from tierbench.analysis.inputs.context import INCUMBENT, DatasetInfo
from tierbench.analysis.scores.money import Policy
from tierbench.analysis.text.formatting import the_model, times_as_long
from tierbench.utils.formatting import duration, rounded


def gain_clause(money: MoneyComparison, subject: str) -> str:
    """Return what the challenger, called `subject`, earns against the baseline."""
    tiers = money.tiers
    gain, baseline = tiers.gain(str(tiers.challenger)).value, the_model(tiers.winners[tiers.baseline])
    if money.prices.are_for_actions:
        change = f"earns {rounded(abs(gain))} {'less' if gain < 0 else 'more'}" if gain else "earns no more"
    else:
        change = f"costs {rounded(abs(gain))} {'more' if gain < 0 else 'less'}" if gain else "costs no less"
    # The headline has just named the incumbent.
    return f"{subject} {change}{f' than {baseline}' * (tiers.baseline != INCUMBENT)} for each 1,000 rows"


def simpler_sentence(money: MoneyComparison) -> str:
    """Return how long the challenger takes, and what each simpler new model gives up."""
    tiers, tier = money.tiers, str(money.tiers.challenger)
    simpler = []
    for each in reversed(tiers.finished_tiers[: tiers.finished_tiers.index(tiers.choice)]):
        if each != INCUMBENT:
            cost = f"gives up {rounded(loss, 2)}" if (loss := tiers.gain(tier, each).value) > 0 else "tested no worse"
            simpler.append(f"{tiers.winners[each]} {cost} and {times_as_long(tiers.time_ratio(each, tier))}")
    start = f"Tuning and fitting {tiers.winners[tier]} takes {duration(tiers.seconds[tier])}."
    return f"{start} If you want something simpler, {'; '.join(simpler)}." if simpler else start


def interval_sentence(money: MoneyComparison) -> str:
    gain, margin = money.tiers.gain(str(money.tiers.challenger)), rounded(money.tiers.margin, 2)
    interval = f"The gain's 95% interval is {rounded(gain.low)} to {rounded(gain.high)}. " * gain.has_interval
    return f"{interval}A gain matters from {margin} for each 1,000 rows."


def action_sentences(money: MoneyComparison, info: DatasetInfo | None) -> Iterator[str]:
    """Yield how to use the recommended model, and what that earns against doing without one."""
    name = the_model(money.tiers.recommended)
    model, blanket = money.models[str(money.tiers.recommended)], money.blanket
    if money.prices.are_for_actions:
        event = f"“{info.target}” is “{info.classes[-1]}”" if info else "a row is a true case"
        rule = policy_sentence(model.policy, f"the probability that {event}")
        yield f"{rule} With {name}, that is {model.share:.0%} of the rows."
        yield (
            f"For each 1,000 rows, {name} then earns {rounded(model.profit.value)}, "
            f"against {rounded(blanket)} from acting on everyone and 0 from acting on no one."
        )
    else:
        offset, target = model.policy.offset, f" of “{info.target}”" if info else ""
        change = f"Add {rounded(offset)} to" if offset >= 0 else f"Take {rounded(-offset)} from"
        yield f"{change} each of {name}'s predictions{target}. It is then too high for {model.share:.0%} of the rows."
        yield (
            f"For each 1,000 rows, its errors then cost {rounded(-model.profit.value)}, "
            f"against {rounded(-blanket)} for the best constant."
        )


def policy_sentence(policy: Policy, probability: str) -> str:
    if (threshold := policy.threshold) is not None:
        return f"Act where {probability} is above {rounded(100 * threshold)}%." if threshold < 1 else "Act on no one."
    benefit, cost = (
        f"“{policy.columns[role]}”" if role in policy.columns else rounded(getattr(policy, role))
        for role in ("benefit", "cost")
    )
    return f"Act where {probability}, times {benefit}, is above {cost}."


def offset_note(policy: Policy) -> str:
    return f"Its predictions include an offset of {rounded(policy.offset)}, which makes their errors cheapest."
