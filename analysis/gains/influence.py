"""Finding the one or two datasets on which a finding across datasets hangs."""

from dataclasses import dataclass

import pandas as pd

from tierbench.analysis.gains.tiers import Finding, TierComparison, compare_tiers
from tierbench.analysis.stats.design import TierPanel
from tierbench.analysis.stats.results import Estimate

_MOST_DATASETS = 2


@dataclass(frozen=True)
class Influence:
    """Datasets without which the challenger's gain over the tier `over` falls, and that gain on the others."""

    datasets: tuple[str, ...]
    over: str
    gain: Estimate


def find_influence(overall: TierComparison, panel: TierPanel, jobs: pd.DataFrame) -> Influence | None:
    """Look for one or two datasets that carry the finding, or else the choice's lead over another simpler tier."""
    if overall.challenger is None or not overall.has_intervals or len(panel) == 1:
        return None
    simpler = overall.finished_tiers[: overall.finished_tiers.index(overall.choice)] or [overall.baseline]
    return next(filter(None, (_leave_out(overall, overall.challenger, over, panel, jobs) for over in simpler)), None)


def _leave_out(overall: TierComparison, tier: str, over: str, panel: TierPanel, jobs: pd.DataFrame) -> Influence | None:
    """Leave out the dataset that speaks most for the claim, and then the next too, and see whether it stands.

    It falls if the gain crosses the margin, or if an interval that was above zero no longer is.
    """
    whole = overall.gain(tier, over)
    if not (is_above := whole.value > overall.margin) and overall.finding is not Finding.ENOUGH:
        return None
    goodness = pd.DataFrame(panel.matrix("goodness"), panel.subjects.index, panel.tiers)
    names = list((goodness[tier] - goodness[over]).sort_values(ascending=not is_above).index)
    for count in range(1, _MOST_DATASETS + 1):
        gain = compare_tiers("", panel.where("dataset", *names[count:]), jobs, overall.margin).gain(tier, over)
        is_lost = is_above and gain.has_interval and gain.low <= 0 < whole.low
        if is_lost or (gain.value > overall.margin) != is_above:
            return Influence(tuple(names[:count]), over, gain)
    return None
