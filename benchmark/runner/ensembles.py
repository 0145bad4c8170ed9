"""Deriving a record for each tier's ensembles from its members' saved predictions."""

import json
import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from tierbench.algorithms.fitted.combiner import Combiner
from tierbench.analysis.measuring import varies
from tierbench.analysis.metrics import Metric, metric_for
from tierbench.errors import TierbenchError
from tierbench.study.jobs import JobRecord, PlannedJob, Predictions
from tierbench.study.manifest import StudyManifest
from tierbench.study.planning import current_job, job_of
from tierbench.study.predictions import has_predictions, load_predictions, save_predictions, score_fields
from tierbench.study.store import Store
from tierbench.utils.arrays import Mask, at_rows

FOLDS = 3


def derive_ensembles(store: Store, manifest: StudyManifest, folder: Path, metrics: Mapping[str, Metric]) -> None:
    """Add the ensembles of each tier in which two or more algorithms have out-of-fold predictions for a variant."""
    tiers: dict[tuple[str, int, str], list[PlannedJob]] = defaultdict(list)
    for each in store.planned() if manifest.settings.ensemble else ():
        is_held_out = each.record and each.record.held_out_seconds is not None
        if is_held_out and has_predictions(folder, current_job(each, manifest), held_out=True):
            tiers[each.dataset, each.split, manifest.algorithms[each.algorithm].tier].append(each)
    for (dataset, split, tier), members in tiers.items():
        members.sort(key=lambda member: member.algorithm)
        data, settings = manifest.datasets[dataset], manifest.settings
        first = job_of(manifest, dataset, members[0].algorithm, split=split)
        fingerprint = "+".join(f"{member.key}@{member.record and member.record.seconds}" for member in members)
        for kind in settings.ensemble if len(members) > 1 else ():
            job = replace(first, algorithm=f"{kind}:{tier}", fingerprint=fingerprint)
            if not (store.record_of(job) and has_predictions(folder, job)):
                if data.metric_code and data.metric not in metrics:
                    raise TierbenchError(
                        f"The ensembles of {dataset} need the metric {data.metric}. Pass its --plugin."
                    )
                metric = metric_for(len(data.classes), data.metric, metrics)
                record, predictions = _fit_ensemble(kind, members, data.classes, metric, folder)
                save_predictions(folder, job, data.classes, predictions)
                store.add(job, record)
            store.add_to_plan(job)


def _fit_ensemble(
    kind: str, members: list[PlannedJob], classes: Sequence[str], metric: Metric, folder: Path
) -> tuple[JobRecord, Predictions]:
    from tierbench.algorithms.training.ensembles import fit_combiner

    records = [member.record for member in members if member.record]
    are_probabilities = [record.probabilities for record in records]
    held_out, test = (_stack_predictions(members, classes, folder, held_out) for held_out in (True, False))

    start = time.perf_counter()
    features, target, row_weights = held_out.predicted, held_out.actual, held_out.weights

    def fit(rows: Mask | slice) -> Combiner:
        weights = at_rows(row_weights, rows)
        return fit_combiner(
            kind, features[rows], target[rows], len(classes), are_probabilities, weights, metric.rewards
        )

    ensemble = fit(slice(None))
    # The weights were learned on these rows, so their cv_score needs folds of its own.
    folds, scores = np.argsort(target, kind="stable").argsort() % FOLDS, []
    for in_fold in (folds == fold for fold in range(FOLDS)):
        if varies(target[in_fold]) and varies(target[~in_fold]):
            predicted = fit(~in_fold)(features[in_fold])
            scores.append(metric.measure(target[in_fold], predicted, at_rows(row_weights, in_fold)))
    seconds = time.perf_counter() - start + sum(record.held_out_seconds or 0 for record in records)

    def total(name: str) -> float:
        return float(sum(getattr(record, name) for record in records))

    test = replace(test, predicted=ensemble(test.predicted))
    weights = {member.algorithm: float(weight) for member, weight in zip(members, ensemble.weights, strict=True)}
    record = replace(
        records[0],
        **score_fields(test, metric, len(classes), with_replicates=True),
        calibration=None,
        ignores_weights=False,
        cv_score=float(np.mean(np.array(scores, dtype=float))) if scores else None,
        seconds=total("seconds") + seconds,
        cpu_seconds=total("cpu_seconds") + seconds,
        warmup_seconds=total("warmup_seconds"),
        predict_seconds=total("predict_seconds"),
        held_out_seconds=None,
        peak_mb=max(record.peak_mb or 0 for record in records),
        rows_used=min(record.rows_used or 0 for record in records),
        params=json.dumps(weights),
        probabilities=bool(classes),
        pipeline="",
        settings=0,
        candidates=0,
        edges=[],
        kept=[],
    )
    return record, test


def _stack_predictions(members: list[PlannedJob], classes: Sequence[str], folder: Path, held_out: bool) -> Predictions:
    """Return the members' predictions, stacked along a last axis. All members have the same rows."""
    loaded = [load_predictions(folder, member.dataset, member.key, classes, held_out) for member in members]
    return replace(loaded[0], predicted=np.stack([each.predicted for each in loaded], axis=-1))
