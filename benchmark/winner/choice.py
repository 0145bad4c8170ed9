"""Which of a study's models is meant, and where its algorithm comes from."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tierbench.algorithms.plugins import load_registry
from tierbench.algorithms.registry import Entry
from tierbench.analysis.context import ensemble_tier
from tierbench.analysis.metrics import AUC, NMSE, Metric
from tierbench.analysis.wording import count, number
from tierbench.datasets.errors import listed, unknown_name
from tierbench.datasets.variants import Axis
from tierbench.errors import TierbenchError
from tierbench.records import Record, Status
from tierbench.store import Planned
from tierbench.study import Study

HASH = re.compile(r"[0-9a-f]{32}")


@dataclass(frozen=True)
class Choice:
    """An algorithm's finished job on all of a dataset's training rows. `reason` is why it is the one."""

    study: Study
    dataset: str
    algorithm: str
    key: str
    record: Record
    metric: Metric
    reason: str

    def __str__(self) -> str:
        scores = f"{number(self.record.cv_score)} in cross-validation, {number(self.record.score)} on the test rows"
        return f"The model is {self.algorithm}, {self.reason} ({self.metric.name.upper()} {scores})."

    def entry(self, plugins: Sequence[Path]) -> Entry:
        """The algorithm, from what is installed or from the user's `plugins`: never from a file the study names."""
        if entry := load_registry([path.expanduser().resolve() for path in plugins]).entries.get(self.algorithm):
            return entry
        named = self.study.outline.settings["plugins"]
        origin = f"The study names {listed(named)}" if named else "It was registered from Python or by a package"
        raise TierbenchError(
            f"{self.algorithm!r} is not built in, and no code is loaded on a study's word. {origin}: "
            "if you trust its file, pass it with --plugin. Or choose another --algorithm."
        )


def choose(study: Study, dataset: str | None, algorithm: str | None) -> Choice:
    """The algorithm that is asked for, or else the best by cross-validation. The test scores play no part."""
    dataset = _dataset(study, dataset)
    facts = study.outline.datasets[dataset]
    metric = AUC if facts.classes else NMSE
    jobs = [job for job in study.jobs if (job.dataset, job.variant.axis, job.split) == (dataset, Axis.FULL, 0)]
    singles = {job.algorithm: job for job in jobs if not ensemble_tier(job.algorithm)}
    if algorithm is None:
        job, reason = _best(dataset, list(singles.values()), metric)
    elif ensemble_tier(algorithm):
        raise TierbenchError(f"{algorithm!r} is an ensemble, and those are not refitted. Choose {listed(singles)}.")
    elif algorithm not in singles:
        raise TierbenchError(unknown_name("algorithm in this study named", algorithm, singles))
    else:
        job, reason = singles[algorithm], "as asked"
    if job.record is None or job.record.status is not Status.OK:
        ending = f"its status is {job.record.status}" if job.record else "it has not run yet"
        raise TierbenchError(f"{job.algorithm} has no model for {dataset}: {ending}.")
    # Both become file names.
    if not HASH.fullmatch(facts.content_hash) or not HASH.fullmatch(job.key):
        raise TierbenchError(f"The store in {study.folder} is damaged: the hashes of {dataset} are not hashes.")
    return Choice(study, dataset, job.algorithm, job.key, job.record, metric, reason)


def _dataset(study: Study, name: str | None) -> str:
    names = list(study.outline.datasets)
    if name is None and len(names) > 1:
        raise TierbenchError(f"The study has {len(names)} datasets. Name one with --dataset: {listed(names)}.")
    if name is not None and name not in names:
        raise TierbenchError(unknown_name("dataset", name, names))
    return name or names[0]


def _best(dataset: str, jobs: list[Planned], metric: Metric) -> tuple[Planned, str]:
    scored = [
        (metric.skill(job.record.cv_score), job)
        for job in jobs
        if job.record and job.record.status is Status.OK and job.record.cv_score is not None
    ]
    if not scored:
        raise TierbenchError(f"No algorithm has a cross-validated score on {dataset}. `bench status` shows why.")
    reason = f"the best of {len(scored)} by cross-validation" if len(scored) > 1 else "the only one with a score"
    if pending := sum(job.record is None for job in jobs):
        reason += f", with {count(pending, 'algorithm')} still to run"
    # Jobs are in the order of their tiers, so a tie goes to the simpler.
    return max(scored, key=lambda pair: pair[0])[1], reason
