"""Putting finished results into tiers of the user's own choice."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace

from tierbench.analysis.errors import AnalysisError
from tierbench.analysis.inputs.context import INCUMBENT, StudyContext
from tierbench.analysis.inputs.results import RESAMPLE, JobTable
from tierbench.utils.formatting import unknown_name
from tierbench.utils.options import as_names

#: The tiers from the simplest, each with its algorithms: as a mapping, or as text such as "linear=glm;trees=xgboost".
Tiers = str | Mapping[str, str | Iterable[str]]
_EXAMPLE = "linear=glm;trees=random_forest,xgboost"


def regroup(jobs: JobTable, context: StudyContext | None, tiers: Tiers) -> tuple[JobTable, StudyContext | None]:
    """Return the jobs of the algorithms that are named, in their new tiers. Any incumbent stays the baseline."""
    tier_of, known = _parse(tiers), list(jobs.rows["algorithm"].unique())
    if unknown := [name for name in tier_of if name not in known]:
        raise AnalysisError(unknown_name("algorithm with results named", unknown[0], known))
    if INCUMBENT in jobs.tiers and INCUMBENT not in tier_of:
        tier_of = {INCUMBENT: INCUMBENT} | tier_of
    order = tuple(dict.fromkeys(tier_of.values()))
    rows = jobs.rows[jobs.rows["algorithm"].isin(list(tier_of))]
    rows = rows.assign(tier=rows["algorithm"].map(tier_of))
    rows = rows.assign(tier_rank=rows["tier"].map(order.index)).sort_values([*RESAMPLE, "tier_rank", "algorithm"])
    if context:
        infos = {info.name: info for info in context.algorithms}
        algorithms = tuple(replace(infos[name], tier=tier) for name, tier in tier_of.items() if name in infos)
        context = replace(
            context, algorithms=algorithms, edges=tuple(each for each in context.edges if each[1] in tier_of)
        )
    text = ";".join(f"{tier}={','.join(name for name in tier_of if tier_of[name] == tier)}" for tier in order)
    ungrouped = tuple(name for name in known if name not in tier_of)
    return JobTable(rows, jobs.ensembles[:0], order, jobs.tier_level, text, ungrouped), context


def _parse(tiers: Tiers) -> dict[str, str]:
    """Return each algorithm's tier, in the order given."""
    if isinstance(tiers, str):
        parts = (part.partition("=") for part in tiers.split(";") if part.strip())
        groups = [
            (tier.strip(), [name.strip() for name in names.split(",") if name.strip()]) for tier, _, names in parts
        ]
    else:
        groups = (
            [(str(tier), list(as_names(names))) for tier, names in tiers.items()] if isinstance(tiers, Mapping) else []
        )
    if not groups or not all(tier and names for tier, names in groups):
        raise AnalysisError(f"Tiers cannot be {tiers!r}. Write them as in {_EXAMPLE!r}, in quotes on a command line.")
    for named in ([tier for tier, _ in groups], [name for _, names in groups for name in names]):
        if repeated := [name for name, times in Counter(named).items() if times > 1]:
            raise AnalysisError(f"The tiers name {repeated[0]!r} twice.")
    return {name: tier for tier, names in groups for name in names}
