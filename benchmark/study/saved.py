"""A study's saved predictions, as the analysis and the exports read them."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa

from tierbench.analysis.inputs.predictions import Pricing, SavedPredictions
from tierbench.analysis.scores.money import Policy, decisions
from tierbench.study.jobs import PlannedJob
from tierbench.study.manifest import StudyManifest
from tierbench.study.predictions import COMMON_COLUMNS, class_columns, read_predictions


class StudyPredictions:
    """The predictions of these finished `jobs` of the full variant."""

    def __init__(self, folder: Path, manifest: StudyManifest, jobs: Sequence[PlannedJob], has_splits: bool) -> None:
        self._folder, self._manifest, self._has_splits = folder, manifest, has_splits
        self._jobs = {(job.dataset, job.algorithm, job.split): job for job in jobs}

    @cached_property
    def columns(self) -> list[str]:
        """The columns of an export: those that all studies have, and then those that this one needs."""
        further: list[str] = []
        for card in self._manifest.settings.datasets:
            classes = self._manifest.datasets[card.name].classes
            further += [*class_columns(classes), *["weight"] * bool(card.weight), *card.amount_columns]
            further += (["probability", "act"] if classes else ["with_offset"]) * card.is_priced
        return [*COMMON_COLUMNS[:2], *["split"] * self._has_splits, *COMMON_COLUMNS[2:], *dict.fromkeys(further)]

    def exported(self, job: PlannedJob) -> pa.Table:
        """Return a job's test predictions, with what is done about each if they are priced."""
        table = read_predictions(self._folder, job.dataset, job.key)
        table = table.append_column("split", pa.repeat(job.split, len(table)))
        test = self.load(job.dataset, job.algorithm, job.split) if job.dataset in self._manifest.prices else None
        if test is None or test.pricing is None:
            return table
        decided = pa.array(decisions(test, Policy.fit(test.pricing.prices, test.pricing.held_out)))
        if test.calibrated is None:
            return table.append_column("with_offset", decided)
        return table.append_column("probability", pa.array(test.calibrated)).append_column("act", decided.cast("int64"))

    def load(self, dataset: str, algorithm: str, split: int) -> SavedPredictions | None:
        """Return a job's test predictions, or None if they are not there."""
        job = self._jobs[dataset, algorithm, split]
        if (test := self._read(job, held_out=False)) is None or (record := job.record) is None:
            return None
        replicates = None if record.replicates is None else np.array(record.replicates, dtype=float)
        test = replace(test, probabilities=record.probabilities, replicates=replicates)
        prices = self._manifest.prices.get(dataset)
        if prices is None or (held_out := self._read(job, held_out=True)) is None:
            return test
        if prices.are_for_actions:
            if record.calibration is None:
                return test
            from tierbench.algorithms.calibration import Calibration

            calibration = Calibration.from_json(record.calibration)
            test = replace(test, calibrated=calibration(test.scores))
            held_out = replace(held_out, calibrated=calibration.for_folds()(held_out.scores))
        return replace(test, pricing=Pricing(prices, held_out))

    def _read(self, job: PlannedJob, held_out: bool) -> SavedPredictions | None:
        try:
            table = read_predictions(self._folder, job.dataset, job.key, held_out)
        except FileNotFoundError:
            # A study may be shared without its predictions, which hold the targets.
            return None
        return SavedPredictions.from_frame(table.drop_columns(["dataset", "algorithm"]).to_pandas())
